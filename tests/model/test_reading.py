"""Reading in windows, on scorers whose answers are known."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import comity
from comity.model import storage
from comity.model.cascade import Cascade, Stage
from comity.model.reading import Reading, Windows
from comity.model.routing import Band
from comity.text.batch import Batch

POLITE = "Thanks for the helpful reply about the page. "
WINDOWS = Windows(words=24, overlap=6, most_routed=4, discount=0, undiscounted=8)


class Spotter:
    def __init__(self, strengths):
        self.strengths, self.read = strengths, []

    def logits(self, batch, threads):
        self.read += (texts := batch.texts())
        found = [max([-6, *(logit for word, logit in self.strengths.items() if word in t)]) for t in texts]
        return np.array(found, np.float32).reshape(-1, 1)


@pytest.fixture
def scorers():
    return Spotter({"soon": -2, "grobble": 1}), Spotter({"grobble": 4})


@pytest.fixture
def run(scorers):
    stages = [Stage("screen", 1, np.eye(1), np.zeros(1)), Stage("judge", 1, np.eye(2)[1:], np.zeros(1))]
    cascade = Cascade(stages, scorers, [Band(0.05, 0.97)], Reading(2, WINDOWS))
    return lambda *texts: [each.ravel().tolist() for each in cascade.run(Batch.of(texts), threads=1)]


def test_a_comment_that_fits_is_read_whole_and_once(run, scorers):
    run("Thanks. You grobble. That is false.")
    assert [scorer.read for scorer in scorers] == [["thanks. you grobble. that is false."]] * 2


@pytest.mark.parametrize("sentences", [3, 2000])
def test_a_long_comment_scores_as_its_worst_window_and_length_adds_nothing(run, sentences):
    prose = POLITE * sentences
    assert run(f"{prose}You grobble. {prose}", prose * 2) == run("You grobble.", POLITE)


def test_past_eight_windows_the_odds_fall_with_length():
    counts = [1, 8, 128, 128, 128]
    scores = np.repeat(np.float32([0.5, 0.5, 0.5, 0, 1]), counts)[:, None]
    pooled = replace(WINDOWS, discount=0.25).pooled(scores, np.cumsum([0, *counts]))
    np.testing.assert_allclose(pooled.ravel(), [1 / 2, 1 / 2, 1 / 3, 0, 1], rtol=1e-6)


def test_a_phrase_lies_whole_in_some_window_wherever_it_stands(run, scorers):
    words = POLITE.split() * 8
    for at in range(len(words)):
        scorers[0].read.clear()
        run(" ".join([*words[:at], "one two three four five six", *words[at:]]))
        assert any("one two three four five six" in window for window in scorers[0].read)


def test_only_each_comments_most_suspect_windows_go_on(run, scorers):
    long = "See you soon. " * 500 + "You grobble. " + "See you soon. " * 500
    scores, stages = run(long, "See you soon.", long)
    assert len(scorers[1].read) == 2 * WINDOWS.most_routed + 1
    assert (stages, np.round(scores, 2).tolist()) == ([1, 1, 1], [0.98, 0, 0.98])


def test_a_comment_scores_alike_in_any_batch(run):
    texts = ["", "You grobble.", POLITE * 30, "See you soon. " * 400, "...", "你好" * 300 + "grobble"]
    assert run(*texts) == [[run(text)[kind][0] for text in texts] for kind in (0, 1)]


@pytest.mark.parametrize("setting", ["words", "overlap", "most_routed", "discount", "undiscounted"])
def test_the_folder_holds_every_setting_and_each_is_required(setting, tmp_path):
    model = storage.read(Path(__file__).parents[1] / "formats/model-1")
    storage.write(replace(model, reading=Reading(2, WINDOWS)), tmp_path)
    assert storage.read(tmp_path).reading == Reading(2, WINDOWS)
    manifest = json.loads((tmp_path / storage.MANIFEST).read_bytes())
    del manifest["reading"]["windows"][setting]
    (tmp_path / storage.MANIFEST).write_text(json.dumps(manifest))
    with pytest.raises(comity.ModelError, match="damaged"):
        comity.load(tmp_path)
