"""Stand-ins on loopback for the platforms that the bridges call."""

import asyncio
import hmac
import json
import threading
import time
from collections import deque
from typing import Any, NamedTuple

import pytest
from aiohttp import web

from comity.bridges import background, platform, sending
from comity.bridges.settings import BridgeSettings


class Call(NamedTuple):
    method: str
    path: str
    headers: Any
    body: Any
    time: float
    status: int | None


class StandIn:
    """Gives each call the next of `replies`, as (status, body, headers), and after them `usual`.

    A status of None closes the connection. `handlers` has the paths that are answered in another way.
    """

    def __init__(self):
        self.calls, self.replies, self.usual, self.handlers = [], deque(), (200, {}, {}), {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = self.run(self._start())

    @property
    def accepted(self):
        return [call for call in self.calls if call.status in (200, 204)]

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def close(self):
        self.run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._answer), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _answer(self, request):
        if request.path in self.handlers:
            return await self.handlers[request.path](request)
        body = json.loads(await request.read() or "null")
        status, content, headers = self.replies.popleft() if self.replies else self.usual
        self.calls.append(Call(request.method, request.path, request.headers, body, time.time(), status))
        if status is None:
            request.transport.close()
        if status == 204:
            return web.Response(status=status, headers=headers)
        headers = {"Content-Type": "application/json"} | headers
        return web.Response(status=status or 500, body=json.dumps(content).encode(), headers=headers)


@pytest.fixture
def remote():
    stand_in = StandIn()
    yield stand_in
    stand_in.close()


@pytest.fixture
def blocking(tmp_path):
    """A policy under which a turnip is blocked, whatever the model makes of it."""
    (tmp_path / "policy.toml").write_text('version = 1\nterms.blocked = ["turnip", "big swede"]')
    return str(tmp_path / "policy.toml")


@pytest.fixture
def watch(remote, serve, blocking, monkeypatch):
    """Start a server with these bridges, and with shorter waits, and return a client of it."""
    monkeypatch.setattr(platform, "UNDO_SECONDS", 0)
    monkeypatch.setattr(background, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(sending, "_POLL_SECONDS", 0.02)
    monkeypatch.setattr(sending, "_SECONDS_AFTER_A_FAILURE", 0.02)
    monkeypatch.setattr(sending, "_LONGEST_RETRY_SECONDS", 0.05)

    def watch(policy=blocking, **bridges):
        return serve(review=True, review_sample=1, policy=policy, bridges=BridgeSettings(**bridges))

    return watch


@pytest.fixture
def queued():
    return lambda client: client.get("/v1/review/items?status=all&limit=1000").json()["items"]


@pytest.fixture
def outbox():
    return lambda client: client.get("/v1/review/overview").json()["outbox"]


@pytest.fixture
def signed():
    """Post an event as Discourse or Mastodon does."""

    def signed(client, platform, event, secret="secret", headers=()):
        body = event if isinstance(event, bytes) else json.dumps(event).encode()
        header = {"discourse": "X-Discourse-Event-Signature", "mastodon": "X-Hub-Signature"}[platform]
        signature = {header: "sha256=" + hmac.new(secret.encode(), body, "sha256").hexdigest()}
        return client.post(f"/v1/bridges/{platform}", content=body, headers=signature | dict(headers))

    return signed
