"""A folder job of release 0.2.0 goes on where it was."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from comity.corpus.job import Job
from comity.corpus.options import ScoreOptions

FORMATS = Path(__file__).parents[1] / "formats"
OPTIONS = ScoreOptions(only="clean", skip_bad_rows=True, tally=True)
JOB = Job(["in"], "kept", OPTIONS, Path("removed"), Path("report.json"), str(FORMATS / "model-1"))


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMATS / "corpus-1", tmp_path / "job"))


def test_its_shards_are_skipped_and_its_report_comes_out_the_same():
    before, rejects = json.loads(JOB.report.read_bytes()), Path("kept/a.jsonl.rejects").read_bytes()
    for _ in range(2):
        assert JOB.run(lambda done: None).reused == 2
        added = {"earlier_outputs": [], "rows_with_unread_parts": 0, "warnings": []}
        assert json.loads(JOB.report.read_bytes()) == before | {"model": JOB.model} | added
        assert {file.name: file.read_bytes() for file in Path("kept").glob("*.rejects")} == {
            "_a.jsonl.rejects": rejects
        }


def test_its_outputs_are_its_own_to_replace():
    assert replace(JOB, options=replace(OPTIONS, prefix="new_")).run(lambda done: None).reused == 0
    assert all("new_flagged" in Path(side, "b.csv").read_text() for side in ("kept", "removed"))


def test_its_outputs_are_not_taken_for_input():
    Path("kept").rename("in/kept")
    assert replace(JOB, output="again", removed=None).run(lambda done: None).rows == 4
