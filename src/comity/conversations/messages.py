"""The shapes in which chat messages come: OpenAI's, Anthropic's, ShareGPT's, and an author with a text.

A null counts as an absent field, because Parquet gives each message the fields of all the others.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from comity.errors import InputError

SPEAKER_FIELDS = ("role", "from", "author")
TEXT_FIELDS = ("content", "value", "text")
MAX_DEPTH = 8
"""How deep parts may lie within parts, as those of a tool's result do."""

_PART_BREAK = "\n"
_READ = (*TEXT_FIELDS, "parts", "refusal", "thinking", "reasoning", "reasoning_content", "output", "summary")
_UNREAD = ("tool_calls", "function_call", "audio", "images", "attachments", "embeds")
_TEXT_TYPES = ("text", "refusal", "thinking", "reasoning", "tool_result")
_ROLES = {"human": "user", "gpt": "assistant", "ai": "assistant", "bot": "assistant", "model": "assistant"}


class Message(NamedTuple):
    speaker: str | None
    """Its role, or else its author."""
    text: str
    """All of its text, with a line break between parts."""
    unread: tuple[str, ...] = ()
    """The kinds of its parts that are not text, such as `image_url`."""
    name: str | None = None
    """What tells apart the speakers who share a role."""

    @property
    def author(self) -> tuple[str | None, str | None] | None:
        return None if self.speaker is None and self.name is None else (self.speaker, self.name)


def read_messages(messages: Iterable[Any]) -> list[Message]:
    """Read a list of messages of any of the shapes. An SDK's objects will do in place of dicts."""
    if type(messages) is not list and (
        isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable)
    ):
        raise InputError(
            f'Expected a list of messages, such as [{{"role": "user", "content": "hi"}}], '
            f"not {type(messages).__name__}."
        )
    read: list[Message] = []
    try:
        for message in messages:
            read.append(message if type(message) is Message else _plain(message) or _read(message))
    except InputError as error:
        raise InputError(f"The message at index {len(read)} {error}") from None
    return read


def with_text(message: Mapping[str, Any], text: str) -> dict[str, Any]:
    """Return a copy of a message, with `text` dealt out to its parts. It is as long as the one read."""
    start = 0

    def next_part(old: str) -> str:
        nonlocal start
        start += len(old) + len(_PART_BREAK)
        return text[start - len(old) - len(_PART_BREAK) : start - len(_PART_BREAK)]

    return _visit(message, next_part, [], 0)


def role_of(speaker: str) -> str:
    """Return one spelling for each role, so that ShareGPT's `human` and `gpt` are `user` and `assistant`."""
    return _ROLES.get(speaker.casefold(), speaker.casefold())


def _plain(message: Any) -> Message | None:
    """Read the message of nearly every corpus, which is a speaker and a string, several times faster."""
    if type(message) is dict and len(message) == 2:
        speaker = message.get("role") or message.get("from") or message.get("author")
        text = message.get("content") or message.get("value") or message.get("text")
        if type(speaker) is str and type(text) is str:
            return tuple.__new__(Message, (speaker, text, (), None))
    return None


def _read(message: Any) -> Message:
    fields = _fields(message)
    if not any(name in fields for name in (*_READ, *_UNREAD, "type")):
        raise InputError(f"has no text. Give it one of the fields {', '.join(TEXT_FIELDS)}.")
    texts: list[str] = []
    unread: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    _visit(fields, collect, unread, 0)
    # LangChain keeps the role in `type`.
    speaker = next((fields[name] for name in (*SPEAKER_FIELDS, "type") if fields.get(name) is not None), None)
    text, kinds = _PART_BREAK.join(texts), tuple(dict.fromkeys(unread))
    return Message(_name(speaker), text, kinds, _name(fields.get("name")))


def _visit(node: Any, change: Callable[[str], str], unread: list[str], depth: int) -> dict[str, Any]:
    """Copy a message or a part with `change` applied to each text, and note what is not text in `unread`."""
    if depth > MAX_DEPTH:
        raise InputError(f"has parts within parts, over the limit of {MAX_DEPTH} deep.")

    def visited(part: Any) -> Any:
        if isinstance(part, str):
            return change(part) if part else part
        return None if part is None else _visit(part, change, unread, depth + 1)

    fields = dict(_fields(node))
    present = [name for name in _READ if fields.get(name) is not None]
    # Beside the text, a number under one of these names is something else, such as a rating.
    for name in [name for name in present if not isinstance(fields[name], int | float)] or present:
        value = fields[name]
        fields[name] = [*map(visited, value)] if _is_list(value) else visited(value)
    unread += [name for name in _UNREAD if _holds_something(fields.get(name))]
    if depth:
        is_text = bool(present) and str(fields.get("type") or "text").endswith(_TEXT_TYPES)
    else:
        is_text = any(name in fields for name in (*_READ, *_UNREAD))
    if not is_text:
        unread.append(_kind(fields))
    return fields


def _fields(node: Any) -> Mapping[str, Any]:
    if isinstance(node, Mapping):
        return node
    if hasattr(node, "model_dump"):
        return dict(node.model_dump())
    raise InputError(
        f"holds {type(node).__name__} where a message or its text belongs. "
        'A message is like {"role": "user", "content": "hi"}.'
    )


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1  # pandas gives NumPy arrays.


def _holds_something(value: Any) -> bool:
    return len(value) > 0 if _is_list(value) else bool(value)


def _kind(part: Mapping[str, Any]) -> str:
    given = (name for name, value in part.items() if value is not None)
    return str(part.get("type") or next(given, "empty"))[:64]


def _name(value: object) -> str | None:
    return None if value is None or value == "" else str(value)
