import numpy as np
import pytest

from comity.adapting.targets import choose
from comity.errors import InputError
from comity.evaluation.operating_point import Target
from comity.tables.labelled import Labelled

OWN = {"rude": 0.5, "threat": 0.3}


def labelled(weights=None, **targets):
    table = np.array(list(targets.values()), np.float32).T
    return Labelled([""] * len(table), tuple(targets), table, None if weights is None else weights * 1.0)


def sample(seed, rows=5000):
    """Calibrated scores, and labels that are drawn from them."""
    random = np.random.default_rng(seed)
    scores = np.column_stack([random.beta(0.3, 1, rows), random.beta(0.05, 2, rows)]).astype(np.float32)
    return scores, random.random(scores.shape) < scores


@pytest.mark.parametrize("target", [Target("precision", 0.8), Target("recall", 0.9)])
def test_a_target_is_just_met_and_holds_on_new_comments(target):
    (scores, truth), (new_scores, new_truth) = sample(0), sample(1, 100_000)
    choice = choose(labelled(rude=truth[:, 0], threat=truth[:, 1]), scores, OWN, target)
    expected = getattr(choice.labels["rude"], target.figure)
    assert target.level <= expected.value < target.level + 0.005
    flagged, rude = new_scores[:, 0] >= choice.review["rude"], new_truth[:, 0]
    assert (
        expected.low
        < (rude[flagged] if target.figure == "precision" else flagged[rude]).mean()
        < expected.high
    )


def test_the_review_share_is_weighted_and_leaves_out_what_is_blocked():
    scores, truth = sample(0)
    weights = np.where(truth[:, 0], 1, 5)
    choice = choose(
        labelled(rude=truth[:, 0], weights=weights), scores, OWN, Target("share", 0.05), block_precision=0.7
    )
    flagged, blocked = ((scores >= list(line.values())).any(axis=1) for line in (choice.review, choice.block))
    reviewed = np.average(flagged & ~blocked, weights=weights)
    assert 0.048 < reviewed <= 0.05
    assert choice.overall["Reviewed"].share.value == pytest.approx(reviewed)
    assert choice.overall["Blocked"].precision.value == pytest.approx(0.7, abs=0.02)


def test_a_label_that_the_data_lacks_gets_stricter_but_never_more_eager():
    scores, truth = sample(0)
    data = labelled(rude=truth[:, 0])
    assert choose(data, scores, OWN, Target("precision", 0.9)).review["threat"] > 0.7
    assert choose(data, scores, OWN, Target("recall", 0.99)).review["threat"] == 0.3


@pytest.mark.parametrize("seed", range(5))
def test_labels_that_the_data_lacks_do_not_spoil_a_precision(seed):
    scores, truth = sample(seed)
    data = labelled(rude=truth[:, 0])
    assert choose(data, scores, OWN, Target("precision", 0.6)).overall["Flagged"].precision.value >= 0.6
    assert (
        choose(data, scores, OWN, Target("share", 0.1), block_precision=0.8)
        .overall["Blocked"]
        .precision.value
        >= 0.8
    )


def test_a_column_of_decisions_sets_one_threshold_for_all_labels():
    scores, truth = sample(0)
    choice = choose(labelled(removed=truth.any(axis=1)), scores, OWN, Target("recall", 0.95))
    assert choice.review["rude"] == choice.review["threat"]
    assert choice.overall["Flagged"].recall.value == pytest.approx(0.95, abs=0.002)


def test_review_is_never_above_block():
    scores, truth = sample(0)
    choice = choose(labelled(rude=truth[:, 0]), scores, OWN, Target("precision", 0.9), block_precision=0.6)
    assert choice.review == choice.block


def test_few_examples_are_named_and_too_few_refused():
    scores, truth = sample(0, 100)
    label, vague = choose(
        labelled(rude=truth[:, 0], threat=truth[:, 1]), scores, OWN, Target("recall", 0.8)
    ).notes
    assert label.startswith("threat has no threshold of its own for review: too few examples")
    assert vague.startswith("Too few examples")
    with pytest.raises(InputError, match="too few examples"):
        choose(labelled(rude=truth[:15, 0]), scores[:15], OWN, Target("recall", 0.8))


def test_a_lucky_few_at_the_top_do_not_grant_a_precision():
    scores = np.linspace([1, 0], [0, 0], 100, dtype=np.float32)
    truth = (np.arange(100) < 3) | (np.arange(100) % 4 == 0)
    with pytest.raises(InputError, match=r"precision of 0.9 \(the best is 0.500\)"):
        choose(labelled(rude=truth), scores, OWN, Target("precision", 0.9))


def test_a_row_that_may_have_an_unknown_label_is_not_taken_as_clean():
    scores, truth = sample(0)
    removed, reported = truth.any(axis=1), np.zeros(len(truth))
    target, hidden = Target("precision", 0.8), removed & (np.arange(len(truth)) % 2 == 0)
    partly = labelled(removed=np.where(hidden, np.nan, removed), reported=reported)
    assert (
        choose(partly, scores, OWN, target).review
        == choose(labelled(removed=removed[~hidden]), scores[~hidden], OWN, target).review
    )


def test_a_flag_for_a_label_that_its_row_leaves_unknown_is_no_false_alarm_but_is_work():
    scores = np.repeat(np.float32([[0.9, 0], [0, 0.9], [0, 0.9], [0, 0]]), 10, axis=0)
    data = labelled(rude=np.repeat([1, 0, 0, 0], 10), threat=np.repeat([0, 1, np.nan, 0], 10))
    flagged = choose(data, scores, OWN, Target("recall", 1)).overall["Flagged"]
    assert (flagged.precision.value, flagged.share.value) == (1, 0.75)
