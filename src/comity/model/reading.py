"""How a model reads a comment: with which normaliser, and in which windows if it is long."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from comity.model.routing import Answers, Gate, Passing, Rows
from comity.text.arrays import Floats, Int64s
from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean
from comity.text.sentences import passages_of

NORMALISER = 3
"""The version that new models are trained with."""

Routed = Callable[[Batch, Passing | None], Answers]
"""Takes some texts through a cascade's stages."""


class Splitting(Protocol):
    """A way to cut comments into the texts that scorers read, and to pool their scores."""

    def texts(self, comments: Batch) -> tuple[Batch, Int64s]:
        """Return every text that may be read. Comment `i` has those from `offsets[i]` to `offsets[i + 1]`."""

    def score(self, comments: Batch, routed: Routed, stages: int) -> Answers:
        """Score comments through a cascade of that many stages."""

    @property
    def worst_from(self) -> float:
        """The score from which a comment's worst text counts in full."""


@dataclass(frozen=True)
class Windows:
    """A comment that fits one window is read whole. A longer one scores as its worst window does."""

    words: int
    overlap: int
    most_routed: int
    """How many of a comment's windows a stage may pass on: those with the highest scores."""
    discount: float
    """The odds of a very long comment fall as this power of its length. The worst of many clean windows is
    high by chance, so without it most long documents would be flagged."""
    undiscounted: int
    """The number of windows up to which there is no discount."""

    worst_from = 0.0

    def __post_init__(self) -> None:
        counts = (self.words, self.overlap, self.most_routed, self.undiscounted)
        if (
            not all(isinstance(each, int) and 0 <= each < 2**24 for each in counts)
            or self.overlap >= self.words
            or not 0 <= self.discount <= 1
            or not self.undiscounted
        ):
            raise ValueError("its windows have impossible sizes")

    def texts(self, comments: Batch) -> tuple[Batch, Int64s]:
        return passages_of(comments, self.words, self.overlap, by_sentence=False)

    def score(self, comments: Batch, routed: Routed, stages: int) -> Answers:
        windows, offsets = self.texts(comments)
        if windows.size == comments.size:
            return routed(windows, None)
        scores, reached = routed(windows, partial(self.passing, offsets))
        return self.pooled(scores, offsets), worst(reached, offsets)

    def pooled(self, scores: Floats, offsets: Int64s) -> Floats:
        """From the probabilities of windows to those of their comments."""
        top: Floats = worst(scores, offsets)
        counts = np.diff(offsets)
        long = counts > self.undiscounted
        kept = top[long] * (self.undiscounted / counts[long, None]) ** self.discount
        top[long] = kept / (kept + (1 - top[long]))
        return top

    def passing(self, offsets: Int64s, gate: Gate, windows: Batch, rows: Rows, scores: Floats) -> Rows:
        unsure = gate(windows, scores[rows])
        if len(unsure) <= self.most_routed:
            return unsure
        comments = np.searchsorted(offsets, rows[unsure], "right")
        worst_first = np.lexsort((-scores[rows[unsure]].max(axis=1), comments))
        places = np.arange(len(unsure)) - np.searchsorted(comments, comments)
        return np.sort(unsure[worst_first[places < self.most_routed]])


def worst(values: NDArray[Any], offsets: Int64s) -> NDArray[Any]:
    """From a row for each text to a row for each comment, with the highest of its values that are known."""
    return np.fmax.reduceat(values, offsets[:-1])


@dataclass(frozen=True)
class Reading:
    normaliser: int = 1
    splitting: Splitting | None = None
    """With none, each scorer gets whole comments, and cuts long ones by itself."""

    def __post_init__(self) -> None:
        if self.normaliser not in range(1, NORMALISER + 1) or (self.splitting and self.normaliser < 2):
            raise ValueError("it names a normaliser that does not fit")

    def normalised(self, batch: Batch) -> Batch:
        """Return comments as this model's scorers take them."""
        if batch.normaliser > 1 or self.normaliser == 1:
            return batch
        return clean(batch, whole_links=self.normaliser > 2)

    def texts(self, comments: Batch) -> tuple[Batch, Int64s]:
        """Return the normalised texts that scorers may read of some comments, and each comment's offsets."""
        comments = self.normalised(comments)
        return self.splitting.texts(comments) if self.splitting else (comments, np.arange(comments.size + 1))

    def score(self, comments: Batch, routed: Routed, stages: int) -> Answers:
        comments = self.normalised(comments)
        return self.splitting.score(comments, routed, stages) if self.splitting else routed(comments, None)


def for_training(batch: Batch) -> Batch:
    """Return comments as a new model will read them."""
    return Reading(NORMALISER).normalised(batch)
