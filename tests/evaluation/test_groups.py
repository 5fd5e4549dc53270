from dataclasses import replace
from math import nan

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from comity.errors import InputError
from comity.evaluation.comparison import compare
from comity.evaluation.groups import by_group, members
from comity.evaluation.intervals import share
from comity.evaluation.metrics import Answers


def test_each_group_is_measured_against_everyone_else():
    random = np.random.default_rng(0)
    groups, weights = random.choice(["a", "b", ""], 600), random.choice([1.0, 4.0], 600)
    truth, inside = random.random(600) < 0.4, groups == "a"
    scores = 0.3 * truth + 0.2 * inside + 0.5 * random.random(600)
    found = by_group(Answers(truth * 1.0, scores, scores >= 0.5), members({"room": groups.tolist()}), weights)

    def auc(rows):
        return pytest.approx(roc_auc_score(truth[rows], scores[rows], sample_weight=weights[rows]))

    def rate(wrong, rows):
        return pytest.approx(np.average(wrong[rows], weights=weights[rows]))

    a, b = found.values()
    assert (a.rows, a.positives) == (inside.sum(), (inside & truth).sum())
    assert a.subgroup_auc == auc(inside)
    assert a.bpsn_auc == auc(~inside & truth | inside & ~truth)
    assert a.bnsp_auc == auc(~inside & ~truth | inside & truth)
    assert a.false_positive_rate.value == rate(scores >= 0.5, inside & ~truth)
    assert b.false_negative_rate.value == rate(scores < 0.5, (groups == "b") & truth)
    assert a.bpsn_auc < a.subgroup_auc < a.bnsp_auc


def test_a_group_with_one_class_keeps_the_figures_that_it_has():
    scores = np.array([0.6, 0.9, 0.7, 0.1])
    answers = Answers(np.array([0, nan, 1, 0]), scores, scores >= 0.5)
    group = by_group(answers, members({"room": ["a", "a", "", ""]}), None)["a"]
    assert (group.rows, group.false_positive_rate.value, group.bpsn_auc) == (1, 1, 1)
    assert (group.false_negative_rate.value, group.subgroup_auc, group.bnsp_auc) == (None, None, None)


@pytest.mark.parametrize("groups", [["", ""], list(map(str, range(201)))])
def test_a_column_of_blanks_or_of_ids_is_refused(groups, scripted, labelled):
    data = replace(labelled(rude=[1] * len(groups)), by={"room": groups})
    with pytest.raises(InputError, match="1 to 200"):
        compare({"m": scripted(rude=[1] * len(groups))}, data)


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_a_share_has_wilsons_interval(hits):
    found = share(np.arange(20) < hits, np.ones(20, bool), np.full(20, 2.5))
    wilson = binomtest(hits, 20).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wilson), abs=1e-4)
