"""All that one run trains and calibrates on: one labelled file, or a list of sources."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.training.data.examples import Examples, check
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
    line_groups: list[int] = field(default_factory=list)
    sources: Sources | None = None
    routed: Examples | None = None
    """Training rows that the cheaper stages never see, for the routers to learn from."""

    @classmethod
    def of_file(cls, train: Examples, held: Examples, seed: int) -> Self:
        distil = np.random.default_rng(seed).permutation(len(train))[:_MOST_DISTILLED]
        return cls(train, held, [train], np.sort(distil), np.ones(len(held), bool))

    @classmethod
    def of_sources(cls, sources: Sources, name: str, seed: int) -> Self:
        mix = Mix.of(sources, name, seed)
        usable = mix.held.usable()
        held, (train, distil) = mix.held.take(usable), mix.for_students()
        check(train.labelled(), f"the training rows of {name}")
        check(held, f"the dev rows of {name}")
        budget_rows = mix.held_sources[usable] == sources.budget_source
        rounds = mix.rounds() or [train.labelled()]
        counted = budget_rows if budget_rows.any() else ~budget_rows
        return cls(train, held, rounds, distil, counted, mix.line_groups, sources, mix.for_routers())
