"""How far texts are from being flagged."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.explaining.spans import STAND_IN
from comity.model.logits import log_odds
from comity.text.arrays import Floats

Score = Callable[[Iterable[str]], Floats]
"""From texts to a row of probabilities for each."""


class Readings(NamedTuple):
    """For each of some texts, the label that is furthest above its threshold."""

    margins: NDArray[np.float64]  # In log-odds. A text is flagged from 0.
    labels: NDArray[np.intp]
    scores: Floats


@dataclass(frozen=True)
class Scale:
    score: Score
    labels: Sequence[str]
    thresholds: NDArray[np.float64]  # Infinite for a label that is not to be explained.

    @cached_property
    def _lines(self) -> NDArray[np.float64]:
        return np.where(np.isfinite(self.thresholds), log_odds(self.thresholds), np.inf)

    def read(self, texts: Iterable[str]) -> Readings:
        scores = self.score(texts)
        margins = log_odds(scores) - self._lines
        labels, rows = margins.argmax(axis=1), np.arange(len(scores))
        return Readings(margins[rows, labels], labels, scores[rows, labels])

    def read_distinct(self, texts: Iterable[str]) -> Readings:
        """As `read`, for texts such as words that often repeat."""
        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(text, len(distinct)) for text in texts]
        margins, labels, scores = self.read(list(distinct))
        return Readings(margins[rows], labels[rows], scores[rows])

    def remembering(self, known: dict[str, Floats]) -> "Scale":
        """Return a scale that scores no text twice. It keeps them all in `known`."""

        def score(texts: Iterable[str]) -> Floats:
            listed = list(texts)
            if new := [text for text in dict.fromkeys(listed) if text not in known]:
                known.update(zip(new, self.score(new), strict=True))
            return np.array([known[text] for text in listed], np.float32).reshape(-1, len(self.labels))

        return replace(self, score=score)

    @cached_property
    def stand_in(self) -> str:
        """What to put in place of a word. A model of someone's own labels may flag the usual one."""
        return STAND_IN if self.read([STAND_IN]).margins[0] < 0 else " "
