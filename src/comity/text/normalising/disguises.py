"""The second pass of normaliser 2, which rewrites each run of characters between spaces.

- Letters of another script in a word are read as the word's own, and upside-down words are turned over.
- User names are parted (`BigDeal99`), and model numbers get a hyphen (`A5S`), so that no digit is read as a
  letter.
- A web address becomes `url`, and a character that repeats is kept three times.
"""

from typing import NamedTuple

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Int32s
from comity.text.normalising.chat import byte_set
from comity.text.normalising.links import URL, link_end
from comity.text.unicode import encode

_OTHER, _LOWER, _UPPER, _DIGIT, _TURNED, _LOOKALIKE, _FOREIGN = range(7)
_KNOWN_POINTS = 0x1D10


def _table(keys: str, values: str) -> Int32s:
    table = np.arange(_KNOWN_POINTS, dtype=np.int32)
    table[list(map(ord, keys))] = list(map(ord, values))
    return table


_TURNED_LETTERS = "ɐɔǝɟƃɥᴉɾʞɯɹʇʌʍʎ"
_TURNED_OVER = _table(_TURNED_LETTERS + "ıəqpdbun˙¡¿", "acefghijkmrtvwy" + "iebdpqnu.!?")
_LOOKALIKES = "авсԁеєһніјкӏмпорԛгѕтυуѵԝхαβεηικνορτχγωϲօոսց"
_AS_LATIN = _table(_LOOKALIKES, "abcdeehhijklmnopqrstuyvwxabenikvoptxywconug")
_AS_CYRILLIC = _table("abcehkmoptxyu0364", "авсенкмортхуиозбч")

_KIND = np.zeros(_KNOWN_POINTS, np.int64)
_KIND[0x3AC:0x530] = _FOREIGN  # Greek and Cyrillic
for _kind, _members in {
    _LOWER: "abcdefghijklmnopqrstuvwxyz",
    _UPPER: "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    _DIGIT: "0123456789",
    _TURNED: _TURNED_LETTERS,
    _LOOKALIKE: _LOOKALIKES,
}.items():
    _KIND[list(map(ord, _members))] = _kind

_CLOSING = byte_set(b".,!?;:)")
_SPACE, _HYPHEN, _ONE, _FIVE, _H, _W = b" -15hw"
_MOST_REPEATS = 3
_LONGEST_CODE = 6

_LAST_ASCII = 0x7F
_LOWERED = np.frombuffer(bytes(range(128)).lower(), np.uint8)

# Whether a character after another may set off one of the rules.
_NOTABLE_PAIR = np.zeros((128, 128), np.bool_)
_NOTABLE_PAIR[:, :_SPACE] = _NOTABLE_PAIR[:, _LAST_ASCII] = _NOTABLE_PAIR[ord(":"), ord("/")] = True
_NOTABLE_PAIR[_SPACE, list(b" .,!?;:)")] = True
for _first, _second in ((_LOWER, _UPPER), (_LOWER, _DIGIT), (_UPPER, _DIGIT)):
    _NOTABLE_PAIR[np.ix_(_KIND[:128] == _first, _KIND[:128] == _second)] = True


class _Census(NamedTuple):
    """How many characters of each kind a comment or a word has."""

    lower: int
    upper: int
    digits: int
    turned: int
    lookalikes: int
    foreign: int


@step
def _kind_at(points: Int32s, at: int) -> int:
    return int(_KIND[min(points[at], _KNOWN_POINTS - 1)]) if 0 <= at < len(points) else _OTHER


@step
def _census(points: Int32s) -> _Census:
    lower = upper = digits = turned = lookalikes = foreign = 0
    for point in points:
        kind = _KIND[min(point, _KNOWN_POINTS - 1)]
        lower, upper, digits = lower + (kind == _LOWER), upper + (kind == _UPPER), digits + (kind == _DIGIT)
        turned, lookalikes = turned + (kind == _TURNED), lookalikes + (kind == _LOOKALIKE)
        foreign += kind == _FOREIGN
    return _Census(lower, upper, digits, turned, lookalikes, foreign)


@step
def _respell(word: Int32s, table: Int32s) -> None:
    for at in range(len(word)):
        if word[at] < _KNOWN_POINTS:
            word[at] = table[word[at] | 0x20 if _KIND[word[at]] == _UPPER else word[at]]


