"""Text as the word scorers read it, by a table for each version of the normaliser.

Version 1 folds markup and the whole of Unicode towards plain ASCII, which suits English alone. Version 2
follows `comity.text.normalising.cleaning`: it takes the accents off Latin letters, and puts spaces around
emoji and around each Chinese, Japanese or Korean character. Plain ASCII skips this pass.
"""

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Int32s
from comity.text.normalising.markup import read_entity, read_tag
from comity.text.unicode import SET_APART, decode, encode, read_table

_TABLES = read_table("folds-1"), read_table("folds-2")
_BLOCK_OF, _BLOCKS, _REPLACEMENTS = (
    tuple(table[name] for table in _TABLES) for name in ("block_of", "blocks", "replacements")
)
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
def fold(text: Bytes, normaliser: int, out: Bytes, sources: Int32s) -> int:
    """Write the folded `text` to `out` and return its length.

    Unless `sources` is empty, its row `i` receives the range of `text` that `out[i]` came from.
    """
    block_of, blocks = _BLOCK_OF[normaliser - 1], _BLOCKS[normaliser - 1]
    replacements = _REPLACEMENTS[normaliser - 1]
    at = size = 0
    while at < len(text):
        if not len(sources) and not _is_special(text[at]):
            out[size], at, size = text[at], at + 1, size + 1
            continue
        begin, written = at, size
        at, point = decode(text, at)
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

        entry = blocks[block_of[point >> 7], point & 0x7F]
        if entry == 0:
            size = encode(point, out, size)
        elif entry == SET_APART:
            out[size] = _SPACE
            size = encode(point, out, size + 1) + 1
            out[size - 1] = _SPACE
        else:
            for i in range(entry & 0xFF):
                out[size] = replacements[(entry >> 8) + i]
                size += 1

        if len(sources):
            for i in range(written, size):
                sources[i, 0], sources[i, 1] = begin, at
            if written == size > 0 and sources[size - 1, 1] == begin:
                sources[size - 1, 1] = at  # A dropped accent belongs to the letter before it.
    return size
