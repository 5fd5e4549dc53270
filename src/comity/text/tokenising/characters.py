"""Normalised text as bytes, for the networks that read characters. Byte 0 is padding."""

import numpy as np

from comity.compiling.kernels import kernel
from comity.text.arrays import Bytes, Int32s, Int64s
from comity.text.extent import extent

SPELLING_BYTES = 16
"""How much of a word a network that reads spellings sees."""


@kernel
def gather_characters(begins: Int64s, lengths: Int64s, letters: Bytes) -> Int32s:
    """Return the (windows, longest) bytes of windows that are counted in bytes."""
    _, longest = extent(begins, begins + lengths)
    characters = np.zeros((len(begins), longest), np.int32)
    for window in range(len(begins)):
        for position in range(lengths[window]):
            characters[window, position] = letters[begins[window] + position]
    return characters


@kernel
def gather_spellings(begins: Int64s, lengths: Int64s, letters: Bytes, bounds: Int32s) -> Int32s:
    """Return the (windows, longest, SPELLING_BYTES) bytes of windows that are counted in words."""
    _, longest = extent(begins, begins + lengths)
    spellings = np.zeros((len(begins), longest, SPELLING_BYTES), np.int32)
    for window in range(len(begins)):
        for position in range(lengths[window]):
            word = begins[window] + position
            for i in range(min(SPELLING_BYTES, bounds[word + 1] - bounds[word] - 1)):
                spellings[window, position, i] = letters[bounds[word] + i]
    return spellings
