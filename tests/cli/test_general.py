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