@step
def _undisguise(word: Int32s, ranges: Int32s, comment: _Census) -> None:
    own = _census(word)
    latin, all_latin = own.lower + own.upper, comment.lower + comment.upper
    if own.turned >= 2 or 3 * comment.turned > all_latin:
        _respell(word, _TURNED_OVER)
        for at in range(len(word) // 2):
            word[at], word[-1 - at] = word[-1 - at], word[at]
        for at in range(len(word)):
            ranges[at, 0], ranges[at, 1] = ranges[0, 0], ranges[len(word) - 1, 1]
    elif own.lookalikes and not own.foreign:
        among_latin = not comment.foreign and (latin > 0 or all_latin > comment.lookalikes)
        if among_latin or latin >= own.lookalikes:
            _respell(word, _AS_LATIN)
        elif latin:
            _respell(word, _AS_CYRILLIC)
    elif own.foreign + own.lookalikes > own.digits and latin + own.digits and _is_cyrillic_word(word):
        _respell(word, _AS_CYRILLIC)


@step
def _is_cyrillic_word(word: Int32s) -> bool:
    """Whether it has no Greek, and no Latin letter or number that is meant as such."""
    for at in range(len(word)):
        kind = _kind_at(word, at)
        if kind in (_LOWER, _UPPER) and _AS_CYRILLIC[word[at] | 0x20] < 128:
            return False
        if (kind == _DIGIT and _kind_at(word, at + 1) == _DIGIT) or (kind == _FOREIGN and word[at] < 0x400):
            return False
    return True


@step
def _address_end(word: Int32s, at: int) -> int:
    """The end of the web address at `at`, less any punctuation that closes it."""
    end = link_end(word, at)
    while end > at and _CLOSING[word[end - 1]]:
        end -= 1
    return end


@step
def _run_end(word: Int32s, at: int, first_kind: int, last_kind: int) -> int:
    while first_kind <= _kind_at(word, at) <= last_kind:
        at += 1
    return at


@step
def _parting(word: Int32s, at: int, letters: int, shouted: bool) -> int:
    """Return what to put before `word[at]`, which follows so many letters: a space, a hyphen or 0."""
    kind, before = _kind_at(word, at), _kind_at(word, at - 1)
    if kind == _UPPER:
        capitalised = _kind_at(word, at + 1) == _LOWER and _kind_at(word, at + 2) == _LOWER
        return _SPACE if before == _LOWER and letters >= 3 and capitalised else 0
    digits = _run_end(word, at, _DIGIT, _DIGIT) - at
    if letters >= 4:  # A number after a name, unless it may be "ss" or "ll".
        doubled = digits == 2 and word[at] == word[at + 1] and word[at] in (_ONE, _FIVE)
        return _SPACE if digits >= 2 and not doubled and _kind_at(word, at + digits) == _OTHER else 0
    end = _run_end(word, at, _UPPER, _DIGIT)
    size = letters + end - at
    code = before == _UPPER and _kind_at(word, end) == _OTHER and size <= min(3 * digits, _LONGEST_CODE)
    return _HYPHEN if code and not shouted else 0


@step
def _put(point: int, first: int, last: int, out: Bytes, size: int, sources: Int32s) -> int:
    end = encode(point, out, size)
    for i in range(size, end if len(sources) else size):
        sources[i, 0], sources[i, 1] = first, last
    return end


@step
def _write_word(word: Int32s, ranges: Int32s, shouted: bool, out: Bytes, size: int, sources: Int32s) -> int:
    at = letters = repeats = previous = 0
    while at < len(word):
        kind, first = _kind_at(word, at), ranges[at, 0]
        point = word[at] | 0x20 if kind == _UPPER else word[at]
        end = _address_end(word, at) if not letters and point in (_H, _W) else at
        if end > at:
            for letter in URL:
                size = _put(letter, first, ranges[end - 1, 1], out, size, sources)
            at = end
            continue
        parting = _parting(word, at, letters, shouted) if letters and kind in (_UPPER, _DIGIT) else 0
        if parting:
            size, letters, previous = _put(parting, first, first, out, size, sources), 0, 0
        letters = letters + 1 if kind in (_LOWER, _UPPER) else 0
        repeats, previous = repeats + 1 if point == previous and kind != _DIGIT else 0, point
        if repeats < _MOST_REPEATS:
            size = _put(point, first, ranges[at, 1], out, size, sources)
        elif len(sources):
            sources[size - 1, 1] = ranges[at, 1]
        at += 1
    return size


@step
def _copy_plain_words(points: Int32s, begin: int, out: Bytes, size: int, spaced: bool) -> tuple[int, int]:
    """Append words in lower case, up to one that a rule may change. Return where that begins, and the size.

    Most text takes this loop, whose one branch is seldom taken.
    """
    rest, target = points[begin:], out[size + spaced :]
    previous, recent, copied = np.uint64(_SPACE), np.uint32(0), len(rest) - 1
    for at in range(len(rest)):
        point = min(np.uint64(rest[at]), np.uint64(_LAST_ASCII))
        recent = np.uint32(recent << 8 | _LOWERED[point])
        if _NOTABLE_PAIR[previous, point] or np.uint16(recent) == np.uint16(recent >> 8):  # Three of a kind.
            copied = max(at - 1, 0)
            break
        target[at], previous = _LOWERED[point], point
    while copied and rest[copied] != _SPACE:
        copied -= 1
    if not copied:
        return begin, size
    if spaced:
        out[size] = _SPACE
    return begin + copied + 1, size + spaced + copied


@step
def write_words(points: Int32s, ranges: Int32s, out: Bytes, size: int, sources: Int32s) -> int:
    """Append a comment to the `size` bytes in `out`, and return the new size.

    Unless `sources` is empty, it receives for each byte the row of `ranges` that it came from.
    """
    unusual = lower = False
    for at in range(len(points)):  # Branch-free, so that it vectorises.
        unusual |= (points[at] > 0x17F) & (points[at] < _KNOWN_POINTS)
        lower |= (points[at] >= 0x61) & (points[at] <= 0x7A)
    comment = _census(points[: len(points) if unusual else 0])
    suspect = comment.turned + comment.lookalikes + comment.foreign > 0
    start, begin = size, 0
    while begin < len(points):
        if not suspect and not len(sources):
            begin, size = _copy_plain_words(points, begin, out, size, size > start)
        end = begin
        while end < len(points) and points[end] != _SPACE:
            end += 1
        if end > begin:
            word = points[begin:end]
            if suspect:
                _undisguise(word, ranges[begin:end], comment)
            closes = word[0] < 128 and _CLOSING[word[0]] and word[-1] < 128 and _CLOSING[word[-1]]
            if size > start and not (closes and (len(word) == 1 or word[0] == word[1])):
                size = _put(_SPACE, ranges[begin, 0], ranges[begin, 0], out, size, sources)
            size = _write_word(word, ranges[begin:end], not lower, out, size, sources)
        begin = end + 1
    return size
