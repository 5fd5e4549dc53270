"""A stored comment and its decision, and how they are read from their rows."""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from comity.review import store

Queue = Literal["moderation", "support"]
Status = Literal["allowed", "open", "kept", "removed", "expired"]

LONGEST_NAME = 256
SELECT = """
    SELECT {columns}, choice, moderator, session, time,
        decision.labels AS decided_labels, decision.queue AS decided_queue,
        (SELECT id FROM item AS first WHERE first.number = item.copy_of) AS first_id
    FROM {tables} LEFT JOIN decision ON decision.number = item.decision
"""


@dataclass(frozen=True)
class Decision:
    id: str
    """The comment's id."""
    decision: Literal["keep", "remove", "undo"]
    """`undo` withdraws the comment's last decision."""
    labels: list[str]
    """The labels that apply, by the moderator's judgement."""
    queue: Queue
    """`support` means that the author may need help, and is not an offender."""
    moderator: str
    time: str
    cursor: int
    """This decision's place in the feed."""


@dataclass(frozen=True)
class Item:
    id: str
    text: str | None
    """Null if the comment was not queued, or its text has expired or was erased."""
    author: str | None
    channel: str | None
    url: str | None
    reply_to: str | None
    reply_to_author: str | None
    received: str
    status: Status
    """`allowed` was never queued, and `expired` lost its text before a decision."""
    queue: Queue
    flagged: bool
    labels: list[str]
    scores: dict[str, float]
    action: str
    rule: str | None
    language: str | None
    unmeasured_language: str | None
    chance: float
    """The probability with which it was queued."""
    decision: Decision | None
    count: int
    """How many like comments from this author and channel it stands for. A decision covers them all."""
    copy_of: str | None
    """The id of the comment that stands for this one, in a flood."""
    run: list[str]
    """The ids of the author's earlier messages, if this one was flagged together with them."""
    run_text: str | None
    """Those messages and this one, as they were read."""


def get(path: Path, id: str) -> Item:
    with store.reading(path) as db:
        return item_of(find(db, id))


def find(db: sqlite3.Connection, id: str) -> sqlite3.Row:
    """Return a comment's row, joined with that of its decision."""
    select = SELECT.format(columns="item.*", tables="item")
    row: sqlite3.Row | None = db.execute(f"{select} WHERE id = ?", (id,)).fetchone()
    if row is None:
        raise store.NotFoundError(f"No comment has the id {id[:LONGEST_NAME]!r}.")
    return row


def item_of(row: sqlite3.Row) -> Item:
    plain = (
        "id text author channel url reply_to reply_to_author status language chance count run_text".split()
    )
    return Item(
        **{field: row[field] for field in plain},
        **verdict_of(row),
        copy_of=row["first_id"],
        received=store.timestamp(row["received"]),
        decision=None if row["decision"] is None else decision_of(row),
    )


def decision_of(row: sqlite3.Row) -> Decision:
    labels, when = json.loads(row["decided_labels"]), store.timestamp(row["time"])
    return Decision(
        row["id"], row["choice"], labels, row["decided_queue"], row["moderator"], when, row["decision"]
    )


def verdict_of(row: sqlite3.Row | dict[str, Any]) -> dict[str, Any]:
    return {
        "flagged": bool(row["flagged"]),
        **{field: json.loads(row[field]) for field in ("labels", "scores")},
        **{field: row[field] for field in ("action", "rule", "unmeasured_language", "queue")},
        "run": json.loads(row["run"] or "[]"),
    }
