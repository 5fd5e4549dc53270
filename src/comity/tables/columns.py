"""Finding columns by name, however the name is capitalised or spaced, and finding the comments among them."""

import re
from collections.abc import Callable, Sequence

from comity.errors import InputError
from comity.tables.errors import NoCommentsError, OptionError

_TEXT_NAMES = frozenset(
    """body comment commentbody commentcontent comments commenttext content message messagebody messagecontent
    messagetext selftext text""".split()
)
# These also name other things, such as the post that a comment is under, so they count only by themselves.
_LOOSE_TEXT_NAMES = frozenset(
    """contents fulltext post remark remarks reply review reviewtext sentence textoriginal tweet
    tweettext""".split()
)
# Where YouTube, Instagram, Mastodon and Reddit's API keep a comment, likeliest first.
_EXPORT_FIELDS = """snippet.toplevelcomment.snippet.textoriginal snippet.toplevelcomment.snippet.textdisplay
    snippet.textoriginal snippet.textdisplay stringmapdata.comment.value object.content data.body""".split()
_HINTS_AT_TEXT = re.compile("body|comment|message|remark|reply")
_NOT_A_COMMENT = re.compile(
    r"[\d\s.,:/+%-]+[km]?(\s(comments?|repl(y|ies)))?|https?://\S+|true|false|yes|no", re.IGNORECASE
)
_SAMPLED_CHARACTERS = 200
_LISTED = 30

Sample = Callable[[int], Sequence[str]]
"""From the index of a column to its first values."""


def plain(name: str) -> str:
    """The form in which names are compared: `Comment Text` is `comment_text`."""
    return re.sub(r'[\s_"\ufeff-]+', "", name).casefold()


def matching(names: Sequence[str], wanted: str) -> list[int]:
    """The columns named exactly `wanted`, or failing that, nearly so."""
    exact = [index for index, name in enumerate(names) if name == wanted]
    return exact or [index for index, name in enumerate(names) if plain(name) == plain(wanted)]


def is_text_name(name: str) -> bool:
    return plain(name) in _TEXT_NAMES


def text_candidates(names: Sequence[str], wanted: str | None) -> list[int]:
    """The columns that may hold the comments, by their names."""
    if wanted is not None:
        return matching(names, wanted)
    return next(filter(None, _by_likelihood(names)), [])


def find(names: Sequence[str], wanted: str, file: str, option: str | None = None) -> int:
    """The index of the one column called `wanted`. `option` is the one that named it."""
    found = matching(names, wanted)
    if not found:
        message = f"{file} has no column {wanted!r}. Its columns are {listed(names)}."
        raise (NoCommentsError if option == "text_column" else OptionError)(message, option, names)
    if len(found) > 1:
        raise InputError(f"{file} has {len(found)} columns called {wanted!r}. Rename all but one.")
    return found[0]


def find_text(names: Sequence[str], wanted: str | None, file: str, sample: Sample, advice: str = "") -> int:
    """The index of the column of comments. `advice` is for a file in which no name fits."""
    if wanted is not None:
        return find(names, wanted, file, "text_column")
    choose = f"Its columns are {listed(names)}. Choose one with --text-column."
    tiers = _by_likelihood(names)
    # `Comments` is often a count, and `Post` a link.
    worded = [
        [index for index in tier if plain(names[index]) == "text" or not _is_data(_filled(sample, index))]
        for tier in tiers
    ]
    found = next(filter(None, [*worded, *tiers]), None)
    if found is None:
        message = f"{file} has no column with a usual name for the comments. {choose}{advice}"
        raise NoCommentsError(message, "text_column", names)
    if len({names[index] for index in found}) == 1:
        index = find(names, names[found[0]], file)
        found += _rivals(names, index, sample)
        if len(found) == 1:
            return index
    likely = listed([names[index] for index in found])
    message = f"{file} has more than one column that may hold the comments: {likely}. {choose}"
    raise OptionError(message, "text_column", names)


def find_unnamed_text(names: Sequence[str], file: str, sample: Sample) -> int:
    """The index of the comments in a file with no header: its only column, or the only one with phrases."""
    found = [i for i in range(len(names)) if len(names) == 1 or any(map(_is_phrase, _filled(sample, i)))]
    if len(found) == 1:
        return found[0]
    starts = listed([next(iter(_filled(sample, index)), "") for index in range(len(names))])
    raise OptionError(
        f"{file} has {len(names)} columns, which begin {starts}. "
        "Choose the comments by number, as in --text-column 2.",
        "text_column",
        names,
    )


def _by_likelihood(names: Sequence[str]) -> list[list[int]]:
    """The columns with a usual name, those like `message.body`, an export's, and those with a loose name."""
    plains = list(map(plain, names))
    return [
        [index for index, name in enumerate(plains) if name in _TEXT_NAMES],
        [i for i, name in enumerate(plains) if "." in name and _TEXT_NAMES.issuperset(name.split("."))],
        [plains.index(name) for name in _EXPORT_FIELDS if name in plains][:1],
        [index for index, name in enumerate(plains) if name in _LOOSE_TEXT_NAMES],
    ]


def _rivals(names: Sequence[str], chosen: int, sample: Sample) -> list[int]:
    """Other columns that are as likely to hold the comments as the one that was chosen for its name."""
    name, own = plain(names[chosen]), _filled(sample, chosen)
    wordless = name != "text" and (len(own) > 1 or name == "comments") and not any(map(_is_phrase, own))
    if not (wordless or name in _LOOSE_TEXT_NAMES):
        return []

    def is_rival(index: int) -> bool:
        values = _filled(sample, index)
        if _HINTS_AT_TEXT.search(plain(names[index])) and any(map(_is_phrase, values)):
            return True
        if wordless and _is_data(own):
            return bool(values) and not _is_data(values)
        sentences = sum(len(value.split()) > 2 and _is_phrase(value) for value in values)
        return (wordless or name == "post") and 4 * sentences > len(values)

    return [index for index in range(len(names)) if index != chosen and is_rival(index)]


def _filled(sample: Sample, index: int) -> list[str]:
    return [start for value in sample(index) if (start := value[:_SAMPLED_CHARACTERS].strip())]


def _is_data(values: Sequence[str]) -> bool:
    """Whether nearly all values are numbers, dates, links or truth values."""
    return 10 * sum(bool(_NOT_A_COMMENT.fullmatch(value)) for value in values) > 9 * len(values)


def _is_phrase(value: str) -> bool:
    """Whether a value has several words, or may have, in a script without spaces."""
    return (" " in value or not value.isascii()) and not _NOT_A_COMMENT.fullmatch(value)


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(quoted, names[:_LISTED])) + more if names else "none"


def quoted(value: str) -> str:
    """A name or a value from a file, short enough for a message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")
