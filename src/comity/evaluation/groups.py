"""Whether a model's errors fall on some groups of comments more than on others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from comity.errors import InputError
from comity.evaluation.intervals import Estimate, Flags, share
from comity.evaluation.metrics import Answers, mean_auc
from comity.text.arrays import Doubles

MOST_GROUPS = 200


@dataclass(frozen=True)
class GroupQuality:
    """One group's figures. The background is every comment outside the group."""

    rows: int
    positives: int
    false_positive_rate: Estimate
    false_negative_rate: Estimate
    subgroup_auc: float | None
    bpsn_auc: float | None
    """Background positives against the group's negatives: low when its clean comments score too high."""
    bnsp_auc: float | None
    """Background negatives against the group's positives: low when its toxic comments score too low."""


def members(groups: Sequence[str]) -> dict[str, Flags]:
    """Return the rows of each group, in the order of their names. A blank is in no group."""
    names = sorted(set(groups) - {""})
    if not 0 < len(names) <= MOST_GROUPS:
        raise InputError(
            f"The column of groups has {len(names):,} different values among the labelled comments. "
            f"Give --by a column with 1 to {MOST_GROUPS}."
        )
    numbers = {name: number for number, name in enumerate(names)}
    numbered = np.array([numbers.get(group, -1) for group in groups])
    return {name: numbered == number for name, number in numbers.items()}


def by_group(answers: Answers, groups: dict[str, Flags], weights: Doubles | None) -> dict[str, GroupQuality]:
    positive, negative = answers.targets >= 0.5, answers.targets < 0.5
    weights = np.ones(len(positive)) if weights is None else weights

    def auc(rows: Flags) -> float | None:
        value = mean_auc(answers.targets[rows, None], answers.scores[rows, None], weights[rows])
        return None if math.isnan(value) else value

    return {
        name: GroupQuality(
            rows=int(np.sum(inside & (positive | negative))),
            positives=int(np.sum(inside & positive)),
            false_positive_rate=share(answers.flagged, inside & negative, weights),
            false_negative_rate=share(~answers.flagged, inside & positive, weights),
            subgroup_auc=auc(inside),
            bpsn_auc=auc(np.where(inside, negative, positive)),
            bnsp_auc=auc(np.where(inside, positive, negative)),
        )
        for name, inside in groups.items()
    }
