"""The errors that Comity raises. Each message says what was wrong and what to do next."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from comity.results import Result


class ComityError(Exception):
    """A problem that the user can put right. The command line prints it without a traceback."""


class InputError(ComityError, ValueError):
    """A comment, a file or a setting cannot be used."""


class ModelError(ComityError, ValueError):
    """A model folder is missing, damaged or of a newer format."""


class MissingExtraError(ComityError, ImportError):
    """A feature needs packages that the base install leaves out."""


class Flagged(ComityError):
    """A guard stopped a reply. The message leaves out the flagged `text`, so it is safe to show or log."""

    def __init__(self, result: Result, text: str) -> None:
        super().__init__(result, text)
        self.result, self.text = result, text

    def __str__(self) -> str:
        return f"The reply was flagged: {', '.join(self.result.labels) or self.result.action}."

    def __repr__(self) -> str:
        return f"Flagged({str(self)!r})"


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into advice on which extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In your clone of Comity, run: pip install ".[{extra}]"'
        ) from error
