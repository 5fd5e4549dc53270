"""From a word to its row in a model's tables, reading through stretched letters and digits for letters.

A vocabulary lists words from the most common down, so a lower row is a more common word.
"""

import numpy as np

from comity.compiling import kernel, step
from comity.text.arrays import Bytes, Hashes, Int32s
from comity.text.hashing import SEED, bucket, extend, hash_of
from comity.text.splitting import Words

UNKNOWN = -1
MOST_WORDS = 2**24 - 2

# A slot holds a hash in its upper 40 bits and row + 1 in the rest, so that a look-up reads one cache line.
_ROW_BITS = np.uint64(24)
_ROW_MASK = np.uint64(2**24 - 1)
_SPACE, _ZERO, _ONE, _NINE, _A, _L, _Z = b" 019alz"
_STANDS_FOR = np.frombuffer(bytes.maketrans(b"013457$@!", b"oieastsai"), np.uint8)
_MOST_CHOICES = 6
# "asssss" is more likely "ass" than the far more common "as".
_DOUBLED_LETTER_ODDS = 64.0


@kernel
def index(spelled: Bytes) -> tuple[Hashes, int]:
    """Index words that are each followed by a space. Return the hash table and the number of words."""
    count = 0
    for byte in spelled:
        count += byte == _SPACE
    slots = np.zeros(2 * count + 1, np.uint64)
    begin = row = 0
    for at in range(len(spelled)):
        if spelled[at] == _SPACE:
            state = hash_of(spelled, begin, at)
            begin, row = at + 1, row + 1
            slot = bucket(state, len(slots))
            while slots[slot]:
                slot = slot + 1 if slot + 1 < len(slots) else 0
            slots[slot] = state << _ROW_BITS | np.uint64(row)
    return slots, count


@step
def find(slots: Hashes, state: np.uint64) -> int:
    slot = bucket(state, len(slots))
    while slots[slot]:
        if slots[slot] & ~_ROW_MASK == state << _ROW_BITS:
            return np.int64(slots[slot] & _ROW_MASK) - 1  # type: ignore[return-value]
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return UNKNOWN


@step
def _is_stretch(word: Bytes, at: int) -> bool:
    return bool(at + 2 < len(word) and word[at] == word[at + 1] == word[at + 2] and _A <= word[at] <= _Z)


@step
def respell(slots: Hashes, word: Bytes) -> int:
    """Return the row of the likeliest known word that `word` is a disguise of."""
    choices = digits = 0
    disguised = False
    for at in range(len(word)):
        choices += _is_stretch(word, at) or word[at] == _ONE
        digits += _ZERO <= word[at] <= _NINE
        disguised |= _STANDS_FOR[word[at]] != word[at]
    if not (choices or disguised) or 2 * digits > len(word):  # Mostly digits: a number or a code.
        return UNKNOWN

    best, lowest_cost = UNKNOWN, np.inf
    for picks in range(1 << min(choices, _MOST_CHOICES)):  # Each bit picks single or double, or i or l.
        state, odds, at = SEED, 1.0, 0
        while at < len(word):
            letter = _STANDS_FOR[word[at]]
            if _is_stretch(word, at):
                if picks & 1:
                    state, odds = extend(state, letter), odds * _DOUBLED_LETTER_ODDS
                picks, at = picks >> 1, at + 2
            elif word[at] == _ONE:
                letter = np.uint8(_L) if picks & 1 else letter
                picks >>= 1
            state, at = extend(state, letter), at + 1
        row = find(slots, state)
        if row != UNKNOWN and (row + 1) / odds < lowest_cost:
            best, lowest_cost = row, (row + 1) / odds
    return best


@step
def look_up(slots: Hashes, words: Words, count: int, rows: Int32s) -> None:
    for at in range(count):
        rows[at] = find(slots, words.hashes[at])
    for at in range(count):
        if rows[at] == UNKNOWN:
            rows[at] = respell(slots, words.letters[words.bounds[at] : words.bounds[at + 1] - 1])


@kernel
def rows_of(slots: Hashes, letters: Bytes, bounds: Int32s, hashes: Hashes) -> Int32s:
    rows = np.empty(len(hashes), np.int32)
    look_up(slots, Words(letters, bounds, hashes), len(hashes), rows)
    return rows
