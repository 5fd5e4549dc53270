"""Linear models on hashed word and character n-grams, with the features that training fits them on."""

from typing import NamedTuple

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.scorers.scorer import Part
from comity.scorers.simd import LANES, add_rows, padded
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.hashing import SEED, bucket, extend, pair
from comity.text.tokenising.splitting import Words, normalise, room_for
from comity.text.unicode import MAX_GROWTH
from comity.text.windows import Window, pool, window_count, window_range

LARGEST_WINDOW = 4096
LONGEST_NGRAM = 8

_DAMPED = np.log(np.arange(256).clip(1), dtype=np.float32) + 1


class Ngrams(NamedTuple):
    """Which n-grams are features. Words hash into the first `buckets` columns, characters into the next."""

    words: int  # the longest word n-gram
    characters: int  # the longest character n-gram, from 2 up; 0 for none
    buckets: int

    @property
    def columns(self) -> int:
        return self.buckets * (2 if self.characters else 1)


class Linear:
    """A feature is `(1 + log(count)) * scale`; words and characters are each scaled to unit length."""

    grain = 40_000

    def __init__(self, part: Part, labels: int) -> None:
        ngrams = Ngrams(
            part.number("word_ngrams", 1, LONGEST_NGRAM),
            part.number("character_ngrams", 0, LONGEST_NGRAM),
            part.number("buckets", 1, 2**28),
        )
        self._weights = (
            tuple(ngrams),
            padded(part.array("rows", np.float32, ngrams.columns, 1 + labels)),  # A scale, then weights.
            part.array("bias", np.float32, labels),
            part.window(LARGEST_WINDOW),
        )

    def logits(self, batch: Batch) -> Floats:
        return _linear(*batch, *self._weights)  # type: ignore[arg-type]


@step
def _list_ngrams(words: Words, begin: int, end: int, ngrams: tuple[int, int, int], out: Int32s) -> int:
    longest_words, longest_characters, buckets = ngrams
    count = 0
    for first in range(begin, end):
        state = np.uint64(0)
        for at in range(first, min(first + longest_words, end)):
            state = pair(state, words.hashes[at])
            out[count] = bucket(state, buckets)
            count += 1
    letters = words.letters[words.bounds[begin] : words.bounds[end]]
    for first in range(-1, len(letters) if longest_characters else -1):  # -1 is the space before them.
        state = extend(SEED, letters[first])
        for at in range(first + 1, min(first + longest_characters, len(letters))):
            state = extend(state, letters[at])
            out[count] = buckets + bucket(state, buckets)
            count += 1
    return count


@kernel
def count_ngrams(
    letters: Bytes, bounds: Int32s, hashes: Hashes, begin: int, end: int, ngrams: tuple[int, int, int]
) -> tuple[Int32s, Floats]:
    """Return the distinct columns of some words' n-grams, and `1 + log(count)` for each."""
    most = (end - begin) * ngrams[0] + (bounds[end] - bounds[begin] + 1) * ngrams[1]
    columns = np.empty(most + 1, np.int32)
    listed = _list_ngrams(Words(letters, bounds, hashes), begin, end, ngrams, columns)
    return tally(columns[:listed])


@kernel
def tally(columns: Int32s) -> tuple[Int32s, Floats]:
    """Return the distinct columns in their order, and `1 + log(count)` for each. It overwrites its input."""
    listed = len(columns)
    # A set whose slots hold a column and its count. Sized so that probes rarely collide.
    size = 6 * listed + 1
    keys, tallies = np.zeros(size, np.uint32), np.zeros(size, np.uint16)
    slots, distinct = np.empty(listed + 1, np.uint32), 0
    for column in columns:
        key, slot = np.uint32(column + 1), np.uint32(bucket(np.uint64(column), size))
        while (keys[slot] != 0) & (keys[slot] != key):
            slot = np.uint32(slot + 1 if slot + 1 < size else 0)
        slots[distinct] = slot
        distinct += keys[slot] == 0
        keys[slot], tallies[slot] = key, min(tallies[slot] + 1, 65_535)
    counts = np.empty(distinct, np.float32)
    for i in range(distinct):
        columns[i], tally = keys[slots[i]] - 1, tallies[slots[i]]
        counts[i] = _DAMPED[tally] if tally < len(_DAMPED) else 1 + np.log(np.float32(tally))
    return columns[:distinct], counts


@kernel
def _linear(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    normaliser: int,
    ngrams: tuple[int, int, int],
    rows: Floats,
    bias: Floats,
    window: Window,
) -> Floats:
    logits = np.empty((len(starts), len(bias)), np.float32)
    untracked = np.empty((0, 2), np.int32)
    for text in range(len(starts)):
        size = ends[text] - starts[text]
        words = room_for(size)
        count = normalise(
            data[starts[text] : ends[text]],
            normaliser,
            words,
            0,
            np.empty(MAX_GROWTH * size, np.uint8),
            untracked,
        )
        by_window = np.empty((window_count(count, window), len(bias)), np.float32)
        for index in range(len(by_window)):
            begin, end = window_range(count, window, index)
            columns, counts = count_ngrams(words.letters, words.bounds, words.hashes, begin, end, ngrams)
            for i in range(len(columns)):  # A loop of its own, so that the cache misses overlap.
                counts[i] *= rows[columns[i], 0]
            by_window[index] = bias
            split = np.count_nonzero(columns < ngrams[2])  # Words come first, then characters.
            for first, last in ((0, split), (split, len(columns))):
                sums, squares = np.zeros(rows.shape[1], np.float32), 0.0
                for i in range(first, last):
                    squares += counts[i] * counts[i]
                for lane in range(0, len(sums), LANES):
                    add_rows(rows, columns[first:last], lane, counts[first:last], sums)
                for label in range(len(bias) if squares else 0):
                    by_window[index, label] += sums[1 + label] / np.sqrt(squares)
        pool(by_window, window[2], logits[text])
    return logits
