"""Writing rows in any format. Lines are put together a column at a time, by Arrow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from comity.errors import InputError
from comity.tables.columns import quoted
from comity.tables.formats import Format
from comity.tables.table import OBJECTS
from comity.tables.values import as_json, as_text, is_number

# Spreadsheets split a CSV file at semicolons and tabs too, and some trim a cell's spaces before reading it.
_NEEDS_QUOTES = {",": r'^ |[",;\t\r\n]', "\t": r'^ |["\t\r\n]'}
_FORMULA = r"^\s*[=+\-@]"
_NUMBER = r"^\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?\s*$"


@contextmanager
def writer(
    out: IO[bytes], format: Format, schema: pa.Schema, text_index: int | None, exact: bool
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Yield a function that writes rows of `schema`. Unless `exact`, no cell of text reads as a formula."""
    name, uses = Counter(schema.names).most_common(1)[0]
    if uses > 1 and format in (Format.PARQUET, Format.JSONL):
        raise InputError(
            f"{uses} columns are called {quoted(name)}, which a {format} file cannot hold. "
            "Rename them, or write CSV."
        )
    if format is Format.PARQUET:
        with pq.ParquetWriter(out, schema) as parquet:
            yield parquet.write_batch
    elif format is Format.JSONL:
        yield lambda rows: _write_lines(out, _objects(rows))
    elif format is Format.TEXT:
        yield lambda rows: _write_lines(out, _one_line(rows.column(text_index)))
    else:
        separator = "\t" if format is Format.TSV else ","
        header = _cells(pa.array(schema.names, pa.string()), separator, exact, comments=False).to_pylist()
        out.write(f"{separator.join(header)}\n".encode())

        def write(rows: pa.RecordBatch) -> None:
            cells = [
                _cells(column, separator, exact, index == text_index)
                for index, column in enumerate(rows.columns)
            ]
            _write_lines(out, pc.binary_join_element_wise(*cells, separator))

        yield write


def _cells(column: pa.Array, separator: str, exact: bool, comments: bool) -> pa.Array:
    cells = as_text(column)
    if is_number(column.type) or pa.types.is_boolean(column.type):
        return cells
    if not exact and (risky := pc.match_substring_regex(cells, _FORMULA)).true_count:
        if not comments:  # Elsewhere -1 is a number, but the comment "+1" is text.
            risky = pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER))
        cells = pc.if_else(risky, _joined(["'", cells]), cells)
    if (special := pc.match_substring_regex(cells, _NEEDS_QUOTES[separator])).true_count:
        cells = pc.if_else(special, _joined(['"', pc.replace_substring(cells, '"', '""'), '"']), cells)
    return cells


def _objects(rows: pa.RecordBatch) -> pa.Array:
    keys = as_json(pa.array(rows.schema.names, pa.string())).to_pylist()
    whole = rows.schema.field(0).equals(OBJECTS, check_metadata=True)
    parts: list[str | pa.Array] = []
    for key, column in list(zip(keys, rows.columns, strict=True))[whole:]:
        parts += [", ", f"{key}: ", as_json(column)]
    if not whole:
        return _joined(["{", *parts[1:], "}"])
    opened = pc.ascii_rtrim_whitespace(pc.binary_replace_slice(rows.column(0), -1, 2**31 - 1, ""))
    return _joined([opened, pc.if_else(pc.equal(opened, "{"), "", ", "), *parts[1:], "}"])


def _one_line(comments: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(as_text(comments), r"\r\n?|\n", " ")


def _joined(parts: Sequence[str | pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _write_lines(out: IO[bytes], lines: pa.Array) -> None:
    if len(lines):
        _, offsets, data = _joined([lines, "\n"]).buffers()
        out.write(data[: np.frombuffer(offsets, np.int32)[len(lines)]].to_pybytes())
