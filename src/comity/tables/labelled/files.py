"""Reading comments, labels, weights and groups from any file that `comity score` reads."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from comity.errors import InputError
from comity.tables.columns import listed, matching, plain
from comity.tables.labelled import classes, values
from comity.tables.labelled.choosing import (
    Columns,
    NoLabelsError,
    found_columns,
    named_columns,
    names_a_verdict,
)
from comity.tables.labelled.classes import Targets
from comity.tables.labelled.data import Labelled, any_applies
from comity.tables.labelled.groups import group_columns, names_in, read_groups
from comity.tables.labelled.sheet import Sheet, holder, open_one
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.text.arrays import Doubles


def read_texts(
    path: str | os.PathLike[str], *, text_column: str | None = None, encoding: str = "utf-8"
) -> list[str]:
    """Read the comments alone."""
    with open_one(path, ReadOptions(text_column=text_column, encoding=encoding)) as source:
        return [text for rows in read_table(source) for text in rows.texts]


def read_labelled(path: str | os.PathLike[str], **options: Any) -> Labelled:
    """Read comments and their labels. The options are the fields of `LabelledFile`."""
    return LabelledFile(path, **options).read()


@dataclass(frozen=True)
class _Layout:
    """What each column holds. It is decided once, and holds for every part of the file."""

    labels: Columns
    left_out: list[str]
    groups: dict[str, bool]
    """For each column of groups, whether it marks one group by 0 or 1, as opposed to naming several."""
    labels_file: Path | None = None


@dataclass(frozen=True)
class LabelledFile:
    """A file of comments, and how to find its labels."""

    path: str | os.PathLike[str]
    labels: Sequence[str] | None = None
    """Without it, the columns with `known` names are taken."""
    known: Collection[str] = ()
    new_labels: bool = True
    """Whether other columns of label values are taken too, as in training. If not, only a lone one is."""
    needs_labels: bool = True
    """If not, and no option speaks of labels, a file that shows none is read without."""
    any_lone_column: bool = True
    """If not, or if 0/1 columns mark groups, a file that needs no labels has them only by a telling name."""
    clean_class: str | None = None
    """The class that is not flagged, in one column of classes or among a column for each."""
    label_map: Mapping[str, str] | None = None
    """Renames labels or classes."""
    labels_file: str | os.PathLike[str] | None = None
    """Matched to the comments by `id`. For a `test.csv` with no labels, `test_labels.csv` is found."""
    text_column: str | None = None
    weight_column: str | None = None
    group_column: str | None = None
    """A column to return as it is, such as each row's split."""
    by: Sequence[str] = ()
    """Columns of groups to measure. An entry may name several, separated by commas."""
    scores: Sequence[str] = ()
    """Columns of other detectors' scores."""
    encoding: str = "utf-8"

    def read(self) -> Labelled:
        return self._whole(Sheet.joined(list(self._sheets())))

    def parts(self) -> Iterator[Labelled]:
        """Yield a bounded number of rows at a time, with the columns that the first of them show.

        A file with a column of classes, or with its labels in another file, comes as one part.
        """
        sheets = self._sheets()
        first = next(sheets)
        sheets = chain([first], sheets)
        if self.clean_class is None and self.labels_file is None and not _labels_beside(Path(self.path)):
            layout, _ = self._layout(first)
            if not any(_has_classes(first, index) for index in layout.labels.values()):
                yield from (self._labelled(layout, sheet, sheet) for sheet in sheets)
                return
        yield self._whole(Sheet.joined(list(sheets)))

    @property
    def _labels_are_optional(self) -> bool:
        return not (
            self.needs_labels or self.labels or self.clean_class or self.label_map or self.labels_file
        )

    def _sheets(self) -> Iterator[Sheet]:
        return Sheet.parts(self.path, ReadOptions(text_column=self.text_column, encoding=self.encoding))

    def _whole(self, comments: Sheet) -> Labelled:
        data = self._labelled(*self._layout(comments), comments)
        if data.weights is not None and not data.weights.any():
            column = self.weight_column or "weight"
            raise InputError(f"{comments.table.name}: every weight in the column {column!r} is 0.")
        return data

    def _layout(self, comments: Sheet) -> tuple[_Layout, Sheet]:
        """Also return the sheet that holds the labels."""
        labels_file = self.labels_file
        if labels_file is None:
            try:
                return self._choose(comments, comments), comments
            except NoLabelsError as error:
                if (labels_file := _labels_beside(Path(self.path))) is None:
                    if not self._labels_are_optional:
                        raise
                    groups = group_columns(self.by, [comments])
                    return _Layout({}, error.candidates, groups), comments
        sheet = Sheet.read(labels_file, ReadOptions(encoding=self.encoding), comments=False)
        sheet = sheet.in_order_of(comments)
        return replace(self._choose(sheet, comments), labels_file=Path(labels_file)), sheet

    def _choose(self, sheet: Sheet, comments: Sheet) -> _Layout:
        groups = group_columns(self.by, [sheet, comments])
        if self.labels is not None:
            return _Layout(_named(sheet, self.labels, self.clean_class), [], groups)
        reserved = [name for name in (self.weight_column, self.group_column, *groups, *self.scores) if name]
        known = [*self.known, *(self.label_map or {})]
        columns, left_out = found_columns(sheet, known, self.new_labels, self.clean_class, reserved)
        if self._labels_are_optional and (any(groups.values()) or not self.any_lone_column):
            name, index = next(iter(columns.items()))
            if len(columns) == 1 and not (
                name in known or names_a_verdict(name) or _has_classes(sheet, index)
            ):
                return _Layout({}, [name, *left_out], groups)
        return _Layout(columns, left_out, groups)

    def _labelled(self, layout: _Layout, sheet: Sheet, comments: Sheet) -> Labelled:
        sheets = [sheet, comments]

        def numbers(name: str, parse: Callable[[str], float], advice: str) -> Doubles:
            own, index = holder(name, sheets)
            return own.numbers(index, parse, advice)

        columns, label_map = layout.labels, self.label_map or {}
        targets: Targets = {}
        clean_class, notes = None, list[str]()
        if columns:
            known = [] if self.new_labels else list(self.known)
            targets, clean_class, notes = _targets(sheet, columns, self.clean_class, known)
            targets = _renamed(targets, label_map, known, clean_class)
        weight = self.weight_column
        if weight is None and "weight" not in map(plain, columns):
            weight = "weight" if matching(sheet.names + comments.names, "weight") else None

        taken = f"labels from the column{'s' * (len(columns) > 1)} {listed(list(columns))}"
        taken = taken + f" of {layout.labels_file}" * bool(layout.labels_file) if columns else "no labels"
        notes.insert(0, f"Took {taken}" + f", and weights from {weight!r}" * (weight is not None) + ".")
        notes += [f"{name!r} is taken as {new!r}." for name, new in label_map.items()]
        if layout.left_out:
            notes.append(f"Left out {listed(layout.left_out)}. To choose the columns, use --labels.")
        return Labelled(
            comments.texts,
            tuple(targets),
            np.column_stack([np.empty((len(comments.texts), 0)), *targets.values()]).astype(np.float32),
            None if weight is None else numbers(weight, values.weight, values.WEIGHT_ADVICE),
            None if self.group_column is None else names_in(*holder(self.group_column, sheets)),
            clean_class,
            tuple(columns),
            layout.labels_file,
            tuple(notes),
            by=read_groups(layout.groups, sheets),
            scores={name: numbers(name, values.score, values.SCORE_ADVICE) for name in self.scores},
        )


def _named(sheet: Sheet, labels: Sequence[str], clean_class: str | None) -> Columns:
    if clean_class and not matching(labels, clean_class) and matching(sheet.names, clean_class):
        # The clean column of one-hot classes need not be named twice.
        holds_it = len(labels) == 1 and any(
            values.class_key(clean_class) in classes.classes_in(sheet, index)
            for index in named_columns(sheet, labels).values()
        )
        labels = labels if holds_it else [*labels, clean_class]
    return named_columns(sheet, labels)


def _has_classes(sheet: Sheet, index: int) -> bool:
    return bool((sheet.parsed(index, values.label) == values.INVALID).any())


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
        if clean_class is None and _has_classes(sheet, index):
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
