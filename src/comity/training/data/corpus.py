"""All that one run trains and calibrates on: one labelled file, or a list of sources."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.training.data.drawing import SourceRows
from comity.training.data.examples import Examples, check, concatenated
from comity.training.data.mixing import Mix
from comity.training.data.sources import Sources

_MOST_DISTILLED = 100_000


@dataclass(frozen=True)
class Corpus:
    train: Examples
    """It may hold rows with no known label, for a teacher to fill."""
    held: Examples
    rounds: list[Examples]
    """What a transformer trains on, one after another."""
    distil: NDArray[np.intp]
    """The rows of `train` that a teacher labels."""
    budget_rows: NDArray[np.bool_]
    """The rows of `held` on which routing budgets are counted."""
    mix: Mix
    sources: Sources | None = None
    routed: Examples | None = None
    """Training rows that the cheaper stages never see, for the routers to learn from."""
    line_groups: list[int] = field(default_factory=list)

    @classmethod
    def of_file(cls, train: Examples, held: Examples, seed: int) -> Self:
        distil = np.random.default_rng(seed).permutation(len(train))[:_MOST_DISTILLED]
        return cls(train, held, [train], np.sort(distil), np.ones(len(held), bool), Mix.of_file(train, seed))

    @classmethod
    def of_sources(cls, sources: Sources, name: str, seed: int, taught: bool = False) -> Self:
        """If a teacher is to give the training rows, only the labelled ones are taken meanwhile."""
        mix = Mix.of(sources, name, seed)
        held, held_sources = mix.held()
        usable = held.usable()
        held, budget_rows = held.take(usable), np.isin(held_sources[usable], sources.budget_sources)
        counted = budget_rows if budget_rows.any() else ~budget_rows
        if taught:
            labelled = [each.examples() for each in mix.sets if each.source.labels or each.source.assume]
            train, distil = concatenated(labelled or [held.take(usable[:0])]), usable[:0]
        else:
            train, distil = mix.for_students()
        check(train.labelled(), f"the training rows of {name}")
        check(held, f"the dev rows of {name}")
        rounds = ([] if taught else mix.rounds()) or [train.labelled()]
        return cls(train, held, rounds, distil, counted, mix, sources, mix.for_routers(), mix.line_groups)

    def taught(self, parts: list[SourceRows]) -> Self:
        """Return the corpus in which every stage trains on rows that a teacher labelled."""
        train, routed = self.mix.taught(parts)
        train = train.labelled()
        return replace(self, train=train, rounds=[train], routed=routed, line_groups=[])
