"""Linear models on hashed word and character n-grams, with the features that training fits them on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel, prefetch, step
from comity.scorers.scorer import Part
from comity.scorers.simd import LANES, add_rows, padded
from comity.scorers.threads import in_pieces
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.extent import extent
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
    characters: int  # the longest character n-gram, 0 for none
    buckets: int
    shortest: int = 2  # the shortest character n-gram

    @property
    def columns(self) -> int:
        return self.buckets * (2 if self.characters else 1)

    def as_settings(self) -> dict[str, int]:
        return dict(zip(("word_ngrams", "character_ngrams", "buckets", "shortest_ngram"), self, strict=True))


class Linear:
    """A feature is `(1 + log(count)) * scale`; words and characters are each scaled to unit length."""

    def __init__(self, part: Part, labels: int) -> None:
        ngrams = Ngrams(
            part.number("word_ngrams", 1, LONGEST_NGRAM),
            part.number("character_ngrams", 0, LONGEST_NGRAM),
            part.number("buckets", 1, 2**28),
            part.number("shortest_ngram", 2, LONGEST_NGRAM) if "shortest_ngram" in part.settings else 2,
        )
        rows = part.array("rows", np.float32, ngrams.columns, 1 + labels)  # A scale, then weights.
        # In an adapted model few n-grams have weights, and the rest need not pass through the CPU's cache.
        weighted = rows[:, 1:].any(axis=1)
        places = np.where(weighted, np.cumsum(weighted) - 1, -1).astype(np.int32)
        self._weights = (
            tuple(ngrams),
            np.column_stack([rows[:, 0].view(np.int32), places]),
            np.ascontiguousarray(padded(rows[weighted, 1:])),
            part.array("bias", np.float32, labels),
            part.window(LARGEST_WINDOW),
        )

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        return in_pieces(lambda piece: _linear(*piece, *self._weights), batch, threads)  # type: ignore[arg-type]


class _Tally(NamedTuple):
    """A set whose slots hold a column and its count. It is empty between uses."""

    keys: NDArray[np.uint32]
    tallies: NDArray[np.uint16]
    slots: NDArray[np.uint32]
    counts: Floats


@step
def _slots_for(columns: int) -> int:
    """A power of two, and so large that probes rarely collide."""
    size = 8
    while size < 6 * columns:
        size *= 2
    return size


@kernel
def _room_to_tally(most: int) -> _Tally:
    size = _slots_for(most)
    return _Tally(
        np.zeros(size, np.uint32),
        np.zeros(size, np.uint16),
        np.empty(most + 1, np.uint32),
        np.empty(most, np.float32),
    )


@step
def _tally(columns: Int32s, room: _Tally) -> int:
    """Move the distinct columns to the front, write their damped counts, and return how many there are."""
    keys, tallies, slots, counts = room
    mask, distinct, one = np.uint32(_slots_for(len(columns)) - 1), np.uint64(0), np.uint32(1)
    for column in columns:
        key = np.uint32(column + 1)
        slot = key & mask
        while min(
            keys[slot], keys[slot] ^ key
        ):  # Neither empty nor the key, in one branch that is seldom taken.
            slot = np.uint32(slot + one) & mask
        slots[distinct] = slot
        distinct += np.uint64(keys[slot] == 0)
        keys[slot], tallies[slot] = key, min(tallies[slot] + 1, 65_535)
    for i in range(distinct):
        slot = slots[i]
        columns[i], count = keys[slot] - 1, tallies[slot]
        counts[i] = _DAMPED[count] if count < len(_DAMPED) else 1 + np.log(np.float32(count))
        keys[slot] = tallies[slot] = 0
    return int(np.int64(distinct))


@kernel
def tally(columns: Int32s) -> tuple[Int32s, Floats]:
    """Return the distinct columns in their order, and `1 + log(count)` for each. It overwrites its input."""
    room = _room_to_tally(len(columns))
    distinct = _tally(columns, room)
    return columns[:distinct], room.counts[:distinct]


@step
def _most_ngrams(bounds: Int32s, begin: int, end: int, ngrams: tuple[int, ...]) -> int:
    return int((end - begin) * ngrams[0] + (bounds[end] - bounds[begin] + 1) * max(ngrams[1] - 1, 0))


@step
def _list_ngrams(words: Words, begin: int, end: int, ngrams: tuple[int, ...], out: Int32s) -> int:
    longest_words, longest_characters, buckets, shortest = ngrams
    # Unsigned, because Numba checks every signed index for wrapping around.
    count, one = np.uint64(0), np.uint64(1)
    for first in range(begin, end):
        state = np.uint64(0)
        for at in range(first, min(first + longest_words, end)):
            state = pair(state, words.hashes[at])
            out[count] = bucket(state, buckets)
            count += one
    letters = words.letters[words.bounds[begin] : words.bounds[end]]
    for first in range(-1, len(letters) if longest_characters else -1):  # -1 is the space before them.
        state = extend(SEED, letters[first])
        for place in range(np.uint64(first + 1), np.uint64(min(first + longest_characters, len(letters)))):
            state = extend(state, letters[place])
            out[count] = buckets + bucket(state, buckets)
            count += np.uint64(np.int64(place) - first + 1 >= shortest)
    return int(np.int64(count))


@kernel
def count_ngrams(
    letters: Bytes, bounds: Int32s, hashes: Hashes, begin: int, end: int, ngrams: tuple[int, ...]
) -> tuple[Int32s, Floats]:
    """Return the distinct columns of some words' n-grams, and `1 + log(count)` for each."""
    columns = np.empty(_most_ngrams(bounds, begin, end, ngrams), np.int32)
    listed = _list_ngrams(Words(letters, bounds, hashes), begin, end, ngrams, columns)
    return tally(columns[:listed])


