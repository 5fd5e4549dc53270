"""Opening a file of comments in any format."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import pyarrow as pa

from comity.tables.delimited import read_delimited
from comity.tables.formats import Format
from comity.tables.jsonl import read_cells, read_objects
from comity.tables.options import ReadOptions
from comity.tables.parquet import read_parquet
from comity.tables.source import Source
from comity.tables.table import CHUNK_CHARACTERS, CHUNK_ROWS, Rows, Table, strings, text_schema


@contextmanager
def open_source(
    file: str | os.PathLike[str] | IO[bytes], options: ReadOptions, name: str | None = None
) -> Iterator[Source]:
    """Open a path, or borrow an open file. `name` stands for it in messages, and may give its format."""
    with ExitStack() as cleanup:
        if isinstance(file, str | os.PathLike):
            name = name or os.fspath(file)
            file = cleanup.enter_context(Path(file).open("rb"))
        yield Source(file, name or "The input", options, cleanup)


def read_table(
    source: Source,
    *,
    comments: bool = True,
    bound_for: Format | None = None,
) -> Table:
    """Read the header, and leave the rows to be read as the table is iterated.

    `comments` is false for a file of labels alone, and `quotes` for CSV or TSV in which " is an ordinary
    character. `bound_for` is the format in which the rows will be written, which decides how much of a JSON
    value's form is worth keeping.
    """
    format, text_column, quotes = source.format(), source.options.text_column, source.options.quotes
    if format is Format.PARQUET:
        return read_parquet(source, text_column, comments)
    if format is Format.TEXT:
        return _read_text(source)
    if format is not Format.JSONL:
        return read_delimited(source, format, text_column, comments, quotes is not False)
    if bound_for is Format.JSONL:
        return read_objects(source, text_column)
    return read_cells(source, text_column, comments, typed=bound_for is Format.PARQUET)


def _read_text(source: Source) -> Table:
    """Every line is a comment, even an empty one, so that row numbers stay line numbers."""
    schema = text_schema(["text"])

    def chunks() -> Iterator[Rows]:
        lines, done = source.lines(), 0
        while True:
            texts, size = [], 0
            for line in lines:
                texts.append(line.rstrip("\r\n"))
                size += len(line)
                if len(texts) == CHUNK_ROWS or size > CHUNK_CHARACTERS:
                    break
            if not texts:
                return
            cells = pa.record_batch([strings(texts)], schema=schema)
            yield Rows(cells, texts, range(done + 1, done + len(texts) + 1), source.share_read())
            done += len(texts)

    return Table(source.name, Format.TEXT, schema, 0, chunks())
