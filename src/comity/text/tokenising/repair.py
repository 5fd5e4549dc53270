"""From words to tokens, reading through spaced-out letters, broken words and words run together.

A token is a known word's row or, for an unknown word, `~i` (which is negative), where `i` is its index among
the words. A known word is never split or respelled, so `assessor` and `Scunthorpe` stay what they are.
"""

import numpy as np

from comity.compiling.kernels import kernel, prefetch, step
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.hashing import SEED, extend, hash_name, hash_of
from comity.text.normalising.spacing import FEWEST_SPACED, gather_spaced, is_filler, word_size
from comity.text.tokenising.splitting import LONGEST_WORD, Words
from comity.text.tokenising.vocabulary import (
    COMMON,
    STANDS_FOR,
    UNKNOWN,
    find,
    find_among,
    first_slot,
    respell,
)

# Ranks in the vocabulary. The shorter a piece of a run-together word, the more common it has to be.
_FUNCTION_WORD = 120
_RAREST_PIECE = np.array([0, COMMON, 400, 4000, COMMON])
_LONGEST_PIECE = 16
_PIECE_COST = 3.5  # Added to the log of its rank, so that "a moron" beats "am or on".
_SHORTEST_JOINED = 6
_A, _I, _U, _Z = b"aiuz"

STEM_MARK = "-"
"""A rude word that is to be found inside compounds has itself as an alias, after this mark."""
_STEM = hash_name(STEM_MARK)

Scratch = tuple[Bytes, Floats, Int32s, Int32s]


@kernel
def scratch_for_repair() -> Scratch:
    size = LONGEST_WORD + 8
    return (
        np.empty(size, np.uint8),
        np.empty(size, np.float32),
        np.empty(size, np.int32),
        np.empty(size, np.int32),
    )


@step
def _segment(slots: Hashes, size: int, spaced: bool, scratch: Scratch, tokens: Int32s, count: int) -> int:
    """Cut the first `size` letters of the scratch into the likeliest known words. Return how many, or 0."""
    letters, costs, begins, rows = scratch
    costs[0] = 0
    for end in range(1, size + 1):
        costs[end] = np.inf
    for begin in range(size):
        state = SEED
        for end in range(begin + 1, min(begin + _LONGEST_PIECE, size) + 1 if costs[begin] < np.inf else 0):
            letter = letters[end - 1]
            state = extend(state, letter)
            # Many names end in "a" or "i", and what is left of them can be anything.
            is_word = letter == _U or (end < size and (letter == _A or letter == _I))  # noqa: SIM109
            if end - begin == 1 and not (spaced or is_word):
                continue
            row = find_among(slots, state, COMMON if spaced else _RAREST_PIECE[min(end - begin, 4)])
            if row != UNKNOWN:
                cost = costs[begin] + np.log(row + 10.0) + _PIECE_COST
                if cost < costs[end]:
                    costs[end], begins[end], rows[end] = cost, begin, row
    if costs[size] == np.inf:
        return 0

    pieces, longest, commonest, end = 0, 0, COMMON, size
    while end:
        pieces, longest, commonest = pieces + 1, max(longest, end - begins[end]), min(commonest, rows[end])
        end = begins[end]
    if longest < 3 or (not spaced and pieces < 3 and commonest >= _FUNCTION_WORD):  # A compound, or a name.
        return 0
    end = size
    for piece in range(pieces - 1, -1, -1):
        tokens[count + piece], end = rows[end], begins[end]
    return pieces


@step
def _mend(slots: Hashes, words: Words, rows: Int32s, at: int, end: int) -> tuple[int, int]:
    """Join `stu`, `.`, `pid`: two words, one of them rare, that make a common one. Return it and its end."""
    second = at + 2 if at + 2 < end and is_filler(words, at + 1) else at + 1
    if second >= end or (0 <= rows[at] < COMMON and 0 <= rows[second] < COMMON):
        return UNKNOWN, at
    state = words.hashes[at]
    for place in range(words.bounds[second], words.bounds[second + 1] - 1):
        state = extend(state, words.letters[place])
    size = word_size(words, at) + word_size(words, second)
    return find_among(slots, state, COMMON) if size > 3 else UNKNOWN, second + 1


