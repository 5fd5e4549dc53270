"""Reading Parquet a few pages at a time, however large its row groups are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from comity.errors import InputError
from comity.tables.columns import find_text
from comity.tables.formats import Format
from comity.tables.source import Source
from comity.tables.table import CHUNK_CHARACTERS, Rows, Table, chunk_rows

_DECODED_ROWS = 128
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.null())


def read_parquet(source: Source, text_column: str | None, comments: bool) -> Table:
    stream = source.seekable()
    with _reporting_damage(source.name):
        # By default Arrow loads each column of a row group whole before it decodes any of it.
        file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        schema = file.schema_arrow
    limit = chunk_rows(len(schema), source.name)
    text_index = find_text(schema.names, text_column, source.name) if comments else None
    if text_index is not None:
        field = schema.field(text_index)
        if (field.type.value_type if pa.types.is_dictionary(field.type) else field.type) not in _TEXT_TYPES:
            raise InputError(
                f"{source.name}: the column {field.name!r} holds {field.type}, not text. "
                "Choose another with --text-column."
            )

    def chunks() -> Iterator[Rows]:
        done = 0
        with _reporting_damage(source.name):
            for cells in _batches(file, limit):
                cells.validate(full=True)
                texts = []
                if text_index is not None:
                    texts = cells.column(text_index).cast(pa.large_string()).fill_null("").to_pylist()
                places = range(done + 1, done + len(cells) + 1)
                done += len(cells)
                yield Rows(cells, texts, places, done / file.metadata.num_rows)

    return Table(source.name, Format.PARQUET, schema, text_index, chunks())


def _batches(file: pq.ParquetFile, limit: int) -> Iterator[pa.RecordBatch]:
    """Decode a few rows at a time, since the sizes that a file records say little about its decoded rows."""
    for group in range(file.num_row_groups):
        held, rows, size = [], 0, 0
        for batch in file.iter_batches(min(limit, _DECODED_ROWS), [group], use_threads=False):
            held.append(batch)
            rows += len(batch)
            size += batch.get_total_buffer_size()
            if rows >= limit or size > CHUNK_CHARACTERS:
                yield pa.concat_batches(held)
                held, rows, size = [], 0, 0
        if rows:
            yield pa.concat_batches(held)


@contextmanager
def _reporting_damage(file: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"{file} is damaged or is not a Parquet file: {' '.join(str(error).split())}"
        ) from error
