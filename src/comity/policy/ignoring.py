"""Leaving quoted replies and code blocks out of a comment."""

import re
from collections.abc import Iterator

from comity.explaining.spans import Range, overwritten

# A line that opens with `>`, which some exports escape. Faces such as >:( and >_< are not quotes.
_QUOTED_LINE = re.compile(r"^ {0,3}(?:>|&gt;)(?![:;=._<]).*", re.MULTILINE)
_QUOTE_TAG = re.compile(r"\[(/?)quote(?:[= ][^\[\]]*)?\]|<(/?)blockquote(?:\s[^<>]*)?>", re.IGNORECASE)
_CODE_TAG = re.compile(r"\[(/?)code(?:[= ][^\[\]]*)?\]|<(/?)pre(?:\s[^<>]*)?>", re.IGNORECASE)
_FENCE = re.compile(r"`{3,}|^~{3,}(?=\w*\s*?$)", re.MULTILINE)
_ANY_MARK = re.compile(r"[>\]`~]|&gt;")


def left_out(text: str, quotes: bool, code: bool) -> str:
    """Put spaces in place of these parts, so that offsets hold. A part that is never closed stays."""
    if not _ANY_MARK.search(text):
        return text
    if code:  # First, since a line of code may open with `>`.
        text = overwritten(text, [*_fenced(text), *_tagged(text, _CODE_TAG)], " ")
    if quotes:
        lines = (line.span() for line in _QUOTED_LINE.finditer(text))
        text = overwritten(text, [*lines, *_tagged(text, _QUOTE_TAG)], " ")
    return text


def _fenced(text: str) -> Iterator[Range]:
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[0].startswith(opening[0]):
            yield opening.start(), fence.end()
            opening = None


def _tagged(text: str, tags: re.Pattern[str]) -> Iterator[Range]:
    opened = []
    for tag in tags.finditer(text):
        if "/" not in tag.groups():
            opened.append(tag.start())
        elif opened:
            yield opened.pop(), tag.end()
