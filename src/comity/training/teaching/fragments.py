"""Text made from comments for a teacher to label, which shows a student what the parts of a comment mean.

Stored logits are found by their texts, so nothing here depends on the normaliser, which may change.
"""

import itertools
import random
import re
from collections import Counter
from collections.abc import Sequence

from comity.training.data.groups import Groups

_SENTENCE_END = re.compile(r"(?<=[.!?।])\s+|(?<=[。！？])|\n+")
_PUNCTUATION = ".,!?;:\"'()[]…“”‘’«»¿¡।"
_FRAGMENT_WORDS = (2, 9)
_LONGEST_WORD = 24


def start_of(text: str, characters: int) -> str:
    """Cut a long text, between words if there is a space in the second half of what is kept."""
    if len(text) <= characters:
        return text
    space = text.rfind(" ", characters // 2, characters)
    return text[: characters if space < 0 else space]


def part_of(text: str, chance: random.Random) -> str:
    """Return one of a text's sentences, or a few of its words. Text without spaces is cut by characters."""
    sentences = [each for each in _SENTENCE_END.split(text) if each.strip()]
    if len(sentences) > 1 and chance.random() < 0.5:
        return chance.choice(sentences)
    words, space = text.split(), " "
    if max(map(len, words), default=0) > _LONGEST_WORD and len(words) < _FRAGMENT_WORDS[1]:
        words, space = re.findall("..?", text, re.DOTALL), ""
    size = chance.randint(*_FRAGMENT_WORDS)
    first = chance.randint(0, max(len(words) - size, 0))
    return space.join(words[first : first + size])


def variants(
    texts: Sequence[str], odds: Sequence[float], share: float, groups: Groups | None, chance: random.Random
) -> dict[str, int]:
    """Return parts of that share of the texts, drawn by their odds, and copies that name other groups.

    Each comes with the row of the text that it was made from.
    """
    rows = chance.choices(range(len(texts)), odds, k=round(share * len(texts)))
    made = [(part_of(texts[row], chance), row) for row in rows]
    if groups:
        naming = [each for each in [*zip(texts, itertools.count()), *made] if groups.named_in(each[0])]
        picked = chance.sample(naming, min(len(naming), round(share * len(texts) / 2)))
        made += [(groups.renamed(text, chance), row) for text, row in picked]
    known = set(texts)
    return {text: row for text, row in made if text.strip() and text not in known}


def commonest_words(texts: Sequence[str], scores: Sequence[float], most: int) -> dict[str, float]:
    """Return the words that most texts have, each with the lower quartile of those texts' scores."""
    counts = Counter(word for text in texts for word in _words(text))
    left = {word: count // 4 for word, count in counts.most_common(most) if count > 1}
    quartiles = dict.fromkeys(left, 0.0)
    for score, text in sorted(zip(scores, texts, strict=True)):
        for word in _words(text):
            if left.get(word, -1) >= 0:
                quartiles[word], left[word] = score, left[word] - 1
    return quartiles


def _words(text: str) -> list[str]:
    distinct = dict.fromkeys(word.strip(_PUNCTUATION) for word in text.lower().split())
    return [word for word in distinct if 0 < len(word) <= _LONGEST_WORD]
