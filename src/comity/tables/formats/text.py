"""Plain text: a comment on each line."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from comity.errors import InputError
from comity.tables.columns import text_candidates
from comity.tables.errors import Notice
from comity.tables.fields import Field
from comity.tables.formats import TITLES, Format
from comity.tables.pipes import PAUSE
from comity.tables.source import Source
from comity.tables.table import CHUNK_CHARACTERS, CHUNK_ROWS, Dialect, Rows, Table, strings, text_schema
from comity.tables.values import as_text, end_to_end

_SAMPLE_BYTES = 1 << 15
_LINES_COMPARED = 20


def read_text(source: Source) -> Table:
    """Every line is a comment, even an empty one, so that row numbers stay line numbers."""
    schema = text_schema(["text"])
    if source.options.roles or source.options.more_columns:
        raise InputError(
            f"{source.name} is read as plain text, which has no roles or columns to choose among."
        )

    def chunks() -> Iterator[Rows]:
        lines: list[str] = []
        places, place, size = list[int](), 0, 0
        for line in chain(source.lines(), [PAUSE]):
            place += line is not PAUSE
            if type(line) is str:
                lines.append(line)
                places.append(place)
                size += len(line)
            elif line is not PAUSE:
                source.reject_text(place, line)
            if lines and (line is PAUSE or len(lines) == CHUNK_ROWS or size > CHUNK_CHARACTERS):
                texts = [line.rstrip("\r\n") for line in lines]
                cells = pa.record_batch([strings(texts)], schema=schema)
                yield Rows(cells, texts, places, source.share_read(), lines)
                lines, places, size = [], [], 0

    notices = []
    if source.options.format is None and (likely := _table_format(source.peek_text(_SAMPLE_BYTES))):
        message = (
            f"{source.name} looks like a table, but each whole line was read as a comment. "
            f"To read it as {TITLES[likely]}, add --input-format {likely}."
        )
        notices.append(Notice(message, "format", [likely]))
    return Table(
        source,
        Format.TEXT,
        schema,
        chunks(),
        [Field(("text",))],
        0,
        dialect=Dialect(source.encoding()),
        notices=notices,
        fields=(),
    )


@contextmanager
def write_text(out: IO[bytes], text_index: int) -> Iterator[Callable[[pa.RecordBatch], None]]:
    def write(rows: pa.RecordBatch) -> None:
        out.write(
            end_to_end(pc.replace_substring_regex(as_text(rows.column(text_index)), r"\r\n?|\n", " "), "\n")
        )

    yield write


def _table_format(start: str) -> Format | None:
    """The format that a file's first lines are in, if they look like rows and not like comments."""
    lines = [line + "\n" for line in start.splitlines() if line.strip()]
    if lines and all(line.startswith('{"') for line in lines):
        return Format.JSONL
    for separator in "\t,;|":
        rows = list(islice(csv.reader(lines, delimiter=separator), _LINES_COMPARED))
        wide = [row for row in rows if len(row) > 1]
        # Tabs are rare in comments. With other separators, it takes a header too.
        if len(wide) > max(1, len(rows) / 2) and (separator == "\t" or text_candidates(wide[0], None)):
            return Format.TSV if separator == "\t" else Format.CSV
    return None
