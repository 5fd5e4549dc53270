from dataclasses import replace

import pytest

import comity
from comity.model.labels import STANDARD, Label
from comity.policy.file import read_policy
from comity.policy.presets import Preset, starting_policy
from comity.policy.writing import write_policy

LABELS = list(STANDARD.values())


@pytest.mark.parametrize("preset", [Preset.STRICT, Preset.CHATBOT])
def test_self_harm_is_reviewed_and_never_blocked(preset):
    policy = starting_policy(LABELS, preset)
    assert {"sexual", "self_harm"} <= policy.review.keys()
    assert "sexual" in policy.block
    assert "self_harm" not in policy.block


@pytest.mark.parametrize("threshold", [1e-4, 0.15, 0.5, 0.99996, 1])
def test_a_preset_follows_the_models_thresholds(threshold):
    policy = starting_policy([Label("rude", threshold)], Preset.STRICT)
    assert 0 < policy.review["rude"] <= threshold <= policy.block["rude"] <= 1


def test_a_model_that_cannot_tell_swearing_from_insults_has_no_such_preset():
    with pytest.raises(comity.InputError, match="needs the label obscene"):
        starting_policy([Label("toxic")], Preset.SWEARING)


UNDER_A_HALF = pytest.mark.xfail(reason="The screen gives this threat under 0.5 for toxic.", strict=True)


@pytest.mark.parametrize(
    "abuse", [pytest.param("I hope that you die in a fire.", marks=UNDER_A_HALF), "You are a stupid idiot."]
)
def test_a_swear_word_does_not_excuse_the_abuse_beside_it(with_policy, abuse):
    detector = with_policy({"toxic": 0.5}, unless={"toxic": "obscene"})
    texts = ["This is fucking great", f"This is fucking great. {abuse}"]
    assert detector.verdicts(texts).flagged.tolist() == [False, True]
    assert (detector.predict_proba(texts) == with_policy().predict_proba(texts)).all()


@pytest.mark.parametrize("preset", list(Preset))
def test_a_preset_is_the_same_by_name_in_a_dict_and_in_its_file(preset, tmp_path):
    written = starting_policy(LABELS, preset)
    listed = [label.name for label in LABELS if label.default or label.name in written.review]
    write_policy(tmp_path / "policy.toml", written, listed)
    expected = read_policy(tmp_path / "policy.toml", LABELS)
    assert read_policy(preset.value, LABELS) == replace(expected, source=preset.value)
    assert read_policy({"preset": preset.upper()}, LABELS) == replace(expected, source="dict")


def test_a_file_wins_over_the_preset_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "strict").mkdir()
    (tmp_path / "chatbot").write_text("version = 1")
    assert read_policy("strict", LABELS).block
    assert not read_policy("chatbot", LABELS).block
    with pytest.raises(comity.InputError, match="The presets are strict, swearing, chatbot"):
        read_policy("chatbots", LABELS)
