"""Showing other people's text on a terminal, which would obey the control characters in it."""

import io
import re
from typing import Any, TextIO

# C0 and C1 controls, the marks that reorder text or break lines, and surrogates, which cannot be encoded.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return `text` on one line, with control and bidirectional characters written as escapes."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def encoded_for(encoding: str, text: str) -> str:
    """Write the characters that a terminal's encoding lacks as escapes."""
    return text.encode(encoding, "backslashreplace").decode(encoding)


class Escaping(io.BytesIO):
    """A binary file that shows whole lines of UTF-8 on a terminal, obeying only their line feeds and tabs."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, data: Any) -> int:
        text = re.sub(r"[^\t\n]+", lambda match: printable(match[0]), bytes(data).decode(errors="replace"))
        self._terminal.write(encoded_for(self._terminal.encoding, text))
        return len(data)
