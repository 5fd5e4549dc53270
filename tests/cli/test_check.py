import json
import os
import subprocess
import sys
from dataclasses import asdict

import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app


def check(*arguments):
    result = CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def run(*arguments, **environment):
    command = [sys.executable, "-m", "comity", "check", *arguments]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, check=False)


def test_shows_the_verdict_and_a_bar_for_each_label():
    result = comity.load().score("You absolute idiot.")
    verdict, *rows, cause, stage = check("You absolute idiot.").splitlines()
    assert cause == 'Because of: "idiot"'
    assert verdict == f"Flagged: {', '.join(result.labels)}"
    assert stage == f"Answered by the {result.stage}."
    for row, (label, score) in zip(rows, result.scores.items(), strict=True):
        filled = round(score * 20)
        assert row.split() == [label, "█" * filled + "░" * (20 - filled), f"{score:.3f}"]


@pytest.mark.parametrize("text", ["Thanks for your help.", ""])
def test_a_clean_comment_is_not_flagged(text):
    assert check(text).startswith("Not flagged\n")


@pytest.mark.parametrize("model", ["fast", "accurate"])
def test_json_is_the_librarys_result(model):
    text = "Well, that was a silly thing to write, idiot."
    detector = comity.load(model)
    result = detector.score(text)
    assert json.loads(check(text, "--json", "--model", model)) == {
        "flagged": result.flagged,
        "labels": list(result.labels),
        "scores": pytest.approx(result.scores),
        "stage": result.stage,
        "action": result.action,
        "rule": result.rule,
        "unmeasured_language": None,
        "spans": list(map(asdict, detector.explain(text))),
        "foreign_language": None,
    }


def test_marks_a_language_that_was_not_measured():
    text = "Kiitos paljon avusta, nyt kaikki toimii niin kuin pitääkin."
    assert "reads as 'fi', a language that the model was not measured on" in check(text)
    printed = json.loads(check(text, "--json"))
    assert (printed["foreign_language"], printed["unmeasured_language"]) == ("fi", "fi")


def test_names_any_language_but_english():
    text = "Muchas gracias por la respuesta, pero creo que este artículo necesita más fuentes."
    assert json.loads(check(text, "--json"))["foreign_language"] == "es"


def test_an_ascii_terminal_gets_ascii_bars_even_for_bytes_that_are_not_utf8():
    done = run("You absolute idiöt. ".encode() + b"\xff", PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    assert "####" in done.stdout.decode("ascii")


@pytest.mark.parametrize(
    "arguments",
    [
        ["You id\x1b\x07iot \x1b]0;title\x07"],
        ["--\x1b]0;title\x07"],
        ["unquoted", "\x1b]0;title\x07"],
        ["hello", "--model", "\x1b]0;title\x07"],
    ],
)
def test_control_characters_never_reach_the_terminal(arguments):
    done = run(*arguments)
    assert done.stdout + done.stderr
    assert b"\x1b]" not in done.stdout + done.stderr
    assert b"Traceback" not in done.stderr
