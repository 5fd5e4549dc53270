"""From a stored part to a scorer."""

from collections.abc import Callable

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

_KINDS: dict[str, Callable[[Part, int], Scorer]] = {
    "screen": Screen,
    "network": Network,
    "linear": Linear,
    "transformer": Transformer,
    "encoder": Encoder,
}


class Softmax:
    """Reads a scorer's logits as classes that exclude one another, with 0 as the logit of "clean"."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        logits = self._scorer.logits(batch, threads)
        odds = np.exp(np.minimum(logits, 30), dtype=np.float64)
        return (logits - np.log1p(odds.sum(axis=1, keepdims=True) - odds)).astype(np.float32)  # type: ignore[no-any-return]


class FirstNormaliser:
    """Lets a scorer of format 1 be a member of a later model, by folding cleaned text as it expects."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        return self._scorer.logits(batch._replace(normaliser=1), threads)


def build_scorer(part: Part, labels: int) -> Scorer:
    if part.kind not in _KINDS:
        raise ModelError(f"it holds a part of the unknown kind {part.kind!r}")
    scorer = _KINDS[part.kind](part, labels)
    if part.settings.get("normaliser") == 1:
        scorer = FirstNormaliser(scorer)
    return Softmax(scorer) if part.settings.get("softmax") else scorer
