"""Making one plain text of what a platform shows of a post."""

import html
import re

_BREAK = re.compile(r"<(?:br|/?(?:p|div|li|tr|td|th|h[1-6]|pre|blockquote))\b[^<>]*+>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z][^<>]*+>", re.IGNORECASE)


def plain(markup: str) -> str:
    """Return the text of some HTML, with a line for each paragraph."""
    lines = html.unescape(_TAG.sub("", _BREAK.sub("\n", markup))).splitlines()
    return "\n".join(filter(str.strip, lines))


def joined(*parts: str | None) -> str:
    """Put a post's parts, such as its title and its body, one below another."""
    return "\n\n".join(part for part in parts if part and part.strip())
