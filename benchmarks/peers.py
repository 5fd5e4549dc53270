"""The detectors that Comity is measured beside. Each gives Jigsaw's six labels, flagged from 0.5."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.errors import needs_extra
from comity.model.labels import JIGSAW_LABELS

DETOXIFY_WEIGHTS = "unitary/toxic-bert"
XLM_R = "FacebookAI/xlm-roberta-base"
BATCH = 8
THRESHOLD = 0.5


class Verdicts(NamedTuple):
    scores: NDArray[np.float32]
    labels: NDArray[np.bool_]


class Peer:
    labels = JIGSAW_LABELS

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        raise NotImplementedError

    def verdicts(self, texts: Sequence[str]) -> Verdicts:
        scores = self.predict_proba(texts)
        return Verdicts(scores, scores >= THRESHOLD)


class ProfanityCheck(Peer):
    """alt-profanity-check, whose one score stands for every label."""

    def __init__(self) -> None:
        with needs_extra("benchmark"):
            from profanity_check import predict_prob
        self.predict_prob = predict_prob

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.tile(self.predict_prob(texts)[:, None], len(self.labels))


class Encoder(Peer):
    """A transformer in PyTorch, run as Detoxify runs it: at full precision, and cut off at 512 tokens.

    One with no trained classifier, such as XLM-R base, is good only for timing.
    """

    def __init__(self, name: str = DETOXIFY_WEIGHTS, threads: int | None = None) -> None:
        with needs_extra("benchmark"):
            import torch
            import transformers

        if threads:
            torch.set_num_threads(threads)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._tokenise = partial(transformers.AutoTokenizer.from_pretrained(name), truncation=True)
        classifier = transformers.AutoModelForSequenceClassification
        self._network = classifier.from_pretrained(name, num_labels=len(self.labels)).eval()

    def token_counts(self, texts: Sequence[str]) -> dict[str, int]:
        return dict(zip(texts, map(len, self._tokenise(list(texts))["input_ids"]), strict=True))

    def run(self, batch: Sequence[str]) -> NDArray[np.float32]:
        import torch

        with torch.inference_mode():
            inputs = self._tokenise(list(batch), padding=True, return_tensors="pt")
            return self._network(**inputs).logits.sigmoid().numpy()

    def predict_proba(self, texts: Sequence[str]) -> NDArray[np.float32]:
        tokens, scores = self.token_counts(texts), {}
        for batch in sorted_batches(list(tokens), tokens):
            scores.update(zip(batch, self.run(batch), strict=True))
        return np.array([scores[text] for text in texts])


def sorted_batches(texts: Sequence[str], tokens: dict[str, int]) -> list[tuple[str, ...]]:
    """Comments of like length share a batch, so that little of it is padding."""
    ordered = sorted(texts, key=tokens.__getitem__)
    return [tuple(ordered[at : at + BATCH]) for at in range(0, len(ordered), BATCH)]
