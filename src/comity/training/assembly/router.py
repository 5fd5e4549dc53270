"""The router in training. `comity.scorers.router` describes it."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from comity.compiling.kernels import kernel
from comity.model.logits import log_odds
from comity.scorers.router import EMBEDDING, describe
from comity.scorers.scorer import Part
from comity.text.arrays import Bytes, Floats, Hashes, Int64s
from comity.text.batch import Batch
from comity.text.hashing import bucket
from comity.text.tokenising.words import split_batch
from comity.training.data.examples import Examples
from comity.training.networks.learner import bag, floats, quantised, zero_table

_BUCKETS, _UNITS = 2**16, 32
_BATCH, _EPOCHS, _LEAST_STEPS = 128, 2, 200
_RATE = 0.005
_TABLE_REACH = 1.5  # Its rate times the steps. With ten times as much, it learns rare words' texts by heart.
_FLIP, _RANKING = 0.5, 0.25
_FAMILIAR_USES, _BITS_PER_WORD = 5, 24


def change(before: Floats, after: Floats, thresholds: Floats) -> Floats:
    """From 0 to 1: how far the verdict moves, and more if it flips.

    A little is added for the label that moves most, by Hellinger's distance, in which 0.001 to 0.02 is a real
    step, as it is for a ranking.
    """
    first, last = (expit((log_odds(each) - log_odds(thresholds)).max(axis=1)) for each in (before, after))
    overlap = np.sqrt(before * after) + np.sqrt((1 - before) * (1 - after))
    moved = np.abs(last - first) + _RANKING * np.sqrt(np.maximum(1 - overlap, 0)).max(axis=1)
    changes: Floats = np.minimum(moved + _FLIP * ((first >= 0.5) != (last >= 0.5)), 1).astype(np.float32)
    return changes


def familiar_words(train: Examples) -> Bytes:
    """Return a Bloom filter of the words that training met often enough to learn."""
    hashes = np.concatenate([split_batch(batch)[0].hashes for _, batch in train.pieces()])
    words, uses = np.unique(hashes, return_counts=True)
    familiar = words[uses >= _FAMILIAR_USES]
    bits = np.zeros(_BITS_PER_WORD * (len(familiar) + 1), bool)
    bits[_buckets(familiar, len(bits))] = True
    return np.packbits(bits, bitorder="little")


def fit_routers(
    batch: Batch,
    answers: Sequence[Floats],
    thresholds: Floats,
    familiar: Bytes,
    seed: int,
    context_bytes: int = 0,
) -> list[Part]:
    """From each stage's scores to a router for each but the last, which predicts how far the last differs.

    The earlier stages must not have trained on these texts, or they would agree too well on them.

    A text under `context_bytes` gives a transformer little context to read, so its answer there differs as
    often as elsewhere but is seldom better. The last router learns to discount those changes.
    """
    *earlier, last = answers
    changes = [change(scores, last, thresholds) for scores in earlier]
    if context_bytes:
        changes[-1] *= np.minimum((batch.ends - batch.starts) / context_bytes, 1)
    return [_fit(batch, *each, familiar, seed) for each in zip(earlier, changes, strict=True)]


def _fit(batch: Batch, scores: Floats, changes: Floats, familiar: Bytes, seed: int) -> Part:
    torch.manual_seed(seed)
    random, table = np.random.default_rng(seed), zero_table(_BUCKETS, EMBEDDING)
    nn.init.normal_(table.weight, std=0.01)
    hidden, output = nn.Linear(scores.shape[1] + 3 + EMBEDDING, _UNITS), nn.Linear(_UNITS, 1)
    steps = max(_LEAST_STEPS, _EPOCHS * batch.size // _BATCH)
    optimisers = [
        torch.optim.Adam([*hidden.parameters(), *output.parameters()], _RATE),
        torch.optim.SparseAdam(table.parameters(), _TABLE_REACH / steps),
    ]
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0.01, steps) for each in optimisers]
    words, offsets = split_batch(batch)
    described = _described(scores, *batch[:3], words.hashes, offsets, familiar)

    for rows in random.integers(batch.size, size=(steps, _BATCH)):
        words, offsets = split_batch(batch.take(rows))
        top = bag(table, _buckets(words.hashes, _BUCKETS), offsets[:-1], "max")
        logits = output(hidden(torch.cat([torch.from_numpy(described[rows]), top], dim=1)).relu())
        loss = nn.functional.binary_cross_entropy_with_logits(logits[:, 0], torch.from_numpy(changes[rows]))
        loss.backward()  # type: ignore[no-untyped-call]
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()

    scale, (word_rows,) = quantised(table.weight)
    first = floats(torch.cat([hidden.weight, hidden.bias[:, None]], dim=1))
    first[:, -1 - EMBEDDING : -1] *= scale
    last = floats(torch.cat([output.weight[0], output.bias]))
    return Part("router", {}, {"familiar": familiar, "word_rows": word_rows, "hidden": first, "output": last})


@kernel
def _described(
    scores: Floats,
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    hashes: Hashes,
    offsets: Int64s,
    familiar: Bytes,
) -> Floats:
    features = np.empty((len(scores), scores.shape[1] + 3), np.float32)
    for row in range(len(scores)):
        words = hashes[offsets[row] : offsets[row + 1]]
        describe(scores[row], data[starts[row] : ends[row]], words, familiar, features[row])
    return features


@kernel
def _buckets(hashes: Hashes, buckets: int) -> Int64s:
    return np.array([bucket(word, buckets) for word in hashes], np.int64)
