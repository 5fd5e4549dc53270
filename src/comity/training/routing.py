"""Choosing a cascade's bands on held-out comments, and what other bands would give."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from comity.cascade import Band, within
from comity.evaluation.metrics import measure
from comity.text.arrays import Floats
from comity.training.examples import Examples
from comity.training.members import Member

_EDGES = (0, 0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2, 0.3, 0.4, 0.5)
_SWEPT = (0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0)


@dataclass(frozen=True)
class Point:
    """The cost and the quality of a cascade that uses one band throughout."""

    band: Band
    passed: float  # The share of comments that the first stage passes on.
    ms: float  # For a comment in a batch, on one core.
    mean_auc: float | None
    f1: float | None  # Toxic or clean.


def route(stages: Sequence[Member], bands: Sequence[Band]) -> tuple[Floats, list[NDArray[np.intp]]]:
    """Return the cascade's held-out scores, and the rows that each stage reads."""
    scores = stages[0].scores()
    reached = [np.arange(len(scores))]
    for stage, band in zip(stages[1:], bands, strict=True):
        reached.append(reached[-1][within(scores[reached[-1]], *band)])
        scores[reached[-1]] = stage.scores()[reached[-1]]
    return scores, reached


def fit_bands(stages: Sequence[Member], held: Examples, budget: float) -> list[Band]:
    """Between each two stages, the band that saves the most log loss within the budget.

    The budget is a share of the bytes, not of the comments, since time follows length.
    """
    sizes = held.batch.ends - held.batch.starts
    candidates = [Band(low, round(1 - high, 3)) for low in _EDGES for high in _EDGES]
    bands = []
    for first, second in pairwise(stages):
        scores, saved = first.scores(), _log_loss(first, held) - _log_loss(second, held)
        passed = {band: within(scores, *band) for band in candidates}
        affordable = [band for band, rows in passed.items() if sizes[rows].sum() <= budget * sizes.sum()]
        bands.append(affordable[int(np.argmax([saved[passed[band]].sum() for band in affordable]))])
    return bands


def _log_loss(member: Member, held: Examples) -> NDArray[np.float64]:
    logits = member.calibrated_logits()
    losses: NDArray[np.float64] = np.nansum(np.logaddexp(0, logits) - held.targets * logits, axis=1)
    return losses * held.weights


def sweep(
    stages: Sequence[Member], chosen: Band, held: Examples, thresholds: dict[str, float]
) -> list[Point]:
    """Measure bands from none to all, and the chosen one, cheapest first."""
    sizes = held.batch.ends - held.batch.starts
    points = []
    for band in dict.fromkeys([*(Band(edge, round(1 - edge, 3)) for edge in _SWEPT), chosen]):
        scores, reached = route(stages, [band] * (len(stages) - 1))
        seconds = sum(
            s.seconds * sizes[rows].sum() / sizes.sum() for s, rows in zip(stages, reached, strict=True)
        )
        found = measure(
            held.labels, held.targets, scores, list(thresholds.values()), held.weights, resamples=0
        )
        passed, ms = len(reached[1]) / len(held), 1000 * seconds / len(held)
        points.append(Point(band, passed, ms, found.mean_auc.value, found.toxic_or_clean.f1.value))
    return sorted(points, key=lambda point: point.ms)
