import csv
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app

EXAMPLE = Path(__file__).parents[2] / "examples" / "comments.csv"
COMMAND = [sys.executable, "-m", "comity", "score", "--model", "fast"]
CORPUS = "You absolute idiot.\nThanks for your help.\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and terminals")


def score(*arguments, input=None):
    return CliRunner().invoke(app, ["score", "--model", "fast", *map(str, arguments)], input=input)


def on_a_terminal(*arguments):
    """Run the command with a terminal for its output, and return what was sent there."""
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
    with subprocess.Popen([*COMMAND, *arguments], stdout=terminal, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # How Linux reports that the other end has closed.
            while data := os.read(screen, 4096):
                shown += data
    os.close(screen)
    return shown.decode()


def test_the_example_gets_the_librarys_scores():
    result = score(EXAMPLE, "--exact")
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    with EXAMPLE.open(encoding="utf-8") as file:
        assert all(
            given.items() <= row.items() for given, row in zip(csv.DictReader(file), rows, strict=True)
        )
    detector, texts = comity.load("fast"), [row["comment"] for row in rows]
    scores = [[float(row[label]) for label in detector.labels] for row in rows]
    np.testing.assert_allclose(scores, detector.predict_proba(texts), atol=1e-6)
    flagged = [detector.score(text).flagged for text in texts]
    assert [row["flagged"] == "true" for row in rows] == flagged
    assert "as CSV, with the comments in the column 'comment'" in result.stderr
    assert "Scored 12 comments" in result.stderr
    assert f"{sum(flagged)} flagged" in result.stderr


@pytest.mark.parametrize(("option", "line"), [("--only-flagged", 0), ("--only-clean", 1)])
def test_a_corpus_is_filtered_through_pipes(option, line):
    result = score(option, "--input-format", "txt", "--output-format", "txt", "--quiet", input=CORPUS)
    assert (result.stdout, result.stderr) == (CORPUS.splitlines(keepends=True)[line], "")


def test_the_words_that_account_for_a_verdict_are_listed_and_starred_out():
    result = score("--explain", "--mask", "--input-format", "txt", "--output-format", "jsonl", input=CORPUS)
    rude, kind = map(json.loads, result.stdout.splitlines())
    assert (rude["text"], [span["text"] for span in rude["spans"]]) == ("You absolute *****.", ["idiot"])
    assert (kind["text"], kind["spans"]) == ("Thanks for your help.", [])


def test_columns_and_roles_may_be_repeated():
    messages = [{"role": role, "content": "You absolute idiot."} for role in ("system", "user")]
    row = json.dumps({"prompt": "Thanks for your help.", "chosen": messages})
    options = ["--text-column", "chosen", "--text-column", "prompt", "--role", "user", "--role", "tool"]
    result = score(*options, input=row)
    assert json.loads(result.stdout)["worst_field"] == "chosen[1]"
    assert "in the columns 'chosen', 'prompt'.\nScored 1 row, with 2 texts," in result.stderr
    assert "no message has the role 'tool'" in result.stderr


def test_the_two_filters_exclude_each_other():
    assert "Choose one" in str(score(EXAMPLE, "--only-flagged", "--only-clean").exception)


def test_empty_and_odd_comments_are_scored_clean():
    texts = ["", None, " ", "\0", "\ud83d"]
    result = score("-", input="\n".join(json.dumps({"text": text}) for text in texts))
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert [(row["text"], row["flagged"]) for row in rows] == [(text, False) for text in texts]


def test_a_kaggle_submission_is_written_to_a_file(tmp_path):
    result = score(EXAMPLE, "--kaggle", "-o", tmp_path / "submission.csv")
    header, *rows = (tmp_path / "submission.csv").read_text().splitlines()
    assert header == "id,toxic,severe_toxic,obscene,threat,insult,identity_hate"
    assert [row[:4] for row in rows] == [f"{number:03}," for number in range(1, 13)]
    assert result.stdout == ""
    assert "Wrote 12 rows" in result.stderr


def test_a_missing_file_gets_one_line(tmp_path):
    result = subprocess.run([*COMMAND, "absent.csv"], capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (1, "Error: absent.csv: No such file or directory.\n")


@posix_only
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_closed_pipe_ends_quietly(tmp_path, format):
    (tmp_path / "in.txt").write_text(CORPUS * 20_000)
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, tmp_path / "in.txt", "--output-format", format]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_the_earlier_output(tmp_path, number):
    out = tmp_path / "out.csv"
    out.write_text("earlier")
    with subprocess.Popen(
        [*COMMAND, "--input-format", "txt", "-o", out],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # A background job inherits "ignore".
    ) as process:
        process.stdin.write(CORPUS.encode() * 20_000)
        process.stdin.flush()
        while not any(path.stat().st_size for path in tmp_path.glob(".*.partial")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == 128 + number
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_bad_row_stops_the_job_and_names_the_option_that_sets_it_aside(tmp_path):
    (tmp_path / "in.csv").write_text("id,text\n1,a,b\n2,fine\n")
    assert "--bad-rows skip" in str(score(tmp_path / "in.csv").exception)
    result = score(tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--bad-rows", "skip", "--quiet")
    assert result.stderr == f"Set aside 1 bad row. See {tmp_path / 'out.csv.rejects'} for the reasons.\n"
    assert json.loads((tmp_path / "out.csv.rejects").read_bytes())["line"] == 2


def test_the_summary_names_a_language_that_was_not_measured():
    result = score("--input-format", "txt", input="วันนี้อากาศดีมาก ฉันจะไปเดินเล่นที่สวนสาธารณะกับเพื่อน\n")
    assert "1 comment is in a language that the model was not measured on (th 1)" in result.stderr


def test_all_labels_get_a_column():
    header = score(EXAMPLE, "--all-labels").stdout.splitlines()[0]
    assert header.endswith(",".join([*comity.load("fast", all_labels=True).labels, "flagged"]))


@posix_only
def test_a_corpus_job_that_is_killed_goes_on_where_it_stopped(tmp_path):
    def written(name):
        files = (path for path in (tmp_path / name).rglob("*") if path.is_file())
        return {path.relative_to(tmp_path / name): path.read_bytes() for path in files}

    def arguments(name):
        return [tmp_path / "in", "-o", tmp_path / name / "kept", "--removed", tmp_path / name / "removed"]

    (tmp_path / "in").mkdir()
    for number in range(40):
        (tmp_path / "in" / f"{number}.txt.gz").write_bytes(gzip.compress(CORPUS.encode() * 1000))
    assert "Wrote 40,000 removed rows" in score(*arguments("whole")).stderr
    with subprocess.Popen([*COMMAND, *arguments("broken")]) as process:
        while process.poll() is None and len(list(tmp_path.glob("broken/kept/*.gz"))) < 2:
            time.sleep(0.005)
        process.kill()
    assert "that an earlier run finished" in score(*arguments("broken")).stderr
    assert written("broken") == written("whole")


@posix_only
def test_control_characters_do_not_reach_a_terminal(tmp_path):
    (tmp_path / "in.csv").write_text('text,\x1b[2J\n"a\x1b]0;title\x07\x9b\r\u202eb",\0\n', encoding="utf-8")
    shown = on_a_terminal(tmp_path / "in.csv")
    assert r"a\x1b]0;title\x07\x9b\r\u202eb" in shown
    assert shown.replace("\r\n", "").isprintable()


@posix_only
def test_a_terminal_shows_progress(tmp_path):
    shown = on_a_terminal(EXAMPLE, "-o", tmp_path / "out.csv")
    assert "12 scored" in shown
    assert "100%" in shown
