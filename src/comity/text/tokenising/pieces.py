"""WordPiece for the judge of format 1. A disguised word gets the pieces of its plain form."""

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Hashes, Int32s, Int64s
from comity.text.hashing import SEED, extend, hash_name
from comity.text.tokenising.vocabulary import ALIAS, UNKNOWN, find

UNK, CLS, SEP = range(3)
"""The rows of [UNK], [CLS] and [SEP], with which a vocabulary of pieces begins."""

_CONTINUING = hash_name("##")
_SPACE = ord(" ")
_IS_SYMBOL = np.array([byte < 128 and not chr(byte).isalnum() for byte in range(256)])


@kernel
def word_starts(spelled: Bytes) -> Int32s:
    """Where each row's word begins in a vocabulary."""
    starts, row = np.zeros(len(spelled) + 1, np.int32), 0
    for at in range(len(spelled)):
        if spelled[at] == _SPACE:
            row += 1
            starts[row] = at + 1
    return starts[:row].copy()


@step
def _cut(slots: Hashes, letters: Bytes, begin: int, pieces: Int32s, count: int) -> int:
    """Append the pieces of the word at `begin`, each as long as can be. A symbol stands alone."""
    end = begin
    while letters[end] != _SPACE and letters[end] != ALIAS:
        end += 1
    at = begin
    while at < end:
        opens = at == begin or _IS_SYMBOL[letters[at]] or _IS_SYMBOL[letters[at - 1]]
        state, pieces[count], after = SEED if opens else _CONTINUING, UNK, end
        for place in range(at, end):
            state = extend(state, letters[place])
            row = find(slots, state)
            if row != UNKNOWN:
                pieces[count], after = row, place + 1
        at, count = after, count + 1
    return count


@kernel
def pieces_of(
    slots: Hashes,
    spelled: Bytes,
    starts: Int32s,
    tokens: Int32s,
    offsets: Int64s,
    letters: Bytes,
    bounds: Int32s,
) -> tuple[Int32s, Int64s]:
    """Return the pieces of a batch's tokens, and where each comment's begin and end.

    `slots` indexes the pieces; `spelled` and `starts` are the vocabulary of words.
    """
    most = len(letters)
    for token in tokens:
        if token >= 0:
            most += (starts[token + 1] if token + 1 < len(starts) else len(spelled)) - starts[token]
    pieces, ends, count = np.empty(most, np.int32), np.zeros(len(offsets), np.int64), 0
    for text in range(len(offsets) - 1):
        for token in tokens[offsets[text] : offsets[text + 1]]:
            if token >= 0:
                count = _cut(slots, spelled, starts[token], pieces, count)
            else:
                count = _cut(slots, letters, bounds[~token], pieces, count)
        ends[text + 1] = count
    return pieces[:count], ends
