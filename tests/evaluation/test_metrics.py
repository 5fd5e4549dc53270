import dataclasses
import json

import numpy as np
import pytest
from sklearn import metrics as reference

from comity.errors import InputError
from comity.evaluation.metrics import curves, difference, mean_auc, measure

LABELS = ["rude", "threat", "spam"]
THRESHOLDS = [0.5, 0.7, 0.4]


@pytest.fixture
def sample():
    """Targets, scores with many ties, and weights."""
    random = np.random.default_rng(0)
    targets = (random.random((400, 3)) < [0.3, 0.1, 0.2]).astype(np.float32)
    scores = (0.3 * targets + 0.7 * random.random(targets.shape)).round(2).astype(np.float32)
    return targets, scores, random.choice([1.0, 9.5], 400)


def assert_agrees(quality, truth, scores, flagged, weights):
    expected = {
        "auc": reference.roc_auc_score(truth, scores, sample_weight=weights),
        "average_precision": reference.average_precision_score(truth, scores, sample_weight=weights),
        "precision": reference.precision_score(truth, flagged, sample_weight=weights),
        "recall": reference.recall_score(truth, flagged, sample_weight=weights),
        "f1": reference.f1_score(truth, flagged, sample_weight=weights),
        "accuracy": reference.accuracy_score(truth, flagged, sample_weight=weights),
    }
    assert {name: getattr(quality, name).value for name in expected} == pytest.approx(expected)
    assert (quality.rows, quality.positives) == (len(truth), truth.sum())


def test_each_label_agrees_with_scikit_learn_on_its_known_rows(sample):
    targets, scores, weights = sample
    targets[::3, 1] = np.nan
    quality = measure(LABELS, targets, scores, THRESHOLDS, weights, resamples=0)
    for i, label in enumerate(LABELS):
        known = ~np.isnan(targets[:, i])
        column = scores[known, i]
        assert_agrees(
            quality.labels[label], targets[known, i], column, column >= THRESHOLDS[i], weights[known]
        )


def test_overall_figures_agree_with_scikit_learn(sample):
    targets, scores, weights = sample
    flagged = scores >= np.float32(THRESHOLDS)
    quality = measure(LABELS, targets, scores, THRESHOLDS, weights, resamples=0)
    assert_agrees(quality.toxic_or_clean, targets.any(1), scores.max(1), flagged.any(1), weights)
    auc = reference.roc_auc_score(targets, scores, sample_weight=weights)
    assert [quality.mean_auc.value, mean_auc(targets, scores, weights)] == pytest.approx([auc, auc])
    f1 = reference.f1_score(targets, flagged, average="macro", sample_weight=weights)
    assert quality.mean_f1.value == pytest.approx(f1)
    wrong = reference.hamming_loss(targets, flagged, sample_weight=weights)
    assert quality.cell_accuracy.value == pytest.approx(1 - wrong)


def test_calibration_error_weighs_each_bin_by_its_rows():
    quality = measure(["a"], [[0], [1], [1], [1]], [[0.25], [0.25], [0.95], [1.0]], [0.5], [3, 1, 1, 1])
    assert quality.labels["a"].calibration_error.value == pytest.approx(0.05 / 6)


def test_fractions_are_positive_from_a_half_and_logits_rank():
    assert mean_auc([[0.49], [0.5], [0.9]], [[-30.0], [2.0], [-40.0]]) == 0.5


def test_a_partly_labelled_row_is_judged_on_the_labels_that_it_has():
    targets = [[0, np.nan], [1, np.nan], [np.nan, np.nan]]
    overall = measure("ab", targets, [[0.1, 0.9], [0.8, 0.1], [0.9, 0.9]], [0.5, 0.5]).toxic_or_clean
    assert (overall.rows, overall.accuracy.value) == (2, 1)


