"""What a source's own labels add to the teacher's answers, where the source draws another line."""

import numpy as np

from comity.evaluation.regression import regress, sigmoid
from comity.text.arrays import Floats

_VARIANCE = 3.0  # Of the teacher's error in a logit. At 8, more harmless mentions of groups were flagged.


def corrected(logits: Floats, known: Floats) -> Floats:
    """Move each logit towards its label by how far the label surprises, given the source's line.

    That is one Newton step to the posterior's mode. The steps about cancel, so the teacher's line stays.
    """
    moved = logits.copy()
    for column, targets in zip(moved.T, known.T, strict=True):
        rows = np.flatnonzero(~np.isnan(targets))
        if len(rows):
            given = column[rows].astype(np.float64)
            offset, (extra,) = regress(given[:, None], given, targets[rows], np.ones(len(rows)), 1.0)
            # The last bits depend on the CPU, and a student's checkpoint is named by its targets.
            offset, slope = round(offset, 2), round(max(1 + extra, 0), 2)
            expected = sigmoid(slope * given + offset)
            curvature = 1 / _VARIANCE + slope**2 * expected * (1 - expected)
            column[rows] += slope * (targets[rows] - expected) / curvature
    return moved
