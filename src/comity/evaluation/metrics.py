"""How well scores agree with labels, with bootstrap intervals.

Targets and scores have a row per comment and a column per label. A target of NaN is unknown and counts in no
figure; one of 0.5 or more is positive. A figure that the data leaves undefined is None.

Every figure is a function of the rows' weights, and a bootstrap resample is only another set of weights. So
scores are sorted once, and the private functions take weights of shape (sets, rows) and return (sets,).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from comity.errors import InputError

RESAMPLES = 500
CALIBRATION_BINS = 10
_BLOCK_CELLS = 250_000  # Resamples are drawn in blocks that fit in the processor's cache.

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% bootstrap interval."""

    value: float | None
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        """For a difference: whether it is larger than the sampling noise."""
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


@dataclass(frozen=True)
class LabelQuality:
    """The figures of one yes-or-no question. `rows` and `positives` are counts, not weighted."""

    rows: int
    positives: int
    auc: Estimate
    average_precision: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate
    accuracy: Estimate
    calibration_error: Estimate


@dataclass(frozen=True)
class Quality:
    """Every figure of one model. Means leave out labels with one class."""

    rows: int
    mean_auc: Estimate
    mean_average_precision: Estimate
    mean_f1: Estimate
    mean_calibration_error: Estimate
    cell_accuracy: Estimate
    """The share of known label cells that are right."""
    toxic_or_clean: LabelQuality
    """A comment is toxic when any label applies, and its score is its highest."""
    labels: dict[str, LabelQuality]


@dataclass(frozen=True)
class Curves:
    """The points of one label's ROC, precision-recall and calibration curves."""

    false_positive_rate: Floats
    recall: Floats
    precision: Floats
    bin_score: Floats
    bin_rate: Floats


