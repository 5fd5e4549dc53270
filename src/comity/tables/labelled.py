"""Reading comments and their labels into memory, to train or evaluate on."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from comity.errors import InputError
from comity.model.labels import JIGSAW_LABELS
from comity.tables.columns import find, listed, matching, plain, quoted
from comity.tables.options import ReadOptions
from comity.tables.reading import open_source, read_table
from comity.tables.table import Table

ANY = "any"
"""The one label of a toxic-or-clean model."""

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0} | dict.fromkeys(
    ["", "na", "n/a", "nan", "null"], math.nan
)
_NEVER_LABELS = re.compile(
    r"|(.*[\s_.-])?(id|index|split|fold|weight)|unnamed: \d+|__index_level_\d+__", re.I
)
_LABEL_ADVICE = "A label is 0 or 1, true or false, yes or no, or a fraction between; blank or -1 is unknown."
_INVALID = math.inf


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    labels: tuple[str, ...]
    targets: NDArray[np.float32]
    """A row per text and a column per label: from 0 to 1, or NaN where the label is unknown."""
    weights: NDArray[np.float64] | None
    groups: list[str] | None = None
    """Each text's group, which is "" for none."""

    def take(self, rows: NDArray[np.intp]) -> Labelled:
        return Labelled(
            [self.texts[row] for row in rows],
            self.labels,
            self.targets[rows],
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else [self.groups[row] for row in rows],
        )

    def counted(self) -> NDArray[np.intp]:
        """Return the rows that have a known label and a weight above 0."""
        counts = ~np.isnan(self.targets).all(axis=1)
        if self.weights is not None:
            counts &= self.weights > 0
        if not counts.any():
            raise InputError(
                "No comment has both a known label and a weight above 0. "
                f"The labels are {listed(self.labels)}, and blank or -1 means unknown."
            )
        return np.flatnonzero(counts)


def read_texts(
    path: str | os.PathLike[str], *, text_column: str | None = None, encoding: str = "utf-8"
) -> list[str]:
    """Read the comments of any file that `comity score` reads."""
    with open_source(path, ReadOptions(text_column=text_column, encoding=encoding)) as source:
        table = read_table(source)
        return [text for rows in table for text in rows.texts]


def read_labelled(
    path: str | os.PathLike[str],
    *,
    labels: Sequence[str] | None = None,
    text_column: str | None = None,
    weight_column: str | None = None,
    group_column: str | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    encoding: str = "utf-8",
) -> Labelled:
    """Read comments and their labels from any file that `comity score` reads.

    Without `labels`, they are the six Jigsaw columns, or else every column that holds only label values.
    Weights come from `weight_column`, or from a column named `weight`. With `labels_file`, labels come from
    that file, matched to the comments by `id`, as Kaggle's `test_labels.csv` is to `test.csv`.
    """
    texts, own = _read(path, encoding, text_column, comments=True)
    if not texts:
        raise InputError(f"{path} has a header but no rows.")
    sheet = (
        own if labels_file is None else _joined(own, _read(labels_file, encoding, None, comments=False)[1])
    )
    groups = None if group_column is None else _groups([sheet, own], group_column)
    others = [name for name in (weight_column, group_column) if name]
    columns = _find_labels(sheet, others) if labels is None else _named_labels(sheet, labels)
    targets = [sheet.numbers(index, _label, _LABEL_ADVICE) for index in columns.values()]
    weights = _weights([sheet, own], weight_column, set(map(plain, columns)))
    return Labelled(texts, tuple(columns), np.stack(targets, axis=1).astype(np.float32), weights, groups)


@dataclass(frozen=True)
class _Sheet:
    """The columns of a file as text, with None for the comments and for any that cannot be text."""

    table: Table
    columns: list[pa.Array | None]
    places: NDArray[np.int64]

    @property
    def names(self) -> list[str]:
        return list(self.table.schema.names)

    def column(self, index: int) -> pa.Array:
        if (column := self.columns[index]) is None:
            raise InputError(f"{self.table.name}: the column {self.names[index]!r} does not hold numbers.")
        return column

    def parsed(self, index: int, parse: Callable[[str], float]) -> NDArray[np.float64]:
        encoded = self.column(index).dictionary_encode()
        values = np.array([parse(value) for value in encoded.dictionary.to_pylist()], np.float64)
        return values[np.asarray(encoded.indices, np.intp)]

    def numbers(self, index: int, parse: Callable[[str], float], advice: str) -> NDArray[np.float64]:
        values = self.parsed(index, parse)
        if len(wrong := np.flatnonzero(values == _INVALID)):
            raise InputError(
                f"{self.table.place(self.places[wrong[0]])}: the column {self.names[index]!r} holds "
                f"{quoted(self.column(index)[wrong[0]].as_py())}. {advice}"
            )
        return values


