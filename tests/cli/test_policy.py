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
