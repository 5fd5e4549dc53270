"""Actions and alerts that are to be sent, kept on the disk so that a restart loses none.

A row stays after it has been sent, so that nothing is sent twice for one comment. It is then neither due nor
has it an error. A row that was given up is not due, and has an error.
"""

import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from comity.review import store

KEPT_SECONDS = 7 * 86_400
"""What could not be sent for this long is forgotten."""
_FAILURES_LISTED = 20


class Entry(NamedTuple):
    number: int
    id: str
    """The comment's."""
    attempts: int


@dataclass(frozen=True)
class Failure:
    destination: str
    """A platform's name, or `alert`."""
    id: str
    """The comment's."""
    error: str
    attempts: int
    retrying: bool
    """If not, it is tried again only when the server starts again."""
    created: str


@dataclass(frozen=True)
class State:
    pending: int
    """Actions and alerts that are still to be sent."""
    failed: int
    """Those whose last attempt failed."""
    failures: list[Failure]
    """The newest twenty of those."""


def add(db: sqlite3.Connection, destination: str, id: str, delay: float = 0) -> None:
    """Do nothing if it was sent already or is waiting. Take it up again if it was given up."""
    now = time.time()
    db.execute(
        """INSERT INTO outbox (destination, id, created, due) VALUES (?, ?, ?, ?)
        ON CONFLICT (destination, id) DO UPDATE SET due = excluded.due
        WHERE due IS NULL AND error IS NOT NULL""",
        (destination, id, now, now + delay),
    )


def due(db: sqlite3.Connection, destination: str, limit: int) -> list[Entry]:
    """Return what has waited longest, or nothing while the destination is paused."""
    now = time.time()
    if now < store.setting(db, f"{destination}_paused_until", 0):
        return []
    rows = db.execute(
        "SELECT number, id, attempts FROM outbox WHERE destination = ? AND due <= ? ORDER BY due LIMIT ?",
        (destination, now, limit),
    )
    return [Entry(*row) for row in rows]


def pause(db: sqlite3.Connection, destination: str, seconds: float) -> None:
    store.set_setting(db, f"{destination}_paused_until", time.time() + seconds)


def record(
    db: sqlite3.Connection, entries: Iterable[Entry], error: str | None = None, retry_in: float | None = None
) -> None:
    """Note an attempt. One that failed is given up unless `retry_in` is given."""
    due = None if retry_in is None else time.time() + retry_in
    db.executemany(
        "UPDATE outbox SET attempts = attempts + 1, error = ?, due = ? WHERE number = ?",
        [(error, due, entry.number) for entry in entries],
    )


def withdraw(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    db.executemany("DELETE FROM outbox WHERE number = ?", [(entry.number,) for entry in entries])


def retry_failed(db: sqlite3.Connection, destination: str) -> None:
    db.execute(
        "UPDATE outbox SET due = ? WHERE error IS NOT NULL AND destination = ?",
        (time.time(), destination),
    )


def forget_stale(db: sqlite3.Connection) -> None:
    for unsent in ("due IS NOT NULL", "error IS NOT NULL"):  # Each has an index of its own.
        db.execute(f"DELETE FROM outbox WHERE {unsent} AND created < ?", (time.time() - KEPT_SECONDS,))


def state(db: sqlite3.Connection) -> State:
    [(pending,)] = db.execute("SELECT count(*) FROM outbox WHERE due IS NOT NULL")
    [(failed,)] = db.execute("SELECT count(*) FROM outbox WHERE error IS NOT NULL")
    rows = db.execute(
        """SELECT destination, id, error, attempts, due, created FROM outbox
        WHERE error IS NOT NULL ORDER BY number DESC LIMIT ?""",
        (_FAILURES_LISTED,),
    )
    failures = [
        Failure(destination, id, error, attempts, due is not None, store.timestamp(created))
        for destination, id, error, attempts, due, created in rows
    ]
    return State(pending, failed, failures)
