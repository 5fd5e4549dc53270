"""Logistic regression on sparse features, on top of logits that are given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.intervals import Flags, Floats

_SHIFT_PENALTY = 1.0
_MOST_STEPS = 50


class Sparse(NamedTuple):
    """A matrix, as its cells that are not 0."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]
    shape: tuple[int, int]

    def where(self, cells: Flags) -> Sparse:
        return Sparse(self.rows[cells], self.columns[cells], self.values[cells], self.shape)

    def transposed(self) -> Sparse:
        return Sparse(self.columns, self.rows, self.values, self.shape[::-1])

    def __matmul__(self, vector: Floats) -> NDArray[Any]:
        return np.bincount(self.rows, self.values * vector[self.columns], self.shape[0])


def regress(
    features: Sparse, logits: Floats, targets: Floats, weights: Floats, penalty: float
) -> tuple[float, Floats]:
    """Return the shift and the coefficients that, added to `logits`, minimise the penalised log loss."""
    strength = np.r_[_SHIFT_PENALTY, np.full(features.shape[1], penalty)]

    def forward(fit: Floats) -> Floats:
        return np.asarray(fit[0] + features @ fit[1:])

    def backward(by_row: Floats) -> Floats:
        return np.append(by_row.sum(), features.transposed() @ by_row)

    def loss(fit: Floats) -> float:
        return _dot(weights, log_loss(logits + forward(fit), targets)) + _dot(strength, fit**2) / 2

    def newton_step(fit: Floats) -> tuple[Floats, float]:
        """Return the step, and twice the fall in loss that it promises."""
        scores = np.exp(-np.logaddexp(0, -logits - forward(fit)))
        gradient = backward(weights * (scores - targets)) + strength * fit
        curvature = weights * scores * (1 - scores)
        step = _solve(lambda way: backward(curvature * forward(way)) + strength * way, -gradient)
        return step, -_dot(gradient, step)

    fit = np.zeros(len(strength))
    for _ in range(_MOST_STEPS):
        step, promise = newton_step(fit)
        if promise < 1e-2:
            break
        current = loss(fit)
        while loss(fit + step) > current:
            step /= 2
        fit += step
    return float(fit[0]), fit[1:]


def log_loss(logits: Floats, targets: NDArray[Any]) -> Floats:
    losses: Floats = np.logaddexp(0, logits) - targets * logits
    return losses


def _solve(product: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    """Conjugate gradients, only as far as a Newton step needs."""
    solution, residual, way = np.zeros(len(wanted)), wanted, wanted
    for _ in range(_MOST_STEPS):
        size = _dot(residual, residual)
        if size <= 0.01 * _dot(wanted, wanted):
            break
        image = product(way)
        length = size / _dot(way, image)
        solution, residual = solution + length * way, residual - length * image
        way = residual + _dot(residual, residual) / size * way
    return solution


def _dot(first: Floats, second: Floats) -> float:
    # Not `@`, which at this size waits for threads of its own, and on a busy machine waits long.
    return float(np.einsum("i,i", first, second))
