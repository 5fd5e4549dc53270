"""A moderator's work: taking the next comment, and deciding, skipping or undoing."""

import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from comity.errors import InputError
from comity.review import feed, items, overview, store
from comity.review.items import Decision, Item, Queue
from comity.review.store import ConflictError

HOLD_SECONDS = 600
# After every ninth decision comes the comment that has waited longest. With a backlog, the random sample and
# the doubtful flags would otherwise never be seen.
_OLDEST_EVERY = 10
# These can apply to a comment that is not toxic.
_NOT_ABUSE = frozenset({"sexual", "self_harm"})


class Moderator(NamedTuple):
    name: str
    session: str = ""
    """Tells apart people, or browser tabs, that have the same name."""
    is_administrator: bool = False


@dataclass(frozen=True)
class Turn:
    item: Item | None
    record: overview.Author | None
    waiting: dict[Queue, int]
    skipped: int


def take(path: Path, moderator: Moderator, queue: Queue, *, unskip: bool = False) -> Turn:
    """Hold the next comment for a moderator, so that no other gets it.

    A session that holds one already gets it again. Without a session, each call holds another.
    """
    with store.writing(path) as db:
        who = {"name": moderator.name, "session": moderator.session, "queue": queue}
        mine = "(moderator, session) = (:name, :session)"
        db.execute("DELETE FROM hold WHERE until < ?", (time.time(),))
        if unskip:
            db.execute(f"DELETE FROM skip WHERE {mine}", who)
        order = "number" if feed.latest(db) % _OLDEST_EVERY == _OLDEST_EVERY - 1 else "rank, number"
        held = f"""SELECT id FROM hold CROSS JOIN item ON number = hold.item
            WHERE {mine} AND session != '' AND queue = :queue"""
        free = f"""SELECT id FROM item WHERE status = 'open' AND queue = :queue
            AND number NOT IN (SELECT item FROM hold)
            AND NOT EXISTS (SELECT * FROM skip WHERE skip.item = number AND {mine})
            ORDER BY {order} LIMIT 1"""
        if found := db.execute(held, who).fetchone() or db.execute(free, who).fetchone():
            row = items.find(db, found["id"])
            _hold(db, row, moderator)
            record = overview.author(db, row["author"]) if queue == "moderation" else None
            return Turn(items.item_of(row), record, overview.waiting(db), 0)
        skips = (
            f"SELECT count(*) FROM skip CROSS JOIN item ON number = skip.item WHERE {mine} AND queue = :queue"
        )
        return Turn(None, None, overview.waiting(db), db.execute(skips, who).fetchone()[0])


def decide(
    path: Path, id: str, moderator: Moderator, choice: Literal["keep", "remove"], labels: Sequence[str] | None
) -> Decision:
    """Record a decision. `labels` corrects those that apply. The same decision again changes nothing."""
    with store.writing(path) as db:
        row = items.find(db, id)
        item = items.item_of(row)
        applying = _usual_labels(item, choice) if labels is None else _checked(labels, item)
        if (last := item.decision) is not None:
            if (last.decision, last.labels, last.moderator) == (choice, applying, moderator.name):
                return last
            raise ConflictError(f"{last.moderator} has {item.status} this comment already. Undo that first.")
        _check_free(db, row, moderator)
        decision = _record(db, item, row["number"], moderator, choice, applying)
        status = "kept" if choice == "keep" else "removed"
        db.execute("UPDATE item SET status = ?, decision = ? WHERE id = ?", (status, decision.cursor, id))
        return decision


def skip(path: Path, id: str, moderator: Moderator) -> Item:
    """Leave a comment to other moderators."""
    with store.writing(path) as db:
        row = items.find(db, id)
        _check_free(db, row, moderator)
        db.execute("DELETE FROM hold WHERE item = ?", (row["number"],))
        db.execute("REPLACE INTO skip VALUES (?, ?, ?)", (row["number"], moderator.name, moderator.session))
        return items.item_of(row)


def undo(path: Path, id: str, moderator: Moderator) -> Item:
    """Withdraw a decision or a skip, and hold the comment again. An administrator may withdraw anyone's."""
    with store.writing(path) as db:
        row = items.find(db, id)
        item = items.item_of(row)
        if item.decision is None:
            _check_free(db, row, moderator)
            skipped = (row["number"], moderator.name, moderator.session)
            if not db.execute(
                "DELETE FROM skip WHERE (item, moderator, session) = (?, ?, ?)", skipped
            ).rowcount:
                raise ConflictError("This comment has no decision to undo.")
        elif item.decision.moderator == moderator.name or moderator.is_administrator:
            _record(db, item, row["number"], moderator, "undo", [])
            status = "expired" if item.text is None else "open"
            db.execute("UPDATE item SET status = ?, decision = NULL WHERE id = ?", (status, id))
        else:
            raise ConflictError(f"Only {item.decision.moderator} or an administrator can undo this decision.")
        if item.text is not None and moderator.session:
            _hold(db, row, moderator)
        return items.item_of(items.find(db, id))


def _hold(db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator) -> None:
    who = (moderator.name, moderator.session)
    if moderator.session:
        db.execute("DELETE FROM hold WHERE (moderator, session) = (?, ?)", who)
    db.execute("REPLACE INTO hold VALUES (?, ?, ?, ?)", (row["number"], *who, time.time() + HOLD_SECONDS))


def _check_free(db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator) -> None:
    if row["status"] == "allowed":
        raise ConflictError("This comment was allowed and not queued, so it takes no decision.")
    if row["status"] == "expired":
        raise ConflictError("This comment's text has expired or was erased.")
    if row["status"] != "open":
        raise ConflictError(f"{row['moderator']} has {row['status']} this comment already.")
    holds = db.execute("SELECT * FROM hold WHERE item = ? AND until >= ?", (row["number"], time.time()))
    for hold in holds:
        # A call with no session is taken to come from whichever session of that name holds the comment.
        if hold["moderator"] != moderator.name or moderator.session not in ("", hold["session"]):
            raise ConflictError(f"{hold['moderator']} is reviewing this comment.")


def _record(
    db: sqlite3.Connection,
    item: Item,
    number: int,
    moderator: Moderator,
    choice: Literal["keep", "remove", "undo"],
    labels: list[str],
) -> Decision:
    now = time.time()
    db.execute(
        "INSERT INTO decision (item, choice, labels, moderator, time) VALUES (?, ?, ?, ?, ?)",
        (number, choice, json.dumps(labels), moderator.name, now),
    )
    return Decision(
        item.id, choice, labels, item.queue, moderator.name, store.timestamp(now), feed.latest(db)
    )


def _usual_labels(item: Item, choice: str) -> list[str]:
    """What a decision means where the moderator left the labels alone."""
    if choice == "keep":
        return ["self_harm"] if item.queue == "support" else []
    if item.queue == "support" or (item.labels and _NOT_ABUSE.issuperset(item.labels)):
        return item.labels
    if "toxic" in item.scores:
        return _checked(["toxic", *item.labels], item)
    return item.labels or [max(item.scores, key=item.scores.__getitem__)]


def _checked(labels: Sequence[str], item: Item) -> list[str]:
    """Return each label once, in the model's order."""
    for label in labels:
        if label not in item.scores:
            raise InputError(f"There is no label {label[:60]!r}. The labels are {', '.join(item.scores)}.")
    return [label for label in item.scores if label in labels]
