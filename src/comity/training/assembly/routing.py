"""Choosing a cascade's links on held-out comments, and what other links would give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.metrics import measure
from comity.model.cascade import Band, Link, Route
from comity.scorers.router import Router, costs
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.text.batch import Batch
from comity.training.assembly.members import Member
from comity.training.assembly.router import change, fit_router
from comity.training.data.examples import Examples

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


def route(
    stages: Sequence[Member], links: Sequence[Link], batch: Batch
) -> tuple[Floats, list[NDArray[np.intp]]]:
    """Return the cascade's held-out scores, and the rows that each stage reads."""
    scores = stages[0].scores()
    reached = [np.arange(len(scores))]
    for stage, link in zip(stages[1:], links, strict=False):
        rows = reached[-1]
        reached.append(rows[link.gate(scores.shape[1])(batch.take(rows), scores[rows])])
        scores[reached[-1]] = stage.scores()[reached[-1]]
    return scores, reached


def fit_routers(
    stages: Sequence[Member], batch: Batch, thresholds: Mapping[str, float], seed: int
) -> list[Part]:
    """After each stage but the last, a router that predicts how far the last would change its answer."""
    final, limits = stages[-1].scores(), np.array(list(thresholds.values()), np.float32)
    answers = (stage.scores() for stage in stages[:-1])
    return [fit_router(batch, scores, change(scores, final, limits), seed) for scores in answers]


def priced(
    stages: Sequence[Member], routers: Sequence[Part], batch: Batch, budgets: Sequence[float]
) -> list[Link]:
    """Price each router so that the next stage reads at most its budget's share of all the text."""
    links: list[Link] = []
    for router, budget in zip(routers, budgets, strict=True):
        scores, (*_, rows) = route(stages, links, batch)
        worth = Router(router, scores.shape[1]).worth(batch.take(rows), scores[rows])
        order = np.argsort(-worth)
        spent = np.cumsum(costs(batch)[rows][order], dtype=float)
        too_dear = worth[order][spent > budget * costs(batch).sum(dtype=float)]
        # A little above the first comment left out, so that the last bits of its score never decide.
        links.append(Route(router, float(too_dear[0]) * 1.0001 if len(too_dear) else 0.0))
    return links


def other_bands(chosen: Band, count: int) -> dict[str, list[Link]]:
    bands = [*(Band(edge, round(1 - edge, 3)) for edge in _EDGES), chosen]
    return {f"{band.low:g} to {band.high:g}": [band] * count for band in bands}


def other_budgets(
    stages: Sequence[Member], routers: Sequence[Part], batch: Batch, chosen: Sequence[float]
) -> dict[str, list[Link]]:
    scaled = [[min(factor * budget, 1) for budget in chosen] for factor in _BUDGET_FACTORS]
    return {
        ", ".join(f"{100 * b:.3g}%" for b in each): priced(stages, routers, batch, each) for each in scaled
    }


def sweep(
    stages: Sequence[Member], choices: Mapping[str, list[Link]], held: Examples, thresholds: dict[str, float]
) -> list[Point]:
    """Measure each choice of links, cheapest first."""
    sizes, points = costs(held.batch), []
    for name, links in choices.items():
        scores, reached = route(stages, links, held.batch)
        seconds = sum(
            s.seconds * sizes[rows].sum() / sizes.sum() for s, rows in zip(stages, reached, strict=True)
        )
        found = measure(
            held.labels, held.targets, scores, list(thresholds.values()), held.weights, resamples=0
        )
        passed, ms = len(reached[1]) / len(held), 1000 * seconds / len(held)
        points.append(Point(name, passed, ms, found.mean_auc.value, found.toxic_or_clean.f1.value))
    return sorted(points, key=lambda point: point.ms)
