"""Labelled comments as training uses them: the task's targets, the held-out split and the batches."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.model.reading import for_training
from comity.tables.labelled import ANY, Labelled, any_applies
from comity.text.arrays import Doubles, Floats, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.words import split_batch
from comity.training.settings import Common

FEWEST_ROWS = 20

_PIECE = 2048
_BATCHES_SORTED_TOGETHER = 100


@dataclass(frozen=True)
class Examples:
    """Comments stay UTF-8 and are split again for each batch, by the kernels that scoring uses."""

    batch: Batch
    labels: tuple[str, ...]
    targets: Floats  # (comments, labels); NaN where unknown
    weights: Floats
    originals: NDArray[np.object_]  # The texts before cleaning.
    lines: Int64s  # Which learned offset each comment takes, from 1; 0 for none.

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        labels: tuple[str, ...],
        targets: Floats,
        weights: Doubles | None,
        line: int = 0,
    ) -> Examples:
        weights = np.ones(len(texts)) if weights is None else weights
        originals, lines = np.array(texts, object), np.full(len(texts), line)
        return cls(
            for_training(Batch.of(texts)), labels, targets, weights.astype(np.float32), originals, lines
        )

    @classmethod
    def of(cls, data: Labelled, task: str, ranked_by: Floats | None = None) -> Examples:
        """Keep the rows that can be learned from. `classes_of` explains `ranked_by`."""
        labels, targets = _for_task(data.labels, data.targets, task, ranked_by)
        return cls.from_texts(data.texts, labels, targets, data.weights).labelled()

    def __len__(self) -> int:
        return len(self.targets)

    def usable(self) -> NDArray[np.intp]:
        """The rows with words, a known label and a weight."""
        return np.flatnonzero(
            (self.word_counts() > 0) & ~np.isnan(self.targets).all(axis=1) & (self.weights > 0)
        )

    def labelled(self) -> Examples:
        return self.take(self.usable())

    def take(self, rows: NDArray[np.intp]) -> Examples:
        columns = (self.targets[rows], self.weights[rows], self.originals[rows], self.lines[rows])
        return Examples(self.batch.take(rows), self.labels, *columns)

    def with_texts(self, texts: list[str]) -> Examples:
        return replace(self, batch=for_training(Batch.of(texts)), originals=np.array(texts, object))

    def cut(self, length: int) -> Examples:
        """Keep each comment's first `length` bytes, or all of one that has no word in those."""
        data, starts, ends, _ = self.batch
        cuts = np.minimum(ends, starts + length)
        for _ in range(3):  # To the end of a character.
            cuts += (cuts < ends) & (data[np.minimum(cuts, len(data) - 1)] & 0xC0 == 0x80)
        short = replace(self, batch=self.batch._replace(ends=cuts))
        return replace(self, batch=self.batch._replace(ends=np.where(short.word_counts(), cuts, ends)))

    def pieces(self) -> Iterator[tuple[slice, Batch]]:
        for begin in range(0, len(self), _PIECE):
            rows = slice(begin, begin + _PIECE)
            yield rows, self.batch.take(rows)

    def word_counts(self) -> Int64s:
        counts = np.zeros(len(self), np.int64)
        for rows, batch in self.pieces():
            counts[rows] = np.diff(split_batch(batch)[1])
        return counts

    def digest(self) -> str:
        state = hashlib.sha256(repr(self.labels).encode())
        for array in (*self.batch[:3], self.targets, self.weights, self.lines):
            state.update(np.ascontiguousarray(array).data)
        return state.hexdigest()


def concatenated(parts: Sequence[Examples]) -> Examples:
    shifts = np.cumsum([0, *(len(part.batch.data) for part in parts)])
    data = np.concatenate([part.batch.data for part in parts])
    data.flags.writeable = False  # As in other batches, or Numba would compile every kernel again.
    batch = parts[0].batch._replace(
        data=data,
        starts=np.concatenate(
            [part.batch.starts + shift for part, shift in zip(parts, shifts, strict=False)]
        ),
        ends=np.concatenate([part.batch.ends + shift for part, shift in zip(parts, shifts, strict=False)]),
    )
    columns = zip(*((part.targets, part.weights, part.originals, part.lines) for part in parts), strict=True)
    return Examples(batch, parts[0].labels, *map(np.concatenate, columns))


def prior_logits(targets: Floats) -> Doubles:
    """Return each label's log-odds among the rows that know it."""
    positive, known = np.nansum(targets, axis=0), np.sum(~np.isnan(targets), axis=0)
    return np.asarray(np.log((positive + 1) / (known - positive + 1)))


