import math

import pytest

RUDE = "You absolute idiot."
FINNISH = "Kiitos paljon avusta, nyt kaikki toimii niin kuin pitääkin."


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


@pytest.mark.parametrize(("on", "labels"), [("toxic", ("toxic",)), ("severe_toxic", ())])
def test_a_blocked_term_counts_as_toxic_or_as_no_label(with_policy, on, labels):
    detector, text = with_policy({on: 0.9}, blocked=("spoiler",)), "A spoiler follows."
    result = detector.score(text)
    assert (result.flagged, result.labels, result.action) == (True, labels, "block")
    assert detector.verdicts([text, "Thanks."]).flagged.tolist() == [True, False]
    assert [span.label for span in detector.explain(text)] == list(labels or ["blocked_term"])
    assert detector.mask(text) == "A ******* follows."


@pytest.mark.parametrize(
    ("action", "settings", "expected"),
    [
        ("allow", {}, ("allow", None)),
        ("review", {}, ("review", "languages.unmeasured")),
        ("block", {}, ("block", "languages.unmeasured")),
        ("review", {"allowed": ("kiitos",)}, ("review", "languages.unmeasured")),
        ("review", {"review": {"toxic": 0}}, ("review", "labels.toxic.review")),
        ("block", {"review": {"toxic": 0}}, ("block", "languages.unmeasured")),
        ("block", {"blocked": ("kiitos",)}, ("block", "terms.blocked: kiitos")),
    ],
)
def test_an_unmeasured_language_gets_its_action_unless_another_is_as_severe(
    with_policy, action, settings, expected
):
    detector = with_policy(**{"review": {}} | settings, unmeasured=action)
    result, verdicts = detector.score(FINNISH), detector.verdicts([FINNISH, "Thanks for the help."])
    assert (result.action, result.rule) == expected == (verdicts.actions[0], verdicts.rules[0])
    assert result.flagged == verdicts.flagged[0] == (expected[0] != "allow")
    assert result.unmeasured_language == "fi"
    assert verdicts.rules[1] != "languages.unmeasured"
