"""What the model can learn from: scores that callers suggested, and moderators' decisions."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from comity.review import store


class SuggestedScore(NamedTuple):
    label: str
    value: float
    span_start: int | None = None
    span_end: int | None = None


class Suggestion(NamedTuple):
    text: str
    scores: Sequence[SuggestedScore]
    community_id: str | None = None
    client_token: str | None = None
    language: str | None = None


class Example(NamedTuple):
    text: str
    targets: dict[str, float]
    """A label that is missing is unknown."""
    weight: float
    language: str | None
    time: str


def add(path: Path, suggestions: Sequence[Suggestion]) -> None:
    """Store all of `suggestions` or none. They are on the disk when this returns."""
    with store.writing(path, create=True) as db:
        for text, scores, community_id, client_token, language in suggestions:
            row = db.execute(
                "INSERT INTO suggestion (text, community_id, client_token, language) VALUES (?, ?, ?, ?)",
                (text, community_id, client_token, language),
            ).lastrowid
            db.executemany("INSERT INTO score VALUES (?, ?, ?, ?, ?)", [(row, *score) for score in scores])


def suggested(db: sqlite3.Connection) -> Iterator[Example]:
    """Yield each distinct comment or span once, with the latest value of each of its labels."""
    db.create_function("span", 3, lambda text, start, end: text[start:end])
    rows = db.execute("""
        SELECT span(text, span_start, span_end), label, value, language, received
        FROM score JOIN suggestion ON id = suggestion
        ORDER BY 1, id, span_start IS NULL
    """)
    for text, group in groupby(rows, itemgetter(0)):
        targets, language, time = {}, None, ""
        for row in group:
            targets[row["label"]] = row["value"]
            language, time = row["language"] or language, row["received"]
        yield Example(text, targets, 1.0, language, time)


def decided(db: sqlite3.Connection) -> Iterator[Example]:
    """Yield each decided comment that still has its text. One in 20 that could be queued weighs 20."""
    rows = db.execute("""
        SELECT text, scores, decision.labels, chance, language, time
        FROM decision CROSS JOIN item ON item.number = decision.item AND item.decision = decision.number
        WHERE text IS NOT NULL ORDER BY decision.number
    """)
    for text, scores, labels, chance, language, time in rows:
        targets = dict.fromkeys(json.loads(scores), 0.0) | dict.fromkeys(json.loads(labels), 1.0)
        yield Example(text, targets, 1 / chance, language, store.timestamp(time))