def test_undefined_figures_are_none_and_stay_out_of_means(sample):
    targets, scores, _ = sample
    targets[:, 1], targets[:, 2] = 0, np.nan
    quality = measure(LABELS, targets, scores, THRESHOLDS, resamples=20)
    assert quality.mean_auc == quality.labels["rude"].auc
    assert mean_auc(targets, scores) == quality.mean_auc.value
    saved = json.loads(json.dumps(dataclasses.asdict(quality), allow_nan=False))
    assert saved["labels"]["threat"]["auc"] == {"value": None, "low": None, "high": None}
    assert saved["labels"]["spam"]["accuracy"]["value"] is None


@pytest.mark.parametrize("rows", [0, 1])
def test_no_label_with_both_classes(rows):
    targets, scores = np.zeros((rows, 1)), np.full((rows, 1), 0.2)
    assert measure(["a"], targets, scores, [0.5]).mean_auc.value is None
    assert np.isnan(mean_auc(targets, scores))


def test_intervals_match_resampling_the_rows(sample):
    targets, scores, weights = sample
    draws = np.random.default_rng(7).integers(400, size=(30, 400))
    aucs = [reference.roc_auc_score(targets[d], scores[d], sample_weight=weights[d]) for d in draws]
    auc = measure(LABELS, targets, scores, THRESHOLDS, weights, resamples=30, seed=7).mean_auc
    assert [auc.low, auc.high] == pytest.approx(np.percentile(aucs, [2.5, 97.5]))


def test_a_paired_difference_finds_a_small_steady_gain(sample):
    targets, scores, weights = sample
    better = scores + np.float32(0.015) * targets
    gain = difference("auc", targets, (better, scores), weights=weights)
    assert gain.value == pytest.approx(
        mean_auc(targets, better, weights) - mean_auc(targets, scores, weights)
    )
    assert gain.excludes_zero
    alone = measure(LABELS, targets, scores, THRESHOLDS, weights).mean_auc
    assert alone.value + gain.value < alone.high
    assert not difference("auc", targets, (scores, scores)).excludes_zero


def test_differences_in_one_label_and_in_f1(sample):
    targets, scores, _ = sample
    first, second = (measure(LABELS, targets, s, t) for s, t in [(scores, THRESHOLDS), (1 - scores, 0.6)])
    auc = difference("auc", targets, (scores, 1 - scores), label=1)
    assert auc.value == pytest.approx(first.labels["threat"].auc.value - second.labels["threat"].auc.value)
    f1 = difference("f1", targets, (scores, 1 - scores), (THRESHOLDS, 0.6))
    assert f1.value == pytest.approx(first.toxic_or_clean.f1.value - second.toxic_or_clean.f1.value)


def test_the_areas_under_the_curves_are_the_figures(sample):
    targets, scores, weights = sample
    quality = measure(LABELS, targets, scores, THRESHOLDS, weights, resamples=0).labels["rude"]
    curve = curves(targets, scores, weights)[0]
    assert np.trapezoid(curve.recall, curve.false_positive_rate) == pytest.approx(quality.auc.value)
    assert np.nansum(np.diff(curve.recall) * curve.precision[1:]) == pytest.approx(
        quality.average_precision.value
    )


@pytest.mark.parametrize(
    ("scores", "weights", "message"),
    [
        ([[0.1]], None, "must both be"),
        ([[0.1], [np.nan]], None, "finite"),
        ([[0], [1]], [1, -1], "0 or more"),
    ],
)
def test_bad_arrays_are_refused(scores, weights, message):
    with pytest.raises(InputError, match=message):
        mean_auc([[0], [1]], scores, weights)


def test_the_interval_of_a_small_calibration_error_holds_its_value():
    random = np.random.default_rng(0)
    scores = random.random((2000, 6))
    quality = measure("abcdef", random.random(scores.shape) < scores, scores, 0.5, resamples=100)
    for error in (quality.mean_calibration_error, quality.labels["a"].calibration_error):
        assert 0 <= error.low < error.value < error.high
