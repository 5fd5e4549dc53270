"""The screen: from UTF-8 to logits in one kernel.

A window is read as a set of words and a set of word pairs, so saying a thing again adds nothing. The first
columns of a word's row are pooled (max and mean) into a small MLP. The last ones, one per label, are summed
with the pairs' weights into a linear score. The logit is the sum of the two.
"""

from typing import Any, NamedTuple

import numpy as np

from comity.compiling.kernels import kernel, prefetch, step
from comity.errors import ModelError
from comity.scorers.embedding import Embedding
from comity.scorers.scorer import Part
from comity.scorers.simd import (
    LANES,
    WIDE_LANES,
    WIDEST_LANES,
    add_rows,
    add_widest_rows,
    aligned,
    padded,
    pool_rows,
    pool_wide_rows,
)
from comity.scorers.threads import in_pieces
from comity.text.arrays import Bytes, Floats, Hashes, Int8s, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.extent import extent
from comity.text.hashing import bucket, pair
from comity.text.tokenising.repair import read_tokens, scratch_for_repair
from comity.text.tokenising.splitting import Words, normalise, room_for
from comity.text.tokenising.subwords import MOST_SUBWORDS, subwords
from comity.text.unicode import MAX_GROWTH
from comity.text.windows import Window, pool, window_count, window_range

LARGEST_WINDOW = 256
DAMPING = 4.0
"""The linear score is divided by `sqrt(distinct words + DAMPING)`."""

SLOTS_PER_TOKEN = 16
"""A window's words and pairs fill at most an eighth of a set, so that probes rarely collide."""
_REPEATED = -(2**31)


class _Weights(NamedTuple):
    slots: Hashes
    word_rows: Int8s
    subword_rows: Int8s
    subword_sizes: tuple[int, int]
    scale: Floats
    pair_rows: Int8s
    pair_scale: Floats
    hidden: Floats  # (features + 1, units), where the last row is the bias
    output: Floats  # (units + 1, labels), likewise


class _Scratch(NamedTuple):
    seen: Hashes
    tokens: Int32s
    pairs: Int32s
    rows: Int32s
    counting: Int32s  # 0, 1, 2, ...
    guessed: Int8s  # A row for each unknown word.
    top: Int8s
    total: Int32s
    features: Floats
    units: Floats
    deep: Floats


class Screen:
    def __init__(self, part: Part, labels: int) -> None:
        embedding = Embedding.of(part)
        pooled = len(embedding.scale) - labels
        if pooled < 1:
            raise ModelError("the screen's rows are too narrow for its labels")
        hidden = part.array("hidden", np.float32, 2 * pooled + 1, None)
        output = part.array("output", np.float32, labels, hidden.shape[1] + 1)
        self._weights = (
            *embedding._replace(
                word_rows=padded(embedding.word_rows), subword_rows=padded(embedding.subword_rows)
            ),
            padded(part.array("pair_rows", np.int8, None, labels)),
            part.array("pair_scale", np.float32, labels),
            aligned(padded(hidden, WIDEST_LANES)),
            aligned(padded(output.T)),
        )
        self._window = part.window(LARGEST_WINDOW)

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        # A plain tuple, since Numba takes microseconds to recognise a named one.
        return in_pieces(lambda piece: _screen(*piece, self._weights, self._window), batch, threads)


@step
def _is_new(seen: Hashes, key: np.uint64) -> bool:
    """Add a key other than 0 to a set."""
    slot = np.uint64(bucket(key, len(seen)))
    while min(seen[slot], seen[slot] ^ key):  # Neither empty nor the key, in one branch that is seldom taken.
        slot = (slot + np.uint64(1)) % np.uint64(len(seen))
    new = seen[slot] == 0
    seen[slot] = key
    return bool(new)


@step
def distinct(
    tokens: Int32s, hashes: Hashes, buckets: int, seen: Hashes, firsts: Int32s, pairs: Int32s
) -> tuple[int, int]:
    """List each word's token once in `firsts`, and each pair's bucket once in `pairs`."""
    seen[:] = 0
    previous = np.uint64(0)
    for at in range(len(tokens)):
        token = tokens[at]
        key = np.uint64(token + 1) if token >= 0 else hashes[~token]
        both = bucket(pair(previous, key), buckets)
        firsts[at] = token if _is_new(seen, key) else _REPEATED
        pairs[at] = both if _is_new(seen, ~np.uint64(both)) else _REPEATED
        previous = key
    return _without_repeats(firsts[: len(tokens)]), _without_repeats(pairs[: len(tokens)])


@step
def _without_repeats(items: Int32s) -> int:
    """Kept apart from the look-ups, which would otherwise stall on these data-dependent stores."""
    count = np.uint64(0)
    for item in items:
        items[count] = item
        count += np.uint64(item != _REPEATED)
    return int(np.int64(count))


@step
def _pool(table: Int8s, rows: Int32s, s: _Scratch, afresh: bool) -> None:
    for column in range(0, table.shape[1] if afresh else 0):
        s.top[column], s.total[column] = -128, 0
    wide = table.shape[1] - table.shape[1] % WIDE_LANES
    for column in range(0, wide, WIDE_LANES):
        pool_wide_rows(table, rows, column, s.top, s.total)
    for column in range(wide, table.shape[1], LANES):
        pool_rows(table, rows, column, s.top, s.total)


