"""How models of format 2 read and route: sentence by sentence, under rules that later models learn instead.

Stored models depend on every number that these rules give, so they do not change.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel, step
from comity.model.reading import Routed
from comity.model.routing import Answers, Band, Gate, Rows
from comity.scorers.router import Router, costs, missing
from comity.scorers.scorer import Part
from comity.text.arrays import Bytes, Floats, Hashes, Int64s
from comity.text.batch import Batch
from comity.text.sentences import passages_of
from comity.text.tokenising.words import split_batch

_PRIOR_WORDS = 3  # Added to a text's count, so that a name or two earn no boost.


class WeightedRoute(NamedTuple):
    """A text is passed on when its expected gain, times its stake and any boost, is above `threshold`.

    So is a short one in `band`. The boost is for text whose words are unusual in the comments on which the
    budget was counted, as those of another language are.
    """

    router: Part
    threshold: float
    longest: int  # No text of more bytes is passed on.
    band: Band
    band_bytes: int

    def gate(self, labels: int) -> Gate:
        router, part = Router(self.router, labels), self.router
        boost = part.number("boost", 1, 1000) if "usual" in part.arrays else 1
        if boost > 1:
            usual, share = part.array("usual", np.uint8, None), part.number("unusual_percent", 0, 100) / 100

        def passed(texts: Batch, scores: Floats, stakes: Floats | float = 1.0) -> Rows:
            changes, cost, sizes = router.changes(texts, scores), costs(texts), texts.ends - texts.starts
            wanted = changes / cost * stakes > self.threshold
            if len(doubtful := np.flatnonzero(~wanted & (changes * boost / cost * stakes > self.threshold))):
                words, offsets = split_batch(texts.take(doubtful))
                wanted[doubtful] = _unusual(words.hashes, offsets, usual, share)
            if self.band_bytes:
                rows = self.band.rows(scores)
                wanted[rows[sizes[rows] <= self.band_bytes]] = True
            return (wanted & (sizes <= self.longest)).nonzero()[0]

        return passed


@dataclass(frozen=True)
class Passages:
    """A comment scores as its worst passage does, unless the passages beside that one deny or report it."""

    words: int
    """The longest passage. A longer sentence is read in windows."""
    overlap: int
    most_routed: int
    """How many of a comment's passages a stage may pass on: those with the highest scores."""
    decisive: float
    """Once a passage is settled with this score, none with a lower one is passed on."""
    full_stake: float
    """The score from which a passage is routed as readily as any in its comment. See `_stakes`."""
    shared_stake: float
    """The highest stake of a passage that has others beside it, before any raise."""
    doubted_from: tuple[float, ...]
    """For each label, the score from which a passage among very many has a raised stake. See `_stakes`."""
    many: int
    """The number of passages from which that stake is raised, in step with their number."""
    most_raised: int
    context_bytes: int
    """The worst passage is read again with as many neighbours as fit in this."""
    whole_from: float
    """The worst passage's score from which a comment that fits is read whole. That may raise its score."""
    context_from: float
    """The same for the context of a passage in a longer comment, which can only lower its score."""
    denial: float
    """How far, in log-odds, a passage may score above what the last stage gives to its context."""
    mild: float
    """The score under which the worst passage is drawn towards the others. See `_worst`."""
    pull: float
    """How far it is drawn, at most: a share of the way, in logarithms."""

    def __post_init__(self) -> None:
        counts = (
            self.words,
            self.overlap,
            self.most_routed,
            self.context_bytes,
            self.many - 1,
            self.most_raised,
        )
        if (
            not all(isinstance(count, int) and 0 <= count < 2**24 for count in counts)
            or self.overlap >= self.words
        ):
            raise ValueError("its passages have impossible sizes")
        levels = (self.decisive, self.full_stake, self.whole_from, self.context_from, self.denial)
        shares = (self.shared_stake, self.mild, self.pull, *self.doubted_from)
        if not (all(0 <= level <= 20 for level in levels) and all(0 <= share <= 1 for share in shares)):
            raise ValueError("its passages have impossible scores")

    @property
    def worst_from(self) -> float:
        return self.mild

    def texts(self, comments: Batch) -> tuple[Batch, Int64s]:
        """Return each passage, and after them each short comment whole."""
        passages, firsts = passages_of(comments, self.words, self.overlap)
        whole = (np.diff(firsts) > 1) & (comments.ends - comments.starts <= self.context_bytes)
        starts = np.insert(passages.starts, firsts[1:][whole], comments.starts[whole])
        ends = np.insert(passages.ends, firsts[1:][whole], comments.ends[whole])
        return comments._replace(starts=starts, ends=ends), firsts + np.r_[0, np.cumsum(whole)]

    def score(self, comments: Batch, routed: Routed, stages: int) -> Answers:
        passages, firsts = passages_of(comments, self.words, self.overlap)
        if passages.size == comments.size:
            return routed(passages, None)
        scores, reached = routed(passages, partial(self._passing, firsts))
        levels = float(self.whole_from), float(self.context_from)
        read = _contexts(passages.starts, passages.ends, scores, firsts, self.context_bytes, *levels)
        wider = passages._replace(starts=passages.starts[read[:, 1]], ends=passages.ends[read[:, 2]])
        answers = routed(wider, None) if len(read) else (scores[:0], reached[:0])
        denying_stage = stages - 1 or -1  # A first stage makes too little of word order.
        pooling = float(self.denial), float(self.mild), float(self.pull)
        return _combine(scores, reached, firsts, read, *answers, denying_stage, *pooling)

    def stakes(self, scores: Floats, firsts: Int64s) -> Floats:
        raising = np.array(self.doubted_from, np.float32), self.many, self.most_raised
        return _stakes(scores, firsts, float(self.full_stake), float(self.shared_stake), *raising)

    def _passing(self, firsts: Int64s, gate: Gate, texts: Batch, rows: Rows, scores: Floats) -> Rows:
        unsure = gate(texts, scores[rows], self.stakes(scores, firsts)[rows])
        return unsure[_most_suspect(rows[unsure], scores, firsts, self.most_routed, float(self.decisive))]


