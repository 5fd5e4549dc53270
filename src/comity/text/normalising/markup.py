"""HTML tags and entities inside a comment.

Only well-formed tags with known names count, so that `<you idiot>` is still read as words.
"""

from html.entities import html5

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Hashes
from comity.text.hashing import SEED, extend, hash_name, hash_of, position

_INLINE_TAGS = "a abbr b big cite code del em font i ins kbd mark s small span strike strong sub sup tt u wbr"
_BLOCK_TAGS = (
    "blockquote body br center dd details div dl dt h1 h2 h3 h4 h5 h6 hr html img li nowiki ol p pre ref "
    "summary table tbody td th thead tr ul"
)
_LONGEST_TAG = 2048
_LONGEST_ENTITY = 34


def _sorted_table(values: dict[str, int]) -> tuple[Hashes, np.ndarray]:
    keys = np.array([hash_name(name) for name in values], np.uint64)
    order = np.argsort(keys)
    return keys[order], np.array(list(values.values()), np.int32)[order]


_TAGS, _TAG_BREAKS = _sorted_table(
    dict.fromkeys(_INLINE_TAGS.split(), 0) | dict.fromkeys(_BLOCK_TAGS.split(), 1)
)
_ENTITIES, _ENTITY_POINTS = _sorted_table(
    {name[:-1]: ord(value[0]) for name, value in html5.items() if name.endswith(";")}
)

_SPACE, _QUOTE, _APOSTROPHE, _SLASH, _OPEN, _EQUALS, _CLOSE, _HASH, _SEMICOLON, _DASH, _X = b" \"'/<=>#;-x"
# The value of each letter and digit in base 36; 99 for any other byte.
_DIGIT = np.array([int(chr(b), 36) if bytes([b]).isalnum() else 99 for b in range(256)], np.int64)


@step
def read_tag(text: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Read the tag whose `<` is at `at`. Return where it ends (`at` if it is none) and if it parts words."""
    end = min(end, at + _LONGEST_TAG)
    i = at + 2 if at + 1 < end and text[at + 1] == _SLASH else at + 1
    name = SEED
    while i < end and _DIGIT[text[i]] < 36:
        name = extend(name, text[i] | 0x20)
        i += 1
    known = position(_TAGS, name)
    while known >= 0 and i < end:
        if text[i] == _CLOSE:
            return i + 1, _TAG_BREAKS[known] == 1
        i = i + 1 if text[i] <= _SPACE or text[i] == _SLASH else _attribute_end(text, i, end)
    return at, False


@step
def _attribute_end(text: Bytes, i: int, end: int) -> int:
    """Skip `name=value`; anything else gives `end`. Stopping at each `<` keeps the whole scan linear."""
    while i < end and (_DIGIT[text[i]] < 36 or text[i] == _DASH):
        i += 1
    if i + 1 >= end or text[i] != _EQUALS:
        return end
    quote = text[i + 1]
    quoted = quote in (_QUOTE, _APOSTROPHE)
    for j in range(i + 2 if quoted else i + 1, end):
        if text[j] == _OPEN:
            break
        if quoted and text[j] == quote:
            return j + 1
        if not quoted and (text[j] <= _SPACE or text[j] == _CLOSE):
            return j
    return end


@step
def read_entity(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read the entity whose `&` is at `at`. Return where it ends (`at` if it is none) and its code point."""
    end = min(end, at + _LONGEST_ENTITY)
    numeric = at + 2 < end and text[at + 1] == _HASH
    base = 16 if numeric and text[at + 2] | 0x20 == _X else 10 if numeric else 36
    first = i = at + (3 if base == 16 else 2 if numeric else 1)
    point = 0
    while i < end and _DIGIT[text[i]] < base:
        point = min(point * base + _DIGIT[text[i]], 0x110000)
        i += 1
    if not first < i < end or text[i] != _SEMICOLON:
        return at, 0
    if numeric:
        return (i + 1, point) if point < 0x110000 else (at, 0)
    known = position(_ENTITIES, hash_of(text, first, i))
    return (i + 1, _ENTITY_POINTS[known]) if known >= 0 else (at, 0)
