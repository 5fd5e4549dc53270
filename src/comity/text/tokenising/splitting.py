"""The second half of normalising: lower-case words, each with its hash.

- A word is a run of letters, digits and `$`. The symbols `*@!#%` stay in it between letters (`f**k`).
- An apostrophe inside a word starts a new one (`who`, `'re`), so that no other word is spelled by accident.
- A letter repeated more than three times is kept three times, which still marks the word as stretched.
- Each of `.,!?"*` is a word, once however often it repeats. Other ASCII punctuation only parts words.
- A web address becomes the word `url`.
"""

from typing import NamedTuple

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Hashes, Int32s
from comity.text.hashing import SEED, extend, hash_name
from comity.text.normalising.chat import byte_set
from comity.text.normalising.folding import fold, is_plain
from comity.text.normalising.links import URL, URL_HASH, link_end
from comity.text.tokenising.prefix import READ_AHEAD, read_prefix
from comity.text.unicode import MAX_GROWTH

LONGEST_WORD = 48
"""A longer run of letters is cut into several words, so that the work for any one word is bounded."""

_SPACE, _APOSTROPHE, _NINE = b" '9"
_LONGEST_MASK = 8
_HTTP, _HTTPS, _WWW = hash_name("http"), hash_name("https"), hash_name("www")


# A byte's lower-case form if it is part of a word; otherwise 0.
_LETTER = np.array(
    [bytes([b]).lower()[0] if bytes([b]).isalnum() or b > 127 or b in b"$" else 0 for b in range(256)],
    np.uint8,
)
_MASK = byte_set(b"*@!#%")
_PUNCTUATION = byte_set(b'.,!?"*')


class Words(NamedTuple):
    """Word `i` is `letters[bounds[i]:bounds[i + 1] - 1]`; a space follows each."""

    letters: Bytes
    bounds: Int32s
    hashes: Hashes


@kernel
def room_for(size: int) -> Words:
    """Allocate for the words of `size` bytes of text. Pages that are never written cost no memory."""
    most = MAX_GROWTH * size + 1
    bounds = np.empty(most + 1, np.int32)
    bounds[0] = 0
    return Words(np.empty(2 * most, np.uint8), bounds, np.empty(most, np.uint64))


@step
def split(text: Bytes, words: Words, first: int, spans: Int32s) -> int:
    """Store the words of folded `text` from word `first` on, and return the new number of words.

    Unless `spans` is empty, its row `i` receives the range of `text` that word `i` came from.
    """
    letters, bounds, hashes = words
    # Unsigned, because Numba checks every signed index for wrapping around.
    one, end = np.uint64(1), np.uint64(len(text))
    at, out, count = np.uint64(0), np.uint64(bounds[first]), first
    while at < end:
        begin, byte, state = at, text[at], SEED
        if byte == _APOSTROPHE and 0 < at < end - one and _LETTER[text[at - one]] and _LETTER[text[at + one]]:
            letters[out], state = byte, extend(state, byte)
            at, out = at + one, out + one
        elif not _LETTER[byte]:
            at += one
            if not _PUNCTUATION[byte] or (count > first and hashes[count - 1] == extend(state, byte)):
                continue
            letters[out], state = byte, extend(state, byte)
            out += one

        if not _PUNCTUATION[byte]:
            limit = out + np.uint64(LONGEST_WORD)
            recent = np.uint64(0)  # the last three bytes written
            if at + np.uint64(READ_AHEAD) <= end:
                size, state, recent = read_prefix(text, at, letters, out, state)
                at, out = at + size, out + size
            while at < end:
                byte = _LETTER[text[at]]
                if not byte:
                    if not _MASK[text[at]] or not _letter_follows_mask(text, at):
                        break
                    byte = text[at]
                if out >= limit and byte & 0xC0 != 0x80:
                    break
                at += one
                if recent != np.uint64(byte * 0x010101) or byte <= _NINE:
                    letters[out], state = byte, extend(state, byte)
                    out, recent = out + one, recent >> np.uint64(8) | np.uint64(byte << 16)

            if (state == _WWW) | (state == _HTTP) | (state == _HTTPS):
                after = np.uint64(link_end(text, np.int64(at) - np.int64(out) + bounds[count]))
                if after > at + one:
                    at, out, state = after, np.uint64(bounds[count]), URL_HASH
                    for byte in URL:
                        letters[out] = byte
                        out += one

        letters[out] = _SPACE
        out += one
        if len(spans):
            spans[count, 0], spans[count, 1] = begin, at
        hashes[count], bounds[count + 1] = state, out
        count += 1
        at += np.uint64(text[min(at, end - one)] == _SPACE)  # Saves a turn of the loop, and its branches.
    return count


@step
def _letter_follows_mask(text: Bytes, at: np.uint64) -> bool:
    first = int(np.int64(at)) + 1
    for following in range(first, min(first + _LONGEST_MASK, len(text))):
        if not _MASK[text[following]]:
            return bool(_LETTER[text[following]])
    return False


@step
def normalise(
    text: Bytes, normaliser: int, words: Words, first: int, folded: Bytes, untracked: Int32s
) -> int:
    """Fold and split `text`. `folded` is scratch space, and `untracked` an array with no rows."""
    if is_plain(text):
        return split(text, words, first, untracked)
    return split(folded[: fold(text, normaliser, folded, untracked)], words, first, untracked)
