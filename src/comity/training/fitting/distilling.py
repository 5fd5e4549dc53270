"""Distillation: a teacher's answers as part of the cheaper stages' targets."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from comity.text.arrays import Floats
from comity.training.data.examples import Examples


def distilled(examples: Examples, rows: NDArray[np.intp], logits: Floats, share: float) -> Examples:
    """In some rows, mix each known label with the teacher's answer, and fill each unknown one with it.

    The answers are not calibrated: the students see the same mix of toxic and clean as the teacher did.
    """
    targets = examples.targets.copy()
    targets[rows] = mixed(targets[rows], expit(logits), share)
    return replace(examples, targets=targets)


def mixed(known: Floats, answers: Floats, share: float) -> Floats:
    """Give the answers that share where both are known, and otherwise take whichever is."""
    both = share * answers + (1 - share) * known
    return np.where(np.isnan(both), np.fmax(known, answers), both)
