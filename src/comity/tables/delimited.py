"""Reading CSV and TSV, with every value kept as the text that it was.

This uses Python's parser because Arrow's accepts a quote that is never closed, which swallows the rows after
it, and cannot say on which line a broken row starts.
"""

from __future__ import annotations

import csv
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa

from comity.errors import InputError
from comity.tables.columns import find_text
from comity.tables.errors import RowError
from comity.tables.formats import Format
from comity.tables.header import Header, find_header, is_blank
from comity.tables.source import MAX_LINE_CHARACTERS, Source
from comity.tables.table import CHUNK_CHARACTERS, Rows, Table, chunk_rows, strings, text_schema

_SAMPLE_LINES = 200


def read_delimited(
    source: Source, format: Format, text_column: str | None, comments: bool, quotes: bool
) -> Table:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = source.lines()
    sample = _sample(lines)
    separators = "\t,;|" if format is Format.TSV else ",;\t|"
    header = find_header(sample, separators, text_column if comments else "id")
    if header is None:
        raise InputError(f"{source.name} is empty: it has no header and no rows.")
    records = _records(chain(sample[header.lines_above :], lines), header, quotes, source.name)
    _, names = next(records)
    schema = text_schema(names)
    limit = chunk_rows(len(names), source.name)
    text_index = find_text(names, text_column, source.name) if comments else None

    def chunks() -> Iterator[Rows]:
        while True:
            values, places = _take(records, names, limit, header.separator, source.name)
            if not places:
                return
            columns = [values[index :: len(names)] for index in range(len(names))]
            cells = pa.record_batch([strings(column) for column in columns], schema=schema)
            texts = [] if text_index is None else columns[text_index]
            yield Rows(cells, texts, places, source.share_read())

    return Table(source.name, format, schema, text_index, chunks(), header.lines_above)


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in islice(lines, _SAMPLE_LINES):
        sample.append(line)
        size += len(line)
        if size > CHUNK_CHARACTERS:
            break
    return sample


def _records(
    lines: Iterator[str], header: Header, quotes: bool, file: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row after the number of the line on which it starts."""
    reader = csv.reader(
        lines,
        delimiter=header.separator,
        skipinitialspace=header.padded,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        strict=True,
    )
    first = start = header.lines_above + 1
    try:
        for row in reader:
            yield start, row
            start = first + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            cause = (
                f"a value is over the limit of {MAX_LINE_CHARACTERS:,} characters, or a quote is not closed"
            )
        elif "end of data" in str(error):
            cause = "a quote is opened in this row and never closed"
        else:
            cause = "a quote in this row is not closed, or has text after it"
        raise RowError(
            f"{file}, line {start}: {cause}. "
            'A value that begins with " must end with one, and have each " inside it doubled. '
            "If this file never puts quotes around values, score it with --no-quotes.",
            "quotes",
        ) from error


def _take(
    records: Iterator[tuple[int, list[str]]], names: list[str], limit: int, separator: str, file: str
) -> tuple[list[str], list[int]]:
    """Gather the values of the next rows, each as wide as the header, and their line numbers."""
    width, size = len(names), 0
    values: list[str] = []
    places = []
    for line, row in records:
        joined = "".join(row)
        # In a table of one column, "" is an empty comment, and only a line with nothing on it is no row.
        if (not joined or joined.isspace()) and (width > 1 or not row):
            continue
        if len(row) != width:
            row = _fitted(row, names, separator, f"{file}, line {line}")
        values += row
        places.append(line)
        size += len(joined)
        if len(places) == limit or size > CHUNK_CHARACTERS:
            break
    return values, places


def _fitted(row: list[str], names: list[str], separator: str, place: str) -> list[str]:
    """Bring a row to the header's width where that takes no guessing."""
    width = len(names)
    if width == 1:
        return [separator.join(row)]
    if is_blank(row[width:]) and is_blank(names[len(row) :]):
        return row[:width] + [""] * (width - len(row))
    raise InputError(
        f"{place}: the header has {width} columns but this row has {len(row)}. "
        f"Give it a value for each, with quotes around any that holds {separator!r} or a line break."
    )
