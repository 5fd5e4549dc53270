"""CSV and TSV, with every value kept as the text that it was.

Reading uses Python's parser because Arrow's accepts a quote that is never closed, which swallows the rows
after it, and cannot say on which line a broken row starts.
"""

from __future__ import annotations

import codecs
import csv
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from statistics import mode
from typing import IO, Literal

import pyarrow as pa
import pyarrow.compute as pc

from comity.tables.errors import NoCommentsError
from comity.tables.formats import Format
from comity.tables.formats.grid import Record, grid_table, numbered_names, take
from comity.tables.formats.header import NO_SEPARATOR, Layout, find_layout, find_separator
from comity.tables.pipes import PAUSE
from comity.tables.source import MAX_LINE_CHARACTERS, Oversized, Source, is_decoded
from comity.tables.table import CHUNK_CHARACTERS, MAX_COLUMNS, SAMPLE_ROWS, Dialect, Table, chunk_rows
from comity.tables.values import as_text, each, end_to_end, is_number, joined
from comity.text.batch import MAX_TEXT_BYTES

_QUOTE_ADVICE = (
    'A value that begins with " must end with one, and have each " inside it doubled. '
    "If this file never puts quotes around values, score it with --no-quotes."
)
_FORMULA = r"^\s*[=+\-@]"
_GUARD = re.compile(f"^'(?={_FORMULA.removeprefix('^')})")
_NUMBER = r"^\s*[+-]?(\d[\d.,]*|\.\d+)([eE][+-]?\d+)?%?\s*$"


class _BrokenRowError(Exception):
    """Its argument is the reason."""


def read_delimited(source: Source, format: Format, comments: bool) -> Table:
    # The limit belongs to the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    options, encoding, lines = source.options, source.encoding(), source.lines()
    sample = _sample(lines, 1 + options.header)
    separators = "\t,;|" if format is Format.TSV else ",;\t|"
    if options.header and sample:  # A first line of nothing but separators would pass for an empty row.
        chunk_rows(len(sample[0]) - len(sample[0].lstrip(separators)), source.name)
    if options.header:
        layout = find_layout(sample, separators, options.text_column if comments else "id")
    else:
        layout = find_separator(sample, separators)
    if layout is None:
        raise NoCommentsError(f"{source.name} is empty: it has no header and no rows.")
    title, below = sample[: layout.lines_above], sample[layout.lines_above :]
    records = _records(
        source, chain(below, [PAUSE] * source.paused, lines), layout, skipping=source.set_aside is not None
    )
    if options.header:
        names, top = _header(source, records)
    else:
        first = take((record for record in records if record[1] or record[2] is PAUSE), 10)
        names = numbered_names(mode([len(cells) for _, cells, _ in first if cells] or [1]))
        records, top = chain(first, records), ""
    dialect = Dialect(
        encoding,
        None if layout.separator == NO_SEPARATOR else layout.separator,
        below[0][len(below[0].rstrip("\r\n")) :] or "\n",
        separator_line=bool(title) and title[0].lower().startswith("sep="),
    )
    table = grid_table(source, format, names, records, comments, "".join(title) + top)
    return replace(table, dialect=dialect, title_lines=layout.lines_above)


@contextmanager
def write_delimited(
    out: IO[bytes], format: Format, schema: pa.Schema, text_index: int | None, exact: bool, dialect: Dialect
) -> Iterator[Callable[[pa.RecordBatch], None]]:
    """Lines are put together a column at a time, by Arrow."""
    separator = dialect.separator or ("\t" if format is Format.TSV else ",")
    encode = codecs.getincrementalencoder(dialect.encoding)("backslashreplace").encode

    def write(rows: pa.RecordBatch) -> None:
        others = [column for index, column in enumerate(rows.columns) if index != text_index]
        cells = each(others, lambda column: _cells(column, separator, exact, comments=False))
        if text_index is not None:
            cells.insert(text_index, _cells(rows.column(text_index), separator, exact, comments=True))
        data = end_to_end(joined(cells, separator), dialect.line_end)
        out.write(data if dialect.encoding == "utf-8" else encode(data.decode()))

    names = _cells(pa.array(schema.names, pa.string()), separator, exact, comments=False).to_pylist()
    top = [f"sep={separator}"] * dialect.separator_line + [separator.join(names)]
    out.write(encode("".join(line + dialect.line_end for line in top)))
    yield write


def _sample(lines: Iterator[str], fewest: int) -> list[str]:
    """Take the first lines. A pause ends them once there are `fewest` that could be rows."""
    sample, size = list[str](), 0
    for line in lines:
        if line is not PAUSE:
            sample.append(line)
            size += len(line)
        elif sum(bool(each.strip()) for each in sample) >= fewest:
            break
        if len(sample) == SAMPLE_ROWS or size > CHUNK_CHARACTERS:
            break
    return sample


def unguarded(cell: str) -> str:
    """Take off the `'` that the writer puts before what a spreadsheet would read as a formula."""
    return _GUARD.sub("", cell)


