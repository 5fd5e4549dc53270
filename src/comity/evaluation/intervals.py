"""Figures with 95% intervals: by bootstrap, or Wilson's for a share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from comity.text.arrays import Doubles

RESAMPLES = 500
_BLOCK_CELLS = 250_000  # Resamples are drawn in blocks that fit in the processor's cache.

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float | None
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        """For a difference: whether it is larger than the sampling noise."""
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


def share(chosen: Flags, among: Flags, weights: Doubles) -> Estimate:
    """Return the weighted share of the rows `among` that are `chosen`.

    The interval is Wilson's, which unlike a bootstrap does not shrink to nothing at 0 of 10 or 10 of 10.
    """
    if not (total := weights[among].sum()):
        return Estimate(None, None, None)
    value = float(weights[among & chosen].sum() / total)
    effective_size = 1 / float(np.square(weights[among] / total).sum())  # Kish's.
    return Estimate(value, *wilson(value, effective_size))


def wilson(value: float, size: float) -> tuple[float, float]:
    """Return the ends of the interval of a share, in a sample of this size."""
    z2 = 1.96**2 / size
    margin = (z2 * value * (1 - value) + z2**2 / 4) ** 0.5
    low, high = ((value + z2 / 2 + side * margin) / (1 + z2) for side in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def bootstrap(
    statistic: Callable[[Doubles], Doubles], weights: Doubles, resamples: int, seed: int
) -> Doubles:
    """Return the statistic of the data and then of each resample, along the last axis."""
    return np.concatenate([statistic(block) for block in _resampled(weights, resamples, seed)], axis=-1)


def _resampled(weights: Doubles, resamples: int, seed: int) -> Iterator[Doubles]:
    yield weights[None]
    random, rows = np.random.default_rng(seed), len(weights)
    block = max(1, _BLOCK_CELLS // max(rows, 1))
    for done in range(0, resamples if rows else 0, block):
        draws = random.integers(rows, size=(min(block, resamples - done), rows))
        yield np.stack([np.bincount(draw, minlength=rows) for draw in draws]) * weights


def centred(samples: Doubles) -> Estimate:
    """For calibration error, which resampling biases upwards: centre the resamples on the data's figure."""
    resampled = samples[1:][~np.isnan(samples[1:])]
    if resampled.size:
        resampled = np.clip(resampled - np.median(resampled) + samples[0], 0, 1)
    return estimate(np.r_[samples[0], resampled])


def estimate(samples: Doubles) -> Estimate:
    """Return the figure and the percentile interval of what `bootstrap` gave."""
    if np.isnan(samples[0]):
        return Estimate(None, None, None)
    # A resample may miss every positive of a rare label, and then says nothing about it.
    resampled = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist() if resampled.size else (None, None)
    return Estimate(float(samples[0]), low, high)
