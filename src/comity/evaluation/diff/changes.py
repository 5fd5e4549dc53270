"""Counting changed verdicts a part of the file at a time, so that memory does not grow with it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from comity.detector import Detector
from comity.evaluation.groups import check_count, members
from comity.evaluation.intervals import Flags
from comity.evaluation.report import cut
from comity.results import Verdicts
from comity.tables.labelled import Labelled
from comity.text.arrays import Floats
from comity.text.language import language_of

Direction = Literal["newly_flagged", "no_longer_flagged"]
DIRECTIONS: tuple[Direction, ...] = ("newly_flagged", "no_longer_flagged")


@dataclass
class Counts:
    """The changes to one yes-or-no verdict. Those of unknown truth are neither right nor wrong."""

    newly_flagged: int = 0
    no_longer_flagged: int = 0
    newly_flagged_right: int = 0
    newly_flagged_wrong: int = 0
    no_longer_flagged_right: int = 0
    no_longer_flagged_wrong: int = 0

    @property
    def changed(self) -> int:
        return self.newly_flagged + self.no_longer_flagged

    @property
    def right(self) -> int:
        return self.newly_flagged_right + self.no_longer_flagged_right

    @property
    def wrong(self) -> int:
        return self.newly_flagged_wrong + self.no_longer_flagged_wrong

    def add(self, old: Flags, new: Flags, truth: Floats) -> None:
        gained, lost = truth[new & ~old], truth[old & ~new]
        self.newly_flagged += len(gained)
        self.no_longer_flagged += len(lost)
        self.newly_flagged_right += int(np.sum(gained >= 0.5))
        self.newly_flagged_wrong += int(np.sum(gained < 0.5))
        self.no_longer_flagged_right += int(np.sum(lost < 0.5))
        self.no_longer_flagged_wrong += int(np.sum(lost >= 0.5))


@dataclass(frozen=True)
class Answer:
    score: float
    """The highest of the labels' scores."""
    labels: list[str]


@dataclass(frozen=True)
class Example:
    number: int
    """Its place among the file's comments, from 1."""
    text: str
    right: bool | None
    old: Answer
    new: Answer


@dataclass
class Side:
    """One of the two models, under its policy."""

    name: str
    detector: Detector
    policy: str | None = None
    flagged: int = 0


@dataclass
class Changes:
    """The running totals of a comparison. `add` takes each part of the file in turn."""

    old: Side
    new: Side
    most_examples: int
    """Of each direction, and apart for changes that are right, wrong and unknown."""
    rows: int = 0
    labelled_rows: int = 0
    overall: Counts = field(default_factory=Counts)
    blocked: Counts = field(default_factory=Counts)
    labels: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    languages: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    groups: dict[str, Counts] = field(default_factory=lambda: defaultdict(Counts))
    group_rows: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    weight: float = 0
    changed_weight: float = 0
    net_weight: float = 0
    """That of the right changes, less that of the wrong ones."""
    _examples: dict[tuple[Direction, bool | None], list[Example]] = field(default_factory=dict)

    @property
    def changed_share(self) -> float:
        return self.changed_weight / self.weight if self.weight else 0.0

    def examples(self, direction: Direction) -> list[Example]:
        """Return wrong changes first, and among each kind those whose score moved most."""
        return [each for right in (False, True, None) for each in self._examples.get((direction, right), [])]

    def add(self, data: Labelled) -> None:
        old, new = self.old.detector.verdicts(data.texts), self.new.detector.verdicts(data.texts)
        truth: Floats = np.fmax.reduce(data.targets, axis=1, initial=np.nan)
        changed = old.flagged != new.flagged
        right, wrong = (changed & ~np.isnan(truth) & ((truth >= 0.5) == v.flagged) for v in (new, old))

        self.overall.add(old.flagged, new.flagged, truth)
        self.blocked.add(old.actions == "block", new.actions == "block", truth)
        self._add_labels(data, old, new)
        for name, inside in members(data.by).items():
            self.groups[name].add(old.flagged[inside], new.flagged[inside], truth[inside])
            self.group_rows[name] += int(inside.sum())
        check_count(len(self.groups), data.by)
        # Identifying a language costs more than `fast` does, so only changed comments are asked about.
        rows = np.flatnonzero(changed)
        codes = np.array([language_of(data.texts[row]) or "unknown" for row in rows], str)
        for code in np.unique(codes).tolist():
            own = rows[codes == code]
            self.languages[code].add(old.flagged[own], new.flagged[own], truth[own])
        for is_right, kind in ((True, right), (False, wrong), (None, changed & np.isnan(truth))):
            for direction, side in zip(DIRECTIONS, (new, old), strict=True):
                self._add_examples(direction, is_right, np.flatnonzero(kind & side.flagged), data, old, new)

        weights = np.ones(len(truth)) if data.weights is None else data.weights
        self.weight += float(weights.sum())
        self.changed_weight += float(weights[changed].sum())
        self.net_weight += float(weights[right].sum() - weights[wrong].sum())
        self.old.flagged += int(old.flagged.sum())
        self.new.flagged += int(new.flagged.sum())
        self.labelled_rows += int(np.sum(~np.isnan(truth)))
        self.rows += len(truth)

    def _add_labels(self, data: Labelled, old: Verdicts, new: Verdicts) -> None:
        """A label that only one of the models has never applies for the other."""
        before = dict(zip(self.old.detector.labels, old.labels.T, strict=True))
        after = dict(zip(self.new.detector.labels, new.labels.T, strict=True))
        labels, never = tuple(before | after), np.zeros(len(data.texts), bool)
        for label, truth in zip(labels, data.targets_for(labels).T, strict=True):
            self.labels[label].add(before.get(label, never), after.get(label, never), truth)

    def _add_examples(
        self,
        direction: Direction,
        right: bool | None,
        rows: NDArray[np.intp],
        data: Labelled,
        old: Verdicts,
        new: Verdicts,
    ) -> None:
        kept = {each.text: each for each in self._examples.get((direction, right), [])}
        moved = np.abs(new.scores[rows].max(axis=1) - old.scores[rows].max(axis=1))
        wanted = len(kept) + self.most_examples
        for row in rows[np.argsort(-moved, kind="stable")].tolist():
            if len(kept) == wanted:
                break
            text, answers = cut(data.texts[row]), (_answer(self.old, old, row), _answer(self.new, new, row))
            kept.setdefault(text, Example(self.rows + row + 1, text, right, *answers))
        ranked = sorted(kept.values(), key=lambda each: (-abs(each.new.score - each.old.score), each.number))
        self._examples[direction, right] = ranked[: self.most_examples]


def _answer(side: Side, verdicts: Verdicts, row: int) -> Answer:
    return Answer(
        float(verdicts.scores[row].max()), list(compress(side.detector.labels, verdicts.labels[row]))
    )
