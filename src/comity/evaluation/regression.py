"""Penalised logistic regression on top of given logits, in NumPy alone, so that the base install has it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.intervals import Flags
from comity.text.arrays import Doubles

_MOST_STEPS = 50
_TOLERANCE = 1e-4  # Of the loss, which is a sum over rows.


class Sparse(NamedTuple):
    """A matrix, as its cells that are not 0."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]
    shape: tuple[int, int]

    def where(self, cells: Flags) -> Sparse:
        return Sparse(self.rows[cells], self.columns[cells], self.values[cells], self.shape)

    def transpose(self) -> Sparse:
        return Sparse(self.columns, self.rows, self.values, self.shape[::-1])

    def __matmul__(self, vector: Doubles) -> NDArray[Any]:
        return np.bincount(self.rows, self.values * vector[self.columns], self.shape[0])


class Matrix(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...

    def transpose(self) -> Matrix: ...

    def __matmul__(self, vector: Doubles, /) -> NDArray[Any]: ...


def regress(
    features: Matrix | Doubles,
    logits: Doubles,
    targets: NDArray[Any],
    weights: NDArray[Any],
    penalty: float | Doubles,
    bias_penalty: float = 1.0,
) -> tuple[float, Doubles]:
    """Return the bias and the coefficients that, added to `logits`, minimise log loss plus L2 penalties."""
    strength = np.r_[bias_penalty, np.full(features.shape[1], penalty)]

    def forward(fit: Doubles) -> Doubles:
        return np.asarray(fit[0] + features @ fit[1:])

    def backward(by_row: Doubles) -> Doubles:
        return np.append(by_row.sum(), features.transpose() @ by_row)

    def loss(fit: Doubles) -> float:
        return _dot(weights, log_loss(logits + forward(fit), targets)) + _dot(strength, fit**2) / 2

    def newton_step(fit: Doubles) -> tuple[Doubles, float]:
        """Return the step, and the Newton decrement: twice the fall in loss that it should give."""
        scores = sigmoid(logits + forward(fit))
        gradient = backward(weights * (scores - targets)) + strength * fit
        curvature = weights * scores * (1 - scores)
        step = _solve(lambda vector: backward(curvature * forward(vector)) + strength * vector, -gradient)
        return step, -_dot(gradient, step)

    fit = np.zeros(len(strength))
    for _ in range(_MOST_STEPS):
        step, decrement = newton_step(fit)
        current = loss(fit)
        while loss(fit + step) > current:
            step /= 2
        fit += step
        if decrement < _TOLERANCE:
            break
    return float(fit[0]), fit[1:]


def sigmoid(logits: Doubles) -> Doubles:
    return np.exp(-np.logaddexp(0, -logits))


def log_loss(logits: Doubles, targets: NDArray[Any]) -> Doubles:
    losses: Doubles = np.logaddexp(0, logits) - targets * logits
    return losses


def _solve(product: Callable[[Doubles], Doubles], wanted: Doubles) -> Doubles:
    """Conjugate gradients, until the residual is a tenth of what it was."""
    solution, residual, direction = np.zeros(len(wanted)), wanted, wanted
    for _ in range(_MOST_STEPS):
        size = _dot(residual, residual)
        if size <= 0.01 * _dot(wanted, wanted):
            break
        image = product(direction)
        length = size / _dot(direction, image)
        solution, residual = solution + length * direction, residual - length * image
        direction = residual + _dot(residual, residual) / size * direction
    return solution


def _dot(first: Doubles, second: Doubles) -> float:
    # `@` would start BLAS threads, which is slow on a busy machine.
    return float(np.einsum("i,i", first, second))
