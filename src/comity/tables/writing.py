"""Writing rows in any format."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import IO

import pyarrow as pa

from comity.tables.formats import BINARY_FORMATS, JSON_FORMATS, Format
from comity.tables.formats.delimited import write_delimited
from comity.tables.formats.excel import write_workbook
from comity.tables.formats.json import ArrayWriter, write_array
from comity.tables.formats.json_text import extended, spelled_keys, spelled_objects
from comity.tables.formats.jsonl import on_one_line, write_lines
from comity.tables.formats.parquet import extended_schema, write_parquet
from comity.tables.formats.text import write_text
from comity.tables.table import Dialect, Rows, Table, strings, text_schema

Write = Callable[[pa.RecordBatch], None]
Extend = Callable[[Rows, pa.RecordBatch], None]
"""Writes rows that were read, with the columns to add to them."""


def writer(
    out: IO[bytes],
    format: Format,
    schema: pa.Schema,
    text_index: int | None,
    exact: bool,
    dialect: Dialect | None = None,
) -> AbstractContextManager[Write]:
    """Give a function that writes rows of `schema`. Unless `exact`, no cell of CSV reads as a formula."""
    dialect = dialect or Dialect()
    match format:
        case Format.PARQUET:
            return write_parquet(out, schema, dialect)
        case Format.XLSX:
            return write_workbook(out, schema)
        case Format.TEXT:
            return write_text(out, text_index or 0)
        case Format.JSON | Format.JSONL:
            return _write_objects(out, format, schema)
        case _:
            return write_delimited(out, format, schema, text_index, exact, dialect)


@contextmanager
def extending(
    out: IO[bytes], format: Format, table: Table, added: pa.Schema, exact: bool, keep_dialect: bool = False
) -> Iterator[Extend]:
    """Yield a function that writes rows of `table`, followed by the columns of `added`.

    Plain text takes only the comments. JSON that was read as JSON stays as it was written.
    """
    if format is Format.TEXT:
        with writer(out, format, text_schema(["text"]), 0, exact) as write:
            yield lambda rows, _: write(pa.record_batch({"text": strings(rows.texts)}))
    elif format in JSON_FORMATS and table.format in JSON_FORMATS:
        with _extend_objects(out, format, table.format, added) as extend:
            yield extend
    else:
        schema = extended_schema(table.schema, added)
        kept = format is table.format and (keep_dialect or format is Format.PARQUET)
        with writer(out, format, schema, table.text_index, exact, table.dialect if kept else None) as write:
            yield lambda rows, new: write(pa.record_batch(rows.cells.columns + new.columns, schema=schema))


@contextmanager
def copying(out: IO[bytes], table: Table) -> Iterator[Extend]:
    """Yield a function that writes rows of `table` as they came, and adds nothing."""
    if table.format in BINARY_FORMATS:
        with writer(out, table.format, table.schema, table.text_index, True, table.dialect) as write:
            yield lambda rows, _: write(rows.cells)
        return
    text = codecs.getwriter(table.dialect.encoding)(out, "backslashreplace")
    if table.format is Format.JSON:
        array = ArrayWriter(text.write)
        yield lambda rows, _: array.write(rows.originals, rows.before)
    else:
        yield lambda rows, _: text.write(rows.before + "".join(rows.originals))


@contextmanager
def _write_objects(out: IO[bytes], format: Format, schema: pa.Schema) -> Iterator[Write]:
    keys = spelled_keys(schema.names, format)
    with _objects(out, format) as write:
        yield lambda rows: write(spelled_objects(keys, rows))


@contextmanager
def _extend_objects(out: IO[bytes], format: Format, read_as: Format, added: pa.Schema) -> Iterator[Extend]:
    keys = spelled_keys(added.names, format)
    if format is read_as is Format.JSON:
        array = ArrayWriter(lambda text: out.write(text.encode()))
        yield lambda rows, new: array.write(
            extended(strings(rows.originals), keys, new).to_pylist(), rows.before
        )
    else:
        with _objects(out, format) as write:
            yield lambda rows, new: write(extended(on_one_line(rows.originals, read_as), keys, new))


def _objects(out: IO[bytes], format: Format) -> AbstractContextManager[Callable[[pa.Array], None]]:
    return write_array(out) if format is Format.JSON else write_lines(out)
