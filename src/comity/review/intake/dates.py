"""Reading an export's dates, however they are spelled."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from dateutil import parser

from comity.errors import InputError

_SINCE_1970 = re.compile(r"(\d{9,10})(\d{3})?(?:\.\d+)?")  # Seconds, or milliseconds.
_SPREADSHEET_DAYS = re.compile(r"[3-6]\d{4}(?:\.\d+)?")  # Since 1899-12-30, for the years 1982 to 2091.
_DAYS_TO_1970 = 25_569
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d{2,4}")
_MONTHS = 12


@dataclass
class Dates:
    """Reads the dates of one file. One that names no time zone is taken as UTC."""

    day_first: bool | None = None

    def look_at(self, cells: Iterable[str]) -> None:
        """Learn whether days come first from any date that shows it. With dots, they always do."""
        for found in filter(None, map(_DAY_AND_MONTH.search, cells)):
            if self.day_first is None and (found[2] == "." or max(int(found[1]), int(found[3])) > _MONTHS):
                self.day_first = int(found[3]) <= _MONTHS

    def seconds(self, cell: str) -> float | None:
        """Return seconds since 1970, or None for what is not a whole date, such as "2 days ago"."""
        if number := _SINCE_1970.fullmatch(cell):
            return float(number[1])
        if _SPREADSHEET_DAYS.fullmatch(cell):
            return round((float(cell) - _DAYS_TO_1970) * 86_400)
        with suppress(ValueError, OverflowError):
            return _in_seconds(datetime.fromisoformat(cell))
        found = _DAY_AND_MONTH.search(cell)
        if found and self.day_first is None and int(found[1]) != int(found[3]):
            raise InputError(
                f"The date {cell[:60]!r} can be read in two ways. Add --day-first or --month-first."
            )
        with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
            # The parser fills in what is missing, so a whole date is one that no default changes.
            one, other = (
                parser.parse(cell, dayfirst=bool(found and self.day_first), default=datetime(2000 + n, n, n))
                for n in (1, 3)
            )
            return _in_seconds(one) if one == other else None
        return None


def _in_seconds(moment: datetime) -> float | None:
    """Exports write a year such as 1 for a date that they do not have."""
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds if seconds > 0 else None
