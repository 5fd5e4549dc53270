"""What holds for every command."""

import os
import sys
from importlib.metadata import version
from types import SimpleNamespace

import pytest
import typer.core
from typer.testing import CliRunner

from comity import cli


def test_version():
    run = CliRunner().invoke(cli.app, ["--version"])
    assert (run.exit_code, run.stdout) == (0, f"comity {version('comity')}\n")


def test_a_comment_is_not_expanded_on_windows(monkeypatch, tmp_path):
    (tmp_path / "dull").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(cli, "_set_up_process", lambda: None)
    monkeypatch.setattr(sys, "argv", ["comity", "check", "--model", "d***", "a$$hole"])
    with pytest.raises(SystemExit, match=r"There is no model 'd\*\*\*'"):
        cli.main()


def commands(group, path=()):
    for name, command in group.commands.items():
        if isinstance(command, typer.core.TyperGroup):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name), command


def test_no_command_keeps_only_the_last_of_a_repeated_option():
    top, checked = typer.main.get_command(cli.app), set()
    for path, command in commands(top):
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                first, last = option.opts[0], option.opts[-1]
                with pytest.raises(Exception, match=f"{first}.* was given 2 times"):
                    top.main([*path, f"{first}=1", last, "2"], standalone_mode=False)
                checked.add((*path, first))
    assert {("check", "--model"), ("evaluate", "--policy"), ("policy", "init", "--preset")} <= checked


def test_a_flag_may_be_repeated_but_not_contradicted():
    assert CliRunner().invoke(cli.app, ["recipes", "--json", "--json"]).exit_code == 0
    run = CliRunner().invoke(cli.app, ["score", "in.csv", "--quotes", "--no-quotes"])
    assert (run.exit_code, "was given 2 times" in run.output) == (2, True)


def test_a_comment_that_reads_like_an_option_is_no_repeat():
    assert CliRunner().invoke(cli.app, ["check", "-m", "fast", "--", "-m"]).exit_code == 0


@pytest.mark.parametrize("first", [["--set", "task=binary"], ["--task", "binary"]])
def test_a_setting_is_given_once(first):
    run = CliRunner().invoke(cli.app, ["train", "a", "--recipe=b", "-o=c", *first, "--set", "task=labels"])
    assert "'task' is given twice" in str(run.exception)
