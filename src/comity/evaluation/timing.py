"""How fast a detector is: one comment at a time, and in a batch."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from itertools import pairwise
from time import perf_counter
from typing import TypeVar

import numpy as np

from comity.detector import Detector
from comity.errors import InputError

TRIALS = 10
LATENCY_COMMENTS = 500

_Item = TypeVar("_Item", bound=Sized)


@dataclass(frozen=True)
class Latency:
    """The time of one call on one comment."""

    mean_ms: float
    std_ms: float
    """The standard deviation of the trials' means."""
    median_ms: float
    p99_ms: float
    """Like the median, this is over every call of every trial."""
    trials: int
    comments: int
    """The comments that each trial scored."""


def latency(detector: Detector, texts: Sequence[str], *, comments: int = LATENCY_COMMENTS) -> Latency:
    """Time `detector.score` in 10 trials, each on the same `comments` of the texts.

    The sample depends on the texts alone, so detectors that are timed on the same texts can be compared.
    """
    return call_latency(detector.score, fair_sample(texts, comments))


def call_latency(score: Callable[[str], object], texts: Sequence[str]) -> Latency:
    """Time any scorer on each of the texts, in 10 trials that follow an untimed one."""
    if not len(texts):
        raise InputError("There are no comments to time.")
    ms = np.empty((1 + TRIALS, len(texts)))
    for trial in ms:
        for index, text in enumerate(texts):
            start = perf_counter()
            score(text)
            trial[index] = (perf_counter() - start) * 1000
    means = ms[1:].mean(axis=1)
    median, p99 = np.percentile(ms[1:], [50, 99]).tolist()
    return Latency(float(means.mean()), float(means.std(ddof=1)), median, p99, TRIALS, len(texts))


def median_seconds(job: Callable[[], object], *, seconds: float = 2.0, runs: int = 3) -> float:
    """Return a job's median time, over at least `runs` runs and `seconds` in all. Warm it up first."""
    times: list[float] = []
    end = perf_counter() + seconds
    while len(times) < runs or perf_counter() < end:
        start = perf_counter()
        job()
        times.append(perf_counter() - start)
    return float(np.median(times))


def fair_sample(items: Sequence[_Item], count: int, size: Callable[[_Item], int] = len) -> list[_Item]:
    """Draw one item from each of `count` equal groups of like size, and shuffle them.

    Time follows length, and comments' lengths have a long tail that a plain small sample gets wrong.
    """
    if count < 1:
        raise InputError(f"A sample needs 1 or more comments, not {count}.")
    by_size = sorted(items, key=size)
    count = min(count, len(by_size))
    chance = random.Random(0)
    edges = [group * len(by_size) // count for group in range(count)] + [len(by_size)]
    drawn = [by_size[chance.randrange(start, end)] for start, end in pairwise(edges)]
    chance.shuffle(drawn)
    return drawn
