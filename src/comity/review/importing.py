"""Reading the comments of an export, with their ids, authors, channels and links."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from comity.corpus.shards import find_corpus
from comity.errors import InputError
from comity.review.items import Submission
from comity.tables.columns import find, matching
from comity.tables.errors import NoCommentsError
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.tables.table import Rows, Table, encodable
from comity.tables.values import as_text

_USUAL_NAMES = {
    "id": ("id", "comment_id", "message_id", "cid"),
    "author": (
        "author",
        "author_name",
        "username",
        "user",
        "from",
        "sender",
        "commenter",
        "author_id",
        "user_id",
    ),
    "channel": ("channel", "channel_name", "subreddit", "room", "forum", "thread", "channel_id"),
    "url": ("url", "permalink", "link"),
    "reply_to": ("reply_to", "parent_text", "parent_comment"),
}
_NAMES_OF_AN_OBJECT = ("name", "username", "display_name", "id")  # As Discord and Twitch describe an author.


@dataclass
class Export:
    """Iterate over it for the comments, some at a time. `columns` names those not to find by their names."""

    paths: Sequence[str]
    reading: ReadOptions = field(default_factory=ReadOptions)
    columns: Mapping[str, str | None] = field(default_factory=dict)
    id_prefix: str = ""
    taken: dict[str, str] = field(default_factory=dict)
    """The column that each field came from, once the rows are read."""
    warnings: list[str] = field(default_factory=list)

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
                places = self._places(table)
                for rows in table:
                    yield list(self._comments(table, rows, places))
                self.warnings += [notice.message for notice in table.notices]

    def _places(self, table: Table) -> dict[str, tuple[int, list[str]]]:
        """Return each field's column, and the keys that lead to it there, as in `author.id`."""
        names, places = table.schema.names, {}
        for name, usual in _USUAL_NAMES.items():
            if (wanted := self.columns.get(name)) is not None:
                column, *keys = [wanted] if matching(names, wanted) else wanted.split(".")
                places[name] = find(names, column, table.name), keys
            elif found := [i for each in usual for i in matching(names, each) if i != table.text_index]:
                places[name] = found[0], []
        self.taken |= {"text": table.text_name or "text"}
        self.taken |= {name: ".".join([names[index], *keys]) for name, (index, keys) in places.items()}
        return places

    def _comments(
        self, table: Table, rows: Rows, places: dict[str, tuple[int, list[str]]]
    ) -> Iterator[Submission]:
        cells = {name: as_text(rows.cells.column(index)).to_pylist() for name, (index, _) in places.items()}
        for row, (text, place) in enumerate(zip(map(encodable, rows.texts), rows.places, strict=True)):
            if not text.strip():
                continue
            fields = {name: _value(cells[name][row], keys) for name, (_, keys) in places.items()}
            # A row with no id gets one that a second import of the same file gives it again.
            id = (
                fields.pop("id", None)
                or hashlib.sha256(repr((place, text, fields)).encode()).hexdigest()[:20]
            )
            try:
                yield Submission(self.id_prefix + id, text, **fields)
            except InputError as error:
                raise InputError(f"{table.place(place)}: {error}") from None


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
