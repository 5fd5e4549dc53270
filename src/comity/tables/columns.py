"""Finding columns by name, however the name is capitalised or spaced."""

import re
from collections.abc import Sequence

from comity.errors import InputError
from comity.tables.errors import OptionError

_TEXT_NAMES = frozenset(
    {"body", "comment", "commentbody", "comments", "commenttext", "content", "message", "messagetext", "text"}
)
# These also name other things, such as the post that a comment is under, so they count only by themselves.
_LOOSE_TEXT_NAMES = frozenset({"fulltext", "post", "review", "reviewtext", "sentence", "tweet", "tweettext"})
_LISTED = 30


def plain(name: str) -> str:
    """The form in which names are compared: `Comment Text` is `comment_text`."""
    return re.sub(r'[\s_"\ufeff-]+', "", name).casefold()


def matching(names: Sequence[str], wanted: str) -> list[int]:
    """The columns named exactly `wanted`, or failing that, nearly so."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if plain(name) == plain(wanted)]


def text_candidates(names: Sequence[str], wanted: str | None) -> list[int]:
    """The columns that may hold the comments."""
    if wanted is not None:
        return matching(names, wanted)
    usual = [index for index, name in enumerate(names) if plain(name) in _TEXT_NAMES]
    return usual or [index for index, name in enumerate(names) if plain(name) in _LOOSE_TEXT_NAMES]


def find(names: Sequence[str], wanted: str, file: str) -> int:
    """The index of the one column called `wanted`."""
    found = matching(names, wanted)
    if not found:
        raise InputError(f"{file} has no column {wanted!r}. Its columns are {listed(names)}.")
    if len(found) > 1:
        raise InputError(f"{file} has {len(found)} columns called {wanted!r}. Rename all but one.")
    return found[0]


def find_text(names: Sequence[str], wanted: str | None, file: str) -> int:
    """The index of the column of comments."""
    if wanted is not None:
        return find(names, wanted, file)
    found = text_candidates(names, None)
    if len({names[index] for index in found}) == 1:
        return find(names, names[found[0]], file)
    problem = "more than one column that may hold" if found else "no column with a usual name for"
    advice = "" if found else " For one comment a line and no header, use a .txt name or --input-format txt."
    raise OptionError(
        f"{file} has {problem} the comments. Its columns are {listed(names)}. "
        f"Choose one with --text-column.{advice}",
        "text_column",
        names,
    )


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(quoted, names[:_LISTED])) + more if names else "none"


def quoted(value: str) -> str:
    """A name or a value from a file, short enough for a message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")
