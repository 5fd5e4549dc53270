"""Turning logits into probabilities, and probabilities into verdicts, on held-out comments."""

from contextlib import suppress

import numpy as np

from comity.errors import InputError
from comity.evaluation.operating_point import Target, choose_threshold
from comity.evaluation.regression import regress
from comity.text.arrays import Doubles, Floats
from comity.training.data.examples import Examples

_SLOPE_PRIOR, _BIAS_PRIOR, _STACK_PRIOR = 1.0, 0.1, 100.0
_LEAST_SLOPE = 0.05  # So that calibration on a few noisy rows never reverses a ranking.
_THRESHOLDS = np.arange(1, 15) / 20
_F1_SLACK = 0.01


def platt(logits: Doubles, held: Examples) -> tuple[Doubles, Doubles]:
    """Return the slope and the bias that calibrate each label's column of logits."""
    fits = []
    for label, column in enumerate(logits.T):
        slope, bias = _regress(column[:, None], column, held, label, _SLOPE_PRIOR) + np.array([1, 0])
        if slope < _LEAST_SLOPE:
            slope, (bias,) = _LEAST_SLOPE, _regress(logits[:, :0], _LEAST_SLOPE * column, held, label, 0)
        fits.append((slope, bias))
    slopes, biases = np.array(fits).T
    return slopes, biases


def stack(features: Doubles, held: Examples, weights: Doubles, bias: Doubles) -> tuple[Doubles, Doubles]:
    """Fit one layer from all features to each label. With few positives, it stays near the layer given."""
    logits = features @ weights.T + bias
    changes = np.array([_regress(features, each, held, i, _STACK_PRIOR) for i, each in enumerate(logits.T)])
    return weights + changes[:, :-1], bias + changes[:, -1]


def _regress(features: Doubles, logits: Doubles, held: Examples, label: int, prior: float) -> Doubles:
    """Return the coefficients and then the bias that, added to `logits`, best fit one label."""
    known = ~np.isnan(held.targets[:, label])
    targets, weights = held.targets[known, label], held.weights[known] / held.weights.mean()
    bias, coefficients = regress(features[known], logits[known], targets, weights, prior, _BIAS_PRIOR)
    return np.append(coefficients, bias)


def choose_thresholds(scores: Floats, held: Examples) -> dict[str, float]:
    """For each label, the highest of 0.05, 0.1, ... 0.7 whose F1 is within 0.01 of the best, or else 0.5.

    F1 is flat near its peak, and of two thresholds that are as good, the higher accuses fewer people wrongly.
    """
    thresholds, target = dict.fromkeys(held.labels, 0.5), Target("f1", _F1_SLACK)
    for label, column, targets in zip(held.labels, scores.T, held.targets.T, strict=True):
        weights = held.weights.astype(np.float64) * ~np.isnan(targets)
        with suppress(InputError):
            thresholds[label] = choose_threshold(target, column, targets >= 0.5, weights, _THRESHOLDS)
    return thresholds
