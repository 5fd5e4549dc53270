"""Other spellings of the words that people disguise: `f**k`, `stupd`, `idoit`."""

import re
from collections import Counter
from collections.abc import Container, Iterator

from comity.text.tokenising.repair import STEM_MARK

_WATCHED = 1000
_STEM_SHARE = 0.8  # Of a word's uses, those in toxic comments.
_WORD = re.compile(r"[a-z]{4,14}")
_LONGEST_MASK = 4


def aliases(everywhere: Counter[str], in_toxic: Counter[str], taken: Container[str]) -> dict[str, list[str]]:
    """Return aliases for the words that most mark toxic comments. One that fits two goes to the stronger."""
    share = in_toxic.total() / everywhere.total()
    excess = {word: count - everywhere[word] * (1 + share) / 2 for word, count in in_toxic.items()}
    watched = [word for word in sorted(excess, key=excess.__getitem__, reverse=True) if _WORD.fullmatch(word)]
    found: dict[str, list[str]] = {}
    given: set[str] = set()
    for word in watched[:_WATCHED]:
        if excess[word] > 1 and word in taken:
            stem = in_toxic[word] > _STEM_SHARE * everywhere[word]
            spellings = [*_spellings(word), *[STEM_MARK + word] * stem]
            found[word] = [a for a in dict.fromkeys(spellings) if a not in taken and a not in given]
            given.update(found[word])
    return found


def _spellings(word: str) -> Iterator[str]:
    """The first and the last letter stay, since readers need them too."""
    last = len(word) - 1
    for at in range(1, last):
        for end in range(at + 1, min(at + _LONGEST_MASK, last) + 1):
            yield word[:at] + "*" * (end - at) + word[end:]
        if len(word) > 4:
            yield word[:at] + word[at + 1 :]
        if at + 1 < last:
            yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    yield word[0] + re.sub("[aeiou]", "*", word[1:last]) + word[last]
    if len(consonants := word[0] + re.sub("[aeiou]", "", word[1:])) > 3:
        yield consonants
