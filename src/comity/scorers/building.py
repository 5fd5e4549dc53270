"""From a stored part to a scorer, and running one on several cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from comity.errors import ModelError
from comity.scorers.encoder import Encoder
from comity.scorers.linear import Linear
from comity.scorers.network import Network
from comity.scorers.scorer import Part, Scorer
from comity.scorers.screen import Screen
from comity.scorers.wordpiece_bert import Transformer
from comity.text.arrays import Floats
from comity.text.batch import Batch

T = TypeVar("T")

_KINDS: dict[str, Callable[[Part, int], Scorer]] = {
    "screen": Screen,
    "network": Network,
    "linear": Linear,
    "transformer": Transformer,
    "encoder": Encoder,
}
_PIECES_PER_THREAD = 3


class Softmax:
    """Reads a scorer's logits as classes that exclude one another, with 0 as the logit of "clean"."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self.grain = scorer.grain

    def logits(self, batch: Batch) -> Floats:
        logits = self._scorer.logits(batch)
        odds = np.exp(np.minimum(logits, 30), dtype=np.float64)
        return (logits - np.log1p(odds.sum(axis=1, keepdims=True) - odds)).astype(np.float32)  # type: ignore[no-any-return]


class FirstNormaliser:
    """Lets a scorer of format 1 be a member of a later model, by folding cleaned text as it expects."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self.grain = scorer.grain

    def logits(self, batch: Batch) -> Floats:
        return self._scorer.logits(batch._replace(normaliser=1))


def build_scorer(part: Part, labels: int) -> Scorer:
    if part.kind not in _KINDS:
        raise ModelError(f"it holds a part of the unknown kind {part.kind!r}")
    scorer = _KINDS[part.kind](part, labels)
    if part.settings.get("normaliser") == 1:
        scorer = FirstNormaliser(scorer)
    return Softmax(scorer) if part.settings.get("softmax") else scorer


def run_scorer(scorer: Scorer, batch: Batch, threads: int) -> Floats:
    answers = in_pieces(scorer.logits, batch, threads, scorer.grain)
    return answers[0] if len(answers) == 1 else np.concatenate(answers)


def in_pieces(work: Callable[[Batch], T], batch: Batch, threads: int, grain: int) -> list[T]:
    """Share a batch out among threads, in pieces of as many bytes, and at least `grain` each."""
    if threads == 1 or batch.size == 1:
        return [work(batch)]
    sizes = batch.ends - batch.starts
    total = int(sizes.sum())
    count = min(total // grain, threads * _PIECES_PER_THREAD)
    if count < 2:
        return [work(batch)]
    cuts = np.searchsorted(np.cumsum(sizes), np.arange(1, count) * total // count).tolist()
    pieces = [batch.take(slice(*rows)) for rows in pairwise(sorted({0, *cuts, batch.size}))]
    # A pool for each call costs little at this size, and leaves no threads to go missing after a fork.
    with ThreadPoolExecutor(min(threads, count)) as pool:
        return list(pool.map(work, pieces))
