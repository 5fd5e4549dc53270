"""Sharing work among threads. Kernels and ONNX Runtime run without the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from comity.text.arrays import Floats
from comity.text.batch import Batch

Item = TypeVar("Item")
T = TypeVar("T")

CALL_BYTES = 60
"""What a stage spends on a comment beyond its text, as so many bytes of text.

Stored routing thresholds are in this unit, so another value would change every model's routes.
"""

_PIECE_BYTES = 100_000  # A millisecond or two of a kernel's work, which is worth starting a thread for.
_PIECES_PER_THREAD = 4


def each(work: Callable[[Item], T], items: Sequence[Item], threads: int) -> list[T]:
    """A free thread takes the next item, so the costliest should come first."""
    if threads == 1 or len(items) < 2:
        return list(map(work, items))
    # A pool for each call costs little, and leaves no threads to go missing after a fork.
    with ThreadPoolExecutor(min(threads, len(items))) as pool:
        return list(pool.map(work, items))


def pieces(batch: Batch, threads: int) -> list[Batch]:
    """Cut a batch into runs of comments that cost a kernel alike. A small one stays whole."""
    if threads == 1 or batch.size < 2:
        return [batch]
    costs = np.cumsum(batch.ends - batch.starts + CALL_BYTES)
    turns = min(int(costs[-1]) // (threads * _PIECE_BYTES), _PIECES_PER_THREAD)
    count = turns * threads or int(costs[-1]) // _PIECE_BYTES
    cuts = np.searchsorted(costs, np.arange(1, count) * costs[-1] // max(count, 1)).tolist()
    return [batch.take(slice(*rows)) for rows in pairwise(sorted({0, *cuts, batch.size}))]


def in_pieces(work: Callable[[Batch], Floats], batch: Batch, threads: int) -> Floats:
    """Run a kernel that gives a row for each comment."""
    answers = each(work, pieces(batch, threads), threads)
    return answers[0] if len(answers) == 1 else np.concatenate(answers)
