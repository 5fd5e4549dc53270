"""Short comments that name another group, or speak another dialect, and keep their labels.

A teacher inherits the bias of its sets, where a group's name or a dialect's word mostly stands in abuse.
"""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from comity.training.data.examples import Examples
from comity.training.data.groups import Groups

Reword = Callable[[str, random.Random], str | None]
"""From a text to another with the same labels, if there is one."""

_CLEAN, _TOXIC = 0.1, 0.7
_LONGEST = 140  # Characters of a comment that is kept whole.
_RUN_WORDS = (2, 10)
_MOST_READ = 400_000


def reworded(train: Examples, reword: Reword, count: int, toxic_share: float, seed: int) -> Examples:
    """Return up to `count` reworded rows. Toxic ones keep the new words from excusing abuse."""
    chance, tops = random.Random(seed), np.fmax.reduce(train.targets, axis=1)

    def made(rows: Sequence[int]) -> Iterator[tuple[int, str]]:
        for row in chance.sample(rows, min(len(rows), _MOST_READ)):
            if text := reword(train.originals[row], chance):
                yield row, text

    toxic = list(islice(made(np.flatnonzero(tops >= _TOXIC).tolist()), int(count * toxic_share)))
    pairs = toxic + list(islice(made(np.flatnonzero(tops < _CLEAN).tolist()), count - len(toxic)))
    return train.take(np.array([row for row, _ in pairs], np.intp)).with_texts([text for _, text in pairs])


def renaming(groups: Groups) -> Reword:
    """Name other groups, and keep only a few words around a name. This is for clean comments alone."""

    def reword(text: str, chance: random.Random) -> str | None:
        if not groups.named_in(text):
            return None
        words, size = text.split(), chance.randint(*_RUN_WORDS)
        places = [at for at, word in enumerate(words) if groups.named_in(word)] or range(len(words))
        first = max(chance.choice(places) - chance.randrange(size), 0)
        return groups.renamed(" ".join(words[first : first + size]), chance)

    return reword


def in_dialect(dialect: Mapping[str, Sequence[str]]) -> Reword:
    """Replace each plain word that the dialect has its own words for."""
    pattern = re.compile(rf"(?<![\w'])(?:{'|'.join(map(re.escape, dialect))})(?![\w'])")

    def reword(text: str, chance: random.Random) -> str | None:
        if len(text) > _LONGEST:
            return None
        text, changes = pattern.subn(lambda word: chance.choice(dialect[word[0]]), text.lower())
        return text if changes else None

    return reword
