"""From a word to its row in a model's tables, reading through stretched letters and digits for letters.

A vocabulary lists words from the most common down, so a lower row is a more common word. A space
follows each. Before that space may stand the word's aliases, each after a tab: other spellings with its row.
"""

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Hashes
from comity.text.hashing import SEED, bucket, extend, hash_of

UNKNOWN = -1
ALIAS = ord("\t")
STANDS_FOR = np.frombuffer(bytes.maketrans(b"013457$@!", b"oieastsai"), np.uint8)

# A slot holds a hash in its upper 40 bits and row + 1 in the rest, so that a look-up reads one cache line.
_ROW_BITS = np.uint64(24)
_ROW_MASK = np.uint64(2**24 - 1)
_SPACE, _APOSTROPHE, _STAR, _ZERO, _ONE, _NINE, _A, _L, _Z = b" '*019alz"
_MOST_CHOICES = 6
# "asssss" is more likely "ass" than the far more common "as".
_DOUBLED_LETTER_ODDS = 64.0


@kernel
def index(spelled: Bytes) -> tuple[Hashes, int]:
    """Return a vocabulary's hash table, and its number of words."""
    count = 0
    for byte in spelled:
        count += (byte == _SPACE) | (byte == ALIAS)
    slots = np.zeros(3 * count + 1, np.uint64)
    begin = row = 0
    for at in range(len(spelled)):
        if spelled[at] == _SPACE or spelled[at] == ALIAS:
            state, begin = hash_of(spelled, begin, at), at + 1
            slot = bucket(state, len(slots))
            while slots[slot]:
                slot = slot + 1 if slot + 1 < len(slots) else 0
            slots[slot] = state << _ROW_BITS | np.uint64(row + 1)
            row += spelled[at] == _SPACE
    return slots, row


@step
def find(slots: Hashes, state: np.uint64) -> int:
    return find_among(slots, state, int(np.int64(_ROW_MASK)))


@step
def find_among(slots: Hashes, state: np.uint64, commonest: int) -> int:
    """Look only among the commonest words. They took their slots first, so a rarer one ends the search.

    Most searches then end at once, as the CPU foresees, and it fetches several slots at a time.
    """
    slot = bucket(state, len(slots))
    while (slots[slot] & _ROW_MASK) - np.uint64(1) < np.uint64(commonest):  # An empty slot wraps around.
        if slots[slot] & ~_ROW_MASK == state << _ROW_BITS:
            return np.int64(slots[slot] & _ROW_MASK) - 1  # type: ignore[return-value]
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return UNKNOWN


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