def mean_auc(targets: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the mean ROC AUC of the labels that have both classes, or NaN if none has. Logits will do."""
    table = _Table(targets, scores, weights)
    return float(table.mean_auc(table.weights[None])[0])


def measure(
    labels: Sequence[str],
    targets: ArrayLike,
    scores: ArrayLike,
    thresholds: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Quality:
    """Measure probabilities against targets. With `resamples=0` there are no intervals."""
    table = _Table(targets, scores, weights, thresholds)
    columns = [*table.columns, table.toxic_or_clean()]
    # (columns, figures, 1 + resamples), where the first sample is the data itself
    figures = _bootstrap(lambda w: np.stack([c.figures(w) for c in columns]), table.weights, resamples, seed)
    qualities = [
        LabelQuality(column.rows, column.positives, *map(_estimate, samples[:-2]))
        for column, samples in zip(columns, figures, strict=True)
    ]
    scored = figures[:-1][[column.has_both_classes for column in table.columns]]
    auc, average_precision, _, _, f1, _, calibration_error, _, _ = _ratio(scored.sum(axis=0), len(scored))
    *_, right, known = figures[:-1].sum(axis=0)
    return Quality(
        rows=len(table.weights),
        mean_auc=_estimate(auc),
        mean_average_precision=_estimate(average_precision),
        mean_f1=_estimate(f1),
        mean_calibration_error=_estimate(calibration_error),
        cell_accuracy=_estimate(_ratio(right, known)),
        toxic_or_clean=qualities[-1],
        labels=dict(zip(labels, qualities[:-1], strict=True)),
    )


def difference(
    figure: Literal["auc", "f1"],
    targets: ArrayLike,
    scores: tuple[ArrayLike, ArrayLike],
    thresholds: tuple[ArrayLike, ArrayLike] = (0.5, 0.5),
    weights: ArrayLike | None = None,
    *,
    label: int | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Estimate:
    """Return the first model's figure minus the second's, with both measured on the same resamples.

    The figure is mean AUC or toxic-or-clean F1, or that of the one column whose index is `label`.
    """

    def statistic(table: _Table) -> Callable[[Floats], Floats]:
        if figure == "auc":
            return table.mean_auc if label is None else table.columns[label].auc
        return (table.toxic_or_clean() if label is None else table.columns[label]).f1

    tables = [_Table(targets, s, weights, t) for s, t in zip(scores, thresholds, strict=True)]
    first, second = map(statistic, tables)
    return _estimate(_bootstrap(lambda w: first(w) - second(w), tables[0].weights, resamples, seed))


def curves(targets: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> list[Curves | None]:
    """Return each label's curves, or None for a label with one class."""
    table = _Table(targets, scores, weights)
    return [column.curves(table.weights) if column.has_both_classes else None for column in table.columns]


class _Table:
    """One model's checked inputs, as a column per label."""

    def __init__(
        self, targets: ArrayLike, scores: ArrayLike, weights: ArrayLike | None, thresholds: ArrayLike = 0.5
    ) -> None:
        self.targets, self.scores = np.asarray(targets, np.float32), np.asarray(scores)
        self.weights = np.ones(len(self.targets)) if weights is None else np.asarray(weights, np.float64)
        if self.targets.ndim != 2 or self.targets.shape != self.scores.shape:
            raise InputError(
                f"Targets {self.targets.shape} and scores {self.scores.shape} must both be (rows, labels)."
            )
        if not np.isfinite(self.scores).all():
            raise InputError("Some scores are not finite. Train the model again, at a lower learning rate.")
        if self.weights.shape != self.targets.shape[:1] or not np.all(
            np.isfinite(self.weights) & (self.weights >= 0)
        ):
            raise InputError("Give one weight per comment, each a finite number of 0 or more.")
        self.known = ~np.isnan(self.targets) & (self.weights > 0)[:, None]
        self.truth = self.targets >= 0.5
        # In float32, as a detector compares them.
        self.flagged = self.scores.astype(np.float32) >= np.asarray(thresholds, np.float32)
        parts = zip(self.known.T, self.truth.T, self.scores.T, self.flagged.T, strict=True)
        self.columns = [_Column(*part) for part in parts]

    def toxic_or_clean(self) -> _Column:
        # Each row is judged on the labels that it has. To drop the partly labelled rows would drop only
        # clean ones, since one positive label settles a row.
        return _Column(
            np.any(self.known, axis=1),
            np.any(self.truth, axis=1),
            np.where(self.known, self.scores, 0).max(axis=1, initial=0),
            np.any(self.flagged & self.known, axis=1),
        )

    def mean_auc(self, weights: Floats) -> Floats:
        aucs = [column.auc(weights) for column in self.columns if column.has_both_classes]
        return _ratio(sum(aucs, np.zeros(len(weights))), len(aucs))


class _Column:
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
        bins = np.clip(scores * CALIBRATION_BINS, 0, CALIBRATION_BINS - 1).astype(np.intp)
        self._bins = (bins[:, None] == np.arange(CALIBRATION_BINS)) & known[:, None]

    def auc(self, weights: Floats) -> Floats:
        return self._ranking(weights)[0]

    def f1(self, weights: Floats) -> Floats:
        hits, false_alarms, misses, _ = (weights @ self._outcomes).T
        return _ratio(2 * hits, 2 * hits + false_alarms + misses)

    def figures(self, weights: Floats) -> Floats:
        """Return LabelQuality's figures in order, then the weight of the right rows and of the known ones."""
        hits, false_alarms, misses, passes = (weights @ self._outcomes).T
        right, known = hits + passes, hits + false_alarms + misses + passes
        gaps = (weights * (self._scores - self._truth)) @ self._bins
        return np.stack(
            [
                *self._ranking(weights),
                _ratio(hits, hits + false_alarms),
                _ratio(hits, hits + misses),
                self.f1(weights),
                _ratio(right, known),
                _ratio(np.abs(gaps).sum(axis=1), known),
                right,
                known,
            ]
        )

    def curves(self, weights: Floats) -> Curves:
        positive = _running(weights[None, self._positive])[0]
        negative = _running(weights[None, self._negative])[0]
        # Each distinct positive score makes a step: along past the negatives above it, then up.
        reached, first = np.unique(self._positives_reached, return_index=True)
        hits = np.repeat(positive[np.r_[0, reached]], 2)
        steps = np.column_stack([self._negatives_above[first], self._negatives_reached[first]]).ravel()
        false_alarms = negative[np.r_[0, steps, -1]]
        in_bin = weights @ self._bins
        return Curves(
            false_positive_rate=false_alarms / negative[-1],
            recall=hits / positive[-1],
            precision=_ratio(hits, hits + false_alarms),
            bin_score=_ratio((weights * self._scores) @ self._bins, in_bin)[in_bin > 0],
            bin_rate=_ratio((weights * self._truth) @ self._bins, in_bin)[in_bin > 0],
        )

    def _ranking(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return ROC AUC, where a tie counts half, and average precision."""
        each = weights.take(self._positive, axis=1)
        positive, negative = _running(each), _running(weights.take(self._negative, axis=1))
        hits = positive.take(self._positives_reached, axis=1)
        false_alarms = negative.take(self._negatives_reached, axis=1)
        outranked = np.vecdot(each, negative.take(self._negatives_above, axis=1) + false_alarms) / 2
        precision = hits / np.maximum(hits + false_alarms, np.finfo(np.float64).tiny)
        return (
            1 - _ratio(outranked, positive[:, -1] * negative[:, -1]),
            _ratio(np.vecdot(each, precision), positive[:, -1]),
        )


def _running(weights: Floats) -> Floats:
    """Return running totals from 0, so that column `i` is the weight of the first `i` rows."""
    totals = np.zeros((len(weights), weights.shape[1] + 1))
    np.cumsum(weights, axis=1, out=totals[:, 1:])
    return totals


def _ratio(top: Floats, bottom: Floats | int) -> Floats:
    with np.errstate(invalid="ignore"):
        return top / bottom


def _bootstrap(statistic: Callable[[Floats], Floats], weights: Floats, resamples: int, seed: int) -> Floats:
    """Return the statistic of the data and then of each resample, along the last axis."""
    return np.concatenate([statistic(block) for block in _resampled(weights, resamples, seed)], axis=-1)


def _resampled(weights: Floats, resamples: int, seed: int) -> Iterator[Floats]:
    yield weights[None]
    random, rows = np.random.default_rng(seed), len(weights)
    block = max(1, _BLOCK_CELLS // max(rows, 1))
    for done in range(0, resamples if rows else 0, block):
        draws = random.integers(rows, size=(min(block, resamples - done), rows))
        yield np.stack([np.bincount(draw, minlength=rows) for draw in draws]) * weights


def _estimate(samples: Floats) -> Estimate:
    if np.isnan(samples[0]):
        return Estimate(None, None, None)
    # A resample may miss every positive of a rare label, and then says nothing about it.
    resampled = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist() if resampled.size else (None, None)
    return Estimate(float(samples[0]), low, high)
