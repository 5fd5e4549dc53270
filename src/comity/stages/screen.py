"""The screen: from UTF-8 to logits in one kernel.

A window is read as a set of words and a set of word pairs, so saying a thing again adds nothing. The first
columns of a word's row are pooled (max and mean) into a small MLP. The last ones, one per label, are summed
with the pairs' weights into a linear score. The logit is the sum of the two.
"""

import numpy as np

from comity.compiling import kernel, step
from comity.errors import ModelError
from comity.stages.embedding import Embedding
from comity.stages.lanes import LANES, add_scaled, add_to, padded, raise_to
from comity.stages.scorer import Part
from comity.text.arrays import Bytes, Floats, Hashes, Int8s, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.folding import MAX_GROWTH
from comity.text.hashing import bucket, pair
from comity.text.repair import read_tokens, scratch_for_repair
from comity.text.splitting import Words, normalise, room_for
from comity.text.subwords import MOST_SUBWORDS, sum_subwords
from comity.text.windows import pool, window_count, window_range

LARGEST_WINDOW = 256
"""So that a window's sum of int8 rows fits in int16."""
DAMPING = 4.0
"""The linear score is divided by `sqrt(distinct words + DAMPING)`."""

SET_SLOTS = 2048


class Screen:
    grain = 200_000

    def __init__(self, part: Part, labels: int) -> None:
        embedding = Embedding.of(part)
        pooled = len(embedding.scale) - labels
        if pooled < 1:
            raise ModelError("the screen's rows are too narrow for its labels")
        hidden = part.array("hidden", np.float32, 2 * pooled + 1, None)
        self._weights = (
            *embedding._replace(word_rows=padded(embedding.word_rows)),
            padded(part.array("pair_rows", np.int8, None, labels)),
            part.array("pair_scale", np.float32, labels),
            padded(hidden),
            part.array("output", np.float32, labels, hidden.shape[1] + 1),
            part.number("window", 1, LARGEST_WINDOW),
        )

    def logits(self, batch: Batch) -> Floats:
        return _screen(*batch, *self._weights)


@step
def _is_new(seen: Hashes, key: np.uint64) -> bool:
    """Add a key other than 0 to a set."""
    slot = bucket(key, SET_SLOTS)
    while (seen[slot] != 0) & (seen[slot] != key):
        slot = (slot + 1) & (SET_SLOTS - 1)
    new = seen[slot] == 0
    seen[slot] = key
    return bool(new)


@step
def distinct(
    tokens: Int32s, hashes: Hashes, buckets: int, seen: Hashes, firsts: Int32s, pairs: Int32s
) -> tuple[int, int]:
    """List each word's token once in `firsts`, and each pair's bucket once in `pairs`."""
    seen[:] = 0
    words = pair_count = 0
    previous = np.uint64(0)
    for token in tokens:
        key = np.uint64(token + 1) if token >= 0 else hashes[~token]
        firsts[words] = token
        words += _is_new(seen, key)
        pairs[pair_count] = bucket(pair(previous, key), buckets)
        pair_count += _is_new(seen, ~np.uint64(pairs[pair_count]))
        previous = key
    return words, pair_count


@step
def _accumulate(table: Int8s, row: int, top: Int8s, total: np.ndarray) -> None:
    for column in range(0, table.shape[1], LANES):
        raise_to(top, column, table, row * table.shape[1] + column)
        add_to(total, column, table, row * table.shape[1] + column)


@step
def _mlp(features: Floats, hidden: Floats, output: Floats, units: Floats, logits: Floats) -> None:
    """The last row of `hidden` and the last column of `output` are biases."""
    for unit in range(len(units)):
        units[unit] = hidden[-1, unit]
    for feature in range(len(features)):
        for unit in range(0, hidden.shape[1], LANES):
            add_scaled(units, unit, hidden, feature * hidden.shape[1] + unit, features[feature])
    for label in range(len(logits)):
        logit = output[label, -1]
        for unit in range(output.shape[1] - 1):
            logit += max(units[unit], np.float32(0)) * output[label, unit]
        logits[label] = logit


@kernel
def _screen(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    slots: Hashes,
    word_rows: Int8s,
    subword_rows: Int8s,
    subword_sizes: tuple[int, int],
    scale: Floats,
    pair_rows: Int8s,
    pair_scale: Floats,
    hidden: Floats,
    output: Floats,
    window: int,
) -> Floats:
    width, labels = len(scale), len(output)
    pooled = width - labels
    longest = 0
    for text in range(len(starts)):
        longest = max(longest, ends[text] - starts[text])
    words: Words = room_for(longest)
    folded, untracked = np.empty(MAX_GROWTH * longest, np.uint8), np.empty((0, 2), np.int32)
    rows, seen = np.empty(len(words.hashes), np.int32), np.empty(SET_SLOTS, np.uint64)
    tokens, repairing = np.empty(len(rows), np.int32), scratch_for_repair()
    firsts, pairs = np.empty(window + 1, np.int32), np.empty(window + 1, np.int32)
    scratch, subword_total = np.empty(MOST_SUBWORDS, np.int32), np.empty(width, np.int32)
    guessed, top = np.zeros((1, word_rows.shape[1]), np.int8), np.empty(word_rows.shape[1], np.int8)
    total, pair_total = np.empty(len(top), np.int16), np.empty(pair_rows.shape[1], np.int16)
    features, units = np.empty(2 * pooled, np.float32), np.empty(hidden.shape[1], np.float32)
    by_window = np.empty((window_count(len(rows), window), labels), np.float32)
    logits = np.empty((len(starts), labels), np.float32)

    for text in range(len(starts)):
        count = normalise(data[starts[text] : ends[text]], words, 0, folded, untracked)
        count = read_tokens(slots, words, 0, count, rows, repairing, tokens, 0)
        for index in range(window_count(count, window)):
            begin, end = window_range(count, window, index)
            size, pair_count = distinct(tokens[begin:end], words.hashes, len(pair_rows), seen, firsts, pairs)

            top[:], total[:], pair_total[:] = -128, 0, 0
            for i in range(pair_count):
                for column in range(0, len(pair_total), LANES):
                    add_to(pair_total, column, pair_rows, pairs[i] * len(pair_total) + column)
            for i in range(size):
                token = firsts[i]
                if token >= 0:
                    _accumulate(word_rows, token, top, total)
                    continue
                word = words.letters[words.bounds[~token] : words.bounds[~token + 1] - 1]
                ngrams = sum_subwords(word, subword_sizes, subword_rows, scratch, subword_total)
                for column in range(width):
                    guessed[0, column] = np.rint(
                        np.float32(subword_total[column]) / np.float32(max(ngrams, 1))
                    )
                _accumulate(guessed, 0, top, total)

            for column in range(pooled):
                features[column] = top[column] * scale[column]
                features[pooled + column] = total[column] * scale[column] / np.float32(size)
            _mlp(features, hidden, output, units, by_window[index])
            for label in range(labels):
                linear = total[pooled + label] * scale[pooled + label] + pair_total[label] * pair_scale[label]
                by_window[index, label] += linear / np.sqrt(size + DAMPING)
        pool(by_window[: window_count(count, window)], logits[text])
    return logits
