"""The router in training. `comity.scorers.router` describes it."""

import numpy as np
import torch
from torch import nn

from comity.compiling import kernel
from comity.scorers.router import describe
from comity.scorers.scorer import Part
from comity.scorers.simd import LANES
from comity.text.arrays import Floats, Hashes, Int64s
from comity.text.batch import Batch
from comity.text.hashing import bucket
from comity.text.words import split_batch
from comity.training.networks.learner import bag, floats, quantised, zero_table

_BUCKETS, _UNITS = 2**16, 32
_BATCH, _EPOCHS, _LEAST_STEPS = 128, 6, 200
_RATE, _TABLE_RATE = 0.005, 0.02
_FLIP = 0.5


def change(before: Floats, after: Floats, thresholds: Floats) -> Floats:
    """From 0 to 1: how far the score moves on the label where it moves most, and more if a verdict flips.

    The distance is Hellinger's, in which 0.001 to 0.02 is a real step, as it is for a ranking.
    """
    overlap = np.sqrt(before * after) + np.sqrt((1 - before) * (1 - after))
    moved = np.sqrt(np.maximum(1 - overlap, 0))
    flipped = (before >= thresholds) != (after >= thresholds)
    changes: Floats = np.minimum(moved + _FLIP * flipped, 1).max(axis=1).astype(np.float32)
    return changes


def fit_router(batch: Batch, scores: Floats, changes: Floats, seed: int) -> Part:
    """The stages must not have trained on these comments, or they would agree too well on them."""
    torch.manual_seed(seed)
    random, table = np.random.default_rng(seed), zero_table(_BUCKETS, LANES)
    nn.init.normal_(table.weight, std=0.01)
    hidden, output = nn.Linear(scores.shape[1] + 1 + LANES, _UNITS), nn.Linear(_UNITS, 1)
    optimisers = [
        torch.optim.Adam([*hidden.parameters(), *output.parameters()], _RATE),
        torch.optim.SparseAdam(table.parameters(), _TABLE_RATE),
    ]
    steps = max(_LEAST_STEPS, _EPOCHS * batch.size // _BATCH)
    schedules = [torch.optim.lr_scheduler.LinearLR(each, 1, 0.01, steps) for each in optimisers]
    described = _described(scores, batch.ends - batch.starts)

    for rows in random.integers(batch.size, size=(steps, _BATCH)):
        words, offsets = split_batch(batch.take(rows))
        top = bag(table, _buckets(words.hashes), offsets[:-1], "max")
        logits = output(hidden(torch.cat([torch.from_numpy(described[rows]), top], dim=1)).relu())
        loss = nn.functional.binary_cross_entropy_with_logits(logits[:, 0], torch.from_numpy(changes[rows]))
        loss.backward()  # type: ignore[no-untyped-call]
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()

    scale, (word_rows,) = quantised(table.weight)
    first = floats(torch.cat([hidden.weight, hidden.bias[:, None]], dim=1))
    first[:, -1 - LANES : -1] *= scale
    last = floats(torch.cat([output.weight[0], output.bias]))
    return Part("router", {}, {"word_rows": word_rows, "hidden": first, "output": last})


@kernel
def _described(scores: Floats, sizes: Int64s) -> Floats:
    features = np.empty((len(scores), scores.shape[1] + 1), np.float32)
    for row in range(len(scores)):
        describe(scores[row], sizes[row], features[row])
    return features


@kernel
def _buckets(hashes: Hashes) -> Int64s:
    return np.array([bucket(word, _BUCKETS) for word in hashes])
