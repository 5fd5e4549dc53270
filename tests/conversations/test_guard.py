import asyncio
import json
import pickle
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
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


def test_what_is_not_a_stream_of_text_is_refused(detector):
    with pytest.raises(comity.InputError, match="is bytes, not text"):
        list(detector.guard([b"hello"]))
    with pytest.raises(comity.InputError, match="Try aguard"):
        list(detector.guard(detector.aguard([])))


@pytest.fixture
def base_url():
    """A stand-in for OpenAI's chat route, which streams the last message back."""

    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            deltas = [
                {"role": "assistant"},
                *({"content": w} for w in words(request["messages"][-1]["content"])),
            ]
            events = [json.dumps({"choices": [{"index": 0, "delta": delta}]}) for delta in deltas]
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]).encode())

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def test_a_stream_from_openais_sdk_is_guarded(detector, base_url):
    from openai import AsyncOpenAI, OpenAI

    request = {"model": "echo", "messages": [{"role": "user", "content": KIND + RUDE}], "stream": True}
    with OpenAI(base_url=base_url, api_key="none").chat.completions.create(**request) as stream:
        text, stop = given_out(detector.guard(chunk.choices[0].delta.content for chunk in stream))
    assert (text, stop.text) == (KIND, RUDE)

    async def read(received):
        async with AsyncOpenAI(base_url=base_url, api_key="none") as client:
            stream = await client.chat.completions.create(**request)
            async for text in detector.aguard(chunk.choices[0].delta.content async for chunk in stream):
                received.append(text)

    with pytest.raises(comity.Flagged, match="insult"):
        asyncio.run(read(received := []))
    assert received == [KIND]
