"""The held-out comments, as the texts that a model's scorers read of them."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from comity.adapting.examples import texts_read
from comity.model.passages import Passages
from comity.text.arrays import Floats
from comity.text.batch import Batch
from comity.text.words import split_batch
from comity.training.data.examples import Examples

F = TypeVar("F", np.float32, np.float64)


@dataclass(frozen=True)
class HeldOut:
    examples: Examples
    texts: Batch
    owners: NDArray[np.intp]  # The comment of each text, in order.
    rule: Passages | None

    @classmethod
    def of(cls, examples: Examples, rule: Passages | None) -> Self:
        """With passages, the texts are those and each short comment as a whole."""
        texts, owners = texts_read(examples.batch, rule)
        worded = np.flatnonzero(np.diff(split_batch(texts)[1]))
        return cls(examples, texts.take(worded), owners[worded], rule)

    def stakes(self, scores: Floats) -> Floats:
        """Each text's stake in its comment, as a cascade counts it. A whole comment stands alone."""
        if self.rule is None:
            return np.ones(len(scores), np.float32)
        comments = self.examples.batch.take(self.owners)
        whole = (self.texts.starts == comments.starts) & (self.texts.ends == comments.ends)
        firsts = np.flatnonzero(np.r_[whole | (np.diff(self.owners, prepend=-1) > 0), True])
        return self.rule.stakes(scores, firsts)

    def pooled(self, values: NDArray[F]) -> NDArray[F]:
        """From a row for each text to a row for each comment, with the highest of its values."""
        return np.fmax.reduceat(values, np.searchsorted(self.owners, np.arange(len(self.examples))))
