"""The figures of one yes-or-no question, under many sets of weights at once.

Every figure is a function of the rows' weights, and a bootstrap resample is only another set of weights. So
scores are sorted once, and a figure takes weights of shape (sets, rows) and returns (sets,).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.intervals import Flags
from comity.text.arrays import Doubles

CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Curves:
    """The points of one label's ROC, precision-recall and calibration curves."""

    false_positive_rate: Doubles
    recall: Doubles
    precision: Doubles
    bin_score: Doubles
    bin_rate: Doubles


class Column:
    """The known rows of one label, split by class and sorted by falling score."""

    def __init__(self, known: Flags, truth: Flags, scores: NDArray[Any], flagged: Flags) -> None:
        scores = scores.astype(np.float64)
        order = np.flatnonzero(known)[np.argsort(-scores[known], kind="stable")]
        self._positive, self._negative = order[truth[order]], order[~truth[order]]
        self.rows, self.positives = len(order), len(self._positive)
        self.has_both_classes = 0 < self.positives < self.rows

        # For each positive: how many rows of a class score above it, or at least as high.
        positive, negative = -scores[self._positive], -scores[self._negative]
        self._negatives_above = np.searchsorted(negative, positive, "left")
        self._negatives_reached = np.searchsorted(negative, positive, "right")
        self._positives_reached = np.searchsorted(positive, positive, "right")

        # Sums over rows become matrix products. Unknown rows are all zeros.
        outcomes = [truth & flagged, ~truth & flagged, truth & ~flagged, ~truth & ~flagged]
        self._outcomes = np.stack(outcomes, axis=1) & known[:, None]
        self._scores, self._truth = scores, truth
        self._has_probabilities = are_probabilities(scores[known])
        bins = np.clip(scores * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(np.intp)
        self._bins = (bins[:, None] == np.arange(CALIBRATION_BINS)) & known[:, None]

    def auc(self, weights: Doubles) -> Doubles:
        return self._ranking(weights)[0]

    def f1(self, weights: Doubles) -> Doubles:
        hits, false_alarms, misses, _ = (weights @ self._outcomes).T
        return ratio(2 * hits, 2 * hits + false_alarms + misses)

    def figures(self, weights: Doubles) -> Doubles:
        """Return LabelQuality's figures in order, then the weight of the right rows and of the known ones."""
        hits, false_alarms, misses, passes = (weights @ self._outcomes).T
        right, known = hits + passes, hits + false_alarms + misses + passes
        gaps = (weights * (self._scores - self._truth)) @ self._bins
        return np.stack(
            [
                *self._ranking(weights),
                ratio(hits, hits + false_alarms),
                ratio(hits, hits + misses),
                self.f1(weights),
                ratio(right, known),
                np.where(self._has_probabilities, ratio(np.abs(gaps).sum(axis=1), known), np.nan),
                right,
                known,
            ]
        )

    def curves(self, weights: Doubles) -> Curves:
        positive = _running(weights[None, self._positive])[0]
        negative = _running(weights[None, self._negative])[0]
        # Each distinct positive score makes a step: along past the negatives above it, then up.
        reached, first = np.unique(self._positives_reached, return_index=True)
        hits = np.repeat(positive[np.r_[0, reached]], 2)
        steps = np.column_stack([self._negatives_above[first], self._negatives_reached[first]]).ravel()
        false_alarms = negative[np.r_[0, steps, -1]]
        in_bin = weights @ self._bins
        shown = (in_bin > 0) & self._has_probabilities
        return Curves(
            false_positive_rate=false_alarms / negative[-1],
            recall=hits / positive[-1],
            precision=ratio(hits, hits + false_alarms),
            bin_score=ratio((weights * self._scores) @ self._bins, in_bin)[shown],
            bin_rate=ratio((weights * self._truth) @ self._bins, in_bin)[shown],
        )

    def _ranking(self, weights: Doubles) -> tuple[Doubles, Doubles]:
        """Return ROC AUC, where a tie counts half, and average precision."""
        each = weights.take(self._positive, axis=1)
        positive, negative = _running(each), _running(weights.take(self._negative, axis=1))
        hits = positive.take(self._positives_reached, axis=1)
        false_alarms = negative.take(self._negatives_reached, axis=1)
        outranked = np.vecdot(each, negative.take(self._negatives_above, axis=1) + false_alarms) / 2
        precision = hits / np.maximum(hits + false_alarms, np.finfo(np.float64).tiny)
        return (
            1 - ratio(outranked, positive[:, -1] * negative[:, -1]),
            ratio(np.vecdot(each, precision), positive[:, -1]),
        )


def are_probabilities(scores: Doubles) -> bool:
    """Another detector's scores may be on any scale, where calibration has no meaning."""
    return bool(np.all((scores >= 0) & (scores <= 1)))


def _running(weights: Doubles) -> Doubles:
    """Return running totals from 0, so that column `i` is the weight of the first `i` rows."""
    totals = np.zeros((len(weights), weights.shape[1] + 1))
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals


def ratio(top: Doubles, bottom: Doubles | int) -> Doubles:
    with np.errstate(invalid="ignore"):
        return top / bottom
