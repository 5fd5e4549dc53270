"""Which fields of a row hold its text. Most rows have one, but an export or a chat corpus may have many."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from comity.tables.columns import Sample, find, find_text, is_text_name, listed, matching, plain
from comity.tables.errors import NoCommentsError
from comity.tables.options import ReadOptions

Path = tuple[str | int, ...]
"""The keys and list indices that lead from a row to a value."""

MAX_DEPTH = 100
JSON_MESSAGES = '[{"'
"""How a list of messages begins in a column of text, which is all that CSV has."""

_CHAT_NAMES = ("messages", "conversations", "conversation")
# A post on Reddit or Mastodon is all of these fields that the file has, if it has the one that is the key.
_POSTS = {
    "selftext": ("body", "selftext", "title"),
    "data.selftext": ("data.body", "data.selftext", "data.title"),
    "object.content": ("object.content", "object.summary"),
}
# Where exports keep more text beside a comment, and under which keys other than the usual ones.
_NESTS = {
    "replies": ("replies",),
    "comments": (),
    "children": (),
    "forwardedMessage": ("title", "description", "value"),
    "message_snapshots": ("title", "description", "value"),
    "embeds": ("title", "description", "value"),
    "attachments": ("title", "pretext"),
    "quoted_status": (),
    "retweeted_status": (),
    "reblog": (),
    "crosspost_parent_list": ("title",),
    "share": ("share_text",),
}


class Field(NamedTuple):
    path: Path
    holds_messages: bool = False

    @property
    def name(self) -> str:
        """As in `replies.comments[0].text`."""
        name = ""
        for step in self.path:
            name += f"[{step}]" if type(step) is int else f".{step}"
        return name[1:]


def choose_fields(
    paths: Sequence[Path],
    options: ReadOptions,
    file: str,
    sample: Sample,
    is_list: Callable[[int], bool] = lambda index: False,
    advice: str = "",
) -> list[Field]:
    """Choose among `paths` by the options, or else by their names and their first values.

    `is_list` says whether the column at an index holds lists that are not one text in pieces.
    """
    names = [Field(path).name for path in paths]

    def holds_messages(index: int) -> bool:
        in_json = is_chat_name(names[index]) and any(
            value.startswith(JSON_MESSAGES) for value in sample(index)
        )
        return in_json or is_list(index)

    if options.text_column is not None:
        wanted = (options.text_column, *options.more_columns)
        chosen = list(dict.fromkeys(find(names, name, file, "text_column") for name in wanted))
    elif chats := [index for index, name in enumerate(names) if is_chat_name(name) and holds_messages(index)]:
        chosen = chats if options.roles else _beside_messages(names, file, sample) + chats
    else:
        chosen = _post(names, file, sample, advice)
    fields = [Field(paths[index], holds_messages(index)) for index in chosen]
    if options.roles and not any(field.holds_messages for field in fields):
        raise NoCommentsError(
            f"{file} has no column of messages for --role to choose among. Its columns are {listed(names)}.",
            "text_column",
            names,
        )
    return fields


def is_chat_name(name: str) -> bool:
    return plain(name) in _CHAT_NAMES


def other_fields(fields: Sequence[Field]) -> Sequence[Field]:
    """All but the field of comments."""
    return fields if fields and fields[0].holds_messages else fields[1:]


def nests(fields: Sequence[Field]) -> list[Path]:
    """The places beside a comment where an export may keep its replies, and what it forwards or quotes."""
    if not fields or fields[0].holds_messages:
        return []
    comment = fields[0].path
    places = [(*comment[:depth], key) for depth in range(len(comment)) for key in _NESTS]
    return [place for place in places if all(field.path[: len(place)] != place for field in fields)]


def nested_texts(value: Any, nest: Path, comment: Field) -> Iterator[tuple[Field, str]]:
    """Yield the texts within one of `nests`. Raise `RecursionError` past `MAX_DEPTH`."""
    keys = (comment.path[-1], *_NESTS[str(nest[-1])])

    def walk(value: Any, path: Path, key: Any) -> Iterator[tuple[Field, str]]:
        if len(path) > MAX_DEPTH:
            raise RecursionError
        if type(value) is dict:
            for name, item in value.items():
                yield from walk(item, (*path, name), name)
        elif type(value) is list:
            for index, item in enumerate(value):
                yield from walk(item, (*path, index), key)
        elif type(value) is str and value and (key in keys or is_text_name(str(key))):
            yield Field(path), value

    if type(value) in (dict, list):
        yield from walk(value, nest, nest[-1])


def _beside_messages(names: Sequence[str], file: str, sample: Sample) -> list[int]:
    """Any column of comments, and the system prompt, which Anthropic and ShareGPT keep out of the list."""
    found = matching(names, "system")
    with suppress(NoCommentsError):
        found = _post(names, file, sample, "") + found
    return [index for index in found if not _is_numbers(sample(index))]


def _is_numbers(values: Sequence[str]) -> bool:
    return any(values) and all(value.isdigit() for value in values if value)


def _post(names: Sequence[str], file: str, sample: Sample, advice: str) -> list[int]:
    for mark, parts in _POSTS.items():
        if matching(names, mark):
            return [find(names, part, file) for part in parts if matching(names, part)]
    return [find_text(names, None, file, sample, advice)]
