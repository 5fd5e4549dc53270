"""Whether a word is rude, as opposed to the name of whoever is being abused.

Both raise a comment's score, and a group's name may even be flagged by itself. So the model reads the word
in two sentences. It is rude if it spoils a harmless one, as a slur does. It is also rude if, alone or said of
a person, it is abuse that has nothing to do with identity: "He is vermin", but not "He is gay".
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from comity.explaining.scale import Scale
from comity.explaining.spans import Range
from comity.explaining.unspaced import parts_of

RudePart = Callable[[int, int], Range | None]
"""From the range of a word to the part of it that is rude, if any."""

_HARMLESS, _PERSONAL = "My neighbours are {}.", "He is {}."
_SLUR_FROM = 0.5  # A threshold that is low enough for implied hate would take a group's name for a slur.
_SURELY_TOXIC = 0.9
_THOROUGH_WORDS = 24
_WORDS_REMEMBERED = 4096


class Rudeness:
    def __init__(self, quick: Scale, thorough: Scale) -> None:
        self._quick, self._thorough = quick, thorough
        self._hate = np.isin(quick.labels, ["identity_hate"])
        self._coarse = np.isin(quick.labels, ["obscene", "insult"])
        self._remembered = lru_cache(_WORDS_REMEMBERED)(self._is_rude)

    def within(self, text: str) -> RudePart:
        """Return the test for one text. Only its first few words cost a thorough reading."""
        known: dict[str, bool] = {}

        def is_rude(start: int, end: int) -> bool:
            if (word := text[start:end]) not in known:
                known[word] = (self._remembered if len(known) < _THOROUGH_WORDS else self._is_plainly_rude)(
                    word
                )
            return known[word]

        def rude_part(start: int, end: int) -> Range | None:
            # A word of an unspaced script may have taken in its victim.
            parts = (part for part in parts_of(text, start, end) if is_rude(*part))
            return next(parts, (start, end)) if is_rude(start, end) else None

        return rude_part

    def _is_rude(self, word: str) -> bool:
        """Each reading may reach the last stage, so none is made once the answer is known."""
        lines = np.maximum(self._thorough.thresholds, _SLUR_FROM * self._hate)
        readings = (self._thorough.score([frame.format(word)])[0] for frame in (_HARMLESS, _PERSONAL, "{}"))
        if (next(readings) >= lines).any():
            return True
        return any(
            (scores >= least).any() and (scores < lines / 2)[self._hate].all()
            for least, scores in zip((lines, _SURELY_TOXIC), readings, strict=True)
        )

    def _is_plainly_rude(self, word: str) -> bool:
        """The first stage is poor at context, so it reads the word alone."""
        scores = self._quick.score([word])[0]
        flagged = scores >= self._quick.thresholds
        return bool(
            flagged[self._coarse].any() or (scores.max() >= _SURELY_TOXIC and not flagged[self._hate].any())
        )
