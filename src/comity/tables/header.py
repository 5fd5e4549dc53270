"""Finding the header of a CSV file, and with it the separator.

`csv.Sniffer` counts punctuation, which comments are full of. The name of the text column is better evidence.
"""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from comity.tables.columns import text_candidates
from comity.tables.table import MAX_COLUMNS

_TITLE_ROWS = 20
_ROWS_COMPARED = 10
# In a table of one column a comma is part of the comment, but the parser needs some separator.
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Header:
    lines_above: int
    separator: str
    padded: bool
    """Whether a space follows each separator, and so is no part of the value."""


def find_header(lines: Sequence[str], separators: str, column: str | None) -> Header | None:
    """Choose the likeliest header among a file's first `lines`: one that names `column`, or a text column."""
    options = (option for separator in separators for option in _options(lines, separator, column))
    return max(options, key=lambda option: option[0], default=(None, None))[1]


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def _options(
    lines: Sequence[str], separator: str, column: str | None
) -> Iterator[tuple[tuple[int, ...], Header]]:
    """Yield each row that could be the header, after its merits, weightiest first."""
    reader = csv.reader(lines, delimiter=separator)
    rows: list[list[str]] = []
    starts: list[int] = []
    start = 0
    with suppress(csv.Error):  # The real read reports it, with its line.
        for row in islice(reader, 10 * _TITLE_ROWS):
            if not is_blank(row):
                rows.append(row[: MAX_COLUMNS + 1])
                starts.append(start)
            start = reader.line_num
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    named = [bool(text_candidates([cell[:200] for cell in row], column)) for row in rows[: _TITLE_ROWS + 1]]

    def is_title(index: int) -> bool:
        """Whether a row stands apart from a header below it, as in "Comments, March"."""
        following = index + 1
        return any(named[following : following + 1]) and starts[following] > starts[index] + 1

    for index, row in enumerate(rows[:_TITLE_ROWS]):
        # A row as wide as this one further up means that this one is data, even if it holds the word "text".
        if any(len(rows[up]) == len(row) and filled[up] > 1 and not is_title(up) for up in range(index)):
            continue
        below = rows[index + 1 : index + 1 + _ROWS_COMPARED]
        fits = 2 * sum(len(other) == len(row) for other in below) > len(below)
        wide = filled[index] > 1
        after_separator = row[1:] + [cell for other in below for cell in other[1:2]]
        padded = wide and all(cell.startswith(" ") for cell in after_separator if cell)
        merits = (named[index], not is_title(index), wide and fits, -starts[index], wide)
        yield merits, Header(starts[index], separator if len(row) > 1 else _NO_SEPARATOR, padded)
