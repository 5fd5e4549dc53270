"""Storing the comments that a platform sends, choosing those to queue, and listing them."""

import json
import random
import sqlite3
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from comity.errors import InputError
from comity.results import Result
from comity.review import store

Queue = Literal["moderation", "support"]
Status = Literal["allowed", "open", "kept", "removed", "expired"]
Filter = Literal[Status, "decided", "all"]

LONGEST_NAME = 256
LONGEST_URL = 2_048

# Added to a label's score to give the urgency. In the moderation queue, self-harm is urged on someone else.
_GRAVITY = {"threat": 2, "self_harm": 2, "severe_toxic": 1, "identity_hate": 1}
_AIMED = frozenset({"insult", "threat", "identity_hate"})
_BANDS_IN_A_UNIT = 10
_PAGE_CHARACTERS = 4_000_000
_SELECT = """
    SELECT item.*, choice, moderator, time, decision.labels AS decided_labels
    FROM item LEFT JOIN decision ON decision.number = item.decision
"""


@dataclass(frozen=True)
class Submission:
    """A comment as the platform sends it."""

    id: str
    text: str
    author: str | None = None
    channel: str | None = None
    url: str | None = None
    reply_to: str | None = None
    reply_to_author: str | None = None

    def __post_init__(self) -> None:
        # An id is a part of URLs, in which browsers resolve dots.
        if self.id.strip() in ("", ".", "..") or not self.id.isprintable():
            raise InputError(
                f"{self.id[:60]!r} cannot be an id. Use printable characters, and not only dots."
            )
        for field in ("id", "author", "channel", "url", "reply_to_author"):
            limit = LONGEST_URL if field == "url" else LONGEST_NAME
            if len(getattr(self, field) or "") > limit:
                raise InputError(
                    f"The {field} of {self.id[:60]!r} is over the limit of {limit:,} characters."
                )


class Judged(NamedTuple):
    comment: Submission
    result: Result
    language: str | None
    model: int
    """The number of the model that gave the result."""


@dataclass(frozen=True)
class Receipt:
    id: str
    flagged: bool
    labels: list[str]
    scores: dict[str, float]
    action: str
    """`allow`, `review` or `block`."""
    rule: str | None
    unmeasured_language: str | None
    queued: bool
    """Whether moderators get it: it was flagged, or picked at random."""
    duplicate: bool
    """Whether the id was sent before. If so, nothing was added, and this is the first verdict."""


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


def add(path: Path, judged: Sequence[Judged], sample: float) -> list[Receipt]:
    """Store comments whose ids are new, and queue the flagged ones and a `sample` share of the rest.

    The texts of the others are not stored.
    """
    receipts = []
    with store.writing(path) as db:
        for each in judged:
            known = db.execute("SELECT * FROM item WHERE id = ?", (each.comment.id,)).fetchone()
            if (row := known) is None:
                row = new_row(each, sample, time.time())
                db.execute(f"INSERT INTO item ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            queued = row["status"] != "allowed"
            receipts.append(Receipt(row["id"], **_verdict(row), queued=queued, duplicate=known is not None))
    return receipts


def new_row(judged: Judged, sample: float, now: float) -> dict[str, Any]:
    comment, result, language, model = judged
    chance = 1.0 if result.flagged else sample
    queued = random.random() < chance
    # Comments picked at random all have 0, so that the order in which they are decided is no bias.
    urgency = max((_GRAVITY.get(label, 0) + result.scores[label] for label in result.labels), default=0.0)
    return {
        "id": comment.id,
        "received": now,
        "status": "open" if queued else "allowed",
        "queue": queue_of(result.labels),
        "rank": -urgency,
        "band": int(urgency * _BANDS_IN_A_UNIT),
        "chance": chance,
        "model": model,
        "flagged": result.flagged,
        "labels": json.dumps(result.labels),
        "scores": json.dumps({label: round(score, 6) for label, score in result.scores.items()}),
        "action": result.action,
        "rule": result.rule,
        "language": language,
        "unmeasured_language": result.unmeasured_language,
        "author": comment.author or None,
        "channel": comment.channel or None,
        **{
            field: getattr(comment, field) if queued else None
            for field in ("url", "reply_to_author", "reply_to", "text")
        },
    }


def queue_of(labels: Collection[str]) -> Queue:
    """Someone who writes of harming themselves may need help, and may swear. Urging it is abuse."""
    only_swearing = "obscene" in labels and _AIMED.isdisjoint(labels)
    return "support" if "self_harm" in labels and ("toxic" not in labels or only_swearing) else "moderation"


def get(path: Path, id: str) -> Item:
    with store.reading(path) as db:
        return item_of(find(db, id))


def page(path: Path, status: Filter, cursor: int | None, limit: int) -> tuple[list[Item], int | None]:
    """Return the comments after `cursor`, and the next page's cursor if there are more.

    Open comments come most urgent first, and the others in the order of their arrival.
    """
    wanted = {"open": "status = 'open'", "decided": "status IN ('kept', 'removed')", "all": "true"}
    order = "rank, item.number" if status == "open" else "item.number"
    after = "true" if cursor is None else f"({order}) > (SELECT {order} FROM item WHERE number = :cursor)"
    items: list[Item] = []
    characters = 0
    with store.reading(path) as db:
        for row in db.execute(
            f"{_SELECT} WHERE {wanted.get(status, 'status = :status')} AND {after} ORDER BY {order}",
            {"status": status, "cursor": cursor},
        ):
            if len(items) == limit or characters > _PAGE_CHARACTERS:
                return items, cursor
            items.append(item_of(row))
            characters += len(row["text"] or "") + len(row["reply_to"] or "")
            cursor = row["number"]
    return items, None


def find(db: sqlite3.Connection, id: str) -> sqlite3.Row:
    """Return a comment's row, joined with that of its decision."""
    row: sqlite3.Row | None = db.execute(f"{_SELECT} WHERE id = ?", (id,)).fetchone()
    if row is None:
        raise store.NotFoundError(f"No comment has the id {id[:LONGEST_NAME]!r}.")
    return row


def item_of(row: sqlite3.Row) -> Item:
    plain = "id text author channel url reply_to reply_to_author status queue language chance".split()
    return Item(
        **{field: row[field] for field in plain},
        **_verdict(row),
        received=store.timestamp(row["received"]),
        decision=None if row["decision"] is None else decision_of(row),
    )


def decision_of(row: sqlite3.Row) -> Decision:
    labels, when = json.loads(row["decided_labels"]), store.timestamp(row["time"])
    return Decision(row["id"], row["choice"], labels, row["queue"], row["moderator"], when, row["decision"])


def _verdict(row: sqlite3.Row | dict[str, Any]) -> dict[str, Any]:
    return {
        "flagged": bool(row["flagged"]),
        **{field: json.loads(row[field]) for field in ("labels", "scores")},
        **{field: row[field] for field in ("action", "rule", "unmeasured_language")},
    }
