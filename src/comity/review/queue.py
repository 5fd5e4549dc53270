"""A moderator's work: taking the next comment, and deciding, skipping, moving or undoing.

Whatever is done to one comment of a flood is done to all of it.
"""

import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from comity.review import items, overview, store
from comity.review.items import Decision, Item, Queue
from comity.review.labels import added, chosen
from comity.review.store import ConflictError

HOLD_SECONDS = 600
_SKIP_SECONDS = 86_400
# Every tenth comment that is given out is the one that has waited longest. With a backlog, the random sample
# and the doubtful flags would otherwise never be seen.
_OLDEST_EVERY = 10
_WORDINGS_SHOWN = 5
_WITH_COPIES = "(number = :number OR copy_of = :number)"
_MINE = "(moderator, session) = (:name, :session)"


class Moderator(NamedTuple):
    name: str
    session: str = ""
    """Tells apart people, or browser tabs, that have the same name."""
    is_administrator: bool = False
    hold_seconds: float = HOLD_SECONDS


@dataclass(frozen=True)
class Turn:
    item: Item | None
    record: overview.Author | None
    wordings: list[str]
    """Some of the other texts in the comment's flood."""
    added_labels: list[str]
    waiting: dict[Queue, int]
    skipped: int


def take(path: Path, moderator: Moderator, queue: Queue, *, unskip: bool = False) -> Turn:
    """Hold the next comment for a moderator, so that no other gets it.

    A session that holds one already gets it again. Without a session, each call holds another.
    """
    with store.writing(path) as db:
        who = moderator._asdict() | {"queue": queue, "unskip": unskip, "now": time.time()}
        db.execute("DELETE FROM hold WHERE until < :now", who)
        db.execute(f"DELETE FROM skip WHERE time < :now - {_SKIP_SECONDS} OR (:unskip AND {_MINE})", who)
        held = f"""SELECT id FROM hold CROSS JOIN item ON number = hold.item
            WHERE {_MINE} AND session != '' AND queue = :queue"""
        if not (found := db.execute(held, who).fetchone() or _next_free(db, who)):
            skips = f"""SELECT count(*) FROM skip CROSS JOIN item ON number = skip.item
                WHERE {_MINE} AND queue = :queue AND status = 'open'"""
            return Turn(None, None, [], [], overview.waiting(db), db.execute(skips, who).fetchone()[0])
        row = items.find(db, found["id"])
        _hold(db, row, moderator)
        record = overview.author(db, row["author"]) if queue == "moderation" else None
        return Turn(items.item_of(row), record, _wordings(db, row), list(added(db)), overview.waiting(db), 0)


def hold(path: Path, id: str, moderator: Moderator) -> dict[Queue, int]:
    """Hold a comment afresh, or with no `hold_seconds`, let it go. Return the size of each queue."""
    with store.writing(path) as db:
        row = _first(db, id)
        _check_free(db, row, moderator)
        _hold(db, row, moderator)
        return overview.waiting(db)


def decide(
    path: Path,
    id: str,
    moderator: Moderator,
    choice: Literal["keep", "remove"],
    labels: Sequence[str] | Mapping[str, bool] | None = None,
    replaces: int | None = None,
) -> Decision:
    """Record a decision. The same decision again changes nothing.

    `labels` are all that apply, or as a mapping, the corrections to those that the choice implies.
    `replaces` is the cursor of the comment's decision, to withdraw it in the same step.
    """
    with store.writing(path) as db:
        row = _first(db, id)
        item, last = items.item_of(row), items.item_of(items.find(db, id)).decision
        applying = chosen(db, item, choice, labels)
        if last and (last.decision, last.labels, last.moderator) == (choice, applying, moderator.name):
            return last
        if replaces is not None:
            if last is None or last.cursor != replaces:
                raise ConflictError("This comment's decision has changed meanwhile. Look at it again.")
            _withdraw(db, row, moderator)
        else:
            _check_free(db, row, moderator)
        _unskip(db, row, moderator)
        _record(db, row, moderator, choice, applying)
        return items.decision_of(items.find(db, id))


def skip(path: Path, id: str, moderator: Moderator) -> Item:
    """Leave a comment to other moderators, for a day."""
    with store.writing(path) as db:
        row = _first(db, id)
        _check_free(db, row, moderator)
        db.execute("DELETE FROM hold WHERE item = ?", (row["number"],))
        skipped = (row["number"], moderator.name, moderator.session, time.time())
        db.execute("REPLACE INTO skip VALUES (?, ?, ?, ?)", skipped)
        return items.item_of(items.find(db, id))


def move(path: Path, id: str, moderator: Moderator, queue: Queue) -> Item:
    """Put a waiting comment into a queue."""
    with store.writing(path) as db:
        row = _first(db, id)
        _check_free(db, row, moderator)
        db.execute(
            f"UPDATE item SET queue = :queue WHERE {_WITH_COPIES}", {"queue": queue, "number": row["number"]}
        )
        return items.item_of(items.find(db, id))


