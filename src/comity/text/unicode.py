"""UTF-8 in kernels, and the tables of code points that scripts/build_folds.py makes from Unicode's data."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load_file

from comity.compiling.kernels import step
from comity.text.arrays import Bytes

MAX_GROWTH = 4
"""A table replaces a character with at most this many times as many bytes."""
SET_APART = 0xFF
"""The entry of a character that is kept, with a space on each side."""


def read_table(name: str) -> dict[str, NDArray[Any]]:
    """`blocks[block_of[point >> 7], point & 127]` is `offset << 8 | length` in `replacements`; 0 keeps."""
    return load_file(Path(__file__).with_name("tables") / f"{name}.safetensors")


@step
def decode(text: Bytes, at: int) -> tuple[int, int]:
    """Return the end and the code point of the character at `at`."""
    lead = text[at]
    if lead < 0x80:
        return at + 1, lead + 0
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    end = min(at + size, len(text))
    point = lead & (0x7F >> size)
    for following in range(at + 1, end):
        point = point << 6 | text[following] & 0x3F
    return end, min(point, 0x10FFFF)


@step
def encode(point: int, out: Bytes, at: int) -> int:
    if point < 0x80:
        out[at] = point
        return at + 1
    size = 2 if point < 0x800 else 3 if point < 0x10000 else 4
    out[at] = (0xF00 >> size) & 0xFF | point >> 6 * (size - 1)
    for i in range(1, size):
        out[at + i] = 0x80 | (point >> 6 * (size - 1 - i)) & 0x3F
    return at + size
