"""The first plain letters of a word, read as one 64-bit number.

A loop over letters ends where the CPU cannot foresee it, and that costs more than the letters do. Most words
are short enough to be found, lower-cased and hashed here with no branch at all.
"""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes
from comity.text.hashing import PRIME, extend

READ_AHEAD = 8

_ONES = np.uint64(0x0101010101010101)
_TOPS, _LOWER_CASE, _LAST = np.uint64(0x80) * _ONES, np.uint64(0x20) * _ONES, np.uint64(1 << 63)
# Added to seven bits, these carry into the eighth from "a" on, and after "z".
_FROM_A, _AFTER_Z = np.uint64(0x80 - ord("a")) * _ONES, np.uint64(0x7F - ord("z")) * _ONES
_1, _7, _8, _16, _40, _56, _255 = map(np.uint64, (1, 7, 8, 16, 40, 56, 255))
# Hashing a zero byte only multiplies, and these undo that for the zeros after a word of each size.
_UNPAD = np.array([pow(int(PRIME), size - 7, 2**64) for size in range(8)], np.uint64)


@step
def read_prefix(
    text: Bytes, at: np.uint64, letters: Bytes, out: np.uint64, state: np.uint64
) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Copy up to 7 ASCII letters in lower case, stopping before the third of a kind in a row.

    Return their number, the extended hash, and the last three with the latest as the highest byte. Both
    arrays need room for `READ_AHEAD` bytes.
    """
    raw = np.uint64(0)
    for i in range(READ_AHEAD):
        raw |= np.uint64(text[at + np.uint64(i)]) << np.uint64(8 * i)
    lower = raw | _LOWER_CASE
    other = raw | ~((lower & ~_TOPS) + _FROM_A) | ((lower & ~_TOPS) + _AFTER_Z)
    changes = (lower ^ (lower << _8)) | (lower ^ (lower << _16))
    stops = (other | ((changes - _ONES) & ~changes) | _LAST) & _TOPS
    kept = ((stops & (~stops + _1)) >> _7) - _1
    size, lower = ((kept & _ONES) * _ONES) >> _56, lower & kept
    for i in range(READ_AHEAD):
        letters[out + np.uint64(i)] = (lower >> np.uint64(8 * i)) & _255
    for i in range(7):
        state = extend(state, (lower >> np.uint64(8 * i)) & _255)
    return size, state * _UNPAD[size], ((lower << (_56 - _8 * size)) << _8) >> _40
