"""What the model can learn from: scores that callers suggested, and moderators' decisions."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from comity.review import items, labels, store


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
    item: items.Item | None = None
    """The comment, if this is a decision."""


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
    """Yield each decided comment that still has its text. One in 20 that could be queued weighs 20.

    A flood counts once.
    """
    select = items.SELECT.format(columns="item.*", tables="item")
    wanted = "item.decision IS NOT NULL AND copy_of IS NULL AND text IS NOT NULL"
    added = labels.added(db)
    for row in db.execute(f"{select} WHERE {wanted} ORDER BY item.decision"):
        item, decision = items.item_of(row), items.decision_of(row)
        offered = [
            name for name, since in added.items() if decision.cursor > since and item.queue != "support"
        ]
        targets = {
            label: float(label in decision.labels) for label in [*item.scores, *offered, *decision.labels]
        }
        yield Example(
            row["run_text"] or row["text"], targets, 1 / item.chance, item.language, decision.time, item
        )


def evidence(example: Example, added: Collection[str]) -> tuple[dict[str, float], dict[str, float]]:
    """Split an example's targets into those that someone chose, and those that a decision only implies.

    A label that the model did not give to a removed comment, and that nobody ticked, is in neither.
    Moderators are taken to have considered each label that they `added` themselves.
    """
    if (item := example.item) is None or (decision := item.decision) is None:
        return example.targets, {}
    usual = labels.implied(item, decision.decision)
    in_question = {"self_harm"} if decision.queue == "support" else {labels.general(item), *added}
    chosen, implied = {}, {}
    for label, target in example.targets.items():
        if label in in_question or bool(target) != (label in usual):
            chosen[label] = target
        elif decision.queue == "moderation" and (target or decision.decision == "keep"):
            implied[label] = target
    return chosen, implied
