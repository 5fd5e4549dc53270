"""A comment as the words that an explanation can point at, in short sentences."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from comity.explaining.scale import Scale
from comity.explaining.spans import Range
from comity.explaining.unspaced import is_unspaced, segmented
from comity.text.sentences import sentences_of
from comity.text.tokenising.words import Word, words_of

LONGEST_SENTENCE = 24
"""In words, where two characters of an unspaced script are one. A longer sentence is cut into equal parts."""

_PUNCTUATION = frozenset('.,!?"*')
_ONE_LETTER_WORD = re.compile(r"[airu]\W{1,4}(?=(?:\w\W{1,4}){2}\w)", re.IGNORECASE)
_MOST_ONE_LETTER_WORDS = 3


class Sentence(NamedTuple):
    start: int
    end: int
    words: range


def word_ranges(text: str, scale: Scale) -> list[Range]:
    """Return where the words are. "you're" is one word, and so is "m o r o n"."""
    return segmented(text, [(word.start, word.end) for word in _spoken(text)], scale)


def _spoken(text: str) -> list[Word]:
    words: list[Word] = []
    for word in words_of(text, join_spaced=True):
        last = words[-1] if words else Word("'", 0, 0)
        # One character may be read as several words, as ½ is.
        if word.start < last.end or (word.text[0] == "'" and "'" not in last.text):
            words[-1] = Word(last.text + word.text, last.start, max(word.end, last.end))
        elif word.text not in _PUNCTUATION:
            words.append(word)
    return words


def later_starts(text: str, start: int, end: int) -> Iterator[int]:
    """Yield where spaced-out letters go on after each one that may be a word itself: "u r a m o r o n"."""
    for _ in range(_MOST_ONE_LETTER_WORDS):
        if match := _ONE_LETTER_WORD.match(text, start, end):
            yield (start := match.end())


def short_sentences(text: str, words: list[Range]) -> Iterator[Sentence]:
    starts = [start for start, _ in words]
    openings = {bisect_left(starts, start): start for start, _ in sentences_of(text)}
    # Spaced-out letters may run on through what looked like the end of a sentence.
    openings = {word: start for word, start in openings.items() if not word or words[word - 1][1] <= start}
    for first, last in pairwise(sorted({0, *openings, len(words)})):
        count = last - first
        halves = sum(2 - is_unspaced(text, start) for start in starts[first:last])
        parts = -(-halves // (2 * LONGEST_SENTENCE))
        for part in range(parts):
            begin, end = first + count * part // parts, first + count * (part + 1) // parts
            # A sentence keeps the punctuation around its words.
            stop = openings.get(end, starts[end] if end < len(words) else len(text))
            yield Sentence(openings.get(begin, starts[begin]), stop, range(begin, end))
