"""A correction to a model's logits: a shift for each label, and weights on word and character n-grams.

The model's own logit keeps a weight of 1. Fitting that weight too gains little, and on feedback, which is
mostly the model's mistakes, it reverses the model's ranking.

A text's n-grams are scaled to unit length together with those that have no weight. So the less it resembles
the community's comments, the less it is corrected, which protects the model on other text. An n-gram that
tells the classes apart gets a larger scale, as in NBSVM, so that the rest of a sentence does not dilute it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from comity.adapting.examples import NGRAMS, Examples, highest, tempered
from comity.evaluation.intervals import Flags
from comity.evaluation.regression import Sparse, regress, sigmoid
from comity.model.model import Model
from comity.scorers.linear import LARGEST_WINDOW
from comity.scorers.scorer import Part
from comity.text.arrays import Doubles

_WORD_PENALTY, _CHARACTER_PENALTY, _PENALTY_ROWS = 0.125, 0.25, 500
_LEAST_COMMENTS = 2  # An n-gram of only one comment gets no weight.
_ROUNDS = 3
_SMOOTHING = 2.0  # Added to an n-gram's count in each class.


@dataclass(frozen=True)
class Correction:
    shifts: Doubles  # (labels,)
    weights: Doubles  # (n-grams, labels)
    scales: Doubles  # (n-grams,)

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
        return Part(
            "linear",
            {**NGRAMS.as_settings(), "window": LARGEST_WINDOW},
            {
                "rows": np.column_stack([self.scales, self.weights]).astype(np.float32),
                "bias": np.zeros(len(self.shifts), np.float32),
            },
        )


def fit(examples: Examples, rows: Flags, shifted: Flags, worded: Flags) -> Correction:
    """Fit on some of the comments: a shift for the labels `shifted`, and n-grams for those `worded`."""
    weights, owners = examples.weights * rows[:, None], examples.owners
    targets, even = np.nan_to_num(examples.targets).astype(np.float64), tempered(weights)
    counts = examples.counts.where(rows[owners[examples.counts.rows]] & worded.any())
    scales, used = _scales(counts, owners, targets[:, worded], even[:, worded], int(rows.sum()))
    features = _features(counts, scales, used)
    penalties = np.where(np.flatnonzero(used) < NGRAMS.buckets, _WORD_PENALTY, _CHARACTER_PENALTY)
    shifts, table = np.zeros(len(shifted)), np.zeros((len(scales), len(shifted)))
    for label in np.flatnonzero(shifted):
        logits, target = examples.logits[:, label], targets[:, label]
        if worded[label]:
            # More rows and more labels would each move the model further on other text, so the penalty grows.
            penalty = penalties * np.sqrt(max(even[:, label].sum() / _PENALTY_ROWS, 1) * worded.sum())
            table[used, label] = _fit_texts(features, logits, owners, target, even[:, label], penalty)
            logits = logits + features @ table[used, label]
        # The shift is fitted last, on whole comments and with their full weights, so it calibrates them.
        no_features = np.empty((len(target), 0))
        shifts[label], _ = regress(no_features, highest(logits, owners), target, weights[:, label], 0)
    return Correction(shifts, table, scales)


def _fit_texts(
    features: Sparse,
    logits: Doubles,
    owners: NDArray[np.intp],
    targets: Doubles,
    weights: Doubles,
    penalty: Doubles,
) -> Doubles:
    """Multiple-instance learning: a label says what a comment's worst text should score, but not which it is.

    So a comment's weight is shared among its texts: evenly at first, then in proportion to their scores.
    """
    shares = np.ones(len(owners))
    for _ in range(_ROUNDS if len(owners) > len(targets) else 1):
        shares /= np.bincount(owners, shares)[owners]
        shift, coefficients = regress(features, logits, targets[owners], weights[owners] * shares, penalty)
        shares = sigmoid(logits + shift + features @ coefficients)
    return coefficients


def _scales(
    counts: Sparse, owners: NDArray[np.intp], targets: Doubles, weights: Doubles, comments: int
) -> tuple[Doubles, Flags]:
    """Return each n-gram's scale, from its IDF and its log-count ratio, and whether it gets a weight."""
    size = counts.shape[1]
    rows, columns = np.divmod(np.unique(owners[counts.rows] * size + counts.columns), size)
    frequency = np.bincount(columns, minlength=size)
    ratio = np.zeros(size)
    for target, weight in zip(targets.T, weights.T, strict=True):
        rate = (target @ weight + 1) / (weight.sum() + 2)
        yes, no = (np.bincount(columns, (weight * side)[rows], size) for side in (target, 1 - target))
        ratio = np.maximum(ratio, np.abs(np.log((yes / rate + _SMOOTHING) / (no / (1 - rate) + _SMOOTHING))))
    used = frequency >= _LEAST_COMMENTS
    idf = np.log((1 + comments) / (1 + frequency)) + 1
    # Letters of a telling word also occur in harmless words, so character n-grams gain far less.
    return idf * (1 + used * np.where(np.arange(size) < NGRAMS.buckets, ratio**3, ratio / 2)), used


def _features(counts: Sparse, scales: Doubles, used: Flags) -> Sparse:
    """Return what the linear scorer will compute for the n-grams that get a weight."""
    values = counts.values * scales[counts.columns]
    block = 2 * counts.rows + (counts.columns >= NGRAMS.buckets)
    values /= np.sqrt(np.bincount(block, values**2))[block]
    renumbered = (np.cumsum(used) - 1)[counts.columns]
    features = Sparse(counts.rows, renumbered, values, (counts.shape[0], int(used.sum())))
    return features.where(used[counts.columns])
