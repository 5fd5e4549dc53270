import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError
from comity.model import output, storage

EXAMPLE = Path(__file__).parents[2] / "examples" / "labelled.csv"
TEXTS = ["You are a stupid idiot.", "Thanks for the edit.", "Nice try.", "Nice try, grobble."]


def adapt(*arguments):
    result = CliRunner().invoke(app, ["adapt", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def decisions(tmp_path_factory):
    """The example's clean comments, some of them with an insult that no model knows."""
    clean = [line[: -len(",0")] for line in EXAMPLE.read_text().splitlines() if line.endswith(".,0")]
    path = tmp_path_factory.mktemp("decisions") / "decisions.csv"
    path.write_text("channel,text,toxic\n" + "".join(f"{row},0\n{row} Grobble.,1\n" for row in clean))
    return path


def test_the_base_install_adapts_one_label_and_keeps_the_others(decisions, tmp_path):
    for package in ("torch", "scipy", "sklearn", "pandas", "matplotlib"):
        (tmp_path / f"{package}.py").write_text("raise ModuleNotFoundError")
    command = [sys.executable, "-m", "comity", "adapt", decisions, "--model", "fast", "--out", "ours"]
    shown = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, text=True).stdout
    assert "toxic: learned your community's words" in shown
    base, ours = comity.load("fast"), comity.load(tmp_path / "ours")
    assert ours.predict(TEXTS)[:, 0].tolist() == [True, False, False, True]
    assert (ours.stages, ours.thresholds) == (base.stages, base.thresholds)
    np.testing.assert_array_equal(ours.predict_proba(TEXTS)[:, 1:], base.predict_proba(TEXTS)[:, 1:])


def test_only_a_finished_run_with_force_replaces_a_folder(decisions, tmp_path):
    out, one_class = tmp_path / "ours", tmp_path / "one.csv"
    one_class.write_text("text,toxic\nhello,0\n")
    with pytest.raises(InputError, match="Too few examples"):
        adapt(one_class, "--out", out)
    assert not out.exists()
    adapt(decisions, "--out", out)
    assert comity.load(out).predict(TEXTS)[:, 0].tolist() == [True, False, False, True]
    before = {path: path.read_bytes() for path in out.iterdir()}
    for arguments, message in (
        ([decisions], "--force"),
        ([one_class, "--force"], "Too few examples"),
        ([decisions, "--model", out, "--force"], "would overwrite the model"),
    ):
        with pytest.raises(InputError, match=message):
            adapt(*arguments, "--out", out)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_the_bundled_model_is_never_the_destination(decisions, tmp_path, monkeypatch):
    bundled, link = tmp_path / "bundled", tmp_path / "link"
    bundled.mkdir()
    link.symlink_to(bundled)
    monkeypatch.setattr(storage, "BUNDLED", bundled)
    for out in (bundled, link, bundled / "inside"):
        with pytest.raises(InputError, match="bundled"):
            adapt(decisions, "--out", out, "--force")
    assert not list(bundled.iterdir())


def test_data_that_supports_no_change_writes_nothing(decisions, tmp_path):
    rows = [line.removesuffix(",0") for line in decisions.read_text().splitlines() if line.endswith(",0")]
    noise = tmp_path / "noise.csv"
    noise.write_text("channel,text,toxic\n" + "".join(f"{row},0\n{row},1\n" for row in rows))
    shown = adapt(noise, "-m", "fast", "--out", tmp_path / "ours")
    assert "the column 'toxic'" in shown
    assert "nothing was written" in shown
    assert not (tmp_path / "ours").exists()


def test_a_run_that_failed_while_writing_can_be_repeated(decisions, tmp_path, monkeypatch):
    def fail(model, folder):
        (folder / "part-1.safetensors").touch()
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(storage, "write", fail)
        with pytest.raises(OSError, match="No space"):
            adapt(decisions, "-m", "fast", "--out", tmp_path / "ours")
    adapt(decisions, "-m", "fast", "--out", tmp_path / "ours")
    assert comity.load(tmp_path / "ours").score("Nice try, grobble.").flagged


def test_an_unfinished_training_run_is_kept_and_resuming_is_not_advised(decisions, tmp_path):
    output.work_folder(tmp_path, "a run of train", resume=False)
    with pytest.raises(InputError, match="add --force") as refusal:
        adapt(decisions, "--out", tmp_path)
    assert "--resume" not in str(refusal.value)
