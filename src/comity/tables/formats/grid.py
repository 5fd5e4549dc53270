"""What CSV and Excel share: rows of text cells under a header."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from comity.tables.columns import find_unnamed_text, quoted, text_candidates
from comity.tables.errors import Notice, OptionError
from comity.tables.fields import Field, choose_fields
from comity.tables.formats import Format
from comity.tables.formats.header import is_blank
from comity.tables.pipes import PAUSE
from comity.tables.source import Source
from comity.tables.table import (
    CHUNK_CHARACTERS,
    SAMPLE_ROWS,
    Rows,
    Table,
    chunk_rows,
    other_columns,
    string_columns,
    text_schema,
    unit_of,
)

Record = tuple[int, list[str], str]
"""A row's place, its cells, and how it was written."""

_NO_HEADER = " If the first row is not a header, add --no-header."


def numbered_names(width: int) -> list[str]:
    """Name the columns of a file that has no header."""
    return ["text"] if width == 1 else [f"column{number}" for number in range(1, width + 1)]


def grid_table(
    source: Source, format: Format, names: list[str], records: Iterator[Record], comments: bool, top: str = ""
) -> Table:
    """Make a table of the `records` below a header. `top` is the header, and any title, as written."""
    limit, schema = chunk_rows(len(names), source.name), text_schema(names)
    # Written as JSON, every row repeats the names.
    limit = min(limit, 1 + 8 * CHUNK_CHARACTERS // (1 + sum(map(len, names))))
    sample = take(records, min(limit, SAMPLE_ROWS))
    fields = _text_fields(source, schema.names, sample) if comments else []
    text_index = schema.names.index(fields[0].path[0]) if fields else None
    notices: list[Notice] = []
    fitted = _fitted(source, format, chain(sample, records), names, text_index, notices)

    def rows_of(taken: list[Record], before: str) -> Rows:
        taken = [record for record in taken if record[1]]
        values = list(chain.from_iterable(cells for _, cells, _ in taken))
        cells = pa.record_batch(string_columns(values, len(names)), schema=schema)
        texts = [] if text_index is None else values[text_index :: len(names)]
        places, originals = [record[0] for record in taken], [record[2] for record in taken]
        if fields and fields[0].holds_messages:
            texts = [""] * len(taken)
        others = other_columns(cells, fields)
        return Rows(cells, texts, places, source.share_read(), originals, before, others=others)

    def chunks() -> Iterator[Rows]:
        yield rows_of(take(fitted, limit), top)
        while taken := take(fitted, limit):
            yield rows_of(taken, "")

    return Table(source, format, schema, chunks(), fields, text_index, notices=notices)


def take(records: Iterator[Record], limit: int) -> list[Record]:
    """Take a chunk's worth, or all up to a pause and the pause itself."""
    taken, size = [], 0
    for record in records:
        taken.append(record)
        size += len(record[2])
        if record[2] is PAUSE or len(taken) == limit or size > CHUNK_CHARACTERS:
            break
    return taken


def _text_fields(source: Source, names: list[str], sample: Sequence[Record]) -> list[Field]:
    def values(index: int) -> list[str]:
        return [cells[index] for _, cells, _ in sample if index < len(cells)]

    options, advice = source.options, ""
    if options.header:
        if options.text_column is None and names[0].isdigit():
            raise OptionError(
                f"The first row of {source.name} begins with a number, and so looks like data.{_NO_HEADER} "
                "If it is one, choose the comments with --text-column.",
                "header",
            )
        advice = _NO_HEADER
        if len(names) == 1 and (below := text_candidates([value[:200] for value in values(0)], None)):
            advice += f" If {quoted(values(0)[below[0]])}, further down, is the header, choose that."
    elif options.text_column is None:
        options = replace(options, text_column=names[find_unnamed_text(names, source.name, values)])
    else:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        first, *more = (by_number.get(name, name) for name in (options.text_column, *options.more_columns))
        options = replace(options, text_column=first, more_columns=tuple(more))
    return choose_fields([(name,) for name in names], options, source.name, values, advice=advice)


def _fitted(
    source: Source,
    format: Format,
    records: Iterator[Record],
    names: list[str],
    text_index: int | None,
    notices: list[Notice],
) -> Iterator[Record]:
    """Yield each row at the header's width, and reject those that it would take guessing to bring there."""
    width, unit = len(names), unit_of(format)
    named = max((index + 1 for index, name in enumerate(names) if name.strip()), default=0)
    previous = ""
    for record in records:
        place, cells, original = record
        if original is PAUSE:
            yield record
        # In a table of one column, "" is an empty comment, and only a line with nothing on it is no row.
        if not cells or (width > 1 and not cells[0].strip() and is_blank(cells)):
            continue
        if len(cells) != width:
            lacking = format is not Format.XLSX and len(cells) < named
            if not is_blank(cells[width:]) or (lacking and _is_fragment(cells, named, text_index, previous)):
                reason = (
                    f"the table has {width} columns but this row has {len(cells)}. Give it a value for each, "
                    "with quotes around any that holds a separator or a line break."
                )
                source.reject(place, reason, original, unit=unit)
                continue
            if lacking and not notices:
                notices.append(
                    Notice(
                        f"{source.name} has rows that lack their last cells, first on line {place}. "
                        "Those cells were read as empty."
                    )
                )
            record = place, cells[:width] + [""] * (width - len(cells)), original
        previous = cells[0]
        yield record


def _is_fragment(cells: list[str], width: int, text_index: int | None, previous: str) -> bool:
    """Whether a short row looks like the rest of a comment whose line break had no quotes around it."""
    reaches_text = text_index is not None and text_index < len(cells)
    if len(cells) < width - 1 and not reaches_text:
        return True
    first = cells[0].strip()
    if text_index == 0 or not previous:
        return False
    return (previous.strip().isdigit() and not first.isdigit()) or (
        not reaches_text and " " in first and " " not in previous
    )
