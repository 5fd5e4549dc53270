"""Rows and bytes kept and removed, by label and by language, with samples of each."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from comity.corpus.judging import Judgement
from comity.corpus.texts import RowTexts
from comity.tables.table import Rows, encodable
from comity.text.language import language_of

SAMPLES = 5
SAMPLE_CHARACTERS = 500
UNKNOWN_LANGUAGE = "unknown"

Side = Literal["kept", "removed"]
Group = Literal["all", "label", "language"]
SIDES: tuple[Side, ...] = ("kept", "removed")


class Sample(NamedTuple):
    rank: int
    """A hash of the comment. The lowest are kept, which is a fair sample in whatever order shards finish."""
    file: str
    place: int
    text: str


@dataclass
class Tally:
    rows: int = 0
    flagged: int = 0
    bytes: int = 0
    """Of the comments, in UTF-8."""
    samples: list[Sample] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.rows += other.rows
        self.flagged += other.flagged
        self.bytes += other.bytes
        by_rank = {sample.rank: sample for sample in sorted(self.samples + other.samples, reverse=True)}
        self.samples = sorted(by_rank.values())[:SAMPLES]


class Tallies:
    def __init__(self, tallies: Iterable[tuple[tuple[Group, str, Side], Tally]] = ()) -> None:
        self._tallies = defaultdict(Tally, tallies)

    def get(self, side: Side, group: Group = "all", name: str = "") -> Tally:
        return self._tallies.get((group, name, side), Tally())

    def names(self, group: Group) -> set[str]:
        return {name for other, name, _ in self._tallies if other == group}

    def count(
        self, labels: Sequence[str], rows: Rows, texts: RowTexts, judgement: Judgement, file: str
    ) -> None:
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts.values]
        worst = judgement.worst.tolist()
        sizes = texts.sums(np.fromiter(map(len, encoded), np.int64))
        ranks = np.fromiter((zlib.crc32(encoded[index]) for index in worst), np.int64)
        languages = np.array([language_of(texts.values[index]) or UNKNOWN_LANGUAGE for index in worst], str)
        members: dict[tuple[Group, str], Any] = {("all", ""): True}
        members |= {
            ("label", label): column
            for label, column in zip(labels, judgement.verdicts.labels.T, strict=True)
        }
        members |= {("language", code): languages == code for code in np.unique(languages).tolist()}

        def sample(row: int) -> Sample:
            text = encodable(judgement.masked.get(worst[row], texts.values[worst[row]])[:SAMPLE_CHARACTERS])
            return Sample(int(ranks[row]), encodable(file), rows.places[row], text)

        for (group, name), member in members.items():
            for side, on_side in zip(SIDES, (judgement.kept, ~judgement.kept), strict=True):
                chosen = np.flatnonzero(member & on_side)
                filled = chosen[sizes[chosen] > 0]
                lowest = filled[np.unique(ranks[filled], return_index=True)[1][:SAMPLES]]
                flagged, size = int(judgement.verdicts.flagged[chosen].sum()), int(sizes[chosen].sum())
                tally = Tally(len(chosen), flagged, size, list(map(sample, lowest.tolist())))
                self._tallies[group, name, side].add(tally)

    def add(self, other: Tallies) -> None:
        for key, tally in other._tallies.items():
            self._tallies[key].add(tally)

    def totals(self) -> Tallies:
        """Only the counts of all rows, which is all that is held for each shard of a corpus."""
        return Tallies((("all", "", side), replace(self.get(side), samples=[])) for side in SIDES)

    def as_json(self) -> list[Any]:
        return [[key, astuple(tally)] for key, tally in self._tallies.items()]

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        return cls(
            (tuple(key), Tally(rows, flagged, size, [Sample(*sample) for sample in samples]))
            for key, (rows, flagged, size, samples) in stored
        )
