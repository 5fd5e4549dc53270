from dataclasses import replace
from math import nan

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from comity.errors import InputError
from comity.evaluation.comparison import Difference, compare
from comity.evaluation.confusion import Confusion


def test_labels_are_matched_by_name_not_by_place_or_spelling(scripted, labelled):
    data = labelled(**{"Identity Hate": [1, 0, 0], "spam": [0, 0, 1], "rude": [0, 1, 0]})
    model = scripted([0.9, 0.5, 0.2], rude=[0, 0.8, 0], threat=[1, 1, 1], identity_hate=[0.3, 0, 0])
    (judged,) = compare({"m": model}, data, resamples=0).models
    figures = {label: (q.auc.value, q.recall.value) for label, q in judged.quality.labels.items()}
    assert figures == {"Identity Hate": (1, 1), "rude": (1, 0)}
    assert judged.toxic_or_clean.flagged.tolist() == [True, False, False]
    assert judged.toxic_or_clean.targets.tolist() == [1, 1, 0]
    assert "'spam', which the model does not score" in judged.notes[0]
    assert "'threat', for which there are no labels" in judged.notes[1]


def test_a_toxic_or_clean_model_is_compared_with_any_label(scripted, labelled):
    data = labelled(rude=[1, 0, nan, 0, nan], threat=[0, 1, 1, 0, 0])
    (judged,) = compare({"m": scripted(any=[0.9, 0.8, 0.3, 0.4, 0.1])}, data, resamples=0).models
    quality = judged.quality
    assert quality.labels == {"any": quality.toxic_or_clean}
    assert (quality.toxic_or_clean.rows, quality.toxic_or_clean.positives) == (
        4,
        3,
    )  # 0 and unknown is unknown.
    assert (quality.mean_auc.value, quality.mean_f1.value) == pytest.approx((2 / 3, 0.8))


def test_a_model_that_shares_no_label_is_judged_on_its_verdict(scripted, labelled):
    model = scripted([0.9, 0.2], rude=[0.95, 0.1, 0.6, 0], threat=[0, 0.3, 0, 0])
    (judged,) = compare({"m": model}, labelled(removed=[1, 1, 0, 0]), resamples=0).models
    assert (judged.quality.mean_auc.value, judged.quality.cell_accuracy.value) == (0.75, 1)
    assert "shares no label" in judged.notes[0]


def test_rows_with_no_label_or_no_weight_are_never_scored(scripted, labelled):
    data = labelled(rude=[nan, 1, 0, 0, 1], weights=[1, 1, 3, 1, 0])
    comparison = compare({"m": scripted(rude=[nan, 0.6, 0.7, 0.1])}, data, resamples=0)
    assert (comparison.numbers.tolist(), comparison.skipped) == ([2, 3, 4], 2)
    assert comparison.models[0].quality.mean_auc.value == 0.25


def test_a_file_with_no_known_label_is_refused(scripted, labelled):
    with pytest.raises(InputError, match="known label"):
        compare({"m": scripted(rude=[0, 1])}, labelled(rude=[nan, nan]))


def test_a_label_with_one_class_is_named(scripted, labelled):
    comparison = compare({"m": scripted(rude=[1, 0], threat=[0, 0])}, labelled(rude=[1, 0], threat=[0, 0]))
    assert comparison.models[0].quality.mean_auc.value == 1
    assert "leave out 'threat'" in comparison.models[0].notes[0]


def test_differences_are_given_only_for_the_same_question(scripted, labelled):
    random = np.random.default_rng(0)
    truth, weights = random.random((2, 300)) < 0.3, random.choice([1, 5], 300)
    weak, strong = (gap * truth + (1 - gap) * random.random(truth.shape) for gap in (0.1, 0.4))
    detectors = {
        "weak": scripted(rude=weak[0], threat=weak[1]),
        "strong": scripted(threat=strong[1], rude=strong[0]),
        "any": scripted(0.55, any=strong.max(axis=0)),
        "part": scripted(rude=strong[0]),
    }
    data = labelled(rude=truth[0], threat=truth[1], weights=weights)
    first, both, union, part = compare(detectors, data, resamples=50).models

    def gap(figure, targets, ours, theirs):
        return pytest.approx(
            np.subtract(*(figure(targets, s, sample_weight=weights) for s in (ours, theirs)))
        )

    toxic, top, weak_top = truth.any(axis=0), strong.max(axis=0), weak.max(axis=0)
    assert (first.difference, part.difference) == (None, Difference(None, None, None))
    assert both.difference.mean_auc.value == gap(roc_auc_score, truth.T, strong.T, weak.T)
    assert both.difference.mean_auc.excludes_zero
    assert union.difference.mean_auc is None
    assert union.difference.toxic_or_clean_auc.value == gap(roc_auc_score, toxic, top, weak_top)
    assert union.difference.toxic_or_clean_f1.value == gap(f1_score, toxic, top >= 0.55, weak_top >= 0.5)


def test_a_label_that_is_blank_throughout_makes_no_row_unknown(scripted, labelled):
    data = labelled(rude=[1, 0], threat=[nan, nan])
    assert compare({"m": scripted(any=[0.9, 0.1])}, data, resamples=0).models[0].quality.mean_auc.value == 1


@pytest.mark.parametrize(
    ("scores", "answers", "counts"),
    [
        (
            {"rude": [0.1, 0.9, 0.6, 0.9, 0.2], "hate": [0.1, 0.2, 0.7, 0.6, 0.2]},
            ["fine", "hate", "rude"],
            [[1, 0, 0], [1, 0, 1], [0, 1, 1]],
        ),
        (
            {"toxic": [0.1, 0.9, 0.9, 0.9, 0.2], "hate": [0.1, 0.2, 0.2, 0.6, 0.2]},
            ["fine", "hate", "(other label)"],
            [[1, 0, 0], [1, 1, 0], [0, 0, 2]],
        ),
        ({"any": [0.1, 0.9, 0.9, 0.9, 0.2]}, ["fine", "(flagged)"], [[1, 0], [1, 1], [0, 2]]),
    ],
)
def test_classes_get_a_confusion_matrix_and_all_count_as_toxic(scripted, labelled, scores, answers, counts):
    data = replace(labelled(hate=[0, 0, 0, 1, 1], rude=[0, 1, 1, 0, 0]), clean_class="fine")
    (judged,) = compare({"m": scripted(**scores)}, data, resamples=0).models
    assert judged.confusion == Confusion(["fine", "hate", "rude"], answers, counts)
    assert (judged.quality.toxic_or_clean.positives, judged.quality.toxic_or_clean.recall.value) == (4, 0.75)
