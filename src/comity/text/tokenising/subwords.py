"""A word's character n-grams, hashed exactly as fastText hashes them so that its tables can be used."""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Int8s, Int32s
from comity.text.tokenising.splitting import LONGEST_WORD

LONGEST_SUBWORD = 10
MOST_SUBWORDS = (LONGEST_WORD + 8) * LONGEST_SUBWORD

_OPEN, _CLOSE = b"<>"


@step
def _padded(word: Bytes, at: int) -> int:
    return _OPEN if at < 0 else _CLOSE if at >= len(word) else np.int64(word[at])  # type: ignore[return-value]


@step
def subwords(word: Bytes, shortest: int, longest: int, buckets: int, out: Int32s) -> int:
    """Write the bucket of each n-gram of `<word>` to `out`, and return how many there are."""
    count = 0
    for begin in range(-1, len(word) + 1):
        if _padded(word, begin) & 0xC0 == 0x80:
            continue
        state, size = 2166136261, 0
        for at in range(begin, len(word) + 1):
            byte = _padded(word, at)
            state = ((state ^ (byte if byte < 0x80 else byte - 0x100)) * 16777619) & 0xFFFFFFFF
            if _padded(word, at + 1) & 0xC0 != 0x80:
                size += 1
                if size >= shortest and (size > 1 or 0 <= begin < len(word)):
                    out[count] = np.uint32(state) % np.uint32(buckets)
                    count += 1
                if size == longest:
                    break
    return count


@step
def sum_subwords(word: Bytes, sizes: tuple[int, int], table: Int8s, scratch: Int32s, total: Int32s) -> int:
    """Add up the rows of `table` for the n-grams of `word` in `total`, and return how many there are."""
    count = subwords(word, sizes[0], sizes[1], len(table), scratch)
    total[:] = 0
    for i in range(count):
        row = table[scratch[i]]
        for column in range(len(total)):
            total[column] += row[column]
    return count
