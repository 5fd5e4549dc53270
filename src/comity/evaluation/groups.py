"""Whether a model's errors fall on some groups of comments more than on others."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from comity.errors import InputError
from comity.evaluation.intervals import Estimate, Flags, share
from comity.evaluation.metrics import Answers, mean_auc
from comity.tables.columns import listed
from comity.text.arrays import Doubles

MOST_GROUPS = 200
_ADVICE = f"Give --by columns with 1 to {MOST_GROUPS} different values in all."


@dataclass(frozen=True)
class GroupQuality:
    """One group's figures. The background is every comment outside the group."""

    rows: int
    positives: int
    flag_rate: Estimate
    false_positive_rate: Estimate
    false_negative_rate: Estimate
    subgroup_auc: float | None
    bpsn_auc: float | None
    """Background positives against the group's negatives: low when its clean comments score too high."""
    bnsp_auc: float | None
    """Background negatives against the group's positives: low when its toxic comments score too low."""


def members(by: Mapping[str, Sequence[str]]) -> dict[str, Flags]:
    """Return the rows of each group, by column and then in the order of their names."""
    groups: dict[str, Flags] = {}
    for column, of_rows in by.items():
        names = sorted(set(of_rows) - {""})
        check_count(len(groups) + len(names), [column])
        numbers = {name: number for number, name in enumerate(names)}
        numbered = np.array([numbers.get(group, -1) for group in of_rows])
        groups |= {name: numbered == number for name, number in numbers.items()}
    return groups


def check_count(groups: int, by: Collection[str]) -> None:
    if groups > MOST_GROUPS:
        raise InputError(f"With {listed(list(by))} there are {groups:,} groups or more. {_ADVICE}")


def check_any(by: Collection[str], groups: Collection[str]) -> None:
    if by and not groups:
        raise InputError(f"No comment that counts is in a group of {listed(list(by))}. {_ADVICE}")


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
            flag_rate=share(answers.flagged, inside & (positive | negative), weights),
            false_positive_rate=share(answers.flagged, inside & negative, weights),
            false_negative_rate=share(~answers.flagged, inside & positive, weights),
            subgroup_auc=auc(inside),
            bpsn_auc=auc(np.where(inside, negative, positive)),
            bnsp_auc=auc(np.where(inside, positive, negative)),
        )
        for name, inside in groups.items()
    }
