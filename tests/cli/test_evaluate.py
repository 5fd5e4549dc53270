import json
import re
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError, ModelError

RUDE, KIND = "You absolute idiot.", "Thanks for your help."


def evaluate(*arguments):
    result = CliRunner().invoke(app, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def data(tmp_path):
    """One hit, a false alarm that weighs 3, and a pass."""
    path = tmp_path / "data.csv"
    path.write_text(f"text,toxic,weight\n{RUDE},1,1\n{RUDE},0,3\n{KIND},0,1\n")
    return path


def test_json_has_weighted_figures_for_each_model(data):
    result = json.loads(evaluate(data, "--json", "-m", "fast", "-m", "balanced"))
    fast, balanced = result["models"]
    assert (result["rows"], result["weighted"], fast["model"]) == (3, True, "fast")
    assert (fast["mean_auc"]["value"], fast["labels"]["toxic"]["precision"]["value"]) == (0.625, 0.25)
    assert (fast["difference"], balanced["difference"]["mean_auc"]["value"]) == (None, 0)


def test_a_narrow_terminal_cuts_no_figure_and_gets_no_control_character(data, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    data = data.rename(data.with_name("[red]\x1b[2J.csv"))
    shown = evaluate(data, "-m", "fast", "-m", "balanced")
    assert "[red]\\x1b[2J.csv" in shown
    assert not {"\x1b", "…"} & set(shown)
    assert shown.count("0.6250") >= 6


@pytest.mark.parametrize("name", ["test_labels.csv", "answers.csv"])
def test_kaggle_files_are_joined_by_id(tmp_path, name):
    (tmp_path / "test.csv").write_text(f"id,comment_text\na,{RUDE}\nb,{RUDE}\nc,{KIND}\n")
    (tmp_path / name).write_text("id,toxic,insult\nc,0,0\nb,-1,-1\na,1,1\n")
    option = ["--labels-file", tmp_path / name] if name == "answers.csv" else []
    result = json.loads(evaluate(tmp_path / "test.csv", "--json", *option))
    assert (result["rows"], result["skipped_rows"], result["models"][0]["mean_auc"]["value"]) == (2, 1, 1)
    assert name in result["data"]


def test_a_file_keeps_its_own_labels_and_its_own_errors(data):
    data.with_name("data_labels.csv").write_text("id,toxic\na,1\nb,0\n")
    assert json.loads(evaluate(data, "--json"))["rows"] == 3
    data.write_text(f"id,text,toxic\na,{RUDE},1\nb,{KIND},perhaps\n")
    with pytest.raises(InputError, match="perhaps"):
        evaluate(data)


def test_a_failed_run_harms_neither_the_input_nor_an_earlier_report(data, tmp_path):
    report = tmp_path / "report.html"
    evaluate(data, "--report", report)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert RUDE in report.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="overwrite the input"):
        evaluate(data, "--report", data)
    with pytest.raises(ModelError, match="no model 'quick'"):
        evaluate(data, "--report", report, "-m", "fast", "-m", "quick")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_report_needs_no_extra(data, tmp_path):
    for package in ("matplotlib", "sklearn", "torch", "pandas", "scipy"):
        (tmp_path / f"{package}.py").write_text("raise ModuleNotFoundError")
    command = [sys.executable, "-m", "comity", "evaluate", data, "--json", "--report", "out.html"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert json.loads(printed)["rows"] == 3
    assert (tmp_path / "out.html").read_bytes().endswith(b"</html>")


def test_verdicts_follow_a_policy(tmp_path):
    data, policy = tmp_path / "data.csv", tmp_path / "policy.toml"
    data.write_text(f"text,toxic,insult\n{RUDE},1,1\n{KIND},0,0\nThanks for the grobble.,1,0\n")
    policy.write_text('version = 1\nterms.blocked = ["grobble"]\nlabels.insult.enabled = false\n')
    plain, ruled = (
        json.loads(evaluate(data, "--json", *more))["models"][0] for more in ([], ["--policy", policy])
    )
    assert [model["labels"]["toxic"]["recall"]["value"] for model in (plain, ruled)] == [0.5, 1]
    assert "insult" not in ruled["labels"] | ruled["thresholds"]
    assert "turns off 'insult'" in ruled["notes"][0]


def test_groups_are_in_every_form_of_output_as_text(tmp_path):
    data, report = tmp_path / "data.csv", tmp_path / "report.html"
    data.write_text(f"text,toxic,room\n{RUDE},0,<b>\x1b\n{KIND},0,<b>\x1b\n{RUDE},1,\n{KIND},,unlabelled\n")
    groups = json.loads(evaluate(data, "--by", "room", "--json", "--report", report))["models"][0]["groups"]
    assert {name: (g["false_positive_rate"]["value"], g["bpsn_auc"]) for name, g in groups.items()} == {
        "<b>\x1b": (0.5, 0.75)
    }
    assert "&lt;b&gt;\\x1b" in report.read_text(encoding="utf-8")
    assert "<b>\\x1b" in evaluate(data, "--by", "room")


@pytest.mark.parametrize(
    ("stored", "option", "recall", "calibrated"),
    [
        (["0.9", "0.4", "0.6", "0.1"], "theirs", 0.5, True),
        (['"0,9"', "40%", "0.6", "1e-1"], "Theirs=0.3", 1, True),
        (["9", "-4", "6", "-10"], "theirs", 0.5, False),
        (["90", "40", "60", "10"], "theirs=95", 0, False),
    ],
)
def test_stored_scores_are_one_more_model_on_the_rows_that_have_them(
    tmp_path, stored, option, recall, calibrated
):
    rows = zip([RUDE, RUDE, KIND, KIND, KIND], [1, 1, 0, 0, 1], [*stored, ""], strict=True)
    data, report = tmp_path / "data.csv", tmp_path / "report.html"
    data.write_text("text,removed,theirs\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    result = json.loads(evaluate(data, "-m", "fast", "--scores", option, "--json", "--report", report))
    ours, theirs = result["models"]
    assert (result["rows"], result["skipped_rows"], result["columns"]) == (4, 1, ["removed"])
    assert (ours["model_id"], theirs["model_id"]) == (comity.load("fast").model_id, None)
    assert (ours["mean_auc"]["value"], theirs["mean_auc"]["value"]) == (1, 0.75)
    assert theirs["toxic_or_clean"]["recall"]["value"] == recall
    assert (theirs["mean_calibration_error"]["value"] is not None) == calibrated
    gap = theirs["difference"]["mean_auc"]
    assert gap["low"] < gap["value"] == -0.25 < gap["high"]
    assert ours["model_id"] in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(("cell", "message"), [("high", "line 2: .* holds 'high'"), ("", "No comment")])
def test_stored_scores_that_are_no_numbers_are_refused(tmp_path, cell, message):
    (tmp_path / "data.csv").write_text(f"text,toxic,theirs\n{RUDE},1,{cell}\n")
    with pytest.raises(InputError, match=message):
        evaluate(tmp_path / "data.csv", "-m", "fast", "--scores", "theirs")


@pytest.mark.parametrize("labels", [{}, {"toxic": 0}])
@pytest.mark.parametrize("by", [["--by", "old,young,room"], ["--by=old", "--by=young", "--by=room"]])
def test_each_of_several_columns_marks_or_names_groups(tmp_path, write_rows, labels, by):
    rows = [(RUDE, 1, 0.6, "a", 0), (KIND, 1, 0.2, "b", 1), (KIND, 0, "", "b", 0), (RUDE, "", 0, "", 1)]
    names = "text", "old", "young", "room", "tall"
    data = write_rows(tmp_path / "data.csv", (dict(zip(names, row, strict=True)) | labels for row in rows))
    result = json.loads(evaluate(data, "-m", "fast", *by, "--json"))
    assert result["columns"] == list(labels)
    assert {
        name: (g["rows"], g["flag_rate"]["value"]) for name, g in result["models"][0]["groups"].items()
    } == {
        "old": (2, 0.5),
        "young": (1, 1),
        "room: a": (1, 1),
        "room: b": (2, 0),
    }


def test_flag_rates_need_no_labels_but_quality_does(tmp_path):
    data, report = tmp_path / "data.csv", tmp_path / "report.html"
    data.write_text(f"text,room,theirs\n{RUDE},a,0.1\n{KIND},a,0.2\n{KIND},b,0.9\n")
    shown = evaluate(data, "-m", "fast", "--by", "room", "--scores", "theirs", "--report", report)
    assert re.search(r"^a +2 +50\.0% \S+ +0\.0% ", shown, re.MULTILINE)
    assert "50.0%" in report.read_text(encoding="utf-8")
    with pytest.raises(InputError, match="no column of labels"):
        evaluate(data, "--scores", "theirs")


def test_a_stray_word_does_not_turn_a_marked_group_into_several(tmp_path):
    (tmp_path / "data.csv").write_text("text,old,young\na,1,0\nb,0,1\nc,#N/A!,1\n")
    with pytest.raises(InputError, match="line 4: the column 'old' holds '#N/A!'"):
        evaluate(tmp_path / "data.csv", "--by", "old,young")
