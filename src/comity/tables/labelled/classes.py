"""Classes that exclude one another, in one column of names or numbers, or in a column each."""

import math
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from comity.errors import InputError
from comity.tables.columns import listed, matching, plain
from comity.tables.labelled.sheet import Sheet
from comity.tables.labelled.values import INVALID, class_key, label, number
from comity.text.arrays import Doubles

MOST_CLASSES = 50
CLEAN_NAMES = frozenset(
    "acceptable benign clean fine harmless neither neutral none nontoxic normal nottoxic ok okay safe".split()
)

Targets = dict[str, Doubles]


def classes_in(sheet: Sheet, index: int) -> dict[str, str]:
    """From the key of each class in a column to its name. Empty if the column has too many values."""
    counts = pc.value_counts(sheet.column(index))
    if len(counts) > 10 * MOST_CLASSES:
        return {}
    names = {}
    for each in sorted(counts.to_pylist(), key=lambda each: each["counts"]):  # The commonest spelling wins.
        value, key = each["values"], class_key(each["values"])
        if not math.isnan(label(value)):
            names[key] = value if number(key) == INVALID else key
    return dict(sorted(names.items())) if len(names) <= MOST_CLASSES else {}


def implied_clean_class(sheet: Sheet, index: int, known: Collection[str]) -> str | None:
    """If a column holds a model's labels and one class more, as the model's training data did, that class."""
    classes = classes_in(sheet, index)
    others = [name for key, name in classes.items() if key not in map(class_key, known)]
    return others[0] if known and len(others) == 1 == len(classes) - len(known) else None


def from_column(sheet: Sheet, index: int, clean_class: str) -> Targets:
    """Return a label for each class but the clean one."""
    classes, clean, column = classes_in(sheet, index), class_key(clean_class), sheet.names[index].strip()
    subject = f"{sheet.table.name}: the column {column!r}"
    if not classes:
        raise InputError(f"{subject} is blank, or has over {MOST_CLASSES} different values, so no classes.")
    numbers = {clean: -1} | {key: place for place, key in enumerate(classes) if key != clean}
    codes = sheet.parsed(index, lambda value: numbers.get(class_key(value), math.nan))
    if not (codes == -1).any() or len(numbers) == 1:
        raise InputError(
            f"{subject} has the classes {listed(list(classes.values()))}. "
            f"It needs the clean class {clean_class!r} and at least one other. Check --clean-class."
        )
    names = {place: classes[key] for key, place in numbers.items() if key != clean}
    if len(names) == 1:  # "1" or "yes" would be a poor name for a label.
        ((place, name),) = names.items()
        if label(name) in (0, 1) and plain(name) != "toxic":
            names = {place: column if label(name) else f"not_{column}"}
    return {name: np.where(np.isnan(codes), np.nan, codes == place) for place, name in names.items()}


def clean_column(targets: Targets, clean_class: str | None) -> str | None:
    """Which column marks the clean comments: the one given, or one with a name like `neutral`."""
    names = list(targets)
    if clean_class is None:
        return next((name for name in names if plain(name) in CLEAN_NAMES), None)
    if not (found := matching(names, clean_class)):
        raise InputError(
            f"The clean class {clean_class!r} is not among the label columns, which are {listed(names)}. "
            "Give --labels one column of classes, or a column for each class."
        )
    return names[found[0]]


def without_clean(targets: Targets, clean: str) -> Targets:
    """Take out the clean column. Where it is set, a blank in another column means no."""
    is_clean = targets[clean] >= 0.5
    others = {
        name: np.where(is_clean & np.isnan(each), 0, each) for name, each in targets.items() if name != clean
    }
    return others or {f"not_{clean}": 1 - targets[clean]}
