"""Reading comments, labels, weights and groups from any file that `comity score` reads."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from comity.errors import InputError
from comity.tables.columns import listed, matching, plain
from comity.tables.labelled import classes, values
from comity.tables.labelled.choosing import Columns, NoLabelsError, found_columns, named_columns
from comity.tables.labelled.classes import Targets
from comity.tables.labelled.data import Labelled, any_applies
from comity.tables.labelled.sheet import Sheet
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.tables.source import open_source
from comity.text.arrays import Doubles


def read_texts(
    path: str | os.PathLike[str], *, text_column: str | None = None, encoding: str = "utf-8"
) -> list[str]:
    """Read the comments alone."""
    with open_source(path, ReadOptions(text_column=text_column, encoding=encoding)) as source:
        return [text for rows in read_table(source) for text in rows.texts]


def read_labelled(
    path: str | os.PathLike[str],
    *,
    labels: Sequence[str] | None = None,
    known: Collection[str] = (),
    new_labels: bool = True,
    clean_class: str | None = None,
    label_map: Mapping[str, str] | None = None,
    text_column: str | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    encoding: str = "utf-8",
) -> Labelled:
    """Read comments and their labels.

    Without `labels`, the columns with `known` names are taken. So are other columns of label values if
    `new_labels`, as in training; if not, only a file's one such column is. `clean_class` is the class that is
    not flagged, in one column of classes or among a column for each. `label_map` renames labels or classes.

    `labels_file` is matched to the comments by `id`, as Kaggle's `test_labels.csv` is to `test.csv`. One of
    such a name is found if the comments have no labels.
    """
    own = sheet = Sheet.read(path, ReadOptions(text_column=text_column, encoding=encoding))
    if not own.texts:
        raise InputError(f"{path} has a header but no rows.")
    label_map = label_map or {}
    reserved = [name for name in (weight_column, group_column) if name]
    choose = partial(_columns, labels, [*known, *label_map], new_labels, clean_class, reserved)
    if labels_file is None:
        try:
            columns, left_out = choose(own)
        except NoLabelsError:
            if (labels_file := _labels_beside(Path(path))) is None:
                raise
    if labels_file is not None:
        sheet = Sheet.read(labels_file, ReadOptions(encoding=encoding), comments=False).in_order_of(own)
        columns, left_out = choose(sheet)

    targets, clean_class, notes = _targets(sheet, columns, clean_class, () if new_labels else known)
    targets = _renamed(targets, label_map, () if new_labels else list(known), clean_class)
    if weight_column is None and "weight" not in map(plain, columns):
        weight_column = "weight" if matching(sheet.names + own.names, "weight") else None

    taken = f"Took labels from the column{'s' * (len(columns) > 1)} {listed(list(columns))}"
    taken += f" of {labels_file}" * (labels_file is not None)
    notes.insert(0, taken + f", and weights from {weight_column!r}" * (weight_column is not None) + ".")
    notes += [f"{name!r} is taken as {new!r}." for name, new in label_map.items()]
    notes += [f"Left out {listed(left_out)}. To choose the columns, use --labels."] * bool(left_out)
    return Labelled(
        own.texts,
        tuple(targets),
        np.column_stack(list(targets.values())).astype(np.float32),
        None if weight_column is None else _weights(_holder(weight_column, sheet, own), weight_column),
        None if group_column is None else _groups(_holder(group_column, sheet, own), group_column),
        clean_class,
        tuple(columns),
        None if labels_file is None else Path(labels_file),
        tuple(notes),
    )


def _columns(
    labels: Sequence[str] | None,
    known: Collection[str],
    new_labels: bool,
    clean_class: str | None,
    reserved: Collection[str],
    sheet: Sheet,
) -> tuple[Columns, list[str]]:
    if labels is None:
        return found_columns(sheet, known, new_labels, clean_class, reserved)
    if clean_class and not matching(labels, clean_class) and matching(sheet.names, clean_class):
        # The clean column of one-hot classes need not be named twice.
        holds_it = len(labels) == 1 and any(
            values.class_key(clean_class) in classes.classes_in(sheet, index)
            for index in named_columns(sheet, labels).values()
        )
        labels = labels if holds_it else [*labels, clean_class]
    return named_columns(sheet, labels), []


def _labels_beside(path: Path) -> Path | None:
    """Find `test_labels.csv` for `test.csv`."""
    stem, dot, suffixes = path.name.partition(".")
    beside = path.with_name(f"{stem}_labels{dot}{suffixes}")
    return beside if beside.is_file() else None


def _targets(
    sheet: Sheet, columns: Columns, clean_class: str | None, known: Collection[str]
) -> tuple[Targets, str | None, list[str]]:
    """Return the labels, the clean class if each comment has one class, and notes on how they were read."""
    if len(columns) == 1 and not (clean_class and matching(list(columns), clean_class)):
        (index,) = columns.values()
        if clean_class is None and (sheet.parsed(index, values.label) == values.INVALID).any():
            clean_class = classes.implied_clean_class(sheet, index, known)
        if clean_class is not None:
            targets = classes.from_column(sheet, index, clean_class)
            return (
                targets,
                clean_class,
                [f"Its classes are {listed(list(targets))}; {clean_class!r} is clean."],
            )

    targets = {
        name: sheet.numbers(index, values.label, values.LABEL_ADVICE) for name, index in columns.items()
    }
    applying = np.sum([each >= 0.5 for each in targets.values()], axis=0)
    clean = classes.clean_column(targets, clean_class)
    if clean is None or (clean_class is None and matching(list(known), clean)):
        advice = (
            "Every comment has exactly one label. If one of them means clean, name it with --clean-class."
        )
        return targets, None, [advice] * bool(len(targets) > 1 and (applying == 1).all())
    note = f"{clean!r} is the clean class, and not a label (--clean-class)."
    return classes.without_clean(targets, clean), clean if applying.max() <= 1 else None, [note]


def _renamed(
    targets: Targets, label_map: Mapping[str, str], allowed: Sequence[str], clean: str | None
) -> Targets:
    """Labels that get the same name become one, which applies if any of them does. Clean is no label."""
    names, renamed = list(targets), {}
    for old, new in label_map.items():
        if not (found := matching(names, old)):
            raise InputError(f"--label-map names {old!r}, but the file's labels are {listed(names)}.")
        if allowed and new != clean and not matching(allowed, new):
            raise InputError(f"--label-map names {new!r}, but the model's labels are {listed(allowed)}.")
        renamed[names[found[0]]] = next((names[same] for same in matching(names, new)), new)
    merged: dict[str, list[Doubles]] = {}
    for name, column in targets.items():
        if name not in renamed or renamed[name] != clean:
            merged.setdefault(renamed.get(name, name), []).append(column)
    if not merged:
        raise InputError("--label-map makes every class clean, which leaves no label.")
    return {name: any_applies(np.column_stack(columns)) for name, columns in merged.items()}


def _holder(name: str, labels: Sheet, comments: Sheet) -> Sheet:
    return labels if matching(labels.names, name) else comments


def _weights(sheet: Sheet, name: str) -> Doubles:
    weights = sheet.numbers(sheet.find(name), values.weight, values.WEIGHT_ADVICE)
    if not weights.any():
        raise InputError(f"{sheet.table.name}: every weight in the column {name!r} is 0.")
    return weights


def _groups(sheet: Sheet, name: str) -> list[str]:
    return list(sheet.column(sheet.find(name), "the names of groups").to_pylist())
