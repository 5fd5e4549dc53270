"""Finding any number of terms in a batch, at a cost that hardly depends on how many there are.

A word's *skeleton* is what its disguises share: lower case, letters for digits and symbols, `i` for `l`, and
no letter twice in a row. Three ever slower tests lead to a match:

1. One pass without branches packs each word's skeleton into a number, but keeps double letters, or a term
   "thee" would stop at every "the". A Bloom filter tells which words, alone or with the next, could open a
   term. So could any word that is stretched, spaced out or holds a symbol.
2. From those, `_longest` follows the text for as long as its skeleton begins some term's.
3. Where it is a whole term's, `spelling.disguises` decides.
"""

from typing import NamedTuple

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.policy.terms.normalising import prepared
from comity.policy.terms.spelling import (
    GAP,
    KIND,
    LETTER,
    NO_MATCH,
    STANDS_FOR,
    byte_at,
    disguises,
    with_punctuation,
)
from comity.text.arrays import Bytes, Hashes, Int32s, Int64s
from comity.text.extent import extent
from comity.text.hashing import SEED, bucket, extend, pair
from comity.text.normalising.folding import is_plain
from comity.text.tokenising.vocabulary import UNKNOWN, find
from comity.text.unicode import MAX_GROWTH

SKELETON = STANDS_FOR.replace(b"l", b"i")

_SKELETON = np.frombuffer(SKELETON, np.uint8)
# Six bits for a letter, and none for a gap. A symbol sets all bits, and so marks the word that holds it.
_MARKED = np.uint64(2**64 - 1)
_CODE = np.where(KIND == LETTER, (_SKELETON % 63 + 1).astype(np.uint64), (KIND != GAP) * _MARKED)
_LOWER_CASE = 0x20
_MIXER = np.uint64(0xD6E8FEB86659FD93)
# So many words in a row may add nothing to a skeleton, as the last two of "k i l l" do.
_MOST_IDLE_WORDS = 8


class Index(NamedTuple):
    openings: Hashes  # A Bloom filter, small enough to stay in the cache.
    slots: Hashes  # From each beginning of a skeleton to a row. Whole skeletons have the lowest rows.
    first_term: Int32s  # By row, or NO_MATCH.
    next_term: Int32s  # By term: another with the same skeleton, or NO_MATCH.
    letters: Bytes
    bounds: Int32s  # Term `i` is spelled `letters[bounds[i]:bounds[i + 1]]`.


@step
def _pack_words(text: Bytes, keys: Hashes, ends: Int32s, stretch_mark: np.uint64) -> int:
    """Store each word's packed skeleton and where it ends, then two empty keys. Count the words."""
    key = previous = count = np.uint64(0)
    last = before_last = 0
    for at in range(len(text)):
        code = _CODE[text[at]]
        keys[count], ends[count] = key, at
        count += np.uint64((code == 0) & (previous != 0))
        byte = text[at] | _LOWER_CASE
        mark = stretch_mark & -np.uint64((byte ^ last) | (byte ^ before_last) == 0)
        key = (key << np.uint64(6) | key >> np.uint64(58) | code | mark) & -np.uint64(code != 0)
        previous, last, before_last = code, byte, last
    words = np.int64(count) + (previous != 0)
    keys[count], ends[count] = key, len(text)
    keys[words] = keys[words + 1] = 0
    return words  # type: ignore[no-any-return]


