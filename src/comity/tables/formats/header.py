"""Finding the header of a CSV file or a sheet, and with it the separator.

`csv.Sniffer` counts punctuation, which comments are full of. The name of the text column is better evidence.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from comity.tables.columns import text_candidates
from comity.tables.table import MAX_COLUMNS, SAMPLE_ROWS

_TITLE_ROWS = 20
_SHORT_TITLE_ROWS = 3
_ROWS_COMPARED = 10
_LINE_CHARACTERS = 1_000_000
_NAME = re.compile(r"(?![\d.,+-]+$)[^\s!?][^!?]{0,39}")

NO_SEPARATOR = "\x1f"
"""In a table of one column a comma is part of the comment, but the parser needs some separator."""


@dataclass(frozen=True)
class Layout:
    lines_above: int
    separator: str
    padded: bool
    """Whether a space follows each separator, and so is no part of the value."""


class Line(NamedTuple):
    """A row that is not blank."""

    above: int
    cells: list[str]
    after_gap: bool


def find_layout(lines: Sequence[str], separators: str, column: str | None) -> Layout | None:
    """Choose the likeliest header among a file's first `lines`: one that names `column`, or a text column."""
    options = []
    for separator in separators:
        rows = _parsed(lines, separator)
        for merits, index in _candidates(rows, column):
            above, cells, _ = rows[index]
            padded = _is_wide(cells) and _is_padded(rows[index:])
            options.append((merits, Layout(above, separator if len(cells) > 1 else NO_SEPARATOR, padded)))
    return max(options, key=lambda option: option[0], default=(None, None))[1]


def find_separator(lines: Sequence[str], separators: str) -> Layout | None:
    """For a file with no header, choose the separator that gives nearly all rows one width."""
    if not any(line.strip() for line in lines):
        return None
    for separator in sorted(separators, key=lambda separator: separator != "\t"):
        rows = _parsed(lines, separator)
        widths = Counter(len(row.cells) for row in rows)
        # In "Well, fine" the comma is punctuation, but in "1, Well" it follows an id.
        padded = bool(rows) and _is_padded(rows)
        punctuation = padded and not all(row.cells[0].isdigit() for row in rows)
        for width, count in widths.most_common(1):
            if width > 1 and 4 * count >= 3 * len(rows) and not punctuation:
                return Layout(0, separator, padded)
    return Layout(0, NO_SEPARATOR, False)


def find_header(rows: Sequence[Line], column: str | None) -> int:
    """The index of the likeliest header among the first rows of a sheet."""
    return max(_candidates(rows, column))[1]


def unblank(numbered: Iterator[tuple[int, list[str]]]) -> list[Line]:
    """From rows, each after the number of lines above it, to those that are not blank."""
    rows, gap = [], False
    for above, cells in numbered:
        if not (blank := is_blank(cells)):
            rows.append(Line(above, cells, gap))
        gap = blank
    return rows


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def _parsed(lines: Sequence[str], separator: str) -> list[Line]:
    def numbered() -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader((line[:_LINE_CHARACTERS] for line in lines), delimiter=separator)
        above = 0
        with suppress(csv.Error):  # The real read reports it, with its line.
            for row in islice(reader, SAMPLE_ROWS):
                yield above, row[: MAX_COLUMNS + 1]
                above = reader.line_num

    return unblank(numbered())


def _candidates(rows: Sequence[Line], column: str | None) -> Iterator[tuple[tuple[int, ...], int]]:
    """Yield the index of each row that could be the header, after its merits, weightiest first."""
    first = [row.cells for row in rows[: _TITLE_ROWS + 1]]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in first]
    named = [
        bool(text_candidates([cell[:200] for cell in cells], column))
        and (column is not None or not cells[0].isdigit())
        for cells in first
    ]

    def is_title(index: int) -> bool:
        """Whether a row stands apart from a header below it, as in "Comments, March"."""
        return any(named[index + 1 : index + 2]) and rows[index + 1].after_gap

    for index, (above, cells, after_gap) in enumerate(rows[:_TITLE_ROWS]):
        # A row as wide as this one further up means that this one is data, even if it holds the word "text".
        wide_above = any(
            len(first[up]) == len(cells) and filled[up] > 1 and not is_title(up) for up in range(index)
        )
        stands_out = after_gap or filled[index] > max(filled[:index], default=0)
        if wide_above and not (named[index] and stands_out and _are_names(cells)):
            continue
        below = rows[index + 1 : index + 1 + _ROWS_COMPARED]
        alike = sum(len(other.cells) == len(cells) for other in below)
        wide, fits, near_top = _is_wide(cells), 2 * alike > len(below), index <= _SHORT_TITLE_ROWS
        if named[index] and (column is not None or (wide and (index == 0 or fits or _are_names(cells)))):
            rank = 3
        elif wide and near_top and alike == len(below) > 0 and _are_names(cells):
            rank = 2  # A table with no usual name for its comments, perhaps under the title "Comments".
        else:
            # Further down, the single word "comment" is a comment, unless a blank line parts it from a title.
            under_title = near_top and after_gap and not any(other.after_gap for other in below[:1])
            under_notes = all(row.cells[0].startswith(("# ", "sep=")) for row in rows[:index])
            rank = int(named[index] and not wide and (under_notes or under_title))
        yield (rank, not is_title(index), wide and fits, -above, wide), index


def _is_wide(cells: Sequence[str]) -> bool:
    """Whether a row uses a column after the first. A spreadsheet pads a title with empty cells."""
    return not is_blank(cells[1:])


def _are_names(cells: Sequence[str]) -> bool:
    return all(not cell or _NAME.fullmatch(cell) for cell in cells)


def _is_padded(rows: Sequence[Line]) -> bool:
    seconds = [cell for row in rows[1 : 1 + _ROWS_COMPARED] for cell in row.cells[1:2]]
    return all(cell.startswith(" ") for cell in rows[0].cells[1:] + seconds if cell)
