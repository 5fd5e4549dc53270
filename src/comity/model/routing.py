"""Routing: each stage answers what it is sure of and passes on the rest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel
from comity.scorers.router import Router
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.text.batch import Batch

Rows = NDArray[np.intp]

Answers = tuple[Floats, NDArray[np.uint8]]
"""Each text's probabilities, and the index of the latest stage that read it."""


class Gate(Protocol):
    def __call__(self, texts: Batch, scores: Floats, weights: Floats | float = 1.0, /) -> Rows:
        """Return the rows that are passed on. Only the rules of format 2 give texts routing weights."""


Passing = Callable[[Gate, Batch, Rows, Floats], Rows]
"""From a gate, the texts that reached it, their rows and the scores of all rows, to those that go on."""


class Link(Protocol):
    """The rule that leads from one stage to the next."""

    def gate(self, labels: int) -> Gate: ...

    def _asdict(self) -> dict[str, Any]: ...


class Band(NamedTuple):
    """A text is passed on when its highest probability is above `low` and at most `high`."""

    low: float
    high: float

    def gate(self, labels: int) -> Gate:
        return lambda _, scores, __=1.0: self.rows(scores)

    def rows(self, scores: Floats) -> Rows:
        return _within(scores, float(self.low), float(self.high))


class Route(NamedTuple):
    """A text is passed on when the router's expected gain for each of its bytes is above `threshold`."""

    router: Part
    threshold: float

    def gate(self, labels: int) -> Gate:
        router = Router(self.router, labels)
        return lambda texts, scores, _=1.0: (router.gains(texts, scores) > self.threshold).nonzero()[0]


def route(
    texts: Batch, answer: Callable[[int, Rows], Floats], gates: Sequence[Gate], passing: Passing | None = None
) -> Answers:
    """Score texts, each by the first stage that is sure of it. `answer` has a stage score some rows."""
    rows = np.arange(texts.size)
    scores, stages = answer(0, rows), np.zeros(texts.size, np.uint8)
    for stage, gate in enumerate(gates, start=1):
        unsure = passing(gate, texts, rows, scores) if passing else gate(texts, scores[rows])
        if not len(unsure):
            break
        rows, texts = rows[unsure], texts.take(unsure)
        scores[rows], stages[rows] = answer(stage, rows), stage
    return scores, stages


@kernel
def _within(scores: Floats, low: float, high: float) -> NDArray[np.intp]:
    """Return the rows whose highest score is in the band."""
    rows, count = np.empty(len(scores), np.intp), 0
    for row in range(len(scores)):
        top = 0.0
        for score in scores[row]:
            top = max(top, score)
        rows[count] = row
        count += low < top <= high
    return rows[:count]
