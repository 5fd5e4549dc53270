"""Turning logits into probabilities, and probabilities into verdicts, on held-out comments."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from comity.text.arrays import Floats
from comity.training.data.examples import Examples

Doubles = NDArray[np.float64]

_SLOPE_PRIOR, _BIAS_PRIOR, _STACK_PRIOR = 1.0, 0.1, 100.0
_LEAST_SLOPE = 0.05  # So that calibration on a few noisy rows never reverses a ranking.
_THRESHOLDS = np.arange(1, 15) / 20
_F1_SLACK = 0.01


def platt(logits: Doubles, held: Examples) -> tuple[Doubles, Doubles]:
    """Return the slope and the bias that calibrate each label's column of logits."""
    fits = [
        _regress(logits[:, [label]], held, label, np.array([1.0, 0.0]), _SLOPE_PRIOR, _LEAST_SLOPE)
        for label in range(len(held.labels))
    ]
    slopes, biases = np.array(fits).T
    return slopes, biases


def stack(features: Doubles, held: Examples, weights: Doubles, bias: Doubles) -> tuple[Doubles, Doubles]:
    """Fit one layer from all features to each label. With few positives, it stays near the layer given."""
    starts = np.column_stack([weights, bias])
    fits = np.array([_regress(features, held, i, row, _STACK_PRIOR, None) for i, row in enumerate(starts)])
    return fits[:, :-1], fits[:, -1]


def _regress(
    features: Doubles, held: Examples, label: int, start: Doubles, prior: float, lowest: float | None
) -> Doubles:
    """Logistic regression with a Gaussian prior around `start`, whose last item is the bias."""
    known = ~np.isnan(held.targets[:, label])
    x = np.column_stack([features[known], np.ones(known.sum())])
    y, weights = held.targets[known, label], held.weights[known] / held.weights.mean()
    strength = np.r_[np.full(len(start) - 1, prior), _BIAS_PRIOR]

    def loss(fit: Doubles) -> tuple[float, Doubles]:
        z, pull = x @ fit, strength * (fit - start)
        value = weights @ (np.logaddexp(0, z) - y * z) + pull @ (fit - start) / 2
        return value, (weights * (expit(z) - y)) @ x + pull

    bounds = [(lowest, None)] * (len(start) - 1) + [(None, None)]
    fit: Doubles = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return fit


def choose_thresholds(scores: Floats, held: Examples) -> dict[str, float]:
    """For each label, the highest of 0.05, 0.1, ... 0.7 whose F1 is within 0.01 of the best.

    F1 is flat near its peak, and of two thresholds that are as good, the higher accuses fewer people wrongly.
    """
    thresholds = {}
    for label, column, targets in zip(held.labels, scores.T, held.targets.T, strict=True):
        weights, positive = held.weights * ~np.isnan(targets), targets >= 0.5
        flagged = column >= _THRESHOLDS[:, None]
        f1 = 2 * (flagged & positive) @ weights / (flagged @ weights + positive @ weights + 1e-9)
        thresholds[label] = float(_THRESHOLDS[f1 >= f1.max() - _F1_SLACK][-1]) if f1.any() else 0.5
    return thresholds
