"""The first half of normalising: markup and the whole of Unicode, folded towards plain ASCII.

The table, built by scripts/build_folds.py, undoes compatibility forms, accents and look-alike letters, drops
invisible characters, and puts spaces around emoji. Plain ASCII skips this pass.
"""

from pathlib import Path

from safetensors.numpy import load_file

from comity.compiling import step
from comity.text.arrays import Bytes, Int32s
from comity.text.markup import read_entity, read_tag

MAX_GROWTH = 4
"""Folded text is at most this many times as long as its source."""

_TABLE = load_file(Path(__file__).with_name("folds.safetensors"))
_BLOCK_OF, _BLOCKS, _REPLACEMENTS = _TABLE["block_of"], _TABLE["blocks"], _TABLE["replacements"]
_SPACE, _AMPERSAND, _OPEN = b" &<"


@step
def _is_special(byte: int) -> bool:
    control = (byte < 9) | ((byte > 13) & (byte < 32))
    return control | (byte > 126) | (byte == _AMPERSAND) | (byte == _OPEN)


@step
def is_plain(text: Bytes) -> bool:
    """Whether `fold` would leave the words of `text` as they are. Branch-free, so that it vectorises."""
    special = False
    for at in range(len(text)):
        special |= _is_special(text[at])
    return not special


@step
def _decode(text: Bytes, at: int) -> tuple[int, int]:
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
def _encode(point: int, out: Bytes, at: int) -> int:
    if point < 0x80:
        out[at] = point
        return at + 1
    size = 2 if point < 0x800 else 3 if point < 0x10000 else 4
    out[at] = (0xF00 >> size) & 0xFF | point >> 6 * (size - 1)
    for i in range(1, size):
        out[at + i] = 0x80 | (point >> 6 * (size - 1 - i)) & 0x3F
    return at + size


@step
def fold(text: Bytes, out: Bytes, sources: Int32s) -> int:
    """Write the folded `text` to `out` and return its length.

    Unless `sources` is empty, its row `i` receives the range of `text` that `out[i]` came from.
    """
    at = size = 0
    while at < len(text):
        if not len(sources) and not _is_special(text[at]):
            out[size], at, size = text[at], at + 1, size + 1
            continue
        begin, written = at, size
        at, point = _decode(text, at)
        if point == _OPEN:
            end, parts_words = read_tag(text, begin, len(text))
            if end > begin:
                at, point = end, _SPACE
                if not parts_words:
                    continue
        elif point == _AMPERSAND:
            end, named = read_entity(text, begin, len(text))
            if end > begin:
                at, point = end, named

        entry = _BLOCKS[_BLOCK_OF[point >> 7], point & 0x7F]
        if entry == 0:
            size = _encode(point, out, size)
        for i in range(entry & 0xFF):
            out[size] = _REPLACEMENTS[(entry >> 8) + i]
            size += 1

        if len(sources):
            for i in range(written, size):
                sources[i, 0], sources[i, 1] = begin, at
            if written == size > 0 and sources[size - 1, 1] == begin:
                sources[size - 1, 1] = at  # A dropped accent belongs to the letter before it.
    return size
