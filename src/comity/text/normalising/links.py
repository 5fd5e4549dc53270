"""Where a link begins and ends. The normaliser reads each one as the word `url`."""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Int32s
from comity.text.hashing import hash_name
from comity.text.normalising.chat import byte_set
from comity.text.normalising.link_openings import OPENINGS

URL = np.frombuffer(b"url", np.uint8)
URL_HASH = hash_name("url")

_HTTP, _HTTPS, _WWW = (np.frombuffer(opening.encode(), np.uint8) for opening in OPENINGS)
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
def past_links(text: Bytes, at: int, until: int) -> int:
    """Move from `at` to `until`, or to the end of the link that `until` lies in."""
    while at < until:
        at = max(link_end(text, at), at + 1)
    return at


@step
def _opens(text: Bytes | Int32s, at: int, opening: Bytes) -> bool:
    if at + len(opening) >= len(text):
        return False
    same = True
    for i in range(len(opening)):
        same &= text[at + i] | 0x20 == opening[i]
    return same
