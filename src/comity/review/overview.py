"""Counts, and the model's precision and recall here. All come from totals that the database keeps current."""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, get_args

from comity.evaluation.intervals import Estimate, wilson
from comity.review import feed, notices, outbox, store
from comity.review.items import Queue
from comity.review.learning import models

_DAYS = 30
_LONGEST_LIST = 20
_MODELS = 5
_UNKNOWN = Estimate(None, None, None)


@dataclass(frozen=True)
class Count:
    name: str
    """Empty for comments with no channel, or too short to tell their language."""
    comments: int
    flagged: int


@dataclass(frozen=True)
class Author:
    """An author's record. Comments in the support queue are no part of it."""

    name: str
    comments: int
    flagged: int
    kept: int
    removed: int


@dataclass(frozen=True)
class Backlog:
    size: int
    """A flood counts once."""
    oldest_seconds: int | None
    """How long the oldest comment has waited."""


@dataclass(frozen=True)
class Accuracy:
    """How one model's flags agree with the moderators' removals, with 95% intervals."""

    model: int
    comments: int
    decisions: int
    precision: Estimate
    """The share of flagged comments that moderators would remove."""
    recall: Estimate
    """The share of the comments that they would remove that is flagged."""


@dataclass(frozen=True)
class Overview:
    comments: int
    flagged: int
    kept: int
    removed: int
    queues: dict[str, Backlog]
    days: list[Count]
    """The last 30 that had comments, in UTC, oldest first."""
    labels: list[Count]
    languages: list[Count]
    channels: list[Count]
    """The 20 with the most flags."""
    authors: list[Author]
    """The 20 most often removed."""
    accuracy: list[Accuracy]
    """For the last five models, newest first."""
    webhook: feed.Delivery | None
    outbox: outbox.State
    notices: list[str]
    """What the administrator should know, such as a broken edit of the policy."""


class Stratum(NamedTuple):
    """Comments that had the same chance of being queued, and about the same place in the queue."""

    flagged: bool
    comments: int
    kept: int
    removed: int


def summarise(path: Path) -> Overview:
    with store.reading(path) as db:
        [totals] = db.execute("""
            SELECT total(comments), total(flagged),
                total(comments * (status = 'kept')), total(comments * (status = 'removed'))
            FROM total
        """)
        comments, flagged, kept, removed = map(int, totals)
        authors = "SELECT * FROM author WHERE removed > 0 ORDER BY removed DESC LIMIT ?"
        return Overview(
            comments,
            flagged,
            kept,
            removed,
            queues={queue: Backlog(size, _longest_wait(db, queue)) for queue, size in waiting(db).items()},
            days=_counts(db, "day", "name DESC", _DAYS)[::-1],
            labels=_counts(db, "label"),
            languages=_counts(db, "language"),
            channels=_counts(db, "channel"),
            authors=[Author(*row) for row in db.execute(authors, (_LONGEST_LIST,))],
            accuracy=_accuracies(db),
            webhook=feed.delivery(db),
            outbox=outbox.state(db),
            notices=notices.current(db) + models.upgrade_notices(db),
        )


def waiting(db: sqlite3.Connection) -> dict[Queue, int]:
    sizes = db.execute("SELECT queue, comments - copies FROM total WHERE status = 'open'")
    return dict.fromkeys(get_args(Queue), 0) | dict(map(tuple, sizes))


def author(db: sqlite3.Connection, name: str | None) -> Author | None:
    row = db.execute("SELECT * FROM author WHERE name = ?", (name,)).fetchone()
    return None if row is None else Author(*row)


def accuracy(model: int, strata: Sequence[Stratum]) -> Accuracy:
    """Estimate precision and recall from the decisions so far.

    Moderators take the most urgent comments first, so the decided ones are no random sample. Each stands for
    its share of its stratum.
    """
    flagged, allowed = ([each for each in strata if each.flagged == side] for side in (True, False))
    precision, missed = _share_removed(flagged), _share_removed(allowed)
    flags, others = (sum(each.comments for each in side) for side in (flagged, allowed))

    def recall(right: float | None, wrong: float | None) -> float | None:
        if right is None or wrong is None or not (toxic := flags * right + others * wrong):
            return None
        return flags * right / toxic

    ends = (precision.value, missed.value), (precision.low, missed.high), (precision.high, missed.low)
    decisions = sum(each.kept + each.removed for each in strata)
    return Accuracy(model, flags + others, decisions, precision, Estimate(*(recall(*end) for end in ends)))


def _share_removed(strata: Sequence[Stratum]) -> Estimate:
    """The interval allows for strata with no decision yet to be all kept, or all removed."""
    seen = [each for each in strata if each.kept or each.removed]
    if not seen:
        return _UNKNOWN
    size = sum(each.comments for each in seen)
    value = sum(each.comments * each.removed / (each.kept + each.removed) for each in seen) / size
    effective_size = size**2 / sum(each.comments**2 / (each.kept + each.removed) for each in seen)  # Kish's.
    low, high = wilson(value, effective_size)
    covered = size / sum(each.comments for each in strata)
    return Estimate(value, covered * low, 1 - covered * (1 - high))


def _accuracies(db: sqlite3.Connection) -> list[Accuracy]:
    rows = db.execute(
        """SELECT model, flagged, comments, kept, removed FROM stratum
        WHERE model IN (SELECT DISTINCT model FROM stratum ORDER BY model DESC LIMIT ?)
        ORDER BY model DESC""",
        (_MODELS,),
    )
    by_model = groupby(rows, itemgetter("model"))
    return [accuracy(model, [Stratum(*row[1:]) for row in group]) for model, group in by_model]


def _counts(
    db: sqlite3.Connection, facet: str, order: str = "flagged DESC, comments DESC", limit: int = _LONGEST_LIST
) -> list[Count]:
    query = f"SELECT name, comments, flagged FROM tally WHERE facet = ? ORDER BY {order} LIMIT ?"
    return [Count(*row) for row in db.execute(query, (facet, limit))]


def _longest_wait(db: sqlite3.Connection, queue: Queue) -> int | None:
    query = """SELECT received FROM item WHERE status = 'open' AND copy_of IS NULL AND queue = ?
        ORDER BY number LIMIT 1"""
    row = db.execute(query, (queue,)).fetchone()
    return None if row is None else max(0, int(time.time() - row["received"]))