def classes_of(targets: Floats, ranked_by: Floats | None = None) -> Int64s:
    """Give each comment one class: its rarest label, or the number of labels if it has none.

    Rarity is counted in `ranked_by`, or else in the targets themselves.
    """
    positive = targets >= 0.5
    counts = np.sum(positive if ranked_by is None else ranked_by >= 0.5, axis=0)
    rarity = np.where(positive, counts, np.inf)
    classes: Int64s = np.where(positive.any(axis=1), rarity.argmin(axis=1), targets.shape[1])
    return classes


def _for_task(
    labels: tuple[str, ...], targets: Floats, task: str, ranked_by: Floats | None
) -> tuple[tuple[str, ...], Floats]:
    if task == "binary":
        return (ANY,), any_applies(targets)[:, None]
    if task == "classes":
        one_hot = classes_of(targets, ranked_by)[:, None] == np.arange(len(labels))
        unknown = np.isnan(targets).all(axis=1, keepdims=True)
        return labels, np.where(unknown, np.nan, one_hot).astype(np.float32)
    return labels, targets


def training_and_held_out(
    data: tuple[str, Labelled], dev: tuple[str, Labelled] | None, settings: Common, seed: int
) -> tuple[Examples, Examples]:
    """Check a file's comments and split them, or hold out those of `dev`. Each comes with its name.

    A label that is blank throughout is left out.
    """
    name, labelled = data
    given = np.flatnonzero(~np.isnan(labelled.targets).all(axis=0))
    if not len(given):
        raise InputError(f"In {name}, every label is blank or -1, which means unknown. Fill some in.")
    labels = tuple(labelled.labels[column] for column in given)
    examples = Examples.of(
        replace(labelled, labels=labels, targets=labelled.targets[:, given]), settings.task
    )
    check(examples, name)
    if dev is None:
        return split(examples, settings.held_out, seed)
    name, other = dev
    other = replace(other, labels=labels, targets=other.targets_for(labels))
    held = Examples.of(other, settings.task, ranked_by=labelled.targets[:, given])
    check(held, name)
    return examples, held


def split(examples: Examples, share: float, seed: int) -> tuple[Examples, Examples]:
    """Hold out a share of each class, so that a rare label is on both sides."""
    random, classes = np.random.default_rng(seed), classes_of(examples.targets)
    held = np.zeros(len(examples), bool)
    for value in np.unique(classes):
        rows = random.permutation(np.flatnonzero(classes == value))
        held[rows[: min(int(np.ceil(share * len(rows))), len(rows) // 2)]] = True
    return examples.take(np.flatnonzero(~held)), examples.take(np.flatnonzero(held))


def check(examples: Examples, name: str) -> None:
    """Raise an InputError unless every label can be learned from these rows."""
    if len(examples) < FEWEST_ROWS:
        raise InputError(
            f"{name} has {len(examples)} comments with words and a label. Training needs at least "
            f"{FEWEST_ROWS}, and a few thousand to be of use."
        )
    for label, column in zip(examples.labels, examples.targets.T, strict=True):
        positive, negative = int((column >= 0.5).sum()), int((column < 0.5).sum())
        if min(positive, negative) < 2:
            raise InputError(
                f"In {name}, the label {label!r} applies to {positive:,} comments and not to {negative:,}. "
                "Training needs at least 2 of each: add some, or name the other labels with --labels."
            )


def epoch_batches(
    examples: Examples, size: int, sort_by: Int64s | None, balanced: bool, random: np.random.Generator
) -> list[NDArray[np.intp]]:
    """Return the rows of each batch of an epoch. With `sort_by`, a batch holds comments of like length."""
    if balanced:
        classes = classes_of(examples.targets)
        odds = 1 / np.bincount(classes)[classes]
        order = random.choice(len(examples), len(examples), p=odds / odds.sum())
    else:
        order = random.permutation(len(examples))
    if sort_by is not None:
        group = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
        order = order[np.lexsort((sort_by[order], group))]
    batches = np.split(order, np.arange(size, len(order), size))
    return [batches[index] for index in random.permutation(len(batches))]


def even_shares(
    batches: list[NDArray[np.intp]], lengths: Int64s | None, cores: int
) -> list[list[NDArray[np.intp]]]:
    """Share batches among cores by their padded size, cutting one in two where a share ends inside it."""
    rows, sizes = np.concatenate(batches), list(map(len, batches))
    costs = np.repeat([1 if lengths is None else 1 + lengths[batch].max() for batch in batches], sizes)
    owners = (np.cumsum(costs) - costs / 2) * cores // costs.sum()
    numbers = np.repeat(np.arange(len(batches)), sizes)
    return [
        [rows[(owners == core) & (numbers == number)] for number in np.unique(numbers[owners == core])]
        for core in np.unique(owners)
    ]