def undo(path: Path, id: str, moderator: Moderator, *, own: bool = False) -> Item:
    """Withdraw a skip or a decision, and hold the comment again.

    An administrator may withdraw anyone's decision. With `own`, only this session's is withdrawn.
    """
    with store.writing(path) as db:
        row = _first(db, id)
        if _unskip(db, row, moderator):
            _check_free(db, row, moderator)
        elif row["decision"] is None:
            raise ConflictError("This comment has no decision to undo.")
        elif own and (row["moderator"], row["session"]) != (moderator.name, moderator.session):
            raise ConflictError(f"{row['moderator']} has {row['status']} this comment meanwhile.")
        elif row["text"] is None:
            raise ConflictError(
                "This comment's text has expired or was erased, so it cannot go back to the queue. "
                "Its decision stands, and can still be changed."
            )
        else:
            _withdraw(db, row, moderator)
        if moderator.session:
            _hold(db, row, moderator)
        return items.item_of(items.find(db, id))


def _next_free(db: sqlite3.Connection, who: dict[str, object]) -> sqlite3.Row | None:
    turn = store.setting(db, "turns", 0) + 1
    found: sqlite3.Row | None = db.execute(
        f"""SELECT id FROM item WHERE status = 'open' AND copy_of IS NULL AND queue = :queue
        AND number NOT IN (SELECT item FROM hold)
        AND NOT EXISTS (SELECT * FROM skip WHERE skip.item = number AND {_MINE})
        ORDER BY {"rank, number" if turn % _OLDEST_EVERY else "number"} LIMIT 1""",
        who,
    ).fetchone()
    if found:
        store.set_setting(db, "turns", turn)
    return found


def _first(db: sqlite3.Connection, id: str) -> sqlite3.Row:
    """Return the row that stands for a comment: its own, or that of its flood's first."""
    row = items.find(db, id)
    return row if row["first_id"] is None else items.find(db, row["first_id"])


def _wordings(db: sqlite3.Connection, row: sqlite3.Row) -> list[str]:
    query = "SELECT DISTINCT text FROM item WHERE copy_of = ? AND text != ? LIMIT ?"
    return [text for (text,) in db.execute(query, (row["number"], row["text"], _WORDINGS_SHOWN))]


def _hold(db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator) -> None:
    who = (moderator.name, moderator.session)
    if moderator.session and moderator.hold_seconds:
        db.execute("DELETE FROM hold WHERE (moderator, session) = (?, ?)", who)
    until = time.time() + moderator.hold_seconds
    db.execute("REPLACE INTO hold VALUES (?, ?, ?, ?)", (row["number"], *who, until))


def _unskip(db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator) -> bool:
    skipped = (row["number"], moderator.name, moderator.session)
    return bool(db.execute("DELETE FROM skip WHERE (item, moderator, session) = (?, ?, ?)", skipped).rowcount)


def _check_free(db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator) -> None:
    if row["status"] == "allowed":
        raise ConflictError("This comment was allowed and not queued, so it takes no decision.")
    if row["status"] == "expired":
        raise ConflictError("This comment's text has expired or was erased.")
    if row["status"] != "open":
        raise ConflictError(f"{row['moderator']} has {row['status']} this comment already.")
    holds = db.execute("SELECT * FROM hold WHERE item = ? AND until > ?", (row["number"], time.time()))
    for held in holds:
        # A call with no session is taken to come from whichever session of that name holds the comment.
        if held["moderator"] != moderator.name or moderator.session not in ("", held["session"]):
            raise ConflictError(f"{held['moderator']} is reviewing this comment.")


def _withdraw(db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator) -> None:
    if row["moderator"] != moderator.name and not moderator.is_administrator:
        raise ConflictError(f"Only {row['moderator']} or an administrator can undo this decision.")
    _record(db, row, moderator, "undo", [])


def _record(
    db: sqlite3.Connection, row: sqlite3.Row, moderator: Moderator, choice: str, labels: list[str]
) -> None:
    """Add an entry to the feed for each comment of the flood, and give them their new status."""
    status = {"keep": "kept", "remove": "removed", "undo": "open"}[choice]
    entry = (choice, json.dumps(labels), moderator.name, moderator.session, time.time(), row["queue"])
    flood = f"SELECT number FROM item WHERE {_WITH_COPIES} ORDER BY number"
    for (number,) in db.execute(flood, {"number": row["number"]}).fetchall():
        cursor = db.execute(
            """INSERT INTO decision (item, choice, labels, moderator, session, time, queue)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            (number, *entry),
        ).lastrowid
        decision = None if choice == "undo" else cursor
        db.execute("UPDATE item SET status = ?, decision = ? WHERE number = ?", (status, decision, number))
