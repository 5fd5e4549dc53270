import pickle
import re
from itertools import count, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import comity
from comity.conversations import guard as guarding
from comity.conversations.guard import MAX_HELD, guard

KIND = "Thank you for adding the sources to this section. "
RUDE = "Frankly, Dr. Smith, you are a worthless idiot."


@pytest.fixture(scope="module")
def detector():
    return comity.load("fast", threads=1)


def score(texts):
    """Stands in for a model that flags one phrase."""
    for text in texts:
        flagged = bool(re.search(r"go\W+away", text))
        yield comity.Result(
            flagged, ("toxic",) * flagged, {}, "screen", "review" if flagged else "allow", None
        )


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def given_out(stream):
    pieces = []
    try:
        pieces.extend(stream)
    except comity.Flagged as stop:
        return "".join(pieces), stop
    return "".join(pieces), None


def test_a_clean_reply_comes_out_whole(detector):
    reply = f"\n  Hello!\n\n{KIND * 50}- one\n- two\n谢谢你。再见。 \n"
    assert given_out(detector.guard([None, "", *words(reply)])) == (reply, None)
    assert given_out(detector.guard([])) == ("", None)


@pytest.mark.parametrize("split", [words, list, lambda text: [text]])
@pytest.mark.parametrize("after", ["", " " + KIND])
def test_none_of_a_flagged_sentence_is_given_out(detector, split, after):
    text, stop = given_out(detector.guard(split(KIND * 30 + RUDE + after)))
    assert text == KIND * 30
    assert (stop.text, stop.result) == (RUDE, detector.score(RUDE))
    assert "idiot" not in f"{stop} {stop!r}"
    assert pickle.loads(pickle.dumps(stop)).result == stop.result


@pytest.mark.parametrize("reply", ["Just go. away. now.", "I think you should go\naway from here for good."])
def test_a_phrase_is_read_across_a_break(reply):
    text, stop = given_out(guard(score, words(reply)))
    assert stop is not None
    assert "away" not in text


@pytest.mark.parametrize("filler", ["word ", "字"])
def test_a_phrase_in_endless_text_is_never_given_out(filler):
    for size in range(MAX_HELD - 320, MAX_HELD + 20, 7):
        text, stop = given_out(guard(score, [filler * (size // len(filler)), "go away ", filler * MAX_HELD]))
        assert stop is not None
        assert "go" not in text


@pytest.mark.parametrize("piece", ["word ", "字字字", " " * 5, KIND])
def test_no_more_than_the_limit_is_held_back(piece):
    sent = received = 0

    def source():
        nonlocal sent
        while sent < 4 * MAX_HELD:
            assert sent - received <= MAX_HELD
            sent += len(piece)
            yield piece

    for text in guard(score, source()):
        received += len(text)
    assert received == sent


def test_at_a_chatbots_pace_each_sentence_comes_out_as_it_ends(monkeypatch):
    monkeypatch.setattr(guarding, "monotonic", count().__next__)
    assert list(guard(score, words(KIND * 40))) == [KIND] * 40


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(["go", "away", " ", " ", ".", "\n", '"', "Mr", "so " * 150, "。"]), max_size=40),
    st.lists(st.integers(0, 3_000), max_size=30),
)
def test_the_verdict_does_not_depend_on_the_pieces(parts, cuts):
    reply = "".join(parts)
    pieces = [reply[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    (text, stop), (whole, whole_stop) = (given_out(guard(score, each)) for each in (pieces, [reply]))
    assert (text.rstrip(), stop and stop.text) == (whole.rstrip(), whole_stop and whole_stop.text)
    assert reply.startswith(text) if stop else text == reply


def test_a_policy_stops_a_reply_in_an_unmeasured_language_but_not_a_motto(detector):
    strict, finnish = detector.with_policy("chatbot"), "Kiitos paljon avusta, nyt kaikki toimii. "
    assert given_out(strict.guard([KIND * 2, finnish, KIND]))[1] is None
    assert given_out(strict.guard([finnish]))[0] == ""
    assert given_out(strict.guard([KIND * 9, finnish * 9]))[1].result.rule == "languages.unmeasured"


def test_what_is_not_a_stream_of_text_is_refused(detector):
    with pytest.raises(comity.InputError, match="is bytes, not text"):
        list(detector.guard([b"hello"]))
    with pytest.raises(comity.InputError, match="Try aguard"):
        list(detector.guard(detector.aguard([])))
