"""Names of groups, and clean comments that are given them.

Sets that were gathered for hate make a group's name a cue, unless clean rows have it too. As in Dixon et al.
(AIES 2018), a name gets more clean rows the more toxic ones have it.
"""

import random
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Self

_WORD = re.compile(r"\w+")


class Groups:
    def __init__(self, kinds: Sequence[Sequence[str]], toxic_uses: Counter[str] | None = None) -> None:
        """The names of one kind can take one another's place."""
        self._kinds, uses = kinds, toxic_uses or Counter()
        names = sorted(dict.fromkeys(name for kind in kinds for name in kind), key=len, reverse=True)
        self._any, *draws = (
            (kind, list(accumulate(1 + uses[name] for name in kind))) for kind in (names, *kinds)
        )
        self._draw_for = {name: draw for draw in reversed(draws) for name in draw[0]}
        self._pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, names))})(?!\w)")
        self._first_words = {word for name in names for word in _WORD.findall(name)[:1]}

    def named_in(self, text: str) -> list[str]:
        lower = text.lower()  # The pattern tries every name at every word, so a set goes first.
        return [] if self._first_words.isdisjoint(_WORD.findall(lower)) else self._pattern.findall(lower)

    def against(self, toxic: Iterable[str]) -> Self:
        """Return these groups, with each name drawn about as often as these comments have it."""
        return type(self)(self._kinds, Counter(name for text in toxic for name in set(self.named_in(text))))

    def renamed(self, clean: str, chance: random.Random) -> str:
        """Swap the groups that a clean comment names for others, or else put one among its words."""

        def drawn(names: Sequence[str], odds: Sequence[int]) -> str:
            return chance.choices(names, cum_weights=odds)[0]

        if self.named_in(clean):
            return self._pattern.sub(lambda name: drawn(*self._draw_for[name[0]]), clean.lower())
        words = clean.lower().split()
        words.insert(chance.randint(0, len(words)), drawn(*self._any))
        return " ".join(words)
