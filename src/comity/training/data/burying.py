"""A scorer's last round, in which short comments are buried among clean ones and keep their verdicts.

Real long comments teach that one rude sentence counts for less. Unchecked, polite text would excuse abuse.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from comity.training.data.examples import Examples, concatenated

_TOXIC_SHARE = 0.35
_CLEAN, _TOXIC = 0.1, 0.5
_LONGEST_BURIED = 120  # In bytes, as are the next two lines.
_SHORTEST_AROUND, _LONGEST_AROUND = 30, 400
_LEAST_ADDED, _MOST_ADDED = 100, 400
_NEAR = 2000  # So many clean rows on, the source and so the language are likely to be the same.


def last_round(train: Examples, count: int, buried: float, seed: int) -> Examples:
    """Draw up to `count` rows by weight. The share `buried` are short ones, set among clean ones."""
    random, count = np.random.default_rng(seed), min(count, len(train))
    odds = train.weights.astype(np.float64)
    train = train.take(np.sort(random.choice(len(train), len(train), p=odds / odds.sum())))
    sizes, tops = train.batch.ends - train.batch.starts, np.fmax.reduce(train.targets, axis=1)
    clean = np.flatnonzero((tops < _CLEAN) & (sizes >= _SHORTEST_AROUND) & (sizes <= _LONGEST_AROUND))
    parts = []
    for kind, share in ((tops >= _TOXIC, _TOXIC_SHARE), (tops < _CLEAN, 1 - _TOXIC_SHARE)):
        short = np.flatnonzero(kind & (sizes <= _LONGEST_BURIED))
        if len(short) and len(clean):
            rows = random.choice(short, int(count * buried * share))
            # Only the highest label is kept. With the others too, real long comments rank worse.
            targets = np.where(train.targets[rows] == tops[rows, None], train.targets[rows], np.nan)
            texts = [_among(train, row, clean, random) for row in rows]
            parts.append(replace(train.take(rows), targets=targets).with_texts(texts))
    plain = train.take(random.choice(len(train), count - sum(map(len, parts)), replace=False))
    return concatenated([plain.with_texts(plain.originals.tolist()), *parts])


def _among(train: Examples, row: int, clean: NDArray[np.intp], random: np.random.Generator) -> str:
    first = np.searchsorted(clean, row) if random.random() < 0.5 else random.integers(len(clean))
    around = clean[(first + random.integers(_NEAR, size=_MOST_ADDED // _SHORTEST_AROUND)) % len(clean)]
    added = np.cumsum(train.batch.ends[around] - train.batch.starts[around])
    around = around[: max(1, np.searchsorted(added, random.integers(_LEAST_ADDED, _MOST_ADDED)))]
    return " ".join(train.originals[np.insert(around, random.integers(len(around) + 1), row)])
