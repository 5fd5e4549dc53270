import json
import zipfile

import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError
from comity.training.reproducing import job

TINY = ["--set=epochs=2", "--set=least-steps=0", "--set=buckets=4096", "--device=cpu"]


@pytest.fixture
def kaggle(tmp_path, toy, write_rows):
    """The three files as Kaggle gives them: one zipped, with labels in another order and some unscored."""
    folder = tmp_path / "kaggle"
    folder.mkdir()
    rows = (
        {"id": f"t{i}", "comment_text": row["text"], "rude": row["rude"], "menace": row["menace"]}
        for i, row in enumerate(toy.rows)
    )
    with zipfile.ZipFile(folder / "train.csv.zip", "w") as archive:
        archive.write(write_rows(tmp_path / "train.csv", rows), "train.csv")
    write_rows(folder / "test.csv", ({"id": i, "comment_text": text} for i, text in enumerate(toy.texts)))
    targets = [*toy.targets[:150].tolist(), *[(-1, -1)] * 50]
    labels = [{"id": i, "rude": rude, "menace": menace} for i, (rude, menace) in enumerate(targets)]
    write_rows(folder / "test_labels.csv", reversed(labels))
    return folder


@pytest.fixture
def reproduce(kaggle, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_TIMED_COMMENTS", 5)

    def run(*options):
        command = ["reproduce", str(kaggle), "--out", str(tmp_path / "out"), *options]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.stdout == (tmp_path / "out" / "results.md").read_text(encoding="utf-8")
        return json.loads((tmp_path / "out" / "results.json").read_bytes())

    return run


def test_an_interrupted_reproduction_continues_and_tests_a_claim(reproduce, toy, tmp_path, monkeypatch):
    trained, train = [], job.train

    def interrupted_once(data, recipe, *arguments, **options):
        trained.append(recipe)
        if trained == ["logistic", "bilstm-attention"]:
            raise RuntimeError("interrupted")
        train(data, recipe, *arguments, **options)

    monkeypatch.setattr(job, "train", interrupted_once)
    options = ["--only", "cascade-band", "--vectors", toy.vectors, "--set=units=8", *TINY]
    with pytest.raises(RuntimeError, match="interrupted"):
        reproduce(*options)
    found = reproduce(*options)
    assert trained == ["logistic", "bilstm-attention", "bilstm-attention", "cascade-band"]
    assert ([run["name"] for run in found["runs"]], found["test_rows"]) == (list(dict.fromkeys(trained)), 150)
    scores = comity.load(tmp_path / "out" / "logistic").predict_proba(toy.texts[:150])
    assert found["runs"][0]["mean_auc"] == pytest.approx(roc_auc_score(toy.targets[:150], scores))
    (finding,) = found["findings"]
    assert finding["auc"]["value"] == pytest.approx(
        found["runs"][2]["mean_auc"] - found["runs"][1]["mean_auc"]
    )


def test_later_runs_join_the_tables_unless_their_data_or_settings_differ(reproduce, kaggle, monkeypatch):
    monkeypatch.setattr(job, "_OF_THE_PAPERS", ["logistic"])
    monkeypatch.setattr(job, "_FEW_ROWS", 100)
    reproduce(*TINY)
    runs = reproduce("--only", "logistic", "--paper", *TINY)["runs"]
    assert [run["name"] for run in runs] == ["logistic-paper", "logistic", "logistic-few"]
    assert [run["rows"] for run in runs] == pytest.approx([320, 360, 90], abs=3)
    with pytest.raises(InputError, match=r"other settings \(--set epochs=2"):
        reproduce()
    with (kaggle / "test_labels.csv").open("a") as file:
        file.write("999,0,0\n")
    with pytest.raises(InputError, match="other data"):
        reproduce(*TINY)


@pytest.mark.parametrize(
    ("missing", "options", "message"),
    [
        ("train.csv.zip", [], "with train.csv in it"),
        ("test_labels.csv", [], "Put Kaggle's test_labels.csv beside it"),
        (None, ["--only", "logistic,nbsvn"], "Did you mean nbsvm"),
        (None, ["--only", "comity"], "neither paper"),
        (None, ["--only", "logistic", "--set", "units=8"], "takes the setting 'units'"),
        (None, ["--set", "units=many"], "units"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(
    reproduce, kaggle, tmp_path, missing, options, message
):
    if missing:
        (kaggle / missing).unlink()
    with pytest.raises(InputError, match=message):
        reproduce(*options)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(reproduce, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "results.md").write_text("mine")
    with pytest.raises(InputError, match="holds no reproduction"):
        reproduce()
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["mine"]


def test_the_list_of_recipes_says_where_to_start():
    listed = json.loads(CliRunner().invoke(app, ["recipes", "--json"]).stdout)
    (first,) = (recipe["name"] for recipe in listed if recipe["start_here"])
    assert f"Start with {first}" in CliRunner().invoke(app, ["recipes"]).stdout
