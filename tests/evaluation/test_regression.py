import numpy as np
import pytest
from scipy.optimize import minimize

from comity.evaluation.regression import Sparse, log_loss, regress


@pytest.mark.parametrize("sparse", [False, True])
def test_the_regression_finds_the_optimum(sparse):
    chance = np.random.default_rng(0)
    dense = chance.normal(size=(80, 12)) * (chance.random((80, 12)) < 0.3)
    given, targets, weights = chance.normal(0, 6, 80), chance.random(80).round(1), chance.random(80)

    def loss(fit):
        penalty = fit[0] ** 2 + 0.3 * fit[1:] @ fit[1:]
        return weights @ log_loss(given + fit[0] + dense @ fit[1:], targets) + penalty / 2

    features = Sparse(*dense.nonzero(), dense[dense != 0], dense.shape) if sparse else dense
    found = np.r_[regress(features, given, targets, weights, 0.3)]
    assert found == pytest.approx(minimize(loss, np.zeros(13)).x, abs=0.002)
