"""One source's training rows, and seeded draws from them."""

import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.tables.labelled import Labelled
from comity.text.arrays import Doubles, Floats
from comity.training.data.examples import Examples
from comity.training.data.sources import Source

POSITIVE_SHARE = 0.4
"""Sources are brought near this share of positive rows, so that no site or language is a cue."""

_TYPICAL_CHARACTERS = 200  # Longer rows are drawn less often: they teach less for their time.
_ROUNDS, _DISTILLED, _ROUTED = 2, 3, 5  # Each kind of draw has its own random numbers.

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class SourceRows:
    source: Source
    data: Labelled
    seed: int
    line: int = 0  # The index of its line, from 1; 0 for none.
    strata: Indices | None = None  # A number for each row.

    @property
    def positive(self) -> NDArray[np.bool_]:
        return np.asarray((self.data.targets >= 0.5).any(axis=1))

    @property
    def tops(self) -> Floats:
        """Each row's highest known label, or NaN."""
        return np.asarray(np.fmax.reduce(self.data.targets, axis=1))

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnan(self.data.targets).all(axis=1))

    @property
    def weights(self) -> Doubles:
        return np.ones(len(self.data.texts)) if self.data.weights is None else self.data.weights

    def taken(self, rows: Indices) -> Self:
        return replace(self, data=self.data.take(rows), strata=None)

    def examples(self) -> Examples:
        data = self.data
        return Examples.from_texts(data.texts, data.labels, data.targets, data.weights, self.line)

    def generator(self, purpose: int) -> np.random.Generator:
        """Each source has its own, so that a change to one leaves the others' rows as they were."""
        return np.random.default_rng([self.seed, zlib.crc32(self.source.name.encode()), purpose])

    def in_round(self, number: int) -> Indices:
        """Draw labelled rows of each class, going on from where the last round stopped. None comes twice."""
        rounds = self.source.rounds[: number + 1]
        if number >= len(rounds):
            return np.empty(0, np.intp)
        order = self._order(self.labelled, _ROUNDS)
        # Without a line, no offset would absorb a change in the source's share of positive rows.
        positive = self.positive[order] & bool(self.source.line)
        classes = order[positive], order[~positive]
        *earlier, sizes = (_balanced(count, *map(len, classes)) for count in rounds)
        drawn = [np.roll(classes[c], -sum(each[c] for each in earlier))[: sizes[c]] for c in (0, 1)]
        return np.concatenate(drawn)

    def to_distil(self) -> Indices:
        """Draw rows for a teacher to label, from each stratum in turn. A larger draw extends a smaller."""
        order = self._order(np.ones(len(self.data.texts), bool), _DISTILLED)
        if self.strata is not None:
            grouped = np.argsort(self.strata[order], kind="stable")
            strata = self.strata[order][grouped]
            turns = np.arange(len(order)) - np.searchsorted(strata, strata)
            order = order[grouped][np.argsort(turns, kind="stable")]
        return order[: self.source.distil]

    def for_routers(self) -> Indices:
        return self.generator(_ROUTED).permutation(len(self.data.texts))[: self.source.router_rows]

    def _order(self, wanted: NDArray[np.bool_], purpose: int) -> Indices:
        """Shuffle the wanted rows that are not blank, so that short ones tend to come first."""
        sizes = np.array([len(text.strip()) for text in self.data.texts], np.int64)
        rows = np.flatnonzero(wanted & (sizes > 0))
        slowness = np.maximum(1, sizes[rows] / _TYPICAL_CHARACTERS)
        return rows[np.argsort(self.generator(purpose).exponential(size=len(rows)) * slowness)]


def _balanced(count: int, positives: int, negatives: int) -> tuple[int, int]:
    """Return how many of each class to draw. Where one runs short, the other makes up the count."""
    drawn = min(positives, max(round(POSITIVE_SHARE * count), count - negatives))
    return drawn, min(negatives, count - drawn)
