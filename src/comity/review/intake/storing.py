"""Storing the comments that a platform sends, choosing those to queue, and folding floods."""

import json
import random
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from comity.errors import InputError
from comity.results import Result
from comity.review import outbox, store
from comity.review.items import LONGEST_NAME, Queue, verdict_of
from comity.review.support import needs_support
from comity.review.words import likeness, search_words, trigrams

LONGEST_URL = 2_048
FLOOD_SECONDS = 3_600
"""The longest time between a flood's first comment and a copy."""

# Added to a label's score to give the urgency. In the moderation queue, self-harm is urged on someone else.
_GRAVITY = {"threat": 2, "self_harm": 2, "severe_toxic": 1, "identity_hate": 1}
_BANDS_IN_A_UNIT = 10
_LEAST_LIKENESS = 0.6
_TRIGRAMS_CACHED = 2_000
_FLOODS_COMPARED = 5  # An author's latest waiting comments in a channel.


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
    edited: bool = False
    """An edit comes under an id of its own, and is read without the author's other messages."""
    time: float | None = None
    """When it was written, in seconds since 1970. By default now."""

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
    run: Sequence[str] = ()
    """The ids of the earlier messages that were flagged with it."""
    run_text: str | None = None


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
    queue: Queue
    """`support` means that the author may need help, and is not an offender."""
    run: list[str]
    """The ids of the author's earlier messages, if this one was flagged together with them."""
    queued: bool
    """Whether moderators get it: it was flagged, or picked at random."""
    duplicate: bool
    """Whether the id was sent before. If so, nothing was added, and this is the first verdict."""


Destinations = Callable[[Receipt], Iterable[str]]
"""Says where a new comment calls for an action or an alert."""


def add(
    path: Path, judged: Sequence[Judged], sample: float, destinations: Destinations = lambda _: ()
) -> list[Receipt]:
    """Store comments whose ids are new, and queue the flagged ones and a `sample` share of the rest.

    The texts of the others are not stored.
    """
    rows, receipts = [_new_row(each, sample) for each in judged], []
    trigrams_of = lru_cache(_TRIGRAMS_CACHED)(trigrams)
    with store.writing(path) as db:
        [(last,)] = db.execute("SELECT coalesce(max(number), 0) FROM item")
        for row in rows:
            known = db.execute("SELECT * FROM item WHERE id = ?", (row["id"],)).fetchone()
            if known is None:
                row["copy_of"] = _flood_of(db, row, trigrams_of)
                db.execute(f"INSERT INTO item ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
            stored = known or row
            queued = stored["status"] != "allowed"
            receipts.append(Receipt(row["id"], **verdict_of(stored), queued=queued, duplicate=bool(known)))
            for destination in destinations(receipts[-1]) if known is None else ():
                outbox.add(db, destination, row["id"])
        db.execute(
            "INSERT INTO search (rowid, words, tags) SELECT * FROM searchable WHERE number > ?", (last,)
        )
    return receipts


def _new_row(judged: Judged, sample: float) -> dict[str, Any]:
    comment, result, language, model, run, run_text = judged
    chance = 1.0 if result.flagged else sample
    queued = random.random() < chance
    # Comments picked at random all have 0, so that the order in which they are decided is no bias.
    urgency = max((_GRAVITY.get(label, 0) + result.scores[label] for label in result.labels), default=0.0)
    now, read = time.time(), run_text or comment.text
    words = search_words(read) if queued else None
    return {
        "id": comment.id,
        "received": now if comment.time is None else min(now, comment.time),
        "status": "open" if queued else "allowed",
        "queue": "support" if needs_support(read, result) else "moderation",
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
        "run": json.dumps(run) if run else None,
        "run_text": run_text,
        "words": None if words == comment.text else words,
        **{
            field: getattr(comment, field) if queued else None
            for field in ("url", "reply_to_author", "reply_to", "text")
        },
    }


def _flood_of(
    db: sqlite3.Connection, row: dict[str, Any], trigrams_of: Callable[[str], frozenset[str]]
) -> int | None:
    """Return the number of a waiting comment that a new one repeats."""
    if row["status"] != "open" or row["author"] is None:
        return None
    waiting = db.execute(
        """SELECT * FROM item WHERE status = 'open' AND copy_of IS NULL AND author = ? AND channel IS ?
        ORDER BY number DESC LIMIT ?""",
        (row["author"], row["channel"], _FLOODS_COMPARED),
    ).fetchall()
    for first in waiting:
        same_kind = (first["queue"], first["flagged"]) == (row["queue"], row["flagged"])
        if same_kind and abs(first["received"] - row["received"]) <= FLOOD_SECONDS:
            alike = likeness(*(trigrams_of(each["run_text"] or each["text"]) for each in (first, row)))
            # A few changed words can turn an insult into a threat, which must not hide behind it.
            if alike == 1 or (alike >= _LEAST_LIKENESS and _gravity(row) <= _gravity(first)):
                return int(first["number"])
    return None


def _gravity(row: sqlite3.Row | dict[str, Any]) -> int:
    return max((_GRAVITY.get(label, 0) for label in json.loads(row["labels"])), default=0)
