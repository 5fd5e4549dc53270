"""Which labels a decision stands for, and the labels that moderators add."""

import sqlite3
from collections.abc import Collection, Mapping
from pathlib import Path

from comity.errors import InputError
from comity.model.labels import JIGSAW_LABELS
from comity.review import feed, store
from comity.review.items import Item

MOST_ADDED = 20


def implied(item: Item, choice: str, corrections: Mapping[str, bool] | None = None) -> set[str]:
    """Return what keeping or removing means, with the labels that the moderator ticked or unticked.

    Keeping means that none applies. Removing means that the model's do, and `toxic` too, unless the only
    reasons are labels such as `sexual`, which can apply to a comment that is not toxic.
    """
    corrections = corrections or {}
    if item.queue == "support":
        usual = {"self_harm"} & item.scores.keys() if choice == "keep" else set(item.labels)
    else:
        usual = set() if choice == "keep" else set(item.labels)
    labels = {label for label in [*usual, *corrections] if corrections.get(label, label in usual)}
    if choice == "remove" and item.queue == "moderation":
        unexplained = not (labels or corrections)
        if "toxic" in item.scores and "toxic" not in corrections:
            labels |= {"toxic"} if unexplained or labels.intersection(JIGSAW_LABELS) else set()
        elif unexplained:
            labels = {max(item.scores, key=item.scores.__getitem__)}
    return labels


def general(item: Item) -> str:
    """Return the label that keeping or removing a comment is a judgement of."""
    return "toxic" if "toxic" in item.scores else next(iter(item.scores))


def chosen(db: sqlite3.Connection, item: Item, choice: str, given: Collection[str] | None) -> list[str]:
    """Return a decision's labels, in order. `given` has them all or, as a mapping, the corrections."""
    offered = dict.fromkeys([*item.scores, *added(db)])
    for label in given or ():
        if label not in offered:
            raise InputError(f"There is no label {label[:60]!r}. The labels are {', '.join(offered)}.")
    applying = implied(item, choice, given) if given is None or isinstance(given, Mapping) else given
    return [label for label in offered if label in applying]


def added(db: sqlite3.Connection) -> dict[str, int]:
    """Return each added label, with the cursor of the last decision that was made without it."""
    return dict(map(tuple, db.execute("SELECT name, since FROM label ORDER BY rowid")))


def add(path: Path, name: str) -> list[str]:
    """Offer a label with every comment from now on. Return all that were added."""
    with store.writing(path) as db:
        db.execute("INSERT OR IGNORE INTO label VALUES (?, ?)", (name, feed.latest(db)))
        if len(names := list(added(db))) > MOST_ADDED:
            raise InputError(f"There are {MOST_ADDED} added labels, which is the limit. Remove one first.")
        return names


def remove(path: Path, name: str) -> list[str]:
    """Stop offering and learning a label. Decisions keep it. Return the added labels that are left."""
    with store.writing(path) as db:
        if not db.execute("DELETE FROM label WHERE name = ?", (name,)).rowcount:
            raise store.NotFoundError(f"No label {name[:60]!r} was added.")
        return list(added(db))
