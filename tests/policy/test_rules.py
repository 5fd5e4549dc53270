import math

import pytest

RUDE = "You absolute idiot."


@pytest.mark.parametrize(
    ("review", "block", "action", "rule"),
    [
        (0, 0, "block", "labels.insult.block"),
        (0, 1e-9, "review", "labels.insult.review"),
        (1e-9, 1e-9, "allow", None),
    ],
)
def test_a_threshold_applies_from_the_moment_that_it_is_reached(with_policy, review, block, action, rule):
    score = with_policy().score(RUDE).scores["insult"]
    detector = with_policy({"insult": score + review}, block={"insult": score + block})
    result, verdicts = detector.score(RUDE), detector.verdicts([RUDE])
    assert (result.action, result.rule, result.flagged) == (action, rule, action != "allow")
    assert (verdicts.actions[0], verdicts.rules[0], verdicts.flagged[0]) == (action, rule, result.flagged)


def test_blocking_outranks_a_higher_score_that_is_only_for_review(with_policy):
    result = with_policy({"toxic": 0.1, "threat": 0.0}, block={"threat": 0.0}).score(RUDE)
    assert (result.labels, result.rule) == (("toxic", "threat"), "labels.threat.block")


def test_a_label_that_is_off_keeps_its_score_and_never_applies(with_policy):
    detector = with_policy({})
    assert detector.score(RUDE).scores == with_policy().score(RUDE).scores
    assert not detector.predict([RUDE]).any()
    assert detector.explain(RUDE) == []
    assert set(detector.thresholds.values()) == {math.inf}


def test_a_blocked_term_counts_as_the_first_label_that_is_on(with_policy):
    result = with_policy({"threat": 0.9, "insult": 0.9}, blocked=("spoiler",)).score("A spoiler follows.")
    assert (result.labels, result.action, result.rule) == (("threat",), "block", "terms.blocked: spoiler")
