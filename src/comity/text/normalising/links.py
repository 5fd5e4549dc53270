"""Where a link begins and ends. The normaliser reads each one as the word `url`."""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Int32s
from comity.text.hashing import hash_name
from comity.text.normalising.chat import byte_set

URL = np.frombuffer(b"url", np.uint8)
URL_HASH = hash_name("url")

_HTTP, _HTTPS, _WWW = (np.frombuffer(opening, np.uint8) for opening in (b"http://", b"https://", b"www."))
_IN_LINK = byte_set(bytes(b for b in range(33, 127) if b not in b'<>"'))


@step
def link_end(text: Bytes | Int32s, at: int) -> int:
    """Return the end of the link that begins at `at` in some bytes or code points, or `at` if none does."""
    end = at
    if _opens(text, at, _HTTP) or _opens(text, at, _HTTPS) or _opens(text, at, _WWW):
        while end < len(text) and text[end] < 128 and _IN_LINK[text[end]]:
            end += 1
    return end


@step
def _opens(text: Bytes | Int32s, at: int, opening: Bytes) -> bool:
    if at + len(opening) >= len(text):
        return False
    same = True
    for i in range(len(opening)):
        same &= text[at + i] | 0x20 == opening[i]
    return same
