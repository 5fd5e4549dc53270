"""The held-out comments, as the texts that a model's scorers read of them."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from comity.model.reading import Passages
from comity.text.batch import Batch
from comity.text.sentences import passages_of
from comity.text.words import split_batch
from comity.training.data.examples import Examples

F = TypeVar("F", np.float32, np.float64)


@dataclass(frozen=True)
class HeldOut:
    examples: Examples
    texts: Batch
    owners: NDArray[np.intp]  # The comment of each text, in order.

    @classmethod
    def of(cls, examples: Examples, rule: Passages | None) -> Self:
        """With passages, the texts are those and each short comment as a whole."""
        comments, rows = examples.batch, np.arange(len(examples))
        if rule is None:
            return cls(examples, comments, rows)
        passages, firsts = passages_of(comments, rule.words, rule.overlap)
        whole = rows[(np.diff(firsts) > 1) & (comments.ends - comments.starts <= rule.context_bytes)]
        texts = comments._replace(
            starts=np.r_[passages.starts, comments.starts[whole]],
            ends=np.r_[passages.ends, comments.ends[whole]],
        )
        owners = np.r_[np.repeat(rows, np.diff(firsts)), whole]
        worded = np.flatnonzero(np.diff(split_batch(texts)[1]))
        order = worded[np.argsort(owners[worded], kind="stable")]
        return cls(examples, texts.take(order), owners[order])

    def pooled(self, values: NDArray[F]) -> NDArray[F]:
        """From a row for each text to a row for each comment, with the highest of its values."""
        return np.fmax.reduceat(values, np.searchsorted(self.owners, np.arange(len(self.examples))))
