"""The router: a guess at how much later stages would change an answer.

A score alone cannot show where a stage is confidently wrong, as the screen is about negation and about hate
with no rude word. So the router also reads the words, through a small hashed table of its own. It also knows
the share of them that the screen seldom met in training, and the share of bytes outside ASCII.
"""

from typing import Any

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.scorers.scorer import Part
from comity.scorers.simd import LANES, add_rows, padded, pool_rows
from comity.scorers.threads import CALL_BYTES
from comity.text.arrays import Bytes, Floats, Hashes, Int8s, Int64s
from comity.text.batch import Batch
from comity.text.extent import extent
from comity.text.hashing import bucket
from comity.text.tokenising.splitting import Words, normalise, room_for
from comity.text.unicode import MAX_GROWTH

EMBEDDING = LANES
"""The width of a word's row."""


class Router:
    def __init__(self, part: Part, labels: int) -> None:
        if "familiar" in part.arrays:
            hidden = part.array("hidden", np.float32, None, labels + 3 + EMBEDDING + 1)
            familiar = part.array("familiar", np.uint8, None)
        else:  # Format 1 lacks the two shares.
            hidden = part.array("hidden", np.float32, None, labels + 1 + EMBEDDING + 1)
            hidden, familiar = np.insert(hidden, [labels + 1] * 2, 0, axis=1), np.zeros(1, np.uint8)
        self._weights: tuple[Any, ...] = (
            familiar,
            part.array("word_rows", np.int8, None, EMBEDDING),
            np.ascontiguousarray(padded(hidden.T)),
            part.array("output", np.float32, len(hidden) + 1),
        )

    def changes(self, batch: Batch, scores: Floats) -> Floats:
        """Return each text's expected change, from 0 to 1."""
        return _changes(*batch, scores, *self._weights)

    def gains(self, batch: Batch, scores: Floats) -> Floats:
        """Return each text's expected change for each byte that it would cost to read."""
        return self.changes(batch, scores) / costs(batch)


def costs(batch: Batch) -> Floats:
    return (batch.ends - batch.starts + CALL_BYTES).astype(np.float32)


@step
def missing(hashes: Hashes, words: Bytes) -> int:
    """Count the hashes that a Bloom filter, with one bit for each word, lacks."""
    known = 0
    for word in hashes:
        bit = bucket(word, 8 * len(words))
        known += words[bit >> 3] >> (bit & 7) & 1
    return len(hashes) - int(known)


@step
def describe(scores: Floats, text: Bytes, hashes: Hashes, familiar: Bytes, features: Floats) -> None:
    """Write a text's logits, the log of its size and the two shares, all at about unit scale."""
    for label in range(len(scores)):
        features[label] = np.log((scores[label] + 1e-5) / (1 - scores[label] + 1e-5)) / 4
    wide = 0
    for byte in text:
        wide += byte >> 7
    features[len(scores)] = np.log(len(text) + 1.0) / 2 - 2
    features[len(scores) + 1] = 3 * missing(hashes, familiar) / max(len(hashes), 1)
    features[len(scores) + 2] = wide / max(len(text), 1)


@kernel
def _changes(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    normaliser: int,
    scores: Floats,
    familiar: Bytes,
    word_rows: Int8s,
    hidden: Floats,
    output: Floats,
) -> Floats:
    """The last row of `hidden` and the last item of `output` are biases."""
    _, longest = extent(starts, ends)
    words: Words = room_for(longest)
    folded, untracked = np.empty(MAX_GROWTH * longest, np.uint8), np.empty((0, 2), np.int32)
    top, features = np.empty(EMBEDDING, np.int8), np.ones(len(hidden), np.float32)
    units, counting = np.empty(hidden.shape[1], np.float32), np.arange(len(hidden)).astype(np.int32)
    rows, unused = np.empty(len(words.hashes), np.int32), np.zeros(EMBEDDING, np.int32)
    changes = np.empty(len(starts), np.float32)

    for text in range(len(starts)):
        count = normalise(data[starts[text] : ends[text]], normaliser, words, 0, folded, untracked)
        top[:] = -128
        for word in range(count):
            rows[word] = bucket(words.hashes[word], len(word_rows))
        pool_rows(word_rows, rows[:count], 0, top, unused)
        describe(scores[text], data[starts[text] : ends[text]], words.hashes[:count], familiar, features)
        for column in range(EMBEDDING):
            features[scores.shape[1] + 3 + column] = top[column]
        units[:], logit = 0, output[-1]
        for unit in range(0, len(units), LANES):
            add_rows(hidden, counting, unit, features, units)
        for unit in range(len(output) - 1):
            logit += max(units[unit], np.float32(0)) * output[unit]
        changes[text] = 1 / (1 + np.exp(-logit)) if count else 0
    return changes
