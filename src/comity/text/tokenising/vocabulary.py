"""From a word to its row in a model's tables, reading through stretched letters and digits for letters.

A vocabulary lists words from the most common down, so a lower row is a more common word. A space
follows each. Before that space may stand the word's aliases, each after a tab: other spellings with its row.
"""

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Hashes
from comity.text.hashing import SEED, bucket, extend, hash_of

UNKNOWN = -1
COMMON = 20_000
"""The rows below this are common words."""
ALIAS = ord("\t")
STANDS_FOR = np.frombuffer(bytes.maketrans(b"013457$@!", b"oieastsai"), np.uint8)

# A slot holds a hash in its upper 40 bits and row + 1 in the rest, so that a look-up reads one cache line.
_ROW_BITS = np.uint64(24)
_ROW_MASK = np.uint64(2**24 - 1)
# The table opens with a Bloom filter of the common words, which is small enough to stay in the CPU's cache.
_FILTER = 2**13
_SPACE, _APOSTROPHE, _STAR, _ZERO, _ONE, _NINE, _A, _L, _Z = b" '*019alz"
_MOST_CHOICES = 6
# "asssss" is more likely "ass" than the far more common "as".
_DOUBLED_LETTER_ODDS = 64.0


@step
def _filter_bits(state: np.uint64) -> np.uint64:
    one, last = np.uint64(1), np.uint64(63)
    return one << (state & last) | one << (state >> np.uint64(6) & last)


@step
def first_slot(slots: Hashes, state: np.uint64) -> int:
    return _FILTER + bucket(state, len(slots) - _FILTER)


@step
def _next_slot(slots: Hashes, slot: int) -> int:
    return slot + 1 if slot + 1 < len(slots) else _FILTER


@kernel
def index(spelled: Bytes) -> tuple[Hashes, int]:
    """Return a vocabulary's hash table, and its number of words."""
    count = 0
    for byte in spelled:
        count += (byte == _SPACE) | (byte == ALIAS)
    slots = np.zeros(_FILTER + 2 * count + 1, np.uint64)
    begin = row = 0
    for at in range(len(spelled)):
        if spelled[at] == _SPACE or spelled[at] == ALIAS:
            state, begin = hash_of(spelled, begin, at), at + 1
            if row < COMMON:
                slots[bucket(state, _FILTER)] |= _filter_bits(state)
            slot = first_slot(slots, state)
            while slots[slot]:
                slot = _next_slot(slots, slot)
            slots[slot] = state << _ROW_BITS | np.uint64(row + 1)
            row += spelled[at] == _SPACE
    return slots, row


@step
def find(slots: Hashes, state: np.uint64) -> int:
    slot = first_slot(slots, state)
    while slots[slot]:
        if slots[slot] & ~_ROW_MASK == state << _ROW_BITS:
            return np.int64(slots[slot] & _ROW_MASK) - 1  # type: ignore[return-value]
        slot = _next_slot(slots, slot)
    return UNKNOWN


@step
def find_among(slots: Hashes, state: np.uint64, commonest: int) -> int:
    """Look only among the commonest words, `COMMON` at most. Most searches that fail end at the filter."""
    if _filter_bits(state) & ~slots[bucket(state, _FILTER)]:
        return UNKNOWN
    row = find(slots, state)
    return row if row < commonest else UNKNOWN


@step
def _run(word: Bytes, at: int) -> int:
    """How many times the letter at `at` stands in a row."""
    end = at + 1
    while end < len(word) and word[end] == word[at] and _A <= word[at] <= _Z:
        end += 1
    return end - at


@step
def respell(slots: Hashes, word: Bytes) -> int:
    """Return the row of the likeliest known word that `word` is a disguise of."""
    choices = digits = symbols = at = 0
    while at < len(word):
        choices += _run(word, at) > 1 or word[at] == _ONE
        digits += _ZERO <= word[at] <= _NINE
        symbols += word[at] < _A and word[at] != _APOSTROPHE
        at += _run(word, at)
    if not (choices or symbols) or 2 * digits > len(word):  # Mostly digits: a number or a code.
        return UNKNOWN

    best, lowest_cost = UNKNOWN, np.inf
    for picks in range(1 << min(choices, _MOST_CHOICES)):  # Each bit picks single or double, or i or l.
        state, odds, at = SEED, 1.0, 0
        while at < len(word):
            letter, run = STANDS_FOR[word[at]], _run(word, at)
            if run > 1:
                if picks & 1:
                    state, odds = extend(state, letter), odds * _DOUBLED_LETTER_ODDS
                picks >>= 1
            elif word[at] == _ONE:
                letter = np.uint8(_L) if picks & 1 else letter
                picks >>= 1
            state, at = extend(state, letter), at + run
        row = find(slots, state)
        if row != UNKNOWN and (row + 1) / odds < lowest_cost:
            best, lowest_cost = row, (row + 1) / odds
    return _unmask(slots, word) if best == UNKNOWN and symbols else best


@step
def _unmask(slots: Hashes, word: Bytes) -> int:
    """Read each symbol and digit as a hidden letter, or else each symbol as padding."""
    starred = bare = SEED
    for byte in word:
        starred = extend(starred, byte if byte >= _A else _STAR)
        if byte >= _A or _ZERO <= byte <= _NINE:
            bare = extend(bare, byte)
    row = find(slots, starred)
    return row if row != UNKNOWN else find(slots, bare)
