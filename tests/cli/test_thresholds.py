import csv
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError

EXAMPLE = Path(__file__).parents[2] / "examples" / "labelled.csv"


def thresholds(*arguments, data=EXAMPLE):
    command = ["thresholds", *map(str, (data, "-m", "fast", *arguments))]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_policy_does_what_was_printed(tmp_path):
    shown = thresholds("--recall", 0.9, "--block-precision", 0.8, "--out", tmp_path / "policy.toml")
    rows = list(csv.DictReader(EXAMPLE.read_text(encoding="utf-8").splitlines()))
    results = comity.load("fast", policy=tmp_path / "policy.toml").stream(row["text"] for row in rows)
    actions, toxic = np.array([r.action for r in results]), np.array([row["toxic"] == "1" for row in rows])
    assert np.mean(actions[toxic] != "allow") >= 0.9
    for name, chosen in (("Flagged", actions != "allow"), ("Blocked", actions == "block")):
        (line,) = (line for line in shown.splitlines() if line.startswith(name))
        assert line.split()[1::2] == [f"{x.mean():.1%}" for x in (chosen, toxic[chosen], chosen[toxic])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give one of"),
        (["--precision", 0.9, "--recall", 0.9], "Give one of"),
        (["--precision", 90], "--precision takes a share"),
        (["--review-share", 0], "--review-share takes a share"),
        (["--recall", 0.5, "--block-precision", "nan"], "--block-precision takes a share"),
    ],
)
def test_a_target_that_makes_no_sense_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        thresholds(*options, "--out", tmp_path / "policy.toml")
    assert not list(tmp_path.iterdir())


def test_no_file_is_overwritten_by_mistake(tmp_path):
    earlier = tmp_path / "earlier"
    earlier.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        thresholds("--review-share", 0.1, "--out", earlier)
    with pytest.raises(InputError, match="overwrite the input"):
        thresholds("--review-share", 0.1, "--out", earlier, "--force", data=earlier)
    assert earlier.read_text() == "mine"
    thresholds("--review-share", 0.1, "--out", earlier, "--force")
    assert "--review-share 0.1" in earlier.read_text()


@pytest.mark.parametrize("label", [{}, {"toxic": ""}])
def test_a_review_share_needs_no_labels_and_counts_every_comment(tmp_path, write_rows, label):
    texts = [row["text"] for row in csv.DictReader(EXAMPLE.read_text(encoding="utf-8").splitlines())]
    data = write_rows(tmp_path / "data.csv", ({"text": text} | label for text in texts))
    shown = thresholds("--review-share", 0.1, "--out", tmp_path / "policy.toml", data=data)
    flagged = comity.load("fast", policy=tmp_path / "policy.toml").verdicts(texts).flagged
    assert 0.09 <= flagged.mean() <= 0.1
    assert f"{flagged.mean():.1%}" in shown
    assert "Precision" not in shown
    with pytest.raises(InputError, match=r"no column of labels|no threshold for blocking"):
        thresholds("--review-share", 0.1, "--block-precision", 0.9, "--out", tmp_path / "b.toml", data=data)
