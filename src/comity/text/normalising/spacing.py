"""Spaced-out letters, such as `m o r o n` and `m.o.r.o.n`."""

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Int32s
from comity.text.tokenising.splitting import LONGEST_WORD, Words
from comity.text.tokenising.vocabulary import STANDS_FOR

FEWEST_SPACED = 3
"""Fewer letters do not spell a word, so that "U.S." is not "us"."""

_DOT, _COMMA, _STAR, _A, _Z = b".,*az"


@step
def word_size(words: Words, at: int) -> int:
    return words.bounds[at + 1] - words.bounds[at] - 1  # type: ignore[no-any-return]


@step
def is_filler(words: Words, at: int) -> bool:
    first = words.letters[words.bounds[at]]
    return bool((first == _DOT) | (first == _COMMA) | (first == _STAR))


@step
def gather_spaced(words: Words, at: int, end: int, letters: Bytes) -> tuple[int, int]:
    """Copy the run of single letters that begins at `at`. Return its size, and the word after it."""
    size = written = 0
    after = at
    for word in range(at, min(end, at + 2 * LONGEST_WORD)):
        byte = words.letters[words.bounds[word]]
        if word_size(words, word) > 1 or size == LONGEST_WORD:
            break
        if _A <= STANDS_FOR[byte] <= _Z:
            letters[size] = STANDS_FOR[byte]
            size, written, after = size + 1, written + (_A <= byte <= _Z), word + 1
        elif word > after or word == at or not is_filler(words, word):
            break
    return size if 2 * written > size else 0, after


@kernel
def spaced_runs(words: Words, count: int) -> Int32s:
    """Return the first word of each run of spaced-out letters among `count` words, and the word after it."""
    runs, letters = np.empty((count // FEWEST_SPACED, 2), np.int32), np.empty(LONGEST_WORD, np.uint8)
    at = found = 0
    while at < count:
        size, after = gather_spaced(words, at, count, letters)
        if size >= FEWEST_SPACED:
            runs[found, 0], runs[found, 1], found = at, after, found + 1
        at = max(after, at + 1)
    return runs[:found]
