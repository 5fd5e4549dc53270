"""All the texts of some rows, end to end, so that they are scored in one batch. Spark shares this."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from comity.conversations.messages import Message, read_messages, role_of, with_text
from comity.errors import InputError
from comity.tables.fields import JSON_MESSAGES, Field, Path
from comity.tables.nested import Edits
from comity.tables.table import Others
from comity.text.batch import MAX_TEXT_BYTES

Origin = tuple[Field, int | None, Any]
"""A text's field and, if it is a message, its index there and the field's value."""


@dataclass
class RowTexts:
    """Every row has at least one text, which may be empty."""

    values: Sequence[str]
    comment: Field
    """The field of each text, if each row has only one."""
    starts: list[int] | None = None
    """Where each row's texts begin, and the last one's end. None if each row has only one."""
    origins: list[Origin] = field(default_factory=list)
    unread: dict[int, str] = field(default_factory=dict)
    """The kinds of the parts of a row's messages that are not text."""
    speakers: set[str] = field(default_factory=set)
    """Everyone who speaks, where only some roles are read."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why a row cannot be read."""

    @classmethod
    def of(cls, comments: Sequence[str], comment: Field, others: Others, roles: Collection[str]) -> Self:
        if not others:
            return cls(comments, comment)
        values: list[str] = []
        starts, wanted = [0], set(map(role_of, roles))
        texts = cls(values, comment, starts)
        for row, (first, own) in enumerate(zip(comments, others, strict=True)):
            try:
                texts._gather(row, [(comment, first), *own] if first else own, wanted, values)
            except InputError as error:
                texts.faults[row] = str(error)
                del values[starts[-1] :], texts.origins[starts[-1] :]
            if len(values) == starts[-1]:
                values.append("")
                texts.origins.append((comment, None, None))
            starts.append(len(values))
        # No character takes over four bytes, so few texts need to be encoded to be measured.
        if max(map(len, values)) > MAX_TEXT_BYTES // 4:
            for index, row in enumerate(texts.rows.tolist()):
                if len(values[index].encode("utf-8", "surrogatepass")) > MAX_TEXT_BYTES:
                    texts.faults[row] = (
                        f"{texts.name(index)!r} is over the limit of {MAX_TEXT_BYTES:,} bytes."
                    )
                    values[index] = ""
        return texts

    @property
    def rows(self) -> NDArray[np.intp]:
        """The row of each text."""
        if self.starts is None:
            return np.arange(len(self.values))
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def highest(self, ranks: NDArray[Any]) -> NDArray[np.intp]:
        """The index of each row's text of the highest rank."""
        return self.rows if self.starts is None else np.lexsort((-ranks, self.rows))[self.starts[:-1]]

    def sums(self, amounts: NDArray[Any]) -> NDArray[Any]:
        """Add up, for each row, an amount of each text."""
        return amounts if self.starts is None else np.add.reduceat(amounts, self.starts[:-1])

    def name(self, index: int) -> str:
        """Say where in its row a text is, as in `messages[2]`."""
        origin, message, _ = self.origins[index] if self.origins else (self.comment, None, None)
        return origin.name if message is None else f"{origin.name}[{message}]"

    def edits(self, masked: Mapping[int, str]) -> Edits:
        """Say which strings of which rows must change for some texts to become the `masked` ones."""
        edits: dict[int, dict[Path, str]] = defaultdict(dict)
        in_json: dict[tuple[int, Path], list[Any]] = {}
        for row, (index, text) in zip(self.rows[list(masked)].tolist(), masked.items(), strict=True):
            origin, at, value = self.origins[index] if self.origins else (self.comment, None, None)
            if at is None:
                edits[row][origin.path] = text
            elif type(value) is list:
                edits[row] |= _changes(value[at], _with_text(value[at], text), (*origin.path, at))
            else:
                key = (row, origin.path)
                messages = in_json[key] = in_json.get(key) or json.loads(str(value))
                messages[at] = _with_text(messages[at], text)
        for (row, path), messages in in_json.items():
            edits[row][path] = json.dumps(messages, ensure_ascii=False)
        return edits

    def _gather(
        self, row: int, fields: Sequence[tuple[Field, Any]], roles: set[str], values: list[str]
    ) -> None:
        """Add the texts of a row to `values`, and where they are from to `origins`."""
        origins, unread = self.origins, list[str]()
        for origin, value in fields:
            if not value:
                continue
            if not origin.holds_messages or (messages := _messages(value, origin)) is None:
                values.append(value)
                origins.append((origin, None, None))
                continue
            for index, (speaker, text, kinds, _) in enumerate(messages):
                if roles:
                    self.speakers.add(role := role_of(speaker or ""))
                    if role not in roles:
                        continue
                if kinds:
                    unread += kinds
                if text:
                    values.append(text)
                    origins.append((origin, index, value))
        if unread:
            self.unread[row] = ", ".join(dict.fromkeys(unread))


def _messages(value: Any, origin: Field) -> list[Message] | None:
    """Read a list, or JSON text of one. Any other text is no conversation."""
    try:
        if type(value) is not list:
            if not value.startswith(JSON_MESSAGES):
                return None
            value = json.loads(value)
        if type(value[0]) is str:  # Turns with no speakers.
            value = [{"text": each} if type(each) is str else each for each in value]
        return read_messages(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin.name!r} is not a list of messages. {error}") from None


def _with_text(message: Any, text: str) -> Any:
    return with_text(message, text) if type(message) is dict else text


def _changes(old: Any, new: Any, path: Path) -> Iterator[tuple[Path, str]]:
    """Yield the strings that differ between two values of the same shape."""
    if type(old) in (dict, list):
        for step in old if type(old) is dict else range(len(old)):
            yield from _changes(old[step], new[step], (*path, step))
    elif isinstance(old, str) and old != new:
        yield path, new
