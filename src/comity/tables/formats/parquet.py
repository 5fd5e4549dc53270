"""Parquet, read a few pages at a time, however large its row groups are."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from comity.errors import InputError
from comity.tables.compression import check_unpacked
from comity.tables.errors import OptionError
from comity.tables.fields import Field, choose_fields, nests
from comity.tables.formats import Format
from comity.tables.nested import column_at, is_list, is_text, leaves, texts_of, values_of
from comity.tables.source import Source, is_decoded
from comity.tables.table import (
    CHUNK_CHARACTERS,
    CHUNK_ROWS,
    Dialect,
    Rows,
    Table,
    chunk_rows,
    other_columns,
    with_nested,
)
from comity.tables.values import distinct_names

_DECODED_ROWS = 128
_ROW_GROUP_BYTES = 32_000_000

# Programs that store a schema of their own believe it over the file's, and would not see new columns.
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_OTHER_SCHEMAS = (b"avro.schema", b"iceberg.schema", b"parquet.avro.schema")
_SPARK_TYPES = {
    "bool": "boolean",
    "double": "double",
    "float": "float",
    "int32": "integer",
    "string": "string",
}


def read_parquet(source: Source, comments: bool) -> Table:
    with _reporting_damage(source.name):
        file, int96 = _open(source.seekable())
        schema = file.schema_arrow
        limit = chunk_rows(len(schema), source.name)
        batches = _batches(source, file, limit)
        first = next(batches, None)
        types = dict(leaves(pa.struct(schema)))
        fields = _text_fields(source, schema, first) if comments else []
        # A nest that is a record is not a leaf itself, but leads to some.
        nested = {path[:depth] for path in types for depth in range(1, len(path))}
        nested |= {path for path, type in types.items() if is_list(type)}
        present = [nest for nest in nests(fields) if nest in nested]

    def chunks() -> Iterator[Rows]:
        cells, done = first, 0
        with _reporting_damage(source.name):
            while cells is not None:
                places = range(done + 1, done + len(cells) + 1)
                done += len(cells)
                rows = _with_comments(source, Rows(cells, [], places, done / file.metadata.num_rows), fields)
                rows.cells.validate(full=True)
                rows = replace(rows, others=other_columns(rows.cells, fields))
                found = {nest: values_of(column_at(rows.cells, nest)) for nest in present}
                yield with_nested(rows, found, fields, source, "row")
                cells = next(batches, None)

    text_index = schema.get_field_index(fields[0].path[0]) if fields and len(fields[0].path) == 1 else None
    choices = [Field(path).name for path, type in types.items() if is_text(type) or is_list(type)]
    dialect = Dialect(int96=int96)
    return Table(
        source, Format.PARQUET, schema, chunks(), fields, text_index, dialect=dialect, fields=choices
    )


@contextmanager
def write_parquet(
    out: IO[bytes], schema: pa.Schema, dialect: Dialect
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    names = distinct_names(schema.names, Format.PARQUET)
    schema = pa.schema(
        [field.with_name(name) for field, name in zip(schema, names, strict=True)], schema.metadata
    )
    held: list[pa.RecordBatch] = []

    def flush() -> None:
        if any(map(len, held)):
            parquet.write_table(pa.Table.from_batches(held))
        held.clear()

    def write(rows: pa.RecordBatch) -> None:
        """Gather small batches, since each row group describes every column again."""
        held.append(pa.record_batch(rows.columns, schema=schema))
        if sum(map(len, held)) >= CHUNK_ROWS or len(held) * rows.nbytes > _ROW_GROUP_BYTES:
            flush()

    with pq.ParquetWriter(out, schema, use_deprecated_int96_timestamps=dialect.int96) as parquet:
        yield write
        flush()


def extended_schema(schema: pa.Schema, added: pa.Schema) -> pa.Schema:
    """Add columns to a schema, and to the copy of it that Spark keeps in the metadata."""
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key not in _OTHER_SCHEMAS}
    with suppress(ValueError, LookupError, TypeError):  # Without its own schema, Spark reads the file's.
        stored = json.loads(metadata.pop(_SPARK_SCHEMA))
        stored["fields"] += _spark_type(pa.struct(added))["fields"]
        metadata[_SPARK_SCHEMA] = json.dumps(stored).encode()
    return pa.schema([*schema, *added], metadata or None)


def _spark_type(type: pa.DataType) -> Any:
    if pa.types.is_struct(type):
        fields = [
            {"name": f.name, "type": _spark_type(f.type), "nullable": True, "metadata": {}} for f in type
        ]
        return {"type": "struct", "fields": fields}
    if pa.types.is_list(type):
        return {"type": "array", "elementType": _spark_type(type.value_type), "containsNull": True}
    return _SPARK_TYPES[str(type)]


def _open(stream: IO[bytes]) -> tuple[pq.ParquetFile, bool]:
    """Return the file, and whether all its times are INT96, so that they can be written that way again.

    Arrow reads INT96 as nanoseconds, which silently wrap around outside the years 1677 to 2262.
    """

    def opened(unit: str) -> pq.ParquetFile:
        # By default Arrow loads each column of a row group whole before it decodes any of it.
        return pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit)

    micro = opened("us")
    int96 = [column.path for column in micro.schema if column.physical_type == "INT96"]
    if not int96 or any(column.logical_type.type == "TIMESTAMP" for column in micro.schema):
        return micro, False
    if _SPARK_SCHEMA in (micro.metadata.metadata or {}):  # Spark has no finer times.
        return micro, True
    nano = opened("ns")
    try:
        finer = nano.read_row_groups([], int96).schema
        for times in micro.iter_batches(columns=int96, use_threads=False):
            times.cast(finer)
    except pa.ArrowInvalid:
        return micro, True
    return nano, True


def _batches(source: Source, file: pq.ParquetFile, limit: int) -> Iterator[pa.RecordBatch]:
    """Decode a few rows at a time, since the sizes that a file records say little about its decoded rows."""
    total, max_bytes = 0, source.options.max_bytes
    for group in range(file.num_row_groups):
        held, rows, size, step = [], 0, 0, min(limit, _DECODED_ROWS)
        if max_bytes is not None:  # One stored value can be repeated in every row.
            stored = file.metadata.row_group(group).total_byte_size
            check_unpacked(source.name, stored, stored, max_bytes)
            step = max(1, min(step, 4 * max_bytes // max(stored, 1)))
        for batch in file.iter_batches(step, [group], use_threads=False):
            held.append(batch)
            rows += len(batch)
            size += (decoded := batch.get_total_buffer_size())
            total += decoded
            check_unpacked(source.name, total, total, max_bytes)
            if rows >= limit or size > CHUNK_CHARACTERS:
                yield pa.concat_batches(held)
                held, rows, size = [], 0, 0
        if rows:
            yield pa.concat_batches(held)


def _text_fields(source: Source, schema: pa.Schema, first: pa.RecordBatch | None) -> list[Field]:
    found = list(leaves(pa.struct(schema)))
    paths, types = [path for path, _ in found], [type for _, type in found]

    def sample(index: int) -> list[str]:
        if not is_text(types[index]):
            return ["0"]
        # Of two columns with one name, neither can be chosen.
        unique = schema.names.count(paths[index][0]) == 1
        return texts_of(column_at(first[:_DECODED_ROWS], paths[index])) if first and unique else []

    fields = choose_fields(paths, source.options, source.name, sample, lambda index: is_list(types[index]))
    for field in fields:
        if not (field.holds_messages or is_text(type := types[paths.index(field.path)])):
            raise OptionError(
                f"{source.name}: the column {field.name!r} holds {type}, not text. "
                "Choose another with --text-column.",
                "text_column",
                [Field(path).name for path, type in found if is_text(type)],
            )
    return fields


def _with_comments(source: Source, rows: Rows, fields: Sequence[Field]) -> Rows:
    if not fields:
        return rows
    if fields[0].holds_messages:
        return replace(rows, texts=[""] * len(rows.places))
    rows = replace(rows, texts=texts_of(column_at(rows.cells, fields[0].path)))
    sound = np.fromiter(map(is_decoded, rows.texts), np.bool_)
    for row in np.flatnonzero(~sound).tolist():
        source.reject(rows.places[row], "the comment is not UTF-8 text.", rows.texts[row], unit="row")
    return rows.kept(sound)


@contextmanager
def _reporting_damage(file: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{file} is damaged or is not a Parquet file: {' '.join(str(error).split())}"
        ) from error
