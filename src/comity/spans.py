"""Parts of a comment, by their offsets in code points."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from comity.text.arrays import Bytes, Int32s, Int64s

STAND_IN = " example "
"""What the model reads in place of words that are not to count. A gap would not do: "you are a" is rude."""


@dataclass(frozen=True, slots=True)
class Span:
    """A part of a comment, `text[start:end]`, that accounts for its verdict."""

    start: int
    end: int
    label: str
    """The label, of those that apply or come close, that this part speaks for most."""
    score: float
    """That label's probability for this part, or for its sentence if it is toxic only in context."""


def merged(spans: Iterable[Span]) -> list[Span]:
    """Put spans in order, joining any that overlap under the label with the higher score."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if joined and span.start < joined[-1].end:
            last = joined.pop()
            span = replace(
                last if last.score >= span.score else span, start=last.start, end=max(last.end, span.end)
            )
        joined.append(span)
    return joined


def masked(text: str, spans: Iterable[Span]) -> str:
    """Return `text` with a star for each character of the spans, which are in order and apart."""
    pieces, done = [], 0
    for span in spans:
        pieces += [text[done : span.start], "*" * (span.end - span.start)]
        done = span.end
    return "".join([*pieces, text[done:]])


def in_code_points(utf8: Bytes, offsets: Int32s) -> Int64s:
    """Convert offsets in bytes."""
    return np.concatenate([[0], np.cumsum(utf8 & 0xC0 != 0x80)])[offsets]