def _read(
    path: str | os.PathLike[str], encoding: str, text_column: str | None, comments: bool
) -> tuple[list[str], _Sheet]:
    texts: list[str] = []
    places: list[int] = []
    with open_source(path, ReadOptions(text_column=text_column, encoding=encoding)) as source:
        table = read_table(source, comments=comments)
        parts: dict[int, list[pa.Array]] = {i: [] for i in range(len(table.schema)) if i != table.text_index}
        for rows in table:
            texts += rows.texts
            places += rows.places
            for index, held in parts.items():
                held.append(rows.cells.column(index))
    columns = [
        _as_text(pa.chunked_array(parts[index], type)) if index in parts else None
        for index, type in enumerate(table.schema.types)
    ]
    return texts, _Sheet(table, columns, np.array(places, np.int64))


def _as_text(column: pa.ChunkedArray) -> pa.Array | None:
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:
        return None
    return pc.utf8_trim_whitespace(text.fill_null("")).combine_chunks()


def _joined(comments: _Sheet, labels: _Sheet) -> _Sheet:
    """Put the rows of `labels` in the order of `comments`."""
    wanted, offered = (
        sheet.column(find(sheet.names, "id", sheet.table.name)) for sheet in (comments, labels)
    )
    first = np.asarray(pc.index_in(offered, offered))
    if len(repeats := np.flatnonzero(first != np.arange(len(offered)))):
        raise InputError(
            f"{labels.table.place(labels.places[repeats[0]])}: the id {quoted(offered[repeats[0]].as_py())} "
            "has been used before. Keep one row for each id."
        )
    order = np.asarray(pc.index_in(wanted, offered).fill_null(-1))
    if len(missing := np.flatnonzero(order < 0)):
        row = missing[0]
        raise InputError(
            f"{comments.table.place(comments.places[row])}: the id {quoted(wanted[row].as_py())} "
            f"is not in {labels.table.name}. Check that the two files belong together."
        )
    columns = [None if column is None else column.take(order) for column in labels.columns]
    return replace(labels, columns=columns, places=labels.places[order])


def _named_labels(sheet: _Sheet, labels: Sequence[str]) -> dict[str, int]:
    if isinstance(labels, str) or not labels:
        raise InputError(f"labels must be a list of one or more column names, not {labels!r}.")
    columns = {label.strip(): find(sheet.names, label, sheet.table.name) for label in labels}
    if len(set(columns.values())) < len(labels):
        raise InputError(f"A label is named twice in {listed(labels)}.")
    return columns


def _find_labels(sheet: _Sheet, others: Sequence[str]) -> dict[str, int]:
    names, file = sheet.names, sheet.table.name
    columns = {label: find(names, label, file) for label in JIGSAW_LABELS if matching(names, label)}
    if len(columns) == len(JIGSAW_LABELS):
        return columns
    taken = {*columns.values(), *(index for name in others for index in matching(names, name))}
    for index, name in enumerate(names):
        ruled_out = index in taken or sheet.columns[index] is None or _NEVER_LABELS.fullmatch(name.strip())
        if not ruled_out and _holds_labels(sheet, index):
            columns[name.strip()] = find(names, name, file)
    if not columns:
        raise InputError(
            f"{file} has no column of labels. Its columns are {listed(names)}. {_LABEL_ADVICE} "
            "Name the label columns with --labels to see which value is in the way."
        )
    return columns


def _holds_labels(sheet: _Sheet, index: int) -> bool:
    """Whether a column is one of labels. One with a few stray words counts, so that they get reported."""
    values = sheet.parsed(index, _label)
    wrong = values == _INVALID
    if np.isfinite(values).sum() <= wrong.sum():
        return False
    # Other numbers, though, make it a count or a rating.
    return not any(math.isfinite(_number(value)) for value in sheet.column(index).filter(wrong).to_pylist())


def _weights(sheets: list[_Sheet], column: str | None, labels: set[str]) -> NDArray[np.float64] | None:
    name = "weight" if column is None else column
    sheet = next((sheet for sheet in sheets if matching(sheet.names, name)), None)
    if column is None and (sheet is None or name in labels):
        return None
    sheet = sheet or sheets[0]
    index = find(sheet.names, name, sheet.table.name)
    weights = sheet.numbers(index, _weight, "A weight is a number of 0 or more, such as 1.5.")
    if not weights.any():
        raise InputError(f"{sheet.table.name}: every weight in the column {name!r} is 0.")
    return weights


def _groups(sheets: list[_Sheet], name: str) -> list[str]:
    sheet = next((sheet for sheet in sheets if matching(sheet.names, name)), sheets[-1])
    column = sheet.columns[find(sheet.names, name, sheet.table.name)]
    if column is None:
        raise InputError(f"{sheet.table.name}: the column {name!r} does not hold the names of groups.")
    return list(column.to_pylist())


def _label(value: str) -> float:
    if (word := value.lower()) in _WORDS:
        return _WORDS[word]
    # Between 0 and 1, a comma can only be a decimal comma.
    number = _number(value.replace(",", ".") if re.fullmatch(r"0,\d+|-?1,00?", value) else value)
    return math.nan if number == -1 else number if 0 <= number <= 1 else _INVALID


def _weight(value: str) -> float:
    # 1,5 has a decimal comma, but 1,500 may not.
    number = _number(value.replace(",", ".") if re.fullmatch(r"0,\d+|\d+,(\d\d?|\d{4,})", value) else value)
    return number if number >= 0 else _INVALID


def _number(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return _INVALID
