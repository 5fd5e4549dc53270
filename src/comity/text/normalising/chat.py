"""The markup of chat, games and forums: colour codes, BBCode, spoilers and regional indicators.

Each reader takes the position of a possible opening, and returns where the markup ends, or that position if
there is none.
"""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes
from comity.text.hashing import SEED, extend, hash_name, position
from comity.text.unicode import decode

FIRST_INDICATOR = 0x1F1E6
"""The regional indicator A. Two indicators draw a flag, and one alone a letter."""

_TAG_NAMES = (
    "b i u s o sub sup color colour size font url spoiler code quote center bold italic reset "
    "red green blue yellow orange purple pink gold gray grey aqua"
)
_TAGS = np.sort(np.array([hash_name(name) for name in _TAG_NAMES.split()]))
_LONGEST_TAG = 48
_REGIONS = (
    "ACDEFGILMOQRSTUWXZ BABDEFGHIJLMNOQRSTVWYZ CACDFGHIKLMNOPQRUVWXYZ DEGJKMOZ EACEGHRSTU FIJKMOR "
    "GABDEFGHILMNPQRSTUWY HKMNRTU ICDELMNOQRST JEMOP KEGHIMNPRWYZ LABCIKRSTUVY MACDEFGHKLMNOPQRSTUVWXYZ "
    "NACEFGILOPRUZ OM PAEFGHKLMNRSTWY QA REOSUW SABCDEGHIJKLMNORSTVXYZ TACDFGHJKLMNORTVWZ UAGMNSYZ "
    "VACEGINU WFS XK YET ZAMW"
)  # The first letter of a region's code, and then each second letter that it has.
_IS_FLAG = np.zeros((26, 26), np.bool_)
for _letters in _REGIONS.encode().split():
    _IS_FLAG[_letters[0] - ord("A"), [second - ord("A") for second in _letters[1:]]] = True

_SHORTCODE = np.frombuffer(b":regional_indicator_", np.uint8)
_SPACE, _SLASH, _EQUALS, _HASH, _COLON, _COMMA, _BRACKET, _M = b" /=#:,[m"


def byte_set(members: bytes) -> Bytes:
    return np.array([byte in members for byte in range(256)], np.uint8)


_DIGIT = byte_set(b"0123456789")
_HEX = byte_set(b"0123456789abcdefABCDEF")
_LETTER = byte_set(bytes(b for b in range(128) if chr(b).isalpha()))
_COLOUR = byte_set(b"0123456789abcdefklmnorx")
_ANSI = byte_set(b"0123456789;")


@step
def _run(text: Bytes, at: int, members: Bytes, most: int) -> int:
    end = at
    while end < min(at + most, len(text)) and members[text[end]]:
        end += 1
    return end


@step
def _is(text: Bytes, at: int, byte: int) -> bool:
    return bool(at < len(text) and text[at] == byte)


@step
def read_style_tag(text: Bytes, at: int) -> int:
    """Read `[b]`, `[/color]`, `<size=9>`, `{red}`, `<#ff0000>` or `{FF0000}`."""
    closing = text[at] + 2  # For each of the three kinds of bracket.
    first = at + 1 + (_is(text, at + 1, _SLASH) or _is(text, at + 1, _HASH))
    end = _run(text, first, _HEX, 6)
    if end == first + 6 and _is(text, end, closing):
        return end + 1
    end, name = _run(text, first, _LETTER, 8), SEED
    for i in range(first, end):
        name = extend(name, text[i] | 0x20)
    if position(_TAGS, name) < 0:
        return at
    if _is(text, end, _EQUALS):
        while end < min(at + _LONGEST_TAG, len(text)) and text[end] > _SPACE and text[end] != closing:
            end += 1
    return end + 1 if _is(text, end, closing) else at


@step
def read_colour(text: Bytes, after: int) -> int:
    """Read what follows Minecraft's `§` or `&`: one code, or `#` and six hexadecimal digits."""
    if _is(text, after, _HASH) and _run(text, after + 1, _HEX, 6) == after + 7:
        return after + 7
    return _run(text, after, _COLOUR, 1)


@step
def is_ampersand_colour(text: Bytes, at: int) -> bool:
    """Whether `&` and a code open a word, or stand in one with no capitals: not so in `R&b` or `b&b`."""
    end = read_colour(text, at + 1)
    if end == at + 1 or end == len(text) or text[end] <= _SPACE or text[end] == _EQUALS:
        return False
    return bool(_LETTER[text[end]] or text[end] > 127 or text[end] == text[at])


@step
def read_caret_colour(text: Bytes, at: int) -> int:
    """Read Quake's `^1`, which a letter follows."""
    end = _run(text, at + 1, _DIGIT, 1)
    return end if end > at + 1 and _run(text, end, _LETTER, 1) > end else at


@step
def read_ansi_colour(text: Bytes, at: int) -> int:
    end = _run(text, at + 2, _ANSI, 24)
    return end + 1 if _is(text, at + 1, _BRACKET) and _is(text, end, _M) else at


@step
def read_irc_colour(text: Bytes, at: int) -> int:
    end = _run(text, at + 1, _DIGIT, 2)
    background = _run(text, end + 1, _DIGIT, 2)
    return background if end > at + 1 and _is(text, end, _COMMA) and background > end + 1 else end


@step
def read_letter_shortcode(text: Bytes, at: int) -> int:
    """Read Discord's `:regional_indicator_a:`, whose letter is the last but one byte."""
    for i in range(len(_SHORTCODE)):
        if not _is(text, at + i, _SHORTCODE[i]):
            return at
    end = at + len(_SHORTCODE) + 1
    return end + 1 if _is(text, end, _COLON) and _LETTER[text[end - 1]] else at


@step
def _indicator(text: Bytes, at: int) -> int:
    """The letter, from 0, of the regional indicator at `at`, or -1."""
    letter = decode(text, at)[1] - FIRST_INDICATOR if at + 3 < len(text) else -1
    return letter if 0 <= letter < 26 else -1


@step
def read_indicators(text: Bytes, at: int) -> tuple[int, bool]:
    """Return the end of a run of regional indicators, and whether it is all flags."""
    flags, first = True, _indicator(text, at)
    while first >= 0:
        second = _indicator(text, at + 4)
        if second < 0 or not _IS_FLAG[first, second]:
            flags = False
        at += 8 if second >= 0 else 4
        first = _indicator(text, at)
    return at, flags