def _header(source: Source, records: Iterator[Record]) -> tuple[list[str], str]:
    """Return the names, and the header as it was written. A broken header cannot be set aside."""
    set_aside, source.set_aside = source.set_aside, None
    _, names, written = next(records)
    source.set_aside = set_aside
    return names, written


def _records(source: Source, lines: Iterator[str], layout: Layout, skipping: bool) -> Iterator[Record]:
    """Yield each row that can be parsed. After one that cannot, start again on its second line."""
    separator, quotes = layout.separator, source.options.quotes
    quoting: Literal[0, 3] = csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
    place, read_twice_until = layout.lines_above + 1, 0
    again: deque[str] = deque()
    while True:
        taken: list[str] = []
        pending = chain((again.popleft() for _ in range(len(again))), lines)
        feed = _recorded(pending, taken, separator)
        try:
            for cells in csv.reader(
                feed, delimiter=separator, skipinitialspace=layout.padded, quoting=quoting, strict=True
            ):
                if not taken:
                    yield place, [], PAUSE
                    continue
                if len(taken) > 1 and quotes is None:
                    _check_not_rows(taken, separator, len(cells), place)
                written = "".join(taken)
                if not skipping or is_decoded(written):
                    yield (
                        place,
                        [separator.join(cells)] if cells and separator == NO_SEPARATOR else cells,
                        written,
                    )
                else:
                    source.reject_text(place, written)
                place += len(taken)
                taken.clear()
            return
        except (csv.Error, _BrokenRowError) as error:
            # No long run of lines is read a third time, or a file of stray quotes could take quadratic time.
            count = len(taken) if place < read_twice_until and len(taken) > SAMPLE_ROWS else 1
            if isinstance(taken[0], Oversized):
                source.reject_text(place, taken[0])
            else:
                option = "quotes" if '"' in taken[0] else None
                source.reject(place, _reason(error), "".join(taken[:count]), option)
            again.extendleft(reversed(taken[count:]))
            read_twice_until = max(read_twice_until, place + len(taken))
            place += count


def _recorded(lines: Iterator[str], taken: list[str], separator: str) -> Iterator[str]:
    """Pass lines to the parser, and add each to `taken`, which the caller empties after each row."""
    size = 0
    for line in lines:
        if line is PAUSE:
            if not taken:  # Between rows, the parser gives it back as a row with no cells.
                yield line
            continue
        size = size + len(line) if taken else len(line)
        taken.append(line)
        if type(line) is Oversized or size > MAX_LINE_CHARACTERS:
            raise _BrokenRowError(
                f"the row is over the limit of {MAX_LINE_CHARACTERS:,} characters, or a quote is not closed. "
                + _QUOTE_ADVICE
            )
        # More separators than a comment can hold would take hundreds of megabytes as cells.
        if size > MAX_TEXT_BYTES and line.count(separator) > MAX_TEXT_BYTES + MAX_COLUMNS:
            raise _BrokenRowError(f"the row is over the limit of {MAX_COLUMNS:,} columns.")
        yield line


def _check_not_rows(lines: list[str], separator: str, width: int, place: int) -> None:
    """Refuse a quoted value whose lines are each a whole row: two stray quotes have joined them."""
    if width == 1 or any(line.count(separator) < width - 1 for line in lines if line.strip()):
        return
    rows = [line.rstrip("\r\n").split(separator) for line in lines if line.strip()]
    if separator == "\t":
        whole = all(len(row) == width and row[0].strip() for row in rows)
    else:  # Comments are full of commas, so it also takes a column of numbers, such as ids.
        whole = len(rows) > 2 and any(all(row[end].strip().isdigit() for row in rows) for end in (0, -1))
    if whole:
        raise _BrokenRowError(
            f'a " opens a value that ends on line {place + len(lines) - 1}, although each of these lines '
            "looks like a row. If they are rows, use --no-quotes. If they are one row, use --quotes."
        )


def _reason(error: Exception) -> str:
    if isinstance(error, _BrokenRowError):
        return str(error)
    if "end of data" in str(error):
        return f"a quote is opened in this row and never closed. {_QUOTE_ADVICE}"
    return f"a quote in this row is not closed, or has text after it. {_QUOTE_ADVICE}"


def _cells(column: pa.Array, separator: str, exact: bool, comments: bool) -> pa.Array:
    cells = as_text(column)
    if is_number(column.type) or pa.types.is_boolean(column.type):
        return cells
    if not exact and (risky := pc.match_substring_regex(cells, _FORMULA)).true_count:
        if not comments:  # Elsewhere -1 is a number, but the comment "+1" is text.
            risky = pc.and_not(risky, pc.match_substring_regex(cells, _NUMBER))
        cells = pc.if_else(risky, joined(["'", cells]), cells)
    # Spreadsheets split a CSV file at semicolons and tabs too, and some trim a cell's spaces.
    splitting = "" if separator == "\t" else f",;{separator}"
    if (special := pc.match_substring_regex(cells, rf'^ |["\t\r\n{splitting}]')).true_count:
        cells = pc.if_else(special, joined(['"', pc.replace_substring(cells, '"', '""'), '"']), cells)
    return cells
