"""Reading a long text whole, in overlapping windows of equal size."""

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Floats, Int64s

Window = tuple[int, int, float]
"""A window's size, the number of windows from which they are half that size, and the sharpness of pooling.

A text's logit is `log(mean(exp(sharpness * z))) / sharpness` over the logits `z` of its windows. Unlike a
maximum, this does not grow as more text of the same kind is added. Unlike a mean, it lets one toxic window
among hundreds decide: that window loses only `log(windows) / sharpness`. Halving the windows of a long text
wins back that loss, since an insult then shares its window with fewer polite words.
"""

HALVED_FROM, SHARPNESS = 24, 8.0


def window_of(size: int) -> Window:
    return size, HALVED_FROM, SHARPNESS


def as_settings(window: Window) -> dict[str, float]:
    return dict(zip(("window", "halved_from", "sharpness"), window, strict=True))


@step
def _size_for(length: int, window: Window) -> int:
    size, halved_from, _ = window
    return (size + 1) // 2 if length > halved_from * size else size


@step
def window_count(length: int, window: Window) -> int:
    size = _size_for(length, window)
    overlap = size // 8
    return min(length, 1) if length <= size else (length - overlap - 1) // (size - overlap) + 1


@step
def window_range(length: int, window: Window, index: int) -> tuple[int, int]:
    count, overlap = window_count(length, window), _size_for(length, window) // 8
    if count == 1:
        return 0, length
    return (length - overlap) * index // count, (length - overlap) * (index + 1) // count + overlap


@kernel
def windows(offsets: Int64s, window: Window) -> tuple[Int64s, Int64s, Int64s]:
    """Cut each range of `offsets` into windows. Return their beginnings, their lengths and their offsets."""
    firsts = np.zeros(len(offsets), np.int64)
    for text in range(len(offsets) - 1):
        firsts[text + 1] = firsts[text] + window_count(offsets[text + 1] - offsets[text], window)
    begins, lengths = np.empty(firsts[-1], np.int64), np.empty(firsts[-1], np.int64)
    for text in range(len(offsets) - 1):
        for at in range(firsts[text], firsts[text + 1]):
            begin, end = window_range(offsets[text + 1] - offsets[text], window, at - firsts[text])
            begins[at], lengths[at] = offsets[text] + begin, end - begin
    return begins, lengths, firsts


@step
def pool(logits: Floats, sharpness: float, out: Floats) -> None:
    """Join the logits of a text's windows into `out`. A text with no words has none, and gets NaN."""
    count = len(logits)
    for label in range(len(out)):
        top = logits[0, label] if count else np.float32(np.nan)
        if count > 1:
            total = 0.0
            for window in range(count):
                top = max(top, logits[window, label])
            for window in range(count):
                total += np.exp(sharpness * (logits[window, label] - top))
            top += np.float32(np.log(total / count) / sharpness)
        out[label] = top


@kernel
def pool_each(logits: Floats, firsts: Int64s, window: Window) -> Floats:
    pooled = np.empty((len(firsts) - 1, logits.shape[1]), np.float32)
    for text in range(len(pooled)):
        pool(logits[firsts[text] : firsts[text + 1]], window[2], pooled[text])
    return pooled
