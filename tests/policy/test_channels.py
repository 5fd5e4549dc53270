import pickle

import pytest

import comity
from comity.model.labels import STANDARD
from comity.policy import settings
from comity.policy.file import read_policy

LABELS = list(STANDARD.values())
TOP = {
    "labels": {"toxic": {"review": 0.6, "block": 0.8, "unless": "obscene"}, "insult": {"enabled": False}},
    "terms": {"allowed": ["kill"], "blocked": ["Noob", "gold"]},
    "ignore": {"code": True},
}


def channel(**own):
    return read_policy(TOP | {"channels": {"a": own}}, LABELS).channels["a"]


def test_a_channel_inherits_what_it_does_not_set():
    assert channel() == read_policy(TOP, LABELS)
    policy = channel(labels={"insult": {"review": 0.1}}, ignore={"quotes": True})
    assert (policy.review["insult"], policy.review["toxic"], policy.block) == (0.1, 0.6, {"toxic": 0.8})
    assert policy.ignore_code
    assert policy.ignore_quotes


@pytest.mark.parametrize(
    ("toxic", "review", "block"),
    [
        ({"block": 0.5}, 0.5, 0.5),
        ({"block": 0}, 0, 0),
        ({"review": 0.9}, 0.9, 0.9),
        ({"block": False}, 0.6, None),
        ({"enabled": False}, None, None),
    ],
)
def test_an_inherited_threshold_gives_way(toxic, review, block):
    policy = channel(labels={"toxic": toxic})
    assert (policy.review.get("toxic"), policy.block.get("toxic")) == (review, block)


def test_a_channel_adds_terms_and_moves_them_between_lists():
    policy = channel(terms={"allowed": ("noob",), "blocked": ["spam"]}, labels={"toxic": {"unless": False}})
    assert (policy.allowed, policy.blocked, policy.unless) == (("kill", "noob"), ("gold", "spam"), {})


def test_a_channels_preset_replaces_the_labels_and_keeps_the_terms():
    policy, strict = channel(preset="strict"), read_policy("strict", LABELS)
    assert (policy.review, policy.block, policy.blocked) == (strict.review, strict.block, ("Noob", "gold"))


def test_channels_are_limited(monkeypatch):
    monkeypatch.setattr(settings, "MAX_CHANNEL_TERMS", 2)
    with pytest.raises(comity.InputError, match="inherit over 2 terms"):
        channel(terms={"blocked": ["spam"]})
    with pytest.raises(comity.InputError, match="1,000 channels"):
        read_policy({"channels": {str(number): {} for number in range(1_001)}}, LABELS)
    with pytest.raises(comity.InputError, match=r"the name of channels\.7 must be text"):
        read_policy({"channels": {7: {}}}, LABELS)


def test_a_detector_follows_the_channel_that_it_is_asked_for():
    channels = {"7": {"terms": {"blocked": ["map"]}, "labels": {"sexual": {}}}}
    detector = comity.load("fast", threads=1, policy={"channels": channels})
    assert (detector.policy, detector.channels) == ("dict", ("7",))
    assert detector.for_channel("other") is detector.for_channel(None) is detector
    assert not detector.score("Nice map").flagged
    for own in (detector.for_channel("7"), detector.for_channel(7)):
        assert (own.score("Nice map").rule, own.threads) == ("terms.blocked: map", 1)
        assert own.labels == (*detector.labels, "sexual")
    assert pickle.loads(pickle.dumps(detector)).for_channel("7").score("Nice map").flagged


def test_another_policy_leaves_the_first_detector_as_it_was(with_policy):
    detector = with_policy()
    other = detector.with_policy({"terms": {"blocked": ["map"]}}, all_labels=True)
    assert [each.score("Nice map").flagged for each in (detector, other)] == [False, True]
    assert (other.model_id, len(other.labels)) == (detector.model_id, len(LABELS))
    assert other.with_policy(None).policy is None
