"""From a moderator's wish to the thresholds of a policy, and what to expect of them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.evaluation.intervals import Estimate, Flags, Floats, share
from comity.evaluation.summary import Cell, Grid
from comity.tables.columns import matching
from comity.tables.labelled import Labelled

LEAST_EXAMPLES = 10
_WIDEST_INTERVAL = 0.2
# Evenly spaced in log odds, so that there is a choice near 0 and 1 too.
_CANDIDATES = np.unique(np.round(1 / (1 + np.exp(np.linspace(-11, 11, 2201))), 5))


class Wish(NamedTuple):
    figure: Literal["precision", "recall"]
    level: float


@dataclass(frozen=True)
class Expected:
    """What a set of verdicts gave on the labelled comments."""

    share: Estimate
    precision: Estimate
    recall: Estimate


@dataclass(frozen=True)
class Choice:
    review: dict[str, float]
    block: dict[str, float]
    overall: dict[str, Expected]
    """For the flagged comments and, if any label blocks, for those among them reviewed and those blocked."""
    labels: dict[str, Expected]
    notes: list[str]


class _Question(NamedTuple):
    """Scores against a yes-or-no truth. A row whose truth is unknown weighs 0."""

    scores: NDArray[np.float32]
    truth: Flags
    weights: Floats

    def weight_from(self, rows: Flags, weights: Floats) -> Floats:
        """For each candidate threshold, the weight of those of the rows that reach it."""
        reached = np.searchsorted(_CANDIDATES, self.scores[rows], "right")
        return np.cumsum(np.bincount(reached, weights[rows], len(_CANDIDATES) + 1)[:0:-1], dtype=float)[::-1]

    def threshold(self, wish: Wish) -> float:
        """Return the threshold that grants the wish at the least cost, or raise an error that says why."""
        known = self.weights > 0
        yes, no = np.sum(known & self.truth), np.sum(known & ~self.truth)
        if min(yes, no) < LEAST_EXAMPLES:
            raise InputError(
                f"too few examples ({yes:,} positive and {no:,} negative, where {LEAST_EXAMPLES} of each "
                "are the least)"
            )
        hits = self.weight_from(self.truth, self.weights)
        if wish.figure == "recall":
            figures = hits / self.weights[self.truth].sum()
        else:
            enough = self.weight_from(known, np.ones(len(known))) >= LEAST_EXAMPLES
            figures = np.divide(
                hits, self.weight_from(known, self.weights), np.zeros(len(hits)), where=enough
            )
        if not len(granted := _CANDIDATES[figures >= wish.level - 1e-9]):
            raise InputError(
                f"no threshold gives a {wish.figure} of {wish.level:g} (the best is {figures.max():.3f})"
            )
        return float(granted[-1 if wish.figure == "recall" else 0])

    def expected(self, chosen: Flags) -> Expected:
        return Expected(
            share(chosen, self.weights > 0, self.weights),
            share(self.truth, chosen, self.weights),
            share(chosen, self.truth, self.weights),
        )


def choose(
    data: Labelled,
    scores: NDArray[np.float32],
    defaults: Mapping[str, float],
    wish: Wish | float,
    block_precision: float | None = None,
) -> Choice:
    """Choose thresholds for a model's `scores` on the data. `defaults` are the model's own thresholds.

    A wish that is a number is the share of comments that moderators can review.
    """
    labels, weights = list(defaults), np.ones(len(scores)) if data.weights is None else data.weights
    known, truth = ~np.isnan(data.targets), data.targets >= 0.5
    overall = _Question(scores.max(axis=1), np.any(truth, axis=1), weights * known.any(axis=1))
    questions = {
        labels[found[0]]: _Question(scores[:, found[0]], truth[:, column], weights * known[:, column])
        for column, name in enumerate(data.labels)
        if (found := matching(labels, name))
    }

    def reaching(thresholds: Mapping[str, float]) -> Flags:
        return np.asarray((scores >= [thresholds.get(label, np.inf) for label in labels]).any(axis=1))

    grant = partial(_grant, overall=overall, questions=questions, defaults=defaults, scores=scores)
    block: dict[str, float] = {}
    notes: list[str] = []
    if block_precision is not None:
        block, notes = grant(Wish("precision", block_precision), "blocking")
    blocked = reaching(block)
    if isinstance(wish, Wish):
        review, more = grant(wish, "review")
        review, notes = {**defaults, **review}, more + notes
    else:
        affordable = _CANDIDATES[overall.weight_from(~blocked, weights) <= wish * weights.sum() + 1e-9]
        review = dict.fromkeys(labels, float(affordable.min(initial=1)))
    review = {label: min(threshold, block.get(label, 1)) for label, threshold in review.items()}

    flagged = reaching(review)
    verdicts = {"Flagged": flagged} | ({"Reviewed": flagged & ~blocked, "Blocked": blocked} if block else {})
    expected = {name: overall.expected(chosen) for name, chosen in verdicts.items()}
    by_label = {label: q.expected(q.scores >= np.float64(review[label])) for label, q in questions.items()}
    if any(map(_is_vague, (expected["Flagged"].precision, expected["Flagged"].recall))):
        notes.append(
            f"Too few examples to know precision and recall within {_WIDEST_INTERVAL / 2:.0%} either way. "
            "Four times as many would halve the intervals."
        )
    return Choice(review, block, expected, by_label, notes)


def _grant(
    wish: Wish,
    purpose: str,
    overall: _Question,
    questions: dict[str, _Question],
    defaults: Mapping[str, float],
    scores: NDArray[np.float32],
) -> tuple[dict[str, float], list[str]]:
    """Fit each label that the data can decide. The others follow the threshold for the highest score."""
    thresholds, notes = {}, []
    for label, question in questions.items():
        try:
            thresholds[label] = question.threshold(wish)
        except InputError as error:
            notes.append(f"{label} has no threshold of its own for {purpose}: {error}.")
    try:
        common = overall.threshold(wish)
    except InputError as error:
        if not thresholds:
            advice = "Label more comments, or ask for less."
            raise InputError(f"There is no threshold for {purpose}: {error}. {advice}") from None
        return thresholds, notes
    if not thresholds:
        return dict.fromkeys(defaults, common), notes
    # A label of which the data says nothing is made stricter with the others, but never more eager.
    lines = {label: max(common, own) for label, own in defaults.items()} | thresholds
    if wish.figure == "precision":
        # Stricter still, if what these labels add would bring the whole below the wish.
        fitted = np.array([label in thresholds for label in lines])
        flagging = (scores >= list(lines.values())) * np.where(fitted, np.float32(1), scores)
        with suppress(InputError):
            least = overall._replace(scores=flagging.max(axis=1)).threshold(wish)
            lines = {label: max(least, line) for label, line in lines.items()} | thresholds
    return lines, notes


def _is_vague(estimate: Estimate) -> bool:
    return estimate.low is None or estimate.high is None or estimate.high - estimate.low > _WIDEST_INTERVAL


def grids(choice: Choice) -> list[Grid]:
    thresholds = [
        [
            Cell(label),
            Cell(f"{review:g}"),
            Cell(f"{choice.block[label]:g}" if label in choice.block else "never"),
        ]
        for label, review in choice.review.items()
    ]
    figures = [
        [Cell(name), *map(_percent, (expected.share, expected.precision, expected.recall))]
        for name, expected in (*choice.overall.items(), *choice.labels.items())
    ]
    return [
        Grid("Thresholds", ["", "Review from", "Block from"], thresholds),
        Grid("What to expect, with 95% intervals", ["", "Share of comments", "Precision", "Recall"], figures),
    ]


def _percent(estimate: Estimate) -> Cell:
    if estimate.value is None:
        return Cell("undefined")
    return Cell(f"{estimate.value:.1%}", f"[{estimate.low:.1%}, {estimate.high:.1%}]")
