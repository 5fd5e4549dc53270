"""Parts of a comment, by their offsets in code points."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from comity.text.batch import Batch

STAND_IN = " example "
"""What the model reads in place of words that are not to count. A gap would not do: "you are a" is rude."""

Range = tuple[int, int]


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
    """Return `text` with a star for each character of the spans."""
    return overwritten(text, [(span.start, span.end) for span in spans], "*")


def overwritten(text: str, ranges: Iterable[Range], filler: str) -> str:
    """Return `text` with `filler` for each character in the ranges, which may overlap."""
    pieces, done = [], 0
    for start, end in sorted(ranges):
        pieces += [text[done:start], filler * (end - max(start, done))]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def with_stand_ins(text: str, ranges: Iterable[Range], start: int, end: int, stand_in: str) -> str:
    """Return `text[start:end]` with the stand-in for each of the ranges, which are in order and apart."""
    pieces = []
    for first, last in ranges:
        pieces += [text[start:first], stand_in]
        start = last
    return "".join([*pieces, text[start:end]])


def decoded(batch: Batch) -> list[str]:
    data, ranges = batch.data.data, zip(batch.starts.tolist(), batch.ends.tolist(), strict=True)
    return [str(data[start:end], "utf-8", "surrogatepass") for start, end in ranges]