@step
def _pool_words(words: Words, tokens: Int32s, w: _Weights, s: _Scratch) -> None:
    """Leave the maximum and the sum of the tokens' rows in the scratch. The tokens are overwritten."""
    known = unknown = 0
    for token in tokens:
        if token >= 0:
            tokens[known] = token
            known += 1
            continue
        word = words.letters[words.bounds[~token] : words.bounds[~token + 1] - 1]
        count = subwords(word, w.subword_sizes[0], w.subword_sizes[1], len(w.subword_rows), s.rows)
        _pool(w.subword_rows, s.rows[:count], s, True)
        share = np.float32(1 / max(count, 1))
        for column in range(len(s.total)):
            s.guessed[unknown, column] = np.rint(np.float32(s.total[column]) * share)
        unknown += 1
    _pool(w.word_rows, tokens[:known], s, True)
    _pool(s.guessed, s.counting[:unknown], s, False)


@step
def _mlp(w: _Weights, s: _Scratch) -> None:
    units = len(w.output) - 1
    for unit in range(len(s.units)):
        s.units[unit] = w.hidden[-1, unit]
    for unit in range(0, len(s.units), WIDEST_LANES):
        add_widest_rows(w.hidden, s.counting[: len(s.features)], unit, s.features, s.units)
    for unit in range(units):
        # As `max`, this would become a masked store, which is slow on AMD's CPUs.
        s.units[unit] = (s.units[unit] + abs(s.units[unit])) * np.float32(0.5)
    for label in range(len(s.deep)):
        s.deep[label] = w.output[-1, label]
    for label in range(0, len(s.deep), LANES):
        add_rows(w.output, s.counting[:units], label, s.units, s.deep)


@step
def _window(words: Words, tokens: Int32s, w: _Weights, s: _Scratch, logits: Floats) -> None:
    for token in tokens:
        prefetch(w.word_rows, max(token, 0))
    seen = s.seen[: SLOTS_PER_TOKEN * len(tokens)]
    size, pairs = distinct(tokens, words.hashes, len(w.pair_rows), seen, s.tokens, s.pairs)
    for row in s.pairs[:pairs]:
        prefetch(w.pair_rows, row)
    pooled, share = len(s.features) // 2, np.float32(1 / size)
    _pool_words(words, s.tokens[:size], w, s)
    for column in range(pooled):
        s.features[column] = np.float32(s.top[column]) * w.scale[column]
        s.features[pooled + column] = np.float32(s.total[column]) * w.scale[column] * share
    for label in range(len(logits)):
        logits[label] = s.total[pooled + label] * w.scale[pooled + label]
    _mlp(w, s)
    _pool(w.pair_rows, s.pairs[:pairs], s, True)
    damping = 1 / np.sqrt(size + DAMPING)
    for label in range(len(logits)):
        linear = logits[label] + s.total[label] * w.pair_scale[label]
        logits[label] = s.deep[label] + linear * damping


@step
def _text(
    words: Words, tokens: Int32s, window: Window, w: _Weights, s: _Scratch, by_window: Floats, logits: Floats
) -> None:
    count = window_count(len(tokens), window)
    for index in range(count):
        begin, end = window_range(len(tokens), window, index)
        _window(words, tokens[begin:end], w, s, by_window[index])
    pool(by_window[:count], window[2], logits)


@kernel
def _screen(
    data: Bytes, starts: Int64s, ends: Int64s, normaliser: int, weights: tuple[Any, ...], window: Window
) -> Floats:
    w, (_, longest) = _Weights(*weights), extent(starts, ends)
    words: Words = room_for(longest)
    folded, untracked = np.empty(MAX_GROWTH * longest, np.uint8), np.empty((0, 2), np.int32)
    rows, tokens = np.empty(len(words.hashes), np.int32), np.empty(len(words.hashes), np.int32)
    labels, width, repairing = len(w.pair_scale), w.word_rows.shape[1], scratch_for_repair()
    size = window[0]
    s = _Scratch(
        np.empty(SLOTS_PER_TOKEN * size, np.uint64),
        np.empty(size + 1, np.int32),
        np.empty(size + 1, np.int32),
        np.empty(MOST_SUBWORDS, np.int32),
        np.arange(max(size, len(w.hidden), len(w.output))).astype(np.int32),
        np.empty((size, width), np.int8),
        np.empty(width, np.int8),
        np.empty(width, np.int32),
        np.empty(len(w.hidden) - 1, np.float32),
        np.empty(w.hidden.shape[1], np.float32),
        np.empty(w.output.shape[1], np.float32),
    )
    by_window = np.empty((window_count(len(rows), window), labels), np.float32)
    logits = np.empty((len(starts), labels), np.float32)
    for text in range(len(starts)):
        count = normalise(data[starts[text] : ends[text]], normaliser, words, 0, folded, untracked)
        count = read_tokens(w.slots, words, 0, count, rows, repairing, tokens, 0)
        _text(words, tokens[:count], window, w, s, by_window, logits[text])
    return logits
