"""A comment's words, as search and the check for floods compare them."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_STRETCHED = re.compile(r"(.)(?=\1)")
_LONGEST_COMPARED = 2_000


def search_words(text: str) -> str:
    """Spell a text or a query for the index. In a script with no spaces, each character is a word."""
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def trigrams(text: str) -> frozenset[str]:
    """Return the trigrams of a comment's letters, ignoring case and stretched letters.

    A text that has no letters, such as a row of emoji, gives those of all its characters.
    """
    if len(text) > _LONGEST_COMPARED:  # A moderator could not see where two such comments differ.
        return frozenset([text])
    folded = unicodedata.normalize("NFKC", text).casefold()
    letters = _STRETCHED.sub("", "".join(filter(str.isalpha, folded)) or folded)
    return frozenset([letters[start : start + 3] for start in range(max(1, len(letters) - 2))])


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    """Return the Jaccard index of two comments' trigrams."""
    shared = len(one & other)
    return shared / (len(one) + len(other) - shared)
