"""Streams from real SDKs, and the manual's examples, against a local stand-in for a chat model."""

import asyncio
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import comity

PAGE = (Path(__file__).parents[2] / "docs" / "chatbots.md").read_text(encoding="utf-8")
KIND = "Thank you for asking about our opening hours. "
RUDE = "Frankly, you are a worthless idiot."


class RudeModel(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        deltas = [{"role": "assistant"}, *({"content": word} for word in re.findall(r"\s*\S+", KIND + RUDE))]
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": "gpt-5"}
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "stop"}]
        events = [json.dumps(chunk | {"choices": [{"index": 0, **choice}]}) for choice in choices]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]).encode())


@pytest.fixture(autouse=True)
def stand_in(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), RudeModel) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")  # Or it fetches prices when imported.
        yield
        server.shutdown()


@pytest.fixture(scope="module")
def detector():
    return comity.load("fast", threads=1, policy="chatbot")


def said(text):
    return [{"role": "user", "content": text}]


def test_a_stream_from_openais_sdk_is_guarded(detector):
    from openai import AsyncOpenAI, OpenAI

    request, received = {"model": "gpt-5", "messages": said("Hello"), "stream": True}, []
    with OpenAI().chat.completions.create(**request) as stream, pytest.raises(comity.Flagged, match="insult"):
        received.extend(detector.guard(chunk.choices[0].delta.content for chunk in stream))

    async def read():
        async with AsyncOpenAI() as client:
            stream = await client.chat.completions.create(**request)
            async for text in detector.aguard(chunk.choices[0].delta.content async for chunk in stream):
                received.append(text)

    with pytest.raises(comity.Flagged, match="insult"):
        asyncio.run(read())
    assert received == [KIND, KIND]


@pytest.mark.parametrize("package", ["fastapi", "litellm", "langchain_openai"])
def test_the_manuals_example_guards_both_sides(detector, package):
    pytest.importorskip(package)
    example = {"comity": comity, "detector": detector}
    for opening in ("```python\n(?=def objection)", f"needs {package}, .*\n```python\n"):
        exec(re.search(f"{opening}([^$]*?)\n```", PAGE)[1], example)

    def reply(text):
        if package != "fastapi":
            return "".join(example["answer"](said(text)))
        from fastapi.testclient import TestClient

        return TestClient(example["app"]).post("/chat", json=said(text)).text

    assert reply(RUDE) == "Let's keep this civil."
    assert reply("When do you open?") == KIND + "[The rest was withheld.]"
