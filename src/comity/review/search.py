"""Listing and searching the stored comments, in a time that depends little on their number."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from comity.errors import InputError
from comity.review import store
from comity.review.items import SELECT, Item, Queue, Status, item_of
from comity.review.words import search_words

Filter = Literal[Status, "decided", "all"]
Order = Literal["newest", "oldest"]

LONGEST_QUERY = 200
_PAGE_CHARACTERS = 4_000_000
_STATUSES = {"decided": ("kept", "removed"), "all": ()}


@dataclass(frozen=True)
class Query:
    """A comment must fit every field that is given."""

    status: Filter | None = None
    """By default `all` in a search, and otherwise `open`."""
    order: Order | None = None
    """By default a search gives the newest first, and a list the oldest or, if open, the most urgent."""
    queue: Queue | None = None
    id: str | None = None
    author: str | None = None
    channel: str | None = None
    words: str | None = None
    """Whole words, in any case and order. Those between double quotes must come in that order."""

    def __post_init__(self) -> None:
        if len(self.words or "") > LONGEST_QUERY:
            raise InputError(f"The words to search for are over the limit of {LONGEST_QUERY} characters.")

    @property
    def is_search(self) -> bool:
        return any((self.id, self.author, self.channel, self.words))


def page(
    path: Path, query: Query, cursor: int | None = None, limit: int = 50
) -> tuple[list[Item], int | None]:
    """Return the comments after `cursor`, and the next page's cursor if there are more."""
    items: list[Item] = []
    characters = 0
    with store.reading(path) as db:
        for row in _rows(db, query, cursor):
            if len(items) == limit or characters > _PAGE_CHARACTERS:
                return items, cursor
            items.append(item_of(row))
            characters += len(row["text"] or "") + len(row["reply_to"] or "")
            cursor = row["place"]
    return items, None


def _rows(db: sqlite3.Connection, query: Query, cursor: int | None) -> sqlite3.Cursor:
    """Choose the index that has the rows in order. Each row's `place` is the cursor after it."""
    status = query.status or ("all" if query.is_search else "open")
    newest = query.order == "newest" if query.order else query.is_search
    match = _match(query, status)
    tables, place, key = "item", "item.number", None
    if query.id:
        # A bridge gives an edit the id of its comment, a colon and more. A flood is indexed by its first.
        where = "(id = :id OR id BETWEEN :id || ':' AND :id || ';')"
        if match:
            where += " AND EXISTS (SELECT 1 FROM search(:match) WHERE rowid = coalesce(copy_of, item.number))"
    elif status == "open" and not (query.order or query.is_search):
        where = "status = 'open' AND copy_of IS NULL" + " AND item.queue = :queue" * bool(query.queue)
        key = "rank, item.number"
    elif status == "decided" and newest and not (query.queue or query.is_search):
        where, place = "item.decision IS NOT NULL AND copy_of IS NULL", "item.decision"
    elif match:
        tables, place = "search CROSS JOIN item ON item.number = search.rowid", "search.rowid"
        where = "search MATCH :match"
    else:
        where = "copy_of IS NULL" if newest else "true"
    if cursor is not None and key:
        where += f" AND ({key}) > (SELECT {key} FROM item WHERE number = :cursor)"
    elif cursor is not None:
        where += f" AND {place} {'<' if newest else '>'} :cursor"
    select = SELECT.format(columns=f"{place} AS place, item.*", tables=tables)
    return db.execute(
        f"{select} WHERE {where} ORDER BY {key or place} {'DESC' * newest}",
        {"id": query.id, "queue": query.queue, "match": match, "cursor": cursor},
    )


def _match(query: Query, status: Filter) -> str:
    """Write a query in the language of SQLite's full-text index. What the user typed is only ever quoted."""
    fields = {"queue": query.queue, "author": query.author, "channel": query.channel}
    terms = [_tag(field, value) for field, value in fields.items() if value]
    if statuses := _STATUSES.get(status, (status,)):
        terms.append(f"({' OR '.join(_tag('status', each) for each in statuses)})")
    if query.words:
        parts = query.words.encode(errors="replace").decode().replace("\0", " ").split('"')
        phrases = [*parts[1::2], *" ".join(parts[::2]).split()] or [""]
        quoted = " ".join('"' + search_words(phrase).replace('"', " ") + '"' for phrase in phrases)
        terms.append(f"words: ({quoted})")
    return " AND ".join(terms)


def _tag(field: str, value: str) -> str:
    return "tags: " + f"{field}={value}".encode(errors="replace").hex()
