import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import comity
from comity.explaining.scale import Scale
from comity.explaining.search import evidence
from comity.explaining.spans import Span, masked, merged
from comity.scorers.network import Network

NOISE = [
    "🙂",
    "👩‍👩‍👧",
    "🇫🇷",
    "cafe\u0301",
    "&amp;",
    "&#x1F600;",
    "<b>",
    "<br>",
    "ﬁne",
    "½",
    "İ",
    "\ud83d",
    "\0",
    "\r\n",
]
SPELLINGS = [
    "idiot",
    "IDIOT",
    "idio\u0301t",
    "idiot\u0301",
    "&#105;diot",
    "idio&#x74;",
    "id\u200biot",
    "𝐢𝐝𝐢𝐨𝐭",
]
noise = st.lists(st.sampled_from(NOISE), max_size=5).map(" ".join)


@pytest.fixture(scope="module", params=["fast", "balanced", "accurate"])
def detector(request):
    return comity.load(request.param)


@pytest.fixture(scope="module")
def fast():
    return comity.load("fast")


def words(text, spans):
    return [text[span.start : span.end] for span in spans]


def scale_for(pattern, read=None):
    """Stands in for a model that flags a pattern. The length of each text is added to `read`."""

    def score(texts):
        texts = list(texts)
        if read is not None:
            read.extend(map(len, texts))
        scores = [0.99 if re.search(pattern, text) else 0.01 for text in texts]
        return np.array(scores, np.float32).reshape(-1, 1)

    return Scale(score, ["toxic"], np.array([0.5]))


def test_the_insults_are_named_and_the_rest_is_left(detector):
    text = "Thanks for the map. You are an idiot and a moron. See you on Monday."
    spans = detector.explain(text)
    assert words(text, spans) == ["idiot", "moron"]
    assert all(span.label in detector.score(text).labels and 0.5 < span.score <= 1 for span in spans)


@pytest.mark.parametrize("text", ["", "?!", "Thanks for your help."])
def test_a_clean_comment_has_no_spans(detector, text):
    assert detector.explain(text) == []


def test_a_near_miss_is_explained_by_what_came_closest(fast, tmp_path):
    text, policy = "Thanks for the map, idiot.", tmp_path / "policy.toml"
    policy.write_text("version = 1\n" + "".join(f"labels.{label}.review = 1\n" for label in fast.labels))
    detector = comity.load("fast", policy=policy)
    assert not detector.score(text).flagged
    assert words(text, detector.explain(text)) == ["idiot"]


@settings(deadline=None, derandomize=True, max_examples=100)
@given(noise, st.sampled_from(SPELLINGS), noise)
def test_offsets_hold_through_emoji_combining_marks_and_entities(fast, before, insult, after):
    lead = f"{before}. You stupid "
    text = f"{lead}{insult}. {after}"
    assert (len(lead), len(lead + insult)) in [(span.start, span.end) for span in fast.explain(text)]


@settings(deadline=None, derandomize=True, max_examples=100)
@given(
    st.lists(st.sampled_from([*NOISE, *SPELLINGS, *"' .a"]) | st.text(max_size=4), max_size=12).map("".join)
)
def test_any_flagged_text_has_spans_that_are_in_order_and_apart(fast, text):
    spans = fast.explain(text)
    assert spans or not fast.score(text).flagged
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(first.end <= second.start for first, second in pairwise(spans))


def test_an_insult_is_pointed_at_in_a_long_text(detector):
    prose = "Thank you for adding the sources to this section. " * 200
    text = f"{prose}You are a stupid idiot. {prose}"
    assert words(text, detector.explain(text)) == ["stupid", "idiot"]


def test_words_that_are_toxic_only_together_are_found():
    text, scale = "Nice day. Please go away now. Bye.", scale_for("go away")
    assert words(text, evidence(text, [], scale, scale)) == ["go away"]


def test_a_model_that_flags_the_stand_in_still_points_at_one_word():
    text, scale = "we read this zapzap article", scale_for("zapzap|example")
    assert words(text, evidence(text, [], scale, scale)) == ["zapzap"]


def test_a_word_that_its_sentence_denies_is_spared():
    text, scale = "Ann is no idiot. Bob is an idiot.", scale_for("(?<!no )idiot")
    assert [span.start for span in evidence(text, [], scale, scale)] == [text.rindex("idiot")]


@pytest.mark.parametrize("unit", ["idiot ", "go away ", "go away. ", "a ", "x", "笨蛋", "你好。"])
def test_the_work_for_each_character_is_bounded(unit):
    text, quick, thorough = unit * (10_000 // len(unit)), [], []
    assert evidence(text, [], *(scale_for("idiot|go away|笨蛋", read) for read in (quick, thorough)))
    assert sum(quick) < 250 * len(text)
    assert len(thorough) <= 150


@pytest.mark.parametrize("method", ["explain", "mask"])
def test_the_later_stages_do_not_read_a_comment_again(method, monkeypatch):
    detector, text, read = comity.load("accurate"), "I hope that you and your family die", []
    logits = Network.logits

    def noting(self, batch, threads):
        read.extend(batch.texts())
        return logits(self, batch, threads)

    monkeypatch.setattr(Network, "logits", noting)
    getattr(detector, method)(text)
    assert len(read) > 1
    assert read.count(text.lower()) == 1


def test_overlapping_spans_are_joined_and_masked():
    spans = merged([Span(4, 6, "b", 0.9), Span(1, 5, "a", 0.5), Span(6, 7, "c", 0.1)])
    assert spans == [Span(1, 6, "b", 0.9), Span(6, 7, "c", 0.1)]
    assert masked("🙂bcdefgh", spans) == "🙂******h"
