"""What users stored with the release opens, and behaves as it did."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.model import storage

HERE = Path(__file__).parent
TOY = HERE / "model-1"


@pytest.fixture(params=["model-1", "adapted-1.zip"])
def folder(request, tmp_path):
    copy = shutil.unpack_archive if request.param.endswith(".zip") else shutil.copytree
    copy(HERE / request.param, tmp_path / "model")
    return tmp_path / "model"


def assert_scores(folder, expected):
    expected = json.loads(expected.read_bytes())
    results = list(comity.load(folder).stream(list(expected)))
    assert [result.stage for result in results] == [stage for stage, _ in expected.values()]
    scores = [list(result.scores.values()) for result in results]
    # Int8 products round differently from one kind of CPU to the next.
    np.testing.assert_allclose(scores, [each for _, each in expected.values()], atol=0.01)


def test_a_model_gives_the_scores_that_it_gave(folder):
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert_scores(folder, folder / "scores.json")
    assert comity.load(folder).thresholds == json.loads(before["model.json"])["thresholds"]
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


def test_a_model_gives_them_when_written_in_the_current_format(folder, tmp_path):
    storage.write(storage.read(folder), tmp_path)
    assert json.loads((tmp_path / storage.MANIFEST).read_bytes())["format"] == storage.FORMAT
    assert_scores(tmp_path, folder / "scores.json")


def test_a_policy_gives_the_verdicts_that_it_gave():
    expected = json.loads((HERE / "policy-1/verdicts.json").read_bytes())
    results = comity.load(TOY, policy=HERE / "policy-1/toy.toml").stream(list(expected))
    assert [[r.flagged, list(r.labels), r.action, r.rule] for r in results] == list(expected.values())


def test_the_starting_policy_keeps_its_six_labels_and_their_thresholds():
    path = HERE / "policy-1/bundled.toml"
    written = tomllib.loads(path.read_text(encoding="utf-8"))["labels"]
    detector = comity.load("fast", policy=path)
    assert detector.labels == ("toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate")
    assert detector.thresholds == {label: entry["review"] for label, entry in written.items()}


def test_feedback_is_exported_as_it_was(tmp_path):
    database = shutil.copy(HERE / "feedback-1/feedback.sqlite", tmp_path)
    expected = (HERE / "feedback-1/export.csv").read_text(encoding="utf-8")
    for _ in range(2):  # The second export reads whatever the first has migrated.
        run = CliRunner().invoke(app, ["feedback", "export", "--feedback-db", database])
        assert (run.exit_code, run.stdout) == (0, expected)
