"""How well scores agree with labels, with bootstrap intervals.

Targets and scores have a row per comment and a column per label. A target of NaN is unknown and counts in no
figure; one of 0.5 or more is positive. A figure that the data leaves undefined is None.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from comity.errors import InputError
from comity.evaluation.column import Column, Curves, ratio
from comity.evaluation.intervals import RESAMPLES, Estimate, Flags, bootstrap, centred, estimate
from comity.text.arrays import Doubles, Floats


@dataclass(frozen=True)
class Answers:
    """A model's answers to one yes-or-no question, with an entry per comment."""

    targets: Floats
    scores: Floats | Doubles
    flagged: Flags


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
    toxic_or_clean: Answers | None = None,
) -> Quality:
    """Measure probabilities against targets. With `resamples=0` there are no intervals.

    Verdicts that thresholds alone do not decide are given in their place, as booleans shaped like `scores`.
    `toxic_or_clean` is for when that question is over other labels than these.
    """
    table = _Table(targets, scores, weights, thresholds)
    if (union := toxic_or_clean) is None:
        columns = [*table.columns, table.toxic_or_clean()]
    else:
        known = ~np.isnan(union.targets) & (table.weights > 0)
        columns = [*table.columns, Column(known, union.targets >= 0.5, union.scores, union.flagged)]
    # (columns, figures, 1 + resamples), where the first sample is the data itself
    figures = bootstrap(lambda w: np.stack([c.figures(w) for c in columns]), table.weights, resamples, seed)
    qualities = [
        LabelQuality(column.rows, column.positives, *[*map(estimate, samples[:-3]), centred(samples[-3])])
        for column, samples in zip(columns, figures, strict=True)
    ]
    scored = figures[:-1][[column.has_both_classes for column in table.columns]]
    auc, average_precision, _, _, f1, _, calibration_error, _, _ = ratio(scored.sum(axis=0), len(scored))
    *_, right, known = figures[:-1].sum(axis=0)
    return Quality(
        rows=len(table.weights),
        mean_auc=estimate(auc),
        mean_average_precision=estimate(average_precision),
        mean_f1=estimate(f1),
        mean_calibration_error=centred(calibration_error),
        cell_accuracy=estimate(ratio(right, known)),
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

    def statistic(table: _Table) -> Callable[[Doubles], Doubles]:
        if figure == "auc":
            return table.mean_auc if label is None else table.columns[label].auc
        return (table.toxic_or_clean() if label is None else table.columns[label]).f1

    tables = [_Table(targets, s, weights, t) for s, t in zip(scores, thresholds, strict=True)]
    first, second = map(statistic, tables)
    return estimate(bootstrap(lambda w: first(w) - second(w), tables[0].weights, resamples, seed))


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
        line = np.asarray(thresholds)
        self.flagged = (
            line if line.dtype == bool else self.scores.astype(np.float32) >= line.astype(np.float32)
        )
        parts = zip(self.known.T, self.truth.T, self.scores.T, self.flagged.T, strict=True)
        self.columns = [Column(*part) for part in parts]

    def toxic_or_clean(self) -> Column:
        # A label that is unknown counts neither in a row's truth nor in its score and verdict.
        return Column(
            np.any(self.known, axis=1),
            np.any(self.truth, axis=1),
            np.where(self.known, self.scores, 0).max(axis=1, initial=0),
            np.any(self.flagged & self.known, axis=1),
        )

    def mean_auc(self, weights: Doubles) -> Doubles:
        aucs = [column.auc(weights) for column in self.columns if column.has_both_classes]
        return ratio(sum(aucs, np.zeros(len(weights))), len(aucs))
