"""Sentences, and the UTF-16 offsets in which Perspective counts them."""

import math
import re
from itertools import accumulate, pairwise

MOST_SENTENCES = 200

_BOUNDARY = re.compile(r"""[.!?…]["'”’)\]]*+\s++|[。！？\n]\s*+""")
_ABBREVIATION = re.compile(r"\b(?:mrs?|ms|dr|prof|st|vs|e\.g|i\.e)\Z", re.IGNORECASE)
_LONGEST_ABBREVIATION = 4


def sentences(text: str) -> list[str]:
    """Cut `text` into pieces that join up to it again. Past `MOST_SENTENCES`, a piece has several."""
    first = len(text) - len(text.lstrip())
    cuts = [
        match.end()
        for match in _BOUNDARY.finditer(text, first)
        if match.end() < len(text) and not _ends_abbreviation(text, match.start())
    ]
    step = math.ceil((len(cuts) + 1) / MOST_SENTENCES)
    return [text[start:end] for start, end in pairwise([0, *cuts[step - 1 :: step], len(text)])]


def _ends_abbreviation(text: str, at: int) -> bool:
    return text[at] == "." and bool(_ABBREVIATION.search(text, max(0, at - _LONGEST_ABBREVIATION), at))


def utf16_spans(pieces: list[str]) -> list[tuple[int, int]]:
    """Return where each of `pieces` begins and ends in the text that they make up."""
    return list(pairwise(accumulate(map(_utf16_length, pieces), initial=0)))


def code_point_offsets(text: str) -> dict[int, int]:
    """Map each UTF-16 offset that falls between two characters to its offset in code points."""
    return {units: points for points, units in enumerate(accumulate(map(_utf16_length, text), initial=0))}


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
