"""A correction to a model's logits: a shift for each label, and weights on word and character n-grams.

The model's own logit keeps a weight of 1. Fitting that weight too gains little, and on feedback, which is
mostly the model's mistakes, it turns the model upside down.

The n-grams of a comment are scaled to unit length together with those that have no weight. So the less a
comment resembles the community's, the less it is corrected, which protects the model on other text.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.adapting.regression import Sparse, regress
from comity.evaluation.intervals import Flags, Floats
from comity.model.model import Model
from comity.scorers.linear import LARGEST_WINDOW, Ngrams, count_ngrams
from comity.scorers.scorer import Part
from comity.text.batch import batches
from comity.text.words import split_batch

NGRAMS = Ngrams(words=2, characters=4, buckets=2**18)
_PENALTY, _PENALTY_ROWS = 0.25, 500
_LEAST_COMMENTS = 2  # An n-gram of only one comment gets no weight.


@dataclass(frozen=True)
class Correction:
    shifts: Floats  # (labels,)
    weights: Floats  # (n-grams, labels)
    scales: Floats  # (n-grams,)

    def of_labels(self, kept: Flags) -> Correction:
        return replace(self, shifts=self.shifts * kept, weights=self.weights * kept)

    def applied_to(self, model: Model) -> Model:
        """Return the model with every stage corrected. The n-grams become a scorer of the first stage."""
        stages = [replace(stage, bias=stage.bias + self.shifts) for stage in model.stages]
        if not self.weights.any():
            return replace(model, stages=stages)
        labels, place = len(self.shifts), stages[0].scorers
        for index, stage in enumerate(stages):
            before, after = np.hsplit(stage.weights, [place * labels])
            weights = np.hstack([before, np.eye(labels), after])
            stages[index] = replace(stage, scorers=stage.scorers + (index == 0), weights=weights)
        return replace(model, stages=stages, parts=[*model.parts[:place], self._part(), *model.parts[place:]])

    def _part(self) -> Part:
        words, characters, buckets = NGRAMS
        return Part(
            "linear",
            {
                "word_ngrams": words,
                "character_ngrams": characters,
                "buckets": buckets,
                "window": LARGEST_WINDOW,
            },
            {
                "rows": np.column_stack([self.scales, self.weights]).astype(np.float32),
                "bias": np.zeros(len(self.shifts), np.float32),
            },
        )


class Lessons(NamedTuple):
    """What a correction is fitted on. The arrays have a column for each of the model's labels."""

    counts: Sparse
    logits: Floats
    targets: NDArray[np.float32]
    weights: Floats  # 0 where the target is unknown.


def count(texts: Sequence[str]) -> Sparse:
    """Return the n-grams of each text's first window, which is all of any but a very long one."""
    found = []
    for batch in batches(texts):
        words, offsets = split_batch(batch)
        ends = np.minimum(offsets[1:], offsets[:-1] + LARGEST_WINDOW)
        found += [count_ngrams(*words, *span, NGRAMS[:]) for span in zip(offsets[:-1], ends, strict=True)]
    columns, counts = zip(*found, strict=True)
    rows = np.repeat(np.arange(len(texts)), list(map(len, columns)))
    return Sparse(rows, np.concatenate(columns), np.concatenate(counts), (len(texts), NGRAMS.columns))


def fit(lessons: Lessons, rows: Flags, *, worded: bool) -> Correction:
    """Fit on some of the rows: the shifts, and if `worded`, the n-grams with them."""
    counts, weights = lessons.counts, lessons.weights * rows[:, None]
    features, columns, scales = _features(counts.where(rows[counts.rows] & worded), int(rows.sum()))
    labels = np.flatnonzero(weights.any(axis=0))
    shifts, table = np.zeros(weights.shape[1]), np.zeros((NGRAMS.columns, weights.shape[1]))
    for label in labels:
        # More rows and more labels would each move the model further on other text, so the penalty grows.
        penalty = _PENALTY * np.sqrt(max(weights[:, label].sum() / _PENALTY_ROWS, 1) * len(labels))
        targets = np.nan_to_num(lessons.targets[:, label]).astype(np.float64)
        shifts[label], table[columns, label] = regress(
            features, lessons.logits[:, label], targets, weights[:, label], penalty
        )
    return Correction(shifts, table, scales)


def _features(counts: Sparse, comments: int) -> tuple[Sparse, NDArray[np.intp], Floats]:
    """Return what the linear scorer will compute for the n-grams that get a weight, those, and all scales."""
    frequency = np.bincount(counts.columns, minlength=NGRAMS.columns)
    scales = np.log((1 + comments) / (1 + frequency)) + 1
    values = counts.values * scales[counts.columns]
    block = 2 * counts.rows + (counts.columns >= NGRAMS.buckets)
    values /= np.sqrt(np.bincount(block, values**2))[block]
    used = frequency >= _LEAST_COMMENTS
    renumbered = (np.cumsum(used) - 1)[counts.columns]
    features = Sparse(counts.rows, renumbered, values, (counts.shape[0], int(used.sum())))
    return features.where(used[counts.columns]), np.flatnonzero(used), scales
