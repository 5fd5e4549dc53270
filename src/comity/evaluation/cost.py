"""What it costs to run a model: time, memory, and each stage's share."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from comity.detector import load
from comity.errors import InputError
from comity.evaluation.timing import LATENCY_COMMENTS, Latency, fair_sample, latency, median_seconds
from comity.model import storage
from comity.model.cascade import Cascade
from comity.text.batch import batches

BATCH_COMMENTS = 10_000
SECONDS = 2.0
"""A batch is scored again and again until this much time has passed."""
_WARM_UP_COMMENTS = 500


@dataclass(frozen=True)
class Throughput:
    comments_per_second: float
    comments: int
    mean_characters: float


@dataclass(frozen=True)
class StageShare:
    answered: float
    """The share of the batch's comments that the stage answered."""
    time: float
    """Its share of the batch's time."""


@dataclass(frozen=True)
class Cost:
    model: str
    threads: int
    latency: Latency
    throughput: Throughput
    peak_memory_mb: float | None
    """The most that this process has held. None where the system does not say."""
    peak_memory_before_mb: float | None
    """The same before the model was loaded, which is what holding the comments took."""
    stages: dict[str, StageShare]


def measure_cost(
    model: str, texts: Sequence[str], *, threads: int | None = None, comments: int = LATENCY_COMMENTS
) -> Cost:
    """Load a model and time it. `comments` is the sample for latency."""
    if not texts:
        raise InputError("There are no comments to time.")
    batch = fair_sample(texts, BATCH_COMMENTS)
    memory_before = _peak_memory_mb()
    detector = load(model, threads=threads)
    threads = detector.threads
    answered = Counter(result.stage for result in detector.stream(batch))  # This is also the warm-up.
    whole = median_seconds(lambda: detector.predict_proba(batch), seconds=SECONDS, runs=1)
    one = latency(detector, texts, comments=comments)
    memory = _peak_memory_mb()  # Before the shortened cascades load the weights a second time.

    so_far = [whole]
    for cascade in reversed(_shortened(model)):
        _run(cascade, batch[:_WARM_UP_COMMENTS], threads)
        taken = median_seconds(partial(_run, cascade, batch, threads), seconds=SECONDS, runs=1)
        so_far.insert(0, min(taken, so_far[0]))
    times = dict.fromkeys(detector.stages, 0.0)
    for name, share in zip(detector.stages, np.diff(so_far, prepend=0) / whole, strict=True):
        times[name] += float(share)
    return Cost(
        model=model,
        threads=threads,
        latency=one,
        throughput=Throughput(len(batch) / whole, len(batch), sum(map(len, batch)) / len(batch)),
        peak_memory_mb=memory,
        peak_memory_before_mb=memory_before,
        stages={name: StageShare(answered[name] / len(batch), time) for name, time in times.items()},
    )


def _shortened(model: str) -> list[Cascade]:
    """Return the cascade cut off after each stage but the last."""
    folder, mode = storage.locate(model)
    stored = storage.read(folder)
    return [stored.cascade(mode, stages=count + 1) for count in range(len(stored.modes[mode]))]


def _run(cascade: Cascade, texts: Sequence[str], threads: int) -> None:
    for batch in batches(texts):
        cascade.run(batch, threads)


def _peak_memory_mb() -> float | None:
    if sys.platform == "linux":
        # Not getrusage, which here counts the peak of the process that started this one.
        peak = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
        return int(peak[1]) * 1024 / 1e6 if peak else None
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return None
