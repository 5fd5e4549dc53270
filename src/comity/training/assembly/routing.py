"""Choosing a cascade's links on held-out comments, and what other links would give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.metrics import measure
from comity.model.routing import Band, Link, Route, route
from comity.scorers.router import Router, costs
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.training.assembly.held_out import HeldOut
from comity.training.assembly.members import Member

_EDGES = (0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0)
_BUDGET_FACTORS = (0, 0.25, 0.5, 1, 2, 4, 16, 64)


@dataclass(frozen=True)
class Point:
    """The cost and the quality of a cascade under one choice of links."""

    name: str
    passed: float  # The share of comments that the first stage passes on.
    ms: float  # For a comment in a batch, on one core.
    mean_auc: float | None
    f1: float | None  # Toxic or clean.


def routed(
    stages: Sequence[Member], links: Sequence[Link], held: HeldOut
) -> tuple[Floats, list[NDArray[np.intp]]]:
    """Return the cascade's scores on the held-out texts, and the rows that each stage reads."""
    gates = [link.gate(len(stages[0].bias)) for link in links]
    passing = partial(held.windows.passing, held.offsets) if held.windows else None
    scores, reached = route(held.texts, lambda stage, rows: stages[stage].scores()[rows], gates, passing)
    return scores, [np.flatnonzero(reached >= stage) for stage in range(len(links) + 1)]


@dataclass(frozen=True)
class Routing:
    """Sets the routing thresholds of routers, one after each stage but the last."""

    stages: Sequence[Member]
    routers: Sequence[Part]
    held: HeldOut
    counted: NDArray[np.bool_]  # The held-out texts on which budgets are counted.

    def links(self, budgets: Sequence[float]) -> list[Link]:
        """Set each routing threshold so that the next stage reads at most its share of all the text."""
        links: list[Link] = []
        sizes = costs(self.held.texts)
        total = sizes[self.counted].sum(dtype=float)
        for router, budget in zip(self.routers, budgets, strict=True):
            scores, (*_, rows) = routed(self.stages, links, self.held)
            rows = rows[self.counted[rows]]
            gains = Router(router, scores.shape[1]).gains(self.held.texts.take(rows), scores[rows])
            order = np.argsort(-gains)
            over = gains[order][np.cumsum(sizes[rows][order], dtype=float) > budget * total]
            # A little above the first text left out, so that the last bits of its score never decide.
            links.append(Route(router, float(over[0]) * 1.0001 if len(over) else 0.0))
        return links

    def other_budgets(self, chosen: Sequence[float]) -> dict[str, list[Link]]:
        scaled = [[min(factor * budget, 1) for budget in chosen] for factor in _BUDGET_FACTORS]
        return {", ".join(f"{100 * budget:.3g}%" for budget in each): self.links(each) for each in scaled}


def other_bands(chosen: Band, count: int) -> dict[str, list[Link]]:
    bands = [*(Band(edge, round(1 - edge, 3)) for edge in _EDGES), chosen]
    return {f"{band.low:g} to {band.high:g}": [band] * count for band in bands}


def sweep(
    stages: Sequence[Member],
    choices: Mapping[str, list[Link]],
    held: HeldOut,
    counted: NDArray[np.bool_],
    thresholds: dict[str, float],
) -> list[Point]:
    """Measure each choice of links, cheapest first. Time is that of the `counted` texts."""
    sizes, comments, points = costs(held.texts) * counted, held.examples, []
    for name, links in choices.items():
        scores, reached = routed(stages, links, held)
        seconds = sum(stage.seconds * sizes[rows].sum() for stage, rows in zip(stages, reached, strict=True))
        limits = list(thresholds.values())
        found = measure(
            comments.labels, comments.targets, held.pooled(scores), limits, comments.weights, resamples=0
        )
        passed = len(np.unique(held.owners[reached[1]])) / len(comments)
        ms = float(1000 * seconds / len(np.unique(held.owners[counted])))
        points.append(Point(name, passed, ms, found.mean_auc.value, found.toxic_or_clean.f1.value))
    return sorted(points, key=lambda point: point.ms)