@step
def _add_block(
    columns: Int32s, counts: Floats, entries: Int32s, weights: Floats, sums: Floats, logits: Floats
) -> None:
    """Add the words' or the characters' part of a window's logits. It overwrites the first two arrays."""
    squares, weighted = 0.0, np.uint64(0)
    for i in range(len(columns)):
        column = np.uint32(columns[i])
        value, row = counts[i] * np.int32(entries[column, 0]).view(np.float32), entries[column, 1]
        squares += value * value
        columns[weighted], counts[weighted] = row, value
        weighted += np.uint64(row >= 0)
    sums[:] = 0
    for lane in range(0, len(sums), LANES):
        add_rows(weights, columns[:weighted], lane, counts, sums)
    for label in range(len(logits) if squares else 0):
        logits[label] += sums[label] / np.sqrt(squares)


@kernel
def _linear(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    normaliser: int,
    ngrams: tuple[int, ...],
    entries: Int32s,
    weights: Floats,
    bias: Floats,
    window: Window,
) -> Floats:
    """Each of `entries` has the bits of an n-gram's scale, and its row of `weights` or else -1."""
    _, longest = extent(starts, ends)
    words: Words = room_for(longest)
    folded, untracked = np.empty(MAX_GROWTH * longest, np.uint8), np.empty((0, 2), np.int32)
    columns, room = np.empty(0, np.int32), _room_to_tally(0)
    sums, logits = np.empty(weights.shape[1], np.float32), np.empty((len(starts), len(bias)), np.float32)
    by_window = np.empty((window_count(len(words.hashes), window), len(bias)), np.float32)
    for text in range(len(starts)):
        count = normalise(data[starts[text] : ends[text]], normaliser, words, 0, folded, untracked)
        windows = window_count(count, window)
        for index in range(windows):
            begin, end = window_range(count, window, index)
            most = _most_ngrams(words.bounds, begin, end, ngrams)
            if most > len(columns):
                columns, room = np.empty(2 * most, np.int32), _room_to_tally(2 * most)
            listed = _list_ngrams(words, begin, end, ngrams, columns)
            for column in columns[:listed]:
                prefetch(entries, column)
            distinct, split = _tally(columns[:listed], room), 0
            while split < distinct and columns[split] < ngrams[2]:  # Words come first, then characters.
                split += 1
            for label in range(len(bias)):
                by_window[index, label] = bias[label]
            for first, last in ((0, split), (split, distinct)):
                _add_block(
                    columns[first:last], room.counts[first:last], entries, weights, sums, by_window[index]
                )
        pool(by_window[:windows], window[2], logits[text])
    return logits
