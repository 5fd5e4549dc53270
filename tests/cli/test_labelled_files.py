"""Labelled files as people have them, through each command that reads them."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError
from comity.model import storage
from comity.model.cascade import Stage
from comity.model.labels import labels_of
from comity.model.model import Model
from comity.scorers.scorer import Part
from comity.training import train


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its scores are noise. `toxic` is on by default, and its two other labels are optional."""
    rows = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
    settings = {"word_ngrams": 1, "character_ngrams": 0, "buckets": 64, "window": 128}
    part = Part("linear", settings, {"rows": rows, "bias": np.zeros(3, np.float32)})
    labels = labels_of(dict.fromkeys(["toxic", "sexual", "self_harm"], 0.5), ("sexual", "self_harm"))
    folder = tmp_path_factory.mktemp("model")
    storage.write(
        Model(labels, [part], [Stage("only", 1, np.eye(3) / 4, np.zeros(3))], {"balanced": []}), folder
    )
    return folder


@pytest.fixture
def file(toy, write_rows, tmp_path):
    """Write the toy comments with other columns, each made from a row."""

    def write(name="data.csv", **columns):
        rows = ({"text": row["text"]} | {key: make(row) for key, make in columns.items()} for row in toy.rows)
        return write_rows(tmp_path / name, rows)

    return write


def rude(row):
    return row["rude"]


def menace(row):
    return row["menace"]


def kind(row):
    return "hate" if row["menace"] else "rude" if row["rude"] else "fine"


@pytest.mark.parametrize("command", ["evaluate", "thresholds", "adapt", "train"])
def test_every_command_stops_at_unclear_columns_and_names_those_it_took(command, file, model, tmp_path):
    out = tmp_path / "out"
    options = {
        "evaluate": ["-m", model],
        "thresholds": ["-m", model, "-o", out, "--recall", 0.9],
        "adapt": ["-m", model, "-o", out],
        "train": ["--recipe", "logistic", "-o", out, "--set", "epochs=1"],
    }[command]
    data = file(removed=lambda row: "NY"[row["rude"]], is_reply=menace)
    with pytest.raises(InputError, match=r"'removed', 'is_reply'.*--labels"):
        run(command, data, *options)
    assert not out.exists()
    assert "Took labels from the column 'removed'." in run(command, data, *options, "--labels", "removed")


def test_a_column_of_classes_trains_and_evaluates_with_a_confusion_matrix(file, toy, tmp_path):
    data, out, report = file(kind=kind), tmp_path / "out", tmp_path / "report.html"
    run(
        "train",
        data,
        "--recipe",
        "nbsvm",
        "-o",
        out,
        "--labels",
        "kind",
        "--clean-class",
        "fine",
        "--dev",
        data,
    )
    detector = comity.load(out)
    assert [detector.score(f"the {word} page").labels for word in ("good", "grobble", "zapzap")] == [
        (),
        ("rude",),
        ("hate",),
    ]
    matrix = json.loads(run("evaluate", data, "-m", out, "--json"))["models"][0]["confusion_matrix"]
    assert matrix["classes"] == matrix["answers"] == ["fine", "hate", "rude"]
    assert list(map(sum, matrix["counts"])) == [list(map(kind, toy.rows)).count(c) for c in matrix["classes"]]
    assert np.trace(matrix["counts"]) > 0.9 * len(toy.rows)
    assert "confusion matrix" in run("evaluate", data, "-m", out, "--report", report)
    assert "confusion matrix" in report.read_text(encoding="utf-8")


def test_training_finds_a_labels_file_and_renames_its_labels(toy, write_rows, tmp_path):
    numbered = list(enumerate(toy.rows))
    data = write_rows(tmp_path / "test.csv", ({"id": i, "text": row["text"]} for i, row in numbered))
    write_rows(tmp_path / "test_labels.csv", ({"id": i, "abuse": row["rude"]} for i, row in numbered[::-1]))
    out = train(data, "nbsvm", tmp_path / "out", label_map={"abuse": "toxic"}, dev=data, quiet=True)
    assert comity.load(out).score("the grobble page").labels == ("toxic",)


@pytest.mark.parametrize(
    ("columns", "options", "labels"),
    [
        ({"toxic": rude}, [], ["toxic"]),
        ({"toxic": rude, "Sexual": menace}, [], ["toxic", "sexual"]),
        ({"toxic": rude, "nsfw": menace}, ["--label-map", "nsfw=sexual"], ["toxic", "sexual"]),
        ({"toxic": rude}, ["--all-labels"], ["toxic", "sexual", "self_harm"]),
    ],
)
def test_a_policy_turns_on_the_optional_labels_asked_for(file, model, tmp_path, columns, options, labels):
    run("thresholds", file(**columns), "-m", model, "--recall", 0.9, "-o", tmp_path / "policy.toml", *options)
    assert list(comity.load(model, policy=tmp_path / "policy.toml").labels) == labels


def test_optional_labels_are_measured_if_asked_for_or_in_the_file(file, model):
    def measured(*arguments):
        return json.loads(run("evaluate", *arguments, "-m", model, "--json", "--resamples", 0))["models"][0]

    assert list(measured(file(toxic=rude, sexual=menace))["labels"]) == ["toxic", "sexual"]
    assert list(measured(file(removed=rude))["thresholds"]) == ["toxic"]
    assert len(measured(file(removed=rude), "--all-labels")["thresholds"]) == 3


def test_an_optional_label_is_adapted_and_stays_optional(file, model, tmp_path):
    shown = run("adapt", file(sexual=menace), "-m", model, "-o", tmp_path / "ours", "--all-labels")
    assert "self_harm" in shown  # Among the labels that were not adapted and flag clean comments.
    assert comity.load(tmp_path / "ours").labels == ("toxic",)
    ours = comity.load(tmp_path / "ours", all_labels=True)
    assert ours.predict(["the zapzap page", "the good page"])[:, 1].tolist() == [True, False]


@pytest.mark.parametrize("label_map", ["abuse", "abuse=", "a=toxic,a=sexual", "a=b=c"])
def test_a_label_map_that_is_not_pairs_is_refused(file, model, label_map):
    with pytest.raises(InputError, match="--label-map takes"):
        run("evaluate", file(abuse=rude), "-m", model, "--label-map", label_map)
