"""The cascade: a model's stages, ready to score comments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel
from comity.model.reading import Reading
from comity.model.routing import Answers, Link, Passing, Rows, route
from comity.scorers.scorer import Scorer
from comity.text.arrays import Floats
from comity.text.batch import Batch


@dataclass(frozen=True)
class Stage:
    """Runs some scorers, then maps the logits of all scorers so far to calibrated probabilities.

    One scorer with a diagonal map is a plain model. Several are an ensemble, and weights on an earlier
    stage's scorers blend with that stage at no further cost.
    """

    name: str
    scorers: int
    weights: NDArray[np.float64]  # (labels, labels * scorers so far)
    bias: NDArray[np.float64]  # (labels,)

    def probabilities(self, logits: Floats) -> Floats:
        return _calibrate(logits, self.weights, self.bias)


class Cascade:
    def __init__(
        self,
        stages: Sequence[Stage],
        scorers: Sequence[Scorer],
        links: Sequence[Link],
        reading: Reading,
        added: Sequence[Scorer] = (),
    ) -> None:
        """`links[i]` leads from `stages[i]` to the next; `scorers` are those of all stages, in order.

        Each of `added` scores one more label from the comment as it was written, and has no say in routing.
        """
        self.stages, self.reading, self._added = tuple(stages), reading, added
        self._gates = [link.gate(len(stages[0].bias)) for link in links]
        remaining = iter(scorers)
        self._scorers = [[next(remaining) for _ in range(stage.scorers)] for stage in stages]

    def run(self, batch: Batch, threads: int) -> Answers:
        """Return each comment's probabilities, and the index of the latest stage that read it."""
        scores, stages = self.reading.score(batch, partial(self.route, threads), len(self.stages))
        if self._added:
            logits = np.hstack([scorer.logits(batch, threads) for scorer in self._added])
            scores = np.hstack(
                [scores, _calibrate(logits, np.eye(len(self._added)), np.zeros(len(self._added)))]
            )
        return scores, stages

    def route(self, threads: int, texts: Batch, passing: Passing | None = None) -> Answers:
        """Score texts that `reading` has cut."""
        logits = np.empty((texts.size, self.stages[-1].weights.shape[1]), np.float32)

        def answer(index: int, rows: Rows) -> Floats:
            stage, read = self.stages[index], texts.take(rows) if index else texts
            own = np.hstack([scorer.logits(read, threads) for scorer in self._scorers[index]])
            if not self._gates:
                return stage.probabilities(own)
            columns = stage.weights.shape[1]
            logits[rows, columns - own.shape[1] : columns] = own
            return stage.probabilities(logits[rows, :columns])

        return route(texts, answer, self._gates, passing)


@kernel
def _calibrate(logits: Floats, weights: NDArray[np.float64], bias: NDArray[np.float64]) -> Floats:
    # Not a matrix product, whose rounding depends on the size of the batch and could change a route.
    scores = np.empty((len(logits), len(bias)), np.float32)
    for row in range(len(logits)):
        for label in range(len(bias)):
            logit = bias[label]
            for column in range(logits.shape[1]):
                logit += weights[label, column] * logits[row, column]
            scores[row, label] = 0 if np.isnan(logit) else 1 / (1 + np.exp(-logit))  # NaN: no words.
    return scores
