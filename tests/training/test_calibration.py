from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

from comity.training.assembly.calibration import choose_thresholds, platt, stack


def held_out(**targets):
    table = np.array(list(targets.values()), np.float32).T
    return SimpleNamespace(labels=tuple(targets), targets=table, weights=np.ones(len(table), np.float32))


def test_platt_finds_the_slope_and_bias_but_never_reverses_a_ranking():
    logits = np.random.default_rng(0).normal(0, 3, 5000)
    held = held_out(right=expit(0.5 * logits - 1), reversed=expit(-logits))
    slopes, biases = platt(np.column_stack([logits, logits]), held)
    assert slopes == pytest.approx([0.5, 0.05], abs=0.01)
    assert biases == pytest.approx([-1, 0], abs=0.05)


def test_stacking_moves_weight_to_the_feature_that_predicts():
    features = np.random.default_rng(0).normal(0, 2, (20_000, 2))
    held = held_out(rude=expit(features[:, 0] + 0.3))
    weights, bias = stack(features, held, np.full((1, 2), 0.5), np.zeros(1))
    assert [*weights[0], *bias] == pytest.approx([1, 0, 0.3], abs=0.02)


def test_the_threshold_is_the_highest_with_the_best_f1_or_a_half_with_no_positives():
    held = held_out(rude=[0, 0, 1, 1, np.nan], threat=[0] * 5)
    scores = np.tile(np.float32([0.1, 0.2, 0.42, 0.9, 0.99])[:, None], 2)
    assert choose_thresholds(scores, held) == {"rude": 0.4, "threat": 0.5}
