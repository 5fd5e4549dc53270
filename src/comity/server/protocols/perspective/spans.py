"""Sentences, and the UTF-16 offsets in which Perspective counts them."""

import math
from itertools import accumulate, pairwise

from comity.text.sentences import sentences_of

MOST_SENTENCES = 200


def sentences(text: str) -> list[str]:
    """Cut `text` into pieces that join up to it again. Past `MOST_SENTENCES`, a piece has several."""
    starts = [start for start, _ in sentences_of(text)]
    step = math.ceil(len(starts) / MOST_SENTENCES) or 1
    return [text[start:end] for start, end in pairwise([0, *starts[step::step], len(text)])]


def utf16_spans(pieces: list[str]) -> list[tuple[int, int]]:
    """Return where each of `pieces` begins and ends in the text that they make up."""
    return list(pairwise(accumulate(map(_utf16_length, pieces), initial=0)))


def code_point_offsets(text: str) -> dict[int, int]:
    """Map each UTF-16 offset that falls between two characters to its offset in code points."""
    return {units: points for points, units in enumerate(accumulate(map(_utf16_length, text), initial=0))}


def _utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2
