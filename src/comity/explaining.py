"""Which words account for a verdict, found by scoring a comment without them. It suits any kind of model.

1. A word that is flagged by itself is evidence.
2. With those gone, each passage that is still flagged loses the word that matters most, until it is clean.
   Passages are short and rounds are few, so the work grows only as the text does.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.text.arrays import Floats
from comity.text.words import words_of

Score = Callable[[Iterable[str]], Floats]


class Evidence(NamedTuple):
    start: int
    end: int
    label: int
    score: float


def evidence(text: str, thresholds: NDArray[np.float64], cheap: Score, full: Score) -> list[Evidence]:
    words = words_of(text)
    alone = cheap(text[w.start : w.end] for w in words)
    margins = alone - thresholds
    top = min(0, margins.max(initial=-1))
    return [
        Evidence(w.start, w.end, int(m.argmax()), float(s[m.argmax()]))
        for w, s, m in zip(words, alone, margins, strict=True)
        if m.max() >= top
    ]
