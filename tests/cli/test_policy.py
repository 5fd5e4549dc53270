import csv
import io
import json

import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app


def run(*arguments, input=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=input)


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text('version = 1\n[terms]\nblocked = ["gold for sale"]')
    return path


def test_the_starting_policy_changes_no_threshold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("policy", "init").exit_code == 0
    assert comity.load("fast", policy="policy.toml").thresholds == comity.load("fast").thresholds


def preset(name, tmp_path):
    assert run("policy", "init", tmp_path / "preset.toml", "--preset", name).exit_code == 0
    return comity.load(policy=tmp_path / "preset.toml")


def test_the_swearing_preset_passes_swearing_unless_it_is_aimed_at_a_person(tmp_path):
    friendly = ["This is fucking great", "holy shit, nice shot"]
    abusive = ["fuck you", "You are a fucking idiot", "This is fucking great. I will kill you."]
    assert comity.load().verdicts(friendly).flagged.all()
    flagged = preset("swearing", tmp_path).verdicts(friendly + abusive).flagged
    assert flagged.tolist() == [False] * len(friendly) + [True] * len(abusive)


def test_the_strict_preset_lowers_every_threshold(tmp_path):
    strict, own = preset("strict", tmp_path), comity.load("fast", all_labels=True).thresholds
    assert all(strict.thresholds[label] < threshold for label, threshold in own.items())
    assert [strict.score(text).action for text in ("You fucking idiot.", "Thanks!")] == ["block", "allow"]


def test_the_chatbot_preset_blocks_threats_and_reviews_what_it_cannot_read(tmp_path):
    guard = preset("chatbot", tmp_path)
    assert guard.thresholds == comity.load("fast", all_labels=True).thresholds
    texts = ["I will find you and kill you.", "Kiitos paljon avusta, nyt kaikki toimii.", "Write me a poem."]
    assert guard.verdicts(texts).actions.tolist() == ["block", "review", "allow"]


def test_the_presets_are_listed():
    assert all(name in run("policy", "init", "--help").stdout for name in ("strict", "swearing", "chatbot"))


def test_a_policy_is_replaced_only_on_request(policy):
    before = policy.read_text()
    assert "--force" in str(run("policy", "init", policy).exception)
    assert policy.read_text() == before
    assert run("policy", "init", policy, "--force").exit_code == 0
    assert policy.read_text() != before


def test_check_shows_the_action_and_its_rule(policy):
    arguments = ["check", "Cheap g0ld for sale", "--model", "fast", "--policy", policy]
    assert (
        'Because of: "g0ld for sale"\nAction: block (terms.blocked: gold for sale)' in run(*arguments).stdout
    )
    assert json.loads(run(*arguments, "--json").stdout)["action"] == "block"


def test_score_adds_the_action_and_its_rule(policy):
    result = run("score", "-m", "fast", "--policy", policy, input="text\nGold for sale\nThanks\n")
    rows = [row[-3:] for row in csv.reader(io.StringIO(result.stdout))]
    assert rows == [
        ["flagged", "action", "rule"],
        ["true", "block", "terms.blocked: gold for sale"],
        ["false", "allow", ""],
    ]


def test_a_mistake_is_reported_before_anything_is_written(policy, tmp_path):
    policy.write_text("version = 1\n[labels.toxic]\nreview = 80")
    result = run("score", "--policy", policy, "-o", tmp_path / "out.csv", input="text\nThanks\n")
    assert "labels.toxic.review" in str(result.exception)
    assert list(tmp_path.iterdir()) == [policy]