@kernel
def opening_bits(singles: Bytes, pairs: Bytes) -> Hashes:
    """Make the set of these words, and of these pairs of words."""
    keys = np.empty(len(singles) + len(pairs) + 2, np.uint64)
    ends = np.empty(len(keys), np.int32)
    count = _pack_words(singles, keys, ends, np.uint64(0))
    paired = keys[count:]
    for i in range(_pack_words(pairs, paired, ends, np.uint64(0)) // 2):
        paired[i] = pair(paired[2 * i], paired[2 * i + 1])
        count += 1
    bits = np.zeros(count + 64, np.uint64)
    for i in range(count):
        slot, mask = _place(bits, keys[i])
        bits[slot] |= mask
    return bits


@step
def _place(bits: Hashes, key: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return a key's slot in the filter, and its two bits there."""
    mixed, one = key * _MIXER, np.uint64(1)
    mask = one << (mixed >> np.uint64(58)) | one << (mixed >> np.uint64(52) & np.uint64(63))
    return np.uint64(bucket(key, len(bits))), mask


@step
def _has(bits: Hashes, key: np.uint64) -> bool:
    slot, mask = _place(bits, key)
    return bool(bits[slot] & mask == mask)


@step
def _is_unclear(key: np.uint64, following: np.uint64) -> bool:
    """Whether a word may be more or less than it seems: it is marked, or is one of two lone letters."""
    return bool((key == _MARKED) | ((key | following) < np.uint64(64)) & (key != 0) & (following != 0))


@step
def _openers(text: Bytes, openings: Hashes, keys: Hashes, ends: Int32s) -> int:
    """Fill `ends` with the ends of the words in which a term may begin, and return how many there are."""
    count = np.uint64(0)
    for word in range(_pack_words(text, keys, ends, _MARKED)):
        key, second, third = keys[word], keys[word + 1], keys[word + 2]
        unclear = _is_unclear(key, second) | _is_unclear(second, third)
        ends[count] = ends[word]
        count += np.uint64(unclear | _has(openings, key) | _has(openings, pair(key, second)))
    return np.int64(count)  # type: ignore[return-value]


@step
def _longest(text: Bytes, begin: int, index: Index) -> tuple[int, int, int]:
    """Return the longest term whose first letter is here, and its range. Of several, the least disguised."""
    found, found_begin, found_end, fewest = NO_MATCH, begin, begin, 0
    state, previous, idle = SEED, 0, 0
    for at in range(begin, len(text)):
        if KIND[text[at]] == GAP:
            continue
        if _SKELETON[text[at]] != previous:
            previous = _SKELETON[text[at]]
            state, idle = extend(state, previous), 0
        if KIND[byte_at(text, at + 1)] == LETTER:
            continue
        row, idle = find(index.slots, state), idle + 1
        if row == UNKNOWN or idle > _MOST_IDLE_WORDS:
            break
        term = index.first_term[row] if row < len(index.first_term) else NO_MATCH
        while term != NO_MATCH:
            spelling = index.letters[index.bounds[term] : index.bounds[term + 1]]
            first, end = with_punctuation(spelling, begin, at + 1)
            changes = disguises(spelling, text, first, end)
            gain = (end - first) - (found_end - found_begin)
            if changes != NO_MATCH and (gain > 0 or (gain == 0 and changes < fewest)):
                found, found_begin, found_end, fewest = term, first, end, changes
            term = index.next_term[term]
    return found, found_begin, found_end


@step
def _find(text: Bytes, index: Index, keys: Hashes, ends: Int32s, matches: Int32s) -> int:
    """Store the term, the beginning and the end of each match that is not inside another. Count them."""
    count = covered = 0
    for opener in range(_openers(text, index.openings, keys, ends)):
        first = ends[opener]
        while KIND[byte_at(text, first - 1)] != GAP:
            first -= 1
        for at in range(first, ends[opener]):
            if at == first or KIND[text[at - 1]] != LETTER:
                term, begin, end = _longest(text, at, index)
                if term != NO_MATCH and end > covered:
                    matches[count, 1], matches[count, 2], matches[count, 3] = term, begin, end
                    count, covered = count + 1, end
    return count


@kernel
def find_terms(data: Bytes, starts: Int64s, ends: Int64s, index: Index) -> Int32s:
    """Return a row for each match, in order: its comment, its term, and its range of bytes in the comment.

    The comments are cleaned already, or need no cleaning.
    """
    _, longest = extent(starts, ends)
    most = MAX_GROWTH * longest + 2
    keys, word_ends, matches = (
        np.empty(most, np.uint64),
        np.empty(most, np.int32),
        np.empty((most, 4), np.int32),
    )
    kept, count = np.empty((len(starts), 4), np.int32), 0
    for row in range(len(starts)):
        text = data[starts[row] : ends[row]]
        if is_plain(text):
            found = _find(text, index, keys, word_ends, matches)
        else:
            narrowed, sources = prepared(text)
            found = _find(narrowed, index, keys, word_ends, matches)
            for i in range(found):
                matches[i, 2], matches[i, 3] = sources[matches[i, 2], 0], sources[matches[i, 3] - 1, 1]
        if count + found > len(kept):
            kept = np.concatenate((kept, np.empty((count + found, 4), np.int32)))
        for i in range(found):
            kept[count, 0], kept[count, 1] = row, matches[i, 1]
            kept[count, 2], kept[count, 3] = matches[i, 2], matches[i, 3]
            count += 1
    return kept[:count]


@kernel
def substitute(
    data: Bytes, starts: Int64s, ends: Int64s, matches: Int32s, stand_in: Bytes
) -> tuple[Bytes, Int64s]:
    """Copy the comments with `stand_in` in place of each match. Return the copy and their offsets in it."""
    out = np.empty(extent(starts, ends)[0] + len(matches) * len(stand_in), np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int64)
    size = match = 0
    for row in range(len(starts)):
        text, done = data[starts[row] : ends[row]], 0
        while match < len(matches) and matches[match, 0] == row:
            size = _append(out, _append(out, size, text[done : matches[match, 2]]), stand_in)
            done, match = max(done, matches[match, 3]), match + 1
        offsets[row + 1] = size = _append(out, size, text[done:])
    return out[:size], offsets


@step
def _append(out: Bytes, size: int, text: Bytes) -> int:
    rest = out[size:]
    for at in range(len(text)):
        rest[at] = text[at]
    return size + len(text)