@kernel
def _unusual(hashes: Hashes, offsets: Int64s, usual: Bytes, share: float) -> NDArray[np.bool_]:
    found = np.empty(len(offsets) - 1, np.bool_)
    for text in range(len(found)):
        words = hashes[offsets[text] : offsets[text + 1]]
        found[text] = missing(words, usual) > share * (len(words) + _PRIOR_WORDS)
    return found


@step
def _top(scores: Floats, row: int) -> float:
    top = 0.0
    for score in scores[row]:
        top = max(top, score)
    return top


@step
def _reaches(scores: Floats, row: int, thresholds: Floats) -> bool:
    reached = False
    for label in range(min(len(thresholds), scores.shape[1])):
        reached |= scores[row, label] >= thresholds[label]
    return reached


@kernel
def _stakes(
    scores: Floats,
    firsts: Int64s,
    full_from: float,
    shared: float,
    doubted_from: Floats,
    many: int,
    most_raised: int,
) -> Floats:
    """Return how much of its comment's score each passage decides, where one that stands alone has 1.

    That is its share of the scores of all the comment's passages, or else its own score over `full_from`. It
    falls with the square of its score over the worst one's, and is at most `shared` unless it stands alone.
    So a mild sentence among many is seldom passed on, and the most suspect one is, however long the comment.

    The stake of a passage that would flag a long comment is then raised, in step with the length. Each
    passage is another chance for a cheap stage to be wrong, and a second reading costs little beside the
    rest. Milder passages are not raised, so that length finds no more to flag.
    """
    found = np.ones(len(scores), np.float32)
    for comment in range(len(firsts) - 1):
        begin, end = firsts[comment], firsts[comment + 1]
        if end - begin == 1:
            continue
        total = worst = 1e-30
        for passage in range(begin, end):
            found[passage] = _top(scores, passage)
            total, worst = total + found[passage], max(worst, found[passage])
        for passage in range(begin, end):
            own, whole = found[passage], min(total, full_from)
            found[passage] = shared * (own / whole if own < whole else 1) * (own / worst) ** 2
            if end - begin > many and _reaches(scores, passage, doubted_from):
                found[passage] *= min((end - begin) / many, most_raised)
    return found


@kernel
def _most_suspect(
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
def _contexts(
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


@step
def _worst(scores: Floats, mild: float, pull: float) -> float:
    """Pool one label's scores on a comment's passages.

    Among many harmless passages, one scores a little by chance. So the highest score counts in full only from
    `mild` up. A lower one is drawn towards the geometric mean, more as it falls.
    """
    top = 0.0
    for score in scores:
        top = max(top, score)
    if len(scores) == 1 or not 0 < top < mild:
        return top
    ratios, below = 1.0, 0.0
    for score in scores:
        ratios *= score / top if score else 1.0  # A passage with no words scores 0.
        if ratios < 1e-200:
            ratios, below = 1.0, below + np.log(ratios)
    return float(top * np.exp(pull * min(1.0, np.log(mild / top)) * (below + np.log(ratios)) / len(scores)))


@kernel
def _combine(
    scores: Floats,
    stages: NDArray[np.uint8],
    firsts: Int64s,
    read: Int64s,
    context_scores: Floats,
    context_stages: NDArray[np.uint8],
    denying_stage: int,
    denial: float,
    mild: float,
    pull: float,
) -> tuple[Floats, NDArray[np.uint8]]:
    """Return each comment's scores, and the latest stage that read any part of it.

    `read` is what `_contexts` returned. A context counts only if it went as far as its passages did, so that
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
        begin, end = firsts[comment], firsts[comment + 1]
        for passage in range(begin, end):
            answered_by[comment] = max(answered_by[comment], stages[passage])
        for label in range(scores.shape[1]):
            worst = _worst(scores[begin:end, label], mild, pull)
            combined[comment, label] = max(combined[comment, label], worst)
    return combined, answered_by
