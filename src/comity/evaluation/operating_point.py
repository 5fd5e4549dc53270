"""Choosing the threshold that meets a target: a precision, a recall, a share of comments or the best F1."""

from typing import Literal, NamedTuple

import numpy as np

from comity.errors import InputError
from comity.evaluation.intervals import Flags
from comity.text.arrays import Doubles, Floats

LEAST_EXAMPLES = 10
# Evenly spaced in log odds, so that there is a choice near 0 and 1 too.
_CANDIDATES = np.unique(np.round(1 / (1 + np.exp(np.linspace(-11, 11, 2201))), 5))


class Target(NamedTuple):
    figure: Literal["precision", "recall", "share", "f1"]
    level: float
    """The least precision or recall, the largest share flagged, or how far F1 may be below its best."""


def choose_threshold(
    target: Target, scores: Floats, truth: Flags, weights: Doubles, candidates: Doubles = _CANDIDATES
) -> float:
    """Return the lowest candidate that meets a precision or a share, or the highest for a recall or F1.

    A row whose truth is unknown must weigh 0. If the rows cannot decide, an InputError says why.
    """
    reached = np.searchsorted(candidates, scores, "right")

    def flagged(amounts: Doubles | Flags) -> Doubles:
        """For each candidate, the total of the rows that reach it."""
        return np.cumsum(np.bincount(reached, amounts, len(candidates) + 1)[:0:-1], dtype=float)[::-1]

    if target.figure == "share":
        return float(candidates[flagged(weights) <= target.level * weights.sum() + 1e-9].min(initial=1))
    known, hits, positives = weights > 0, flagged(weights * truth), weights[truth].sum()
    if target.figure == "f1":
        if not hits.any():
            raise InputError("no threshold flags a positive example")
        f1 = 2 * hits / (flagged(weights) + positives)
        return float(candidates[f1 >= f1.max() - target.level][-1])
    yes, no = np.sum(known & truth), np.sum(known & ~truth)
    if min(yes, no) < LEAST_EXAMPLES:
        raise InputError(
            f"too few examples ({yes:,} positive and {no:,} negative; it takes {LEAST_EXAMPLES} of each)"
        )
    if target.figure == "recall":
        figures = hits / positives
    else:
        figures = np.divide(
            hits, flagged(weights), np.zeros(len(hits)), where=flagged(known) >= LEAST_EXAMPLES
        )
    if not len(meeting := candidates[figures >= target.level - 1e-9]):
        raise InputError(
            f"no threshold gives a {target.figure} of {target.level:g} (the best is {figures.max():.3f})"
        )
    return float(meeting[-1 if target.figure == "recall" else 0])
