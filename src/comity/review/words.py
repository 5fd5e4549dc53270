"""A comment's words, as search and the check for floods compare them."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_STRETCHED = re.compile(r"(.)\1+")
_LONGEST_COMPARED = 2_000


def search_words(text: str) -> str:
    """Spell a text or a query for the index. In a script with no spaces, each character is a word."""
    return _UNSPACED.sub(r" \g<0> ", unicodedata.normalize("NFKC", text))


def likeness(one: str, other: str) -> float:
    """Return the Jaccard index of two comments' trigrams, ignoring case, numbers and punctuation."""
    if max(len(one), len(other)) > _LONGEST_COMPARED:  # A moderator could not see where such comments differ.
        return float(one == other)
    first, second = _trigrams(_letters(one)), _trigrams(_letters(other))
    return len(first & second) / len(first | second)


def _letters(text: str) -> str:
    """A text that has no letters, such as a row of emoji, stands for itself."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _STRETCHED.sub(r"\1", "".join(filter(str.isalpha, folded)) or folded)


def _trigrams(letters: str) -> set[str]:
    return {letters[start : start + 3] for start in range(max(1, len(letters) - 2))}
