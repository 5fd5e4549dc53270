"""What every reader returns: a header, then rows a bounded number at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from comity.errors import InputError
from comity.tables.formats import Format
from comity.text.batch import MAX_TEXT_BYTES

CHUNK_ROWS = 8192
CHUNK_CHARACTERS = 4_000_000
CHUNK_CELLS = 200_000
MAX_COLUMNS = 16_384

OBJECTS = pa.field("{}", pa.string(), metadata={"comity": "whole JSON objects"})
"""The one column of JSON Lines that is bound for JSON Lines, and so passed on as it was written."""


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a file."""

    cells: pa.RecordBatch
    texts: list[str]
    """The comments, with "" for a missing one."""
    places: Sequence[int]
    """The line on which each row starts, or its number in a Parquet file, counted from 1."""
    share_read: float | None
    keys: Sequence[str] = ()
    """Every key of these rows, where the cells are `OBJECTS`."""
    text_key: str | None = None
    """The key of the comments, where the cells are `OBJECTS`."""


@dataclass(frozen=True)
class Table:
    name: str
    format: Format
    schema: pa.Schema
    text_index: int | None
    """The column of comments. None in a file of labels, or where JSON objects are passed on whole."""
    chunks: Iterator[Rows]
    title_lines: int = 0
    """How many lines above the header were passed over."""

    def place(self, number: int) -> str:
        return f"{self.name}, {'row' if self.format is Format.PARQUET else 'line'} {number}"

    def __iter__(self) -> Iterator[Rows]:
        for rows in self.chunks:
            # No character takes over four bytes, so few comments need to be encoded to be measured.
            if max(map(len, rows.texts), default=0) > MAX_TEXT_BYTES // 4:
                for text, number in zip(rows.texts, rows.places, strict=True):
                    if len(text.encode("utf-8", "surrogatepass")) > MAX_TEXT_BYTES:
                        raise InputError(
                            f"{self.place(number)}: the comment is over the limit of "
                            f"{MAX_TEXT_BYTES:,} bytes. Split it into parts."
                        )
            yield rows


def chunk_rows(columns: int, file: str) -> int:
    """The most rows to hold at once from a table this wide."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{file} is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
    return min(CHUNK_ROWS, CHUNK_CELLS // max(columns, 1))


def strings(values: Sequence[str | None]) -> pa.Array:
    """Make a column of text. UTF-8 cannot hold a lone surrogate, so one is written as its escape."""
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array([value and encodable(value) for value in values], pa.string())


def encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def text_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in strings(names).to_pylist()])
