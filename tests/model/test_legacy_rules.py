"""The rules by which models of format 2 read, on scorers whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest

from comity.model.cascade import Cascade, Stage
from comity.model.legacy.migration import PASSAGES
from comity.model.legacy.rules import Passages, WeightedRoute
from comity.model.reading import Reading
from comity.model.routing import Band
from comity.scorers.router import EMBEDDING
from comity.scorers.scorer import Part
from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean

RULES = Passages(**PASSAGES)
POLITE = "Thanks for the helpful reply about the page. "


class Spotter:
    """Finds a marker word, less surely among many others. If `careful`, it knows that "false" denies it."""

    def __init__(self, careful):
        self.careful, self.read = careful, []

    def logits(self, batch, threads):
        self.read += (texts := batch.texts())
        return np.array([[self._logit(text)] for text in texts], np.float32).reshape(-1, 1)

    def _logit(self, text):
        if self.careful and "false" in text:
            return -8
        if "address" in text and "soon" in text:
            return 3
        strength = 5 if "vexmux" in text else 2 if "grobble" in text else -2 if "soon" in text else -6
        return strength - len(text.split()) / 20


@pytest.fixture
def scorers():
    return Spotter(careful=False), Spotter(careful=True)


@pytest.fixture
def score(scorers):
    stages = [
        Stage("screen", 1, np.eye(1), np.zeros(1)),
        Stage("judge", 1, np.array([[0.0, 1]]), np.zeros(1)),
    ]
    cascade = Cascade(stages, scorers, [Band(0.05, 0.97)], Reading(2, RULES))
    return lambda *texts: cascade.run(Batch.of(texts), threads=1)[0][:, 0]


@pytest.mark.parametrize("sentences", [1, 10, 2000])
def test_a_comment_is_as_bad_as_its_worst_sentence_and_length_adds_nothing(score, sentences):
    prose = POLITE * sentences
    alone, polite = score("You grobble.", POLITE)
    assert score(f"You grobble. {prose}", f"{prose}You grobble. {prose}", prose).tolist() == [
        alone,
        alone,
        polite,
    ]


@pytest.mark.parametrize("sentences", [10, 5000])
def test_a_mild_sentence_counts_for_less_among_harmless_ones(score, sentences):
    alone, among, polite = score("See you soon.", f"See you soon. {POLITE * sentences}", POLITE)
    assert 10 * polite < among < 0.7 * alone


def test_an_insult_is_found_wherever_it_stands_in_text_without_full_stops(score):
    words = POLITE.replace(".", "").split() * 12
    assert score(*(" ".join([*words[:at], "grobble", *words[at:]]) for at in range(len(words)))).min() > 0.5


@pytest.mark.parametrize("around", ["", POLITE * 50])
def test_the_next_sentence_can_deny_one(score, around):
    assert score(f"{around}You grobble. That is false. {around}")[0] < 0.1


def test_a_denial_does_not_reach_a_sentence_far_from_it(score):
    assert score(f"That is false. {POLITE * 20}You grobble.")[0] > 0.5


def test_a_short_comment_can_be_worse_than_each_of_its_sentences(score):
    first, second, both = score("I have your address.", "See you soon.", "I have your address. See you soon.")
    assert max(first, second) < 0.5 < both


def test_only_the_most_suspect_passages_are_passed_on(score, scorers):
    score("See you soon. " * 5000 + "You grobble. " + POLITE * 10)
    assert len(scorers[1].read) <= RULES.most_routed + 1
    assert "you grobble." in scorers[1].read


def test_nothing_milder_is_passed_on_once_a_passage_is_decisive(score, scorers):
    score(f"You grobble. {POLITE * 20} You vexmux. {POLITE * 20}")
    assert "you grobble." not in scorers[1].read


def test_a_stake_is_full_alone_and_among_others_high_only_for_the_most_suspect_sentence():
    scores = np.array([[0.01]] * 11 + [[0.6], [0.3]] + [[0.01]] * 499 + [[0]], np.float32)
    found = RULES.stakes(scores, np.array([0, 1, 11, 512, 513]))
    assert found[[0, 1, 11, 12, 13, 512]].tolist() == pytest.approx([1, 0.05, 0.5, 0.125, 0, 1], abs=1e-5)


@pytest.mark.parametrize(("passages", "factor"), [(16, 1), (64, 4), (1000, 12)])
def test_a_passage_that_would_flag_a_long_comment_has_a_raised_stake(passages, factor):
    scores = np.array([[0.1, 0.25], [0.25, 0.1]] + [[0.01, 0.01]] * (passages - 2), np.float32)
    firsts = np.array([0, passages])
    raised = replace(RULES, doubted_from=(0.5, 0.2)).stakes(scores, firsts) / RULES.stakes(scores, firsts)
    assert raised.tolist() == pytest.approx([factor] + [1] * (passages - 1))


def test_a_comment_scores_alike_in_any_batch(score):
    texts = [
        "",
        "You grobble.",
        "You grobble. That is false.",
        POLITE * 30,
        "See you soon. " * 40,
        "...",
        POLITE,
    ]
    assert score(*texts).tolist() == [score(text)[0] for text in texts]


@pytest.mark.parametrize(
    ("usual", "band", "passed"), [(255, Band(0, 0), []), (0, Band(0, 0), [1]), (255, Band(0.4, 0.9), [0])]
)
def test_unusual_words_are_boosted_and_a_short_text_in_the_band_goes_on(usual, band, passed):
    """The router expects a change of 0.5 in every text, which is under the threshold until it is tripled."""
    arrays = {
        "familiar": np.zeros(1, np.uint8),
        "usual": np.full(1, usual, np.uint8),
        "word_rows": np.zeros((1, EMBEDDING), np.int8),
        "hidden": np.zeros((1, EMBEDDING + 5), np.float32),
        "output": np.zeros(2, np.float32),
    }
    link = WeightedRoute(Part("router", {"boost": 3, "unusual_percent": 40}, arrays), 0.01, 1000, band, 9)
    texts = clean(Batch.of(["helsinki", "kiitos paljon avusta taas kerran"]))
    assert link.gate(1)(texts, np.full((2, 1), 0.5, np.float32)).tolist() == passed
