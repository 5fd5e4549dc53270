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


@pytest.fixture(params=["model-1", "adapted-1.zip", "model-2.zip", "adapted-2.zip"])
def folder(request, tmp_path):
    return unpacked(request.param, tmp_path / "model")


def unpacked(name, folder):
    if not name.endswith(".zip"):
        return shutil.copytree(HERE / name, folder)
    shutil.unpack_archive(HERE / name, folder)
    return folder


def assert_scores(folder, expected):
    expected = json.loads(expected.read_bytes())
    results = list(comity.load(folder, all_labels=True).stream(list(expected)))
    assert [result.stage for result in results] == [stage for stage, _ in expected.values()]
    scores = [list(result.scores.values()) for result in results]
    # Int8 products round differently from one kind of CPU to the next.
    np.testing.assert_allclose(scores, [each for _, each in expected.values()], atol=0.01)


def test_a_model_gives_the_scores_that_it_gave(folder):
    before = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert_scores(folder, folder / "scores.json")
    manifest = json.loads(before["model.json"])
    thresholds = manifest.get("thresholds") or {
        each["name"]: each["threshold"] for each in manifest["labels"]
    }
    assert comity.load(folder, all_labels=True).thresholds == thresholds
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == before


def test_a_model_gives_them_when_written_in_the_current_format(folder, tmp_path):
    storage.write(storage.read(folder), tmp_path)
    assert json.loads((tmp_path / storage.MANIFEST).read_bytes())["format"] == storage.FORMAT
    assert_scores(tmp_path, folder / "scores.json")


@pytest.mark.parametrize(("model", "suffix"), [("model-1", ""), ("model-2.zip", "-2")])
def test_a_policy_gives_the_verdicts_that_it_gave(model, suffix, tmp_path):
    expected = json.loads((HERE / f"policy-1/verdicts{suffix}.json").read_bytes())
    detector = comity.load(unpacked(model, tmp_path / "model"), policy=HERE / f"policy-1/toy{suffix}.toml")
    results = detector.stream(list(expected))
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


def test_a_model_keeps_its_id_by_which_a_review_queue_knows_it(tmp_path):
    assert comity.load(unpacked("model-2.zip", tmp_path)).model_id == "balanced-6c7dd9bb5231"
