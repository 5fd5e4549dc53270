"""Comments and terms as `matching` compares them, in any script.

Both go through the normaliser's cleaning and folding, and are then narrowed. Plain ASCII needs none of it.
"""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean, clean_with_sources
from comity.text.normalising.folding import fold, is_plain
from comity.text.unicode import MAX_GROWTH, decode

_NORMALISER = 2
_SPACE = ord(" ")
_JOINT = 0x1F
"""Stands between the syllables of a Korean word, so that no term matches across a real space."""

# Cleaning drops web addresses, which a term may be part of. So their openings are hidden from it.
_HIDDEN = {b"://": b";//", b"www.": b"www;", b"[url=": b"[url;"}
# It also makes all flags one, so a flag's two regional indicators become letters of the same size first.
_INDICATOR = re.compile(rb"\xf0\x9f\x87([\xa6-\xbf])")
_BOLD_LETTERS = {bytes([0xA6 + letter]): chr(0x1D41A + letter).encode() for letter in range(26)}
_BRACKET, _CARET, _BACKTICK, _BRACE = b"[^`{"


def _one_byte_letters() -> Bytes:
    table = np.zeros(0x800, np.uint8)
    letters = [*range(0x430, 0x460), *range(0x3B1, 0x3CA), *range(0x621, 0x64B)]  # Cyrillic, Greek, Arabic
    table[letters] = range(0x80, 0x80 + len(letters))
    for variant in "άέήίόύώϊϋΐΰς":  # Greek capitals have no accents, and no final sigma.
        table[ord(variant)] = table[ord(unicodedata.normalize("NFD", variant)[0].casefold())]
    return table


_ONE_BYTE = _one_byte_letters()


@kernel
def needs_cleaning(data: Bytes, starts: Int64s, ends: Int64s) -> NDArray[np.bool_]:
    """Whether each comment has more than ASCII, or a character that may open markup."""
    needs = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        text, marked = data[starts[row] : ends[row]], False
        for at in range(len(text)):
            byte = text[at]
            marked |= (byte == _BRACKET) | ((byte >= _CARET) & (byte <= _BACKTICK)) | (byte >= _BRACE)
        needs[row] = marked or not is_plain(text)
    return needs


def cleaned(batch: Batch) -> Batch:
    return _revealed(clean(_hidden(batch)))


def cleaned_with_sources(batch: Batch) -> tuple[Batch, Int32s]:
    """Also return the range of its own comment that each cleaned byte came from."""
    result, sources = clean_with_sources(_hidden(batch))
    return _revealed(result), sources


def _hidden(batch: Batch) -> Batch:
    ranges = zip(batch.starts.tolist(), batch.ends.tolist(), strict=True)
    # In lower case, so that cleaning does not part a word at its capitals.
    data = batch.data.data
    content = b"".join([data[start:end] for start, end in ranges]).lower()
    for opening, hidden in _HIDDEN.items():
        content = content.replace(opening, hidden)
    content = _INDICATOR.sub(lambda found: _BOLD_LETTERS[found[1]], content)
    ends = np.cumsum(batch.ends - batch.starts)
    return Batch(np.frombuffer(content, np.uint8), np.r_[0, ends[:-1]], ends)


def _revealed(batch: Batch) -> Batch:
    content = batch.data.tobytes()
    for opening, hidden in _HIDDEN.items():
        content = content.replace(hidden, opening)
    return batch._replace(data=np.frombuffer(content, np.uint8))


@kernel
def prepared(text: Bytes) -> tuple[Bytes, Int32s]:
    """Fold and narrow a cleaned text. Also return the range of it that each byte came from."""
    folded, ranges = (
        np.empty(MAX_GROWTH * len(text), np.uint8),
        np.empty((MAX_GROWTH * len(text) + 1, 2), np.int32),
    )
    size = fold(text, _NORMALISER, folded, ranges)
    out, sources = np.empty(2 * size, np.uint8), np.empty((2 * size, 2), np.int32)
    size = _narrow(folded[:size], ranges, out, sources)
    return out[:size], sources[:size]


@step
def _narrow(text: Bytes, ranges: Int32s, out: Bytes, sources: Int32s) -> int:
    """Rewrite folded text so that rules made for Latin letters hold for other scripts.

    A Cyrillic, Greek or Arabic letter becomes one byte, so that it can be seen to be stretched or spaced out.
    In scripts without spaces each character becomes a word, as folding has made it in Chinese and Japanese.
    """
    at = size = 0
    while at < len(text):
        begin, written = at, size
        at, point = decode(text, at)
        if point < len(_ONE_BYTE) and _ONE_BYTE[point]:
            out[size], size = _ONE_BYTE[point], size + 1
        elif point == _SPACE and _is_korean(text, begin - 3) and _is_korean(text, at + 1):
            out[size], size, at = _JOINT, size + 1, at + 1
        else:
            apart = 0xE00 <= point < 0x10A0 or 0x1780 <= point < 0x1800  # From Thai to Myanmar, and Khmer.
            out[size], size = _SPACE, size + apart
            for place in range(begin, at):
                out[size], size = text[place], size + 1
            out[size], size = _SPACE, size + apart
        for place in range(written, size):
            sources[place, 0], sources[place, 1] = ranges[begin, 0], ranges[at - 1, 1]
    return size


@step
def _is_korean(text: Bytes, at: int) -> bool:
    return bool(0 <= at < len(text) and 0xEA <= text[at] <= 0xED)
