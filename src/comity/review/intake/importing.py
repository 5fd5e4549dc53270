"""Reading the comments of an export, with their ids, authors, channels, dates and links."""

import hashlib
import json
import re
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from comity.corpus.shards import find_corpus
from comity.errors import InputError
from comity.review.intake.dates import Dates
from comity.review.intake.storing import Submission
from comity.tables.columns import find, matching
from comity.tables.errors import NoCommentsError
from comity.tables.fields import Field
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.tables.table import Rows, Table, encodable
from comity.tables.values import as_text

_USUAL_NAMES = {
    "id": "id comment_id message_id cid",
    # Telegram's `from` is a name that many people may have.
    "author": "from_id author author_name username user from sender sender_name commenter author_id user_id",
    "channel": "channel channel_name subreddit room forum thread channel_id",
    "url": "url permalink link",
    "reply_to": "reply_to parent_text parent_comment reply_to_message_id in_reply_to_id parent_id",
    "date": "date_unixtime created_utc timestamp timestamp_ms created_at published_at datetime date time",
}
_AT_A_TIME = 2_000  # Few enough that a running server's writes do not wait long.
_THREADS = frozenset({"replies", "comments", "children"})  # Where a row holds other people's comments.
_REPLIED_TO_KEPT = 50_000  # A reply is shown with its parent if that is among this many rows before it.
_NAMES_OF_AN_OBJECT = ("name", "username", "display_name", "id")  # As Discord and Twitch describe an author.


@dataclass
class Export:
    """Iterate over it for the comments, some at a time. `columns` names those not to find by their names."""

    paths: Sequence[str]
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: Mapping[str, str | None] = field(default_factory=dict)
    id_prefix: str = ""
    day_first: bool | None = None
    taken: dict[str, str] = field(default_factory=dict)
    """The column that each field came from, once the rows are read."""
    warnings: list[str] = field(default_factory=list)
    _repeats: Counter[bytes] = field(default_factory=Counter)
    _latest: OrderedDict[str, tuple[str, str | None]] = field(default_factory=OrderedDict)
    """The text and author of the latest rows, by id."""

    def __iter__(self) -> Iterator[list[Submission]]:
        shards = find_corpus(self.paths).shards
        for shard in shards:
            with shard.source(self.reading, None) as source:
                try:
                    table = read_table(source)
                except NoCommentsError:
                    if len(shards) == 1 or not shard.may_lack_comments:
                        raise
                    self.warnings.append(f"{shard.origin} has no comments, and was passed over.")
                    continue
                places, dates = self._places(table), Dates(self.day_first)
                for rows in table:
                    # Runs are read in order, and many exports have the newest comment first.
                    comments = sorted(self._comments(table, rows, places, dates), key=lambda c: c.time or 0)
                    for start in range(0, len(comments), _AT_A_TIME):
                        yield comments[start : start + _AT_A_TIME]
                self.warnings += [notice.message for notice in table.notices]

    def _places(self, table: Table) -> dict[str, tuple[int, list[str]]]:
        """Return each field's column, and the keys that lead to it there, as in `author.id`."""
        names, places = table.schema.names, {}
        for name, usual in _USUAL_NAMES.items():
            if (wanted := self.columns.get(name)) is not None:
                column, *keys = [wanted] if matching(names, wanted) else wanted.split(".")
                places[name] = find(names, column, table.name), keys
            elif found := [
                i for each in usual.split() for i in matching(names, each) if i != table.text_index
            ]:
                places[name] = found[0], []
        self.taken |= {"text": table.text_name or "text"}
        self.taken |= {name: ".".join([names[index], *keys]) for name, (index, keys) in places.items()}
        return places

    def _comments(
        self, table: Table, rows: Rows, places: dict[str, tuple[int, list[str]]], dates: Dates
    ) -> Iterator[Submission]:
        cells: dict[str, list[str | None]] = {name: [None] * len(rows.texts) for name in _USUAL_NAMES}
        cells |= {
            name: [_value(cell, keys) for cell in as_text(rows.cells.column(index)).to_pylist()]
            for name, (index, keys) in places.items()
        }
        texts, chat, prefix = list(map(encodable, rows.texts)), rows.chat, self.id_prefix
        if chat and "from_id" in table.schema.names:  # Telegram numbers each chat's messages afresh.
            prefix += f"{chat.id or chat.number}:"
        for id, text, author in zip(cells["id"], texts, cells["author"], strict=True):
            if id and "reply_to" in places:
                self._latest[prefix + id.removesuffix(".0")] = text, author
        replies = self._replied_to(cells["reply_to"], prefix)
        dates.look_at(filter(None, cells["date"]))
        for row, own in enumerate(texts):
            text, answers = _with_nested(own, rows.others[row] if rows.others else ())
            if not (text.strip() or answers):
                continue
            author, url, date = (cells[name][row] for name in ("author", "url", "date"))
            channel = cells["channel"][row] or (chat.name or chat.id if chat else None)
            try:
                time = self._time(table, date, dates)
                id = cells["id"][row] or self._made_up_id(text, author, channel, url, time)
                if text.strip():
                    yield Submission(prefix + id, text, author, channel, url, *replies[row], time=time)
                for answer in answers:
                    its_id = f"{prefix}{id}:{self._made_up_id(id, answer)}"
                    yield Submission(its_id, answer, None, channel, url, text, author, time=time)
            except InputError as error:
                raise InputError(f"{table.place(rows.places[row])}: {error}") from None
        while len(self._latest) > _REPLIED_TO_KEPT:
            self._latest.popitem(last=False)

    def _replied_to(self, cells: Sequence[str | None], prefix: str) -> list[tuple[str | None, str | None]]:
        """Return the text and author that each row answers. The column may hold those texts, or their ids."""
        # pandas writes a column of whole numbers that has gaps as 17.0.
        ids = [prefix + (cell or "").removesuffix(".0") for cell in cells]
        given = list(filter(None, cells))
        holds_ids = all(len(cell.split()) == 1 for cell in given) and (
            any(id in self._latest for id in ids) or all(re.search(r"\d", cell) for cell in given)
        )
        if holds_ids:
            return [self._latest.get(id, (None, None)) for id in ids]
        return [(cell, None) for cell in cells]

    def _time(self, table: Table, date: str | None, dates: Dates) -> float | None:
        time = None if date is None else dates.seconds(date)
        warning = f"{table.name} has dates that cannot be read. Those comments are dated now."
        if date and time is None and warning not in self.warnings:
            self.warnings.append(warning)
        return time

    def _made_up_id(self, *content: object) -> str:
        """Return the id that this row gets in every import, wherever in the file it has come to lie."""
        digest = hashlib.sha256(repr(content).encode()).digest()[:10]
        self._repeats[digest] += 1
        return f"{digest.hex()}-{self._repeats[digest]}"


def _with_nested(text: str, others: Sequence[tuple[Field, Any]]) -> tuple[str, list[str]]:
    """Return a comment with its title and what it forwards or embeds, and the replies to it."""
    parts, answers = [text] * bool(text.strip()), list[str]()
    for place, value in others:
        if value and not place.holds_messages:
            (parts if _THREADS.isdisjoint(place.path) else answers).append(encodable(value))
    return "\n".join(parts), answers


def _value(cell: str, keys: list[str]) -> str | None:
    value: object = cell
    if cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            value = json.loads(cell)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    if isinstance(value, dict):
        value = next(filter(None, map(value.get, _NAMES_OF_AN_OBJECT)), None if value else cell)
    return None if value is None else encodable(str(value)).strip() or None
