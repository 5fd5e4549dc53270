"""Normalisers 2 and 3: a comment in any script as plain lower-case text, with one space between words.

The first pass removes markup and invisible characters, and undoes compatibility forms. The second, in
`comity.text.normalising.disguises`, rewrites words. Accents and scripts stay, since the judge reads this text
as it is.
"""

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.extent import extent
from comity.text.hashing import position
from comity.text.normalising import chat
from comity.text.normalising.disguises import write_words
from comity.text.normalising.links import past_links
from comity.text.normalising.markup import read_entity, read_tag
from comity.text.unicode import MAX_GROWTH, decode, read_table

_TABLE = read_table("forms-2")
_BLOCK_OF, _BLOCKS, _REPLACEMENTS = _TABLE["block_of"], _TABLE["blocks"], _TABLE["replacements"]
_PAIRS, _COMPOSED = _TABLE["pairs"], _TABLE["composed"]  # A letter and a mark, and the two as one character.
_BLOCK_HAS_MARK = np.isin(np.arange(len(_BLOCK_OF)), (_PAIRS & np.uint64(2**21 - 1)) >> np.uint64(7))

_SPACE, _AMPERSAND, _LESS, _BRACKET, _BRACE, _CARET, _COLON, _UNDERSCORE, _BAR, _TILDE, _A = b" &<[{^:_|~a"
_ESCAPE, _IRC_COLOUR, _SECTION, _HYPHEN = 0x1B, 0x03, ord("§"), ord("-")
_ANY_FLAG = ord("🏳")  # Which country's flag it is must not matter.
_NOTHING = -1
_FIRST_MARK = 0x300
_ORDINARY = chat.byte_set(bytes(b for b in range(32, 127) if b not in b"&<[{^:_|~`"))


def clean(batch: Batch, whole_links: bool = False) -> Batch:
    """An underscore parts words. With `whole_links`, as in normaliser 3, it does not end a link."""
    data, offsets, _ = _clean(batch.data, batch.starts, batch.ends, False, whole_links)
    data.flags.writeable = False  # As in other batches, or Numba would compile every kernel again.
    return Batch(data, offsets[:-1], offsets[1:], normaliser=2)


def clean_with_sources(batch: Batch) -> tuple[Batch, Int32s]:
    """Also return, for each cleaned byte, the range of its comment's bytes that it came from."""
    data, offsets, sources = _clean(batch.data, batch.starts, batch.ends, True, False)
    data.flags.writeable = False
    return Batch(data, offsets[:-1], offsets[1:], normaliser=2), sources


@step
def _read_markup(text: Bytes, begin: int, at: int, point: int) -> tuple[int, int]:
    """Return the end and the meaning of any markup that the character from `begin` to `at` opens."""
    end, meaning = begin, _NOTHING
    if point == _LESS:
        end, parts_words = read_tag(text, begin, len(text))
        meaning = _SPACE if parts_words else _NOTHING
    elif point == _AMPERSAND:
        end, meaning = read_entity(text, begin, len(text))
        if end == begin and chat.is_ampersand_colour(text, begin):
            end, meaning = chat.read_colour(text, at), _NOTHING
    elif point == _SECTION:
        end = chat.read_colour(text, at)
    elif point == _CARET:
        end = chat.read_caret_colour(text, begin)
    elif point == _ESCAPE:
        end = chat.read_ansi_colour(text, begin)
    elif point == _IRC_COLOUR:
        end = chat.read_irc_colour(text, begin)
    elif point == _COLON:
        end = chat.read_letter_shortcode(text, begin)
        meaning = text[end - 2] | 0x20 if end > begin else _NOTHING
    elif point in (_BAR, _TILDE, _UNDERSCORE) and at < len(text) and text[at] == point:
        end = at + 1
    if end == begin and point in (_LESS, _BRACKET, _BRACE):
        end = chat.read_style_tag(text, begin)
    return (end, meaning) if end > begin else (at, point)


@step
def _copy_ordinary(text: Bytes, points: Int32s) -> int:
    """Copy the first bytes that each stand for themselves, and return how many there are."""
    for at in range(len(text)):
        if not _ORDINARY[text[at]]:
            return at
        points[at] = text[at]
    return len(text)


@step
def _read_points(text: Bytes, points: Int32s, ranges: Int32s, tracked: bool, whole_links: bool) -> int:
    """Write the code points that `text` shows and, if `tracked`, each one's bytes. Return their number."""
    at = count = indicators_end = searched = 0
    flags = False
    while at < len(text):
        begin = at
        if _ORDINARY[text[at]]:
            size = _copy_ordinary(text[at:], points[count:])
            for i in range(size if tracked else 0):
                ranges[count + i, 0], ranges[count + i, 1] = at + i, at + i + 1
            at, count = at + size, count + size
            continue
        at, point = decode(text, at)
        if 0 <= point - chat.FIRST_INDICATOR < 26:
            if begin >= indicators_end:
                indicators_end, flags = chat.read_indicators(text, begin)
            at, point = (at + 4, _ANY_FLAG) if flags else (at, _A + point - chat.FIRST_INDICATOR)
        else:
            at, point = _read_markup(text, begin, at, point)
        if point == _NOTHING:
            continue
        if point == _UNDERSCORE and whole_links:
            searched = past_links(text, searched, begin)
            point = _HYPHEN if searched > begin else point

        if point >= _FIRST_MARK and count and _BLOCK_HAS_MARK[point >> 7]:
            known = position(_PAIRS, np.uint64(points[count - 1]) << np.uint64(21) | np.uint64(point))
            if known >= 0:
                points[count - 1], ranges[count - 1, 1] = _COMPOSED[known], at
                continue
        entry = _BLOCKS[_BLOCK_OF[point >> 7], point & 0x7F]
        for i in range(entry & 0xFF if entry else 1):
            points[count] = _REPLACEMENTS[(entry >> 8) + i] if entry else point
            ranges[count, 0], ranges[count, 1] = begin, at
            count += 1
        if entry and not entry & 0xFF and point >= _FIRST_MARK and count and ranges[count - 1, 1] == begin:
            ranges[count - 1, 1] = at  # A dropped mark belongs to the letter before it.
    return count


@kernel
def _clean(
    data: Bytes, starts: Int64s, ends: Int64s, tracked: bool, whole_links: bool
) -> tuple[Bytes, Int64s, Int32s]:
    total, longest = extent(starts, ends)
    points, ranges = np.empty(MAX_GROWTH * longest, np.int32), np.empty((MAX_GROWTH * longest, 2), np.int32)
    # Pages that are never written cost no memory. A space may be added after any character.
    out = np.empty(2 * MAX_GROWTH * total, np.uint8)
    sources = np.empty((len(out) if tracked else 0, 2), np.int32)
    offsets = np.zeros(len(starts) + 1, np.int64)
    for text in range(len(starts)):
        count = _read_points(data[starts[text] : ends[text]], points, ranges, tracked, whole_links)
        offsets[text + 1] = write_words(points[:count], ranges, out, offsets[text], sources)
    return out[: offsets[-1]], offsets, sources[: offsets[-1]]
