"""Routing: each stage answers what it is sure of and passes on the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel
from comity.model.passages import Reading, combine, contexts, most_suspect
from comity.scorers.building import in_pieces, run_scorer
from comity.scorers.router import Router
from comity.scorers.scorer import Part, Scorer
from comity.text.arrays import Floats, Int64s
from comity.text.batch import MAX_TEXT_BYTES, Batch
from comity.text.sentences import passages_of

Gate = Callable[[Batch, Floats, Floats | float], NDArray[np.intp]]
"""From some texts, their scores so far and their stakes in their comments, to the rows that are passed on."""


class Band(NamedTuple):
    """A comment is passed on when its highest probability is above `low` and at most `high`."""

    low: float
    high: float

    def gate(self, labels: int) -> Gate:
        return lambda _, scores, __: _within(scores, float(self.low), float(self.high))


class Route(NamedTuple):
    """A text is passed on when the expected change for each byte, times its stake, is above `threshold`.

    So is a short one in `band`. A router cannot tell which insults are denied or quoted, and a short text
    costs little to confirm.
    """

    router: Part
    threshold: float
    longest: int = MAX_TEXT_BYTES  # No text of more bytes is passed on.
    band: Band = Band(0, 0)
    band_bytes: int = 0

    def gate(self, labels: int) -> Gate:
        router = Router(self.router, labels)

        def passed(batch: Batch, scores: Floats, stake: Floats | float) -> NDArray[np.intp]:
            wanted = router.worth(batch, scores) * stake > self.threshold
            if self.band_bytes:
                wanted[self.in_band(batch, scores)] = True
            return (wanted & (batch.ends - batch.starts <= self.longest)).nonzero()[0]

        return passed

    def in_band(self, batch: Batch, scores: Floats) -> NDArray[np.intp]:
        rows = _within(scores, float(self.band.low), float(self.band.high))
        return np.compress(batch.ends[rows] - batch.starts[rows] <= self.band_bytes, rows)


Link = Band | Route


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
        self, stages: Sequence[Stage], scorers: Sequence[Scorer], links: Sequence[Link], reading: Reading
    ) -> None:
        """`links[i]` leads from `stages[i]` to the next; `scorers` are those of all stages, in order."""
        self.stages, self.reading = tuple(stages), reading
        self._gates = [link.gate(len(stages[0].bias)) for link in links]
        self._denying_stage = len(stages) - 1 or -1  # A first stage makes too little of word order.
        remaining = iter(scorers)
        self._scorers = [[next(remaining) for _ in range(stage.scorers)] for stage in stages]

    def run(self, batch: Batch, threads: int) -> tuple[Floats, NDArray[np.uint8]]:
        """Return each comment's probabilities, and the index of the latest stage that read it."""
        if self._gates:  # Later stages take nearly all the time, and gain from seeing the batch whole.
            return self._run(batch, threads)
        grain = min(scorer.grain for scorer in self._scorers[0])
        scores, stages = zip(
            *in_pieces(lambda piece: self._run(piece, 1), batch, threads, grain), strict=True
        )
        return np.concatenate(scores), np.concatenate(stages)

    def _run(self, batch: Batch, threads: int) -> tuple[Floats, NDArray[np.uint8]]:
        batch, rule = self.reading.normalised(batch), self.reading.passages
        if rule is None:
            return self._route(batch, threads)
        passages, firsts = passages_of(batch, rule.words, rule.overlap)
        if passages.size == batch.size:
            return self._route(passages, threads)
        scores, stages = self._route(passages, threads, firsts)
        levels = float(rule.whole_from), float(rule.context_from)
        read = contexts(passages.starts, passages.ends, scores, firsts, rule.context_bytes, *levels)
        wider = passages._replace(starts=passages.starts[read[:, 1]], ends=passages.ends[read[:, 2]])
        answers = self._route(wider, threads) if len(read) else (scores[:0], stages[:0])
        pooling = float(rule.denial), float(rule.mild), float(rule.pull)
        return combine(scores, stages, firsts, read, *answers, self._denying_stage, *pooling)

    def _route(
        self, batch: Batch, threads: int, firsts: Int64s | None = None
    ) -> tuple[Floats, NDArray[np.uint8]]:
        """Score texts, each by the first stage that is sure of it. `firsts` groups passages by comment."""
        logits = self._logits(0, batch, threads, [])
        scores = latest = self.stages[0].probabilities(logits)
        answered_by = np.zeros(batch.size, np.uint8)
        rows, rule = np.arange(batch.size), self.reading.passages
        for index, gate in enumerate(self._gates, start=1):
            if firsts is None or rule is None:
                unsure = gate(batch, latest, 1.0)
            else:
                unsure = gate(batch, latest, rule.stakes(scores, firsts)[rows])
                kept = most_suspect(rows[unsure], scores, firsts, rule.most_routed, float(rule.decisive))
                unsure = unsure[kept]
            if not len(unsure):
                break
            rows, batch = rows[unsure], batch.take(unsure)
            logits = self._logits(index, batch, threads, [logits[unsure]])
            scores[rows] = latest = self.stages[index].probabilities(logits)
            answered_by[rows] = index
        return scores, answered_by

    def _logits(self, stage: int, batch: Batch, threads: int, earlier: list[Floats]) -> Floats:
        columns = earlier + [run_scorer(scorer, batch, threads) for scorer in self._scorers[stage]]
        return columns[0] if len(columns) == 1 else np.concatenate(columns, axis=1)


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
