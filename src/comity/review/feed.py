"""The decisions in order, for the platform to follow."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path

from comity.review import store
from comity.review.items import Decision, decision_of


@dataclass(frozen=True)
class Delivery:
    pending: int
    """Decisions that the webhook has not yet accepted."""
    error: str | None
    """Why the last call failed, if it did."""


def after(path: Path, cursor: int, limit: int) -> list[Decision]:
    with store.reading(path) as db:
        if cursor > latest(db):
            raise store.ConflictError(
                f"The cursor {cursor} is past the last decision, so it is another database's. Start from 0."
            )
        rows = db.execute(
            """SELECT id, choice, moderator, time, decision.number AS decision,
                decision.labels AS decided_labels, decision.queue AS decided_queue
            FROM decision CROSS JOIN item ON item.number = decision.item
            WHERE decision.number > ? ORDER BY decision.number LIMIT ?""",
            (cursor, limit),
        )
        return list(map(decision_of, rows))


def latest(db: sqlite3.Connection) -> int:
    """The cursor of the last decision."""
    return int(db.execute("SELECT coalesce(max(number), 0) FROM decision").fetchone()[0])


def delivery(db: sqlite3.Connection) -> Delivery | None:
    """The webhook's state, or None if there has never been one."""
    delivered = store.setting(db, "delivered")
    return (
        None if delivered is None else Delivery(latest(db) - delivered, store.setting(db, "delivery_error"))
    )