@step
def _find_stem(slots: Hashes, letters: Bytes) -> int:
    state = _STEM
    for letter in letters:
        state = extend(state, letter)
    return find(slots, state)


@step
def _split_compound(slots: Hashes, letters: Bytes, disguised: bool, tokens: Int32s, count: int) -> int:
    """Read `gigamoron` as a known word and a stem. Only in a disguised word may the stem come first."""
    for cut in range(3, len(letters) - 3):
        second = _find_stem(slots, letters[cut:])
        first = find(slots, hash_of(letters, 0, cut)) if second != UNKNOWN else UNKNOWN
        if disguised and first == UNKNOWN:
            first, second = _find_stem(slots, letters[:cut]), find(slots, hash_of(letters, cut, len(letters)))
        if first != UNKNOWN and second != UNKNOWN:
            tokens[count], tokens[count + 1] = first, second
            return 2
    return 0


@step
def _read_unknown(slots: Hashes, word: Bytes, scratch: Scratch, tokens: Int32s, count: int) -> int:
    """Write the known words that `word` stands for, and return how many there are."""
    tokens[count] = respell(slots, word)
    if tokens[count] != UNKNOWN:
        return 1
    letters, written = scratch[0], 0
    for at in range(len(word)):
        letters[at] = STANDS_FOR[word[at]]
        if not _A <= letters[at] <= _Z:
            return 0
        written += letters[at] == word[at]
    pieces = _segment(slots, len(word), False, scratch, tokens, count) if written >= _SHORTEST_JOINED else 0
    return pieces or _split_compound(slots, letters[: len(word)], written < len(word), tokens, count)


@step
def read_tokens(
    slots: Hashes,
    words: Words,
    first: int,
    end: int,
    rows: Int32s,
    scratch: Scratch,
    tokens: Int32s,
    count: int,
) -> int:
    """Append the tokens of the words from `first` to `end` to the `count` so far. Return the new count."""
    for at in range(first, end):
        prefetch(slots, first_slot(slots, words.hashes[at]))
    for at in range(first, end):
        rows[at] = find(slots, words.hashes[at])
    at = tried_until = first
    while at < end:
        maybe_spaced = at + 2 < end and words.bounds[at + 2] - words.bounds[at] == 4
        # As unsigned numbers, unknown words are the rarest of all.
        rarest = max(
            np.uint32(rows[at]), np.uint32(rows[min(at + 1, end - 1)]), np.uint32(rows[min(at + 2, end - 1)])
        )
        if rarest < COMMON and not maybe_spaced:
            tokens[count], at, count = rows[at], at + 1, count + 1
            continue
        if maybe_spaced and at >= tried_until:
            size, tried_until = gather_spaced(words, at, end, scratch[0])
            pieces = _segment(slots, size, True, scratch, tokens, count) if size >= FEWEST_SPACED else 0
            if pieces:
                at, count = tried_until, count + pieces
                continue
        row, after = _mend(slots, words, rows, at, end)
        if row != UNKNOWN:
            tokens[count], at, count = row, after, count + 1
            continue
        pieces = 0
        if rows[at] == UNKNOWN:
            word = words.letters[words.bounds[at] : words.bounds[at + 1] - 1]
            pieces = _read_unknown(slots, word, scratch, tokens, count)
        if not pieces:
            tokens[count], pieces = rows[at] if rows[at] != UNKNOWN else ~at, 1
        at, count = at + 1, count + pieces
    return count


@kernel
def tokens_of(
    slots: Hashes, letters: Bytes, bounds: Int32s, hashes: Hashes, offsets: Int64s
) -> tuple[Int32s, Int64s]:
    """Return the tokens of a batch's words, and where each comment's begin and end."""
    words, scratch = Words(letters, bounds, hashes), scratch_for_repair()
    rows, tokens = np.empty(len(hashes), np.int32), np.empty(len(letters), np.int32)
    ends = np.zeros(len(offsets), np.int64)
    for i in range(len(offsets) - 1):
        ends[i + 1] = read_tokens(slots, words, offsets[i], offsets[i + 1], rows, scratch, tokens, ends[i])
    return tokens[: ends[-1]], ends
