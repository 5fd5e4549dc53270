"""From a moderator's target to the thresholds of a policy, and what to expect of them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from comity.errors import InputError
from comity.evaluation.intervals import Estimate, Flags, share
from comity.evaluation.operating_point import Target, choose_threshold
from comity.evaluation.summary import Cell, Grid, percent
from comity.tables.labelled import Labelled, any_applies
from comity.text.arrays import Doubles, Floats

_WIDEST_INTERVAL = 0.2


@dataclass(frozen=True)
class Expected:
    """What a set of verdicts gave on the comments."""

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
    labelled: bool
    """If not, there is no precision or recall."""


class _Question(NamedTuple):
    """Scores against a yes-or-no truth. A row whose truth is unknown weighs 0."""

    scores: Floats
    truth: Flags
    weights: Doubles

    @classmethod
    def of(cls, scores: Floats, targets: Floats, weights: Doubles) -> _Question:
        return cls(scores, targets >= 0.5, weights * ~np.isnan(targets))

    def expected(self, chosen: Flags, volume: Estimate | None = None) -> Expected:
        return Expected(
            volume or share(chosen, self.weights > 0, self.weights),
            share(self.truth, chosen, self.weights),
            share(chosen, self.truth, self.weights),
        )


def choose(
    data: Labelled,
    scores: Floats,
    defaults: Mapping[str, float],
    target: Target,
    block_precision: float | None = None,
) -> Choice:
    """Choose thresholds for a model's `scores` on the data. `defaults` are the model's own thresholds."""
    labels, weights = tuple(defaults), np.ones(len(scores)) if data.weights is None else data.weights
    targets, shared = data.targets_for(labels), data.shared_with(labels)
    questions = {labels[i]: _Question.of(scores[:, i], targets[:, i], weights) for i in shared.values()}
    judged, truth = scores, any_applies(data.targets)
    if shared and len(shared) == len(data.labels) and data.clean_class is None:
        # A label that a row leaves unknown counts neither in its truth nor in its verdict.
        judged = scores * ~(np.isnan(targets) & ~np.isnan(targets).all(axis=0))
        truth = np.fmax.reduce(targets, axis=1)
    overall = _Question.of(judged.max(axis=1), truth, weights)

    def reaching(scores: Floats, thresholds: Mapping[str, float]) -> Flags:
        return np.asarray(np.any(scores >= [thresholds.get(label, np.inf) for label in labels], axis=1))

    block: dict[str, float] = {}
    notes: list[str] = []
    if block_precision is not None:
        block, notes = _meet(
            Target("precision", block_precision), "blocking", overall, questions, defaults, judged
        )
    if target.figure == "share":
        unblocked = np.where(reaching(scores, block), 0, scores.max(axis=1))
        review = dict.fromkeys(labels, choose_threshold(target, unblocked, overall.truth, weights))
    else:
        review, more = _meet(target, "review", overall, questions, defaults, judged)
        review, notes = {**defaults, **review}, more + notes
    review = {label: min(threshold, block.get(label, 1)) for label, threshold in review.items()}

    def verdicts(scores: Floats) -> dict[str, Flags]:
        flagged, blocked = reaching(scores, review), reaching(scores, block)
        return {"Flagged": flagged} | ({"Reviewed": flagged & ~blocked, "Blocked": blocked} if block else {})

    volumes = {name: share(chosen, weights > 0, weights) for name, chosen in verdicts(scores).items()}
    expected = {name: overall.expected(chosen, volumes[name]) for name, chosen in verdicts(judged).items()}
    by_label = {label: q.expected(q.scores >= np.float64(review[label])) for label, q in questions.items()}
    labelled = bool(overall.weights.any())
    if labelled and any(map(_is_vague, (expected["Flagged"].precision, expected["Flagged"].recall))):
        notes.append(
            f"Too few examples to know precision and recall within {_WIDEST_INTERVAL / 2:.0%} either way. "
            "Four times as many would halve the intervals."
        )
    return Choice(review, block, expected, by_label, notes, labelled)


def _meet(
    target: Target,
    purpose: str,
    overall: _Question,
    questions: dict[str, _Question],
    defaults: Mapping[str, float],
    scores: Floats,
) -> tuple[dict[str, float], list[str]]:
    """Fit each label that the data can decide. The others follow the threshold for the highest score."""
    thresholds, notes = {}, []
    for label, question in questions.items():
        try:
            thresholds[label] = choose_threshold(target, *question)
        except InputError as error:
            notes.append(f"{label} has no threshold of its own for {purpose}: {error}.")
    try:
        common = choose_threshold(target, *overall)
    except InputError as error:
        if not thresholds:
            advice = "Label more comments, or ask for less."
            raise InputError(f"There is no threshold for {purpose}: {error}. {advice}") from None
        return thresholds, notes
    if not thresholds:
        return dict.fromkeys(defaults, common), notes
    # The threshold of a label that the data lacks may rise with the others, but never falls.
    lines = {label: max(common, own) for label, own in defaults.items()} | thresholds
    if target.figure == "precision":
        # It rises further if what these labels flag would bring the overall precision below the target.
        fitted = np.array([label in thresholds for label in lines])
        flagging = (scores >= list(lines.values())) * np.where(fitted, np.float32(1), scores)
        with suppress(InputError):
            least = choose_threshold(target, flagging.max(axis=1), overall.truth, overall.weights)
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
    titles = ["Share of comments", "Precision", "Recall"][: 3 if choice.labelled else 1]
    figures = [
        [Cell(name), *map(percent, (expected.share, expected.precision, expected.recall)[: len(titles)])]
        for name, expected in (*choice.overall.items(), *choice.labels.items())
    ]
    return [
        Grid("Thresholds", ["", "Review from", "Block from"], thresholds),
        Grid("What to expect, with 95% intervals", ["", *titles], figures),
    ]
