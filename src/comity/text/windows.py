"""Reading a long text whole, in overlapping windows of equal size."""

import numpy as np

from comity.compiling import kernel, step
from comity.text.arrays import Floats, Int64s

SHARPNESS = 8.0
"""A text's logit is `log(mean(exp(SHARPNESS * z))) / SHARPNESS` over the logits `z` of its windows.

Unlike a maximum, this does not grow as more text of the same kind is added. Unlike a mean, it lets one toxic
window among hundreds decide: that window loses only `log(windows) / SHARPNESS`.
"""

LONG = 24
"""A text longer than so many windows is read in windows of half the size, to win back that loss: an insult
then shares its window with fewer polite words."""


@step
def _size_for(length: int, size: int) -> int:
    return (size + 1) // 2 if length > LONG * size else size


@step
def window_count(length: int, size: int) -> int:
    size = _size_for(length, size)
    overlap = size // 8
    return min(length, 1) if length <= size else (length - overlap - 1) // (size - overlap) + 1


@step
def window_range(length: int, size: int, index: int) -> tuple[int, int]:
    count, overlap = window_count(length, size), _size_for(length, size) // 8
    if count == 1:
        return 0, length
    return (length - overlap) * index // count, (length - overlap) * (index + 1) // count + overlap


@kernel
def windows(offsets: Int64s, size: int) -> tuple[Int64s, Int64s, Int64s]:
    """Cut each range of `offsets` into windows. Return their beginnings, their lengths and their offsets."""
    firsts = np.zeros(len(offsets), np.int64)
    for text in range(len(offsets) - 1):
        firsts[text + 1] = firsts[text] + window_count(offsets[text + 1] - offsets[text], size)
    begins, lengths = np.empty(firsts[-1], np.int64), np.empty(firsts[-1], np.int64)
    for text in range(len(offsets) - 1):
        for at in range(firsts[text], firsts[text + 1]):
            begin, end = window_range(offsets[text + 1] - offsets[text], size, at - firsts[text])
            begins[at], lengths[at] = offsets[text] + begin, end - begin
    return begins, lengths, firsts


@step
def pool(logits: Floats, out: Floats) -> None:
    """Join the logits of a text's windows into `out`. A text with no words has none, and gets NaN."""
    count = len(logits)
    for label in range(len(out)):
        top = logits[0, label] if count else np.float32(np.nan)
        if count > 1:
            total = 0.0
            for window in range(count):
                top = max(top, logits[window, label])
            for window in range(count):
                total += np.exp(SHARPNESS * (logits[window, label] - top))
            top += np.float32(np.log(total / count) / SHARPNESS)
        out[label] = top


@kernel
def pool_each(logits: Floats, firsts: Int64s) -> Floats:
    pooled = np.empty((len(firsts) - 1, logits.shape[1]), np.float32)
    for text in range(len(pooled)):
        pool(logits[firsts[text] : firsts[text + 1]], pooled[text])
    return pooled
