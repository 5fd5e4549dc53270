"""Faults in a file, with what a command or a page needs to offer a remedy without reading the message."""

from collections.abc import Sequence
from typing import NamedTuple

from comity.errors import InputError


class OptionError(InputError):
    """The file could be read, or written, with another value of one option."""

    def __init__(self, message: str, option: str | None = None, choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.option = option
        """The option's name in `ReadOptions` or `ScoreOptions`: `text_column`, `encoding`, `quotes`,
        `header`, `sheet` or `prefix`."""
        self.choices = tuple(choices)
        """Values that it could take, such as the file's columns."""
        self.sheets: Sequence[str] = ()
        """Those of a workbook. Whatever the fault, it may be that the wrong one was read."""


class RowError(OptionError):
    """One row cannot be read. The others could be, if bad rows were set aside. `option` may be None."""


class NoCommentsError(OptionError):
    """Nothing in the file looks like comments."""


class Notice(NamedTuple):
    """A warning that a file was read, but perhaps not as its owner meant."""

    message: str
    option: str | None = None
    choices: Sequence[str] = ()
