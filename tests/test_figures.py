"""The published figures are those of the benchmarks' results file."""

import copy
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def publish(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("publish")


def test_every_page_agrees_with_the_results_file_and_follows_it(publish):
    stored = publish.results.read()
    other = copy.deepcopy(stored)
    other["quality"]["english"][0]["figures"]["balanced"] = [0.123]
    other["speed"]["jigsaw"]["rates"]["balanced"] = 123.4
    for name in publish.PAGES:
        page = (ROOT / name).read_text(encoding="utf-8")
        assert publish.filled(page, stored) == page, f"{name} is out of date: run benchmarks/publish.py"
        assert publish.filled(page, other).count("123 |") > page.count("123 |")


def test_no_sentence_of_the_minority_prose_is_among_the_training_rows():
    prose = (ROOT / "benchmarks/quality/minority_prose.txt").read_text(encoding="utf-8").splitlines()
    trained_on = "".join(file.read_text(encoding="utf-8") for file in ROOT.glob("recipes/bundled/*/en.tsv"))
    assert len(set(prose)) == 500
    assert [sentence for sentence in prose if sentence in trained_on] == []
