"""How a model reads a comment: which normaliser, and whether whole or passage by passage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from comity.compiling import kernel, step
from comity.text.arrays import Floats, Int64s
from comity.text.batch import Batch
from comity.text.cleaning import clean

NORMALISER = 2
"""The version that new models are trained with."""


@dataclass(frozen=True)
class Passages:
    """A comment scores as its worst passage does, unless the passages beside that one deny or report it."""

    words: int = 30
    """The longest passage. A longer sentence is read in windows."""
    overlap: int = 10
    most_routed: int = 24
    """How many of a comment's passages a stage may pass on: those with the highest scores."""
    decisive: float = 0.9
    """Once a passage is settled with this score, none with a lower one is passed on."""
    full_stake: float = 0.2
    """The score from which a passage is routed as readily as if it stood alone. See `stakes`."""
    context_bytes: int = 320
    """The worst passage is read again with as many neighbours as fit in this."""
    whole_from: float = 0.05
    """The worst passage's score from which a comment that fits is read whole. That may raise its score."""
    context_from: float = 0.3
    """The same for the context of a passage in a longer comment, which can only lower its score."""
    denial: float = 3.0
    """How far, in log-odds, a passage may score above what the last stage gives to its context."""

    def __post_init__(self) -> None:
        counts = (self.words, self.overlap, self.most_routed, self.context_bytes)
        if (
            not all(isinstance(count, int) and 0 <= count < 2**24 for count in counts)
            or self.overlap >= self.words
        ):
            raise ValueError("its passages have impossible sizes")
        levels = (self.decisive, self.full_stake, self.whole_from, self.context_from, self.denial)
        if not all(0 <= level <= 20 for level in levels):
            raise ValueError("its passages have impossible scores")


@dataclass(frozen=True)
class Reading:
    normaliser: int = 1
    passages: Passages | None = None

    def __post_init__(self) -> None:
        if self.normaliser not in range(1, NORMALISER + 1) or (self.passages and self.normaliser < 2):
            raise ValueError("it names a normaliser that does not fit")

    def normalised(self, batch: Batch) -> Batch:
        """Return comments as this model's scorers take them."""
        return clean(batch) if batch.normaliser < self.normaliser else batch


@step
def _top(scores: Floats, row: int) -> float:
    top = 0.0
    for score in scores[row]:
        top = max(top, score)
    return top


@kernel
def stakes(scores: Floats, firsts: Int64s, full_from: float) -> Floats:
    """Return how much of its comment's score each passage decides, from 0 to 1.

    That is its share of the scores of all the comment's passages, or else its own score over `full_from`. So
    a mild sentence among many is seldom passed on, and a suspect one is, however long the comment.
    """
    found = np.empty(len(scores), np.float32)
    for comment in range(len(firsts) - 1):
        total = 0.0
        for passage in range(firsts[comment], firsts[comment + 1]):
            found[passage] = _top(scores, passage)
            total += found[passage]
        for passage in range(firsts[comment], firsts[comment + 1]):
            whole = min(total, full_from)
            found[passage] = found[passage] / whole if found[passage] < whole else 1
    return found


@kernel
def most_suspect(
    wanted: NDArray[np.intp], scores: Floats, firsts: Int64s, most: int, decisive: float
) -> NDArray[np.bool_]:
    """Say which of the `wanted` passages, which are in order, may be passed on."""
    kept, tops = np.zeros(len(wanted), np.bool_), np.empty(len(wanted))
    begin = 0
    for comment in range(len(firsts) - 1):
        end, floor = begin, -1.0
        if begin == len(wanted) or wanted[begin] >= firsts[comment + 1]:
            continue
        for passage in range(firsts[comment], firsts[comment + 1]):
            top = _top(scores, passage)
            if end < len(wanted) and wanted[end] == passage:
                tops[end], end = top, end + 1
            elif top >= decisive:
                floor = max(floor, top)
        for _ in range(min(most, end - begin)):
            best = begin + tops[begin:end].argmax()
            kept[best], tops[best] = tops[best] > floor, -1.0
        begin = end
    return kept


@kernel
def contexts(
    starts: Int64s,
    ends: Int64s,
    scores: Floats,
    firsts: Int64s,
    size: int,
    whole_from: float,
    part_from: float,
) -> Int64s:
    """Return a row for each context that is to be read: its comment, its first passage, and its last."""
    found, count = np.empty((len(firsts) - 1, 3), np.int64), 0
    for comment in range(len(firsts) - 1):
        begin, end = firsts[comment], firsts[comment + 1] - 1
        worst = begin
        for passage in range(begin + 1, end + 1):
            if _top(scores, passage) > _top(scores, worst):
                worst = passage
        first, last, least = begin, end, whole_from
        if ends[end] - starts[begin] > size:
            last = worst + (worst < end and ends[worst + 1] - starts[worst] <= size)
            first, least = worst - (worst > begin and ends[last] - starts[worst - 1] <= size), part_from
        if last > first and _top(scores, worst) >= least:
            found[count, 0], found[count, 1], found[count, 2] = comment, first, last
            count += 1
    return found[:count]


@kernel
def combine(
    scores: Floats,
    stages: NDArray[np.uint8],
    firsts: Int64s,
    read: Int64s,
    context_scores: Floats,
    context_stages: NDArray[np.uint8],
    denying_stage: int,
    denial: float,
) -> tuple[Floats, NDArray[np.uint8]]:
    """Return each comment's scores, and the latest stage that read any part of it.

    `read` is what `contexts` returned. A context counts only if it went as far as its passages did, so that
    no stage overrules a later one.
    """
    combined = np.zeros((len(firsts) - 1, scores.shape[1]), np.float32)
    answered_by, factor = np.zeros(len(combined), np.uint8), np.exp(denial)
    for row in range(len(read)):
        comment, first, last = read[row, 0], read[row, 1], read[row, 2]
        answered_by[comment] = context_stages[row]
        if context_stages[row] < stages[first : last + 1].max():
            continue
        for label in range(scores.shape[1]):
            score = context_scores[row, label]
            if first == firsts[comment] and last + 1 == firsts[comment + 1]:
                combined[comment, label] = score
            for passage in range(first, last + 1 if context_stages[row] == denying_stage else first):
                scores[passage, label] = min(
                    scores[passage, label], factor * score / (1 - score + factor * score)
                )
    for comment in range(len(combined)):
        for passage in range(firsts[comment], firsts[comment + 1]):
            answered_by[comment] = max(answered_by[comment], stages[passage])
            for label in range(scores.shape[1]):
                combined[comment, label] = max(combined[comment, label], scores[passage, label])
    return combined, answered_by
