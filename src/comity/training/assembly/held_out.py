"""The held-out comments, as the texts that a model's scorers read of them."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from comity.model.reading import NORMALISER, Reading, Windows, worst
from comity.text.arrays import Int64s
from comity.text.batch import Batch
from comity.training.data.examples import Examples

F = TypeVar("F", np.float32, np.float64)


@dataclass(frozen=True)
class HeldOut:
    examples: Examples
    texts: Batch
    offsets: Int64s  # Comment `i` has the texts from `offsets[i]` to `offsets[i + 1]`.
    windows: Windows | None

    @classmethod
    def of(cls, examples: Examples, windows: Windows | None) -> Self:
        return cls(examples, *Reading(NORMALISER, windows).texts(examples.batch), windows)

    @property
    def owners(self) -> NDArray[np.intp]:
        """The comment of each text."""
        return np.repeat(np.arange(len(self.examples)), np.diff(self.offsets))

    def pooled(self, values: NDArray[F]) -> NDArray[F]:
        return worst(values, self.offsets)
