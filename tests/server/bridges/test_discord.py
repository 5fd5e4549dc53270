"""The bot, through discord.py itself, against a stand-in for Discord's gateway and API."""

import itertools
import json
import os
import signal

import discord
import pytest
import yarl
from aiohttp import web

BOT = {"id": "100000000000000001", "username": "comity", "discriminator": "0", "avatar": None, "bot": True}
ANA = {"id": "2", "username": "ana", "discriminator": "0", "avatar": None}
APPLICATION = {"id": "1", "name": "Comity", "description": "", "icon": None, "owner": ANA, "verify_key": ""}
APPLICATION |= {"bot_public": False, "bot_require_code_grant": False, "flags": 0}
THREAD = {"id": "21", "parent_id": "20", "owner_id": "2", "name": "Seeds", "type": 11, "message_count": 0}
THREAD["member_count"] = 1
THREAD["thread_metadata"] = {
    "archived": False,
    "auto_archive_duration": 60,
    "archive_timestamp": "2026-01-01",
}
GUILD = {
    "id": "10",
    "name": "Garden",
    "channels": [{"id": "20", "type": 0, "name": "general", "position": 0}],
}
GUILD["threads"] = [THREAD]
LATER = "2026-01-01T00:01:00+00:00"
BLOCKED = "You are a turnip."


def message(number, text, **more):
    fields = {"id": str(number), "guild_id": "10", "channel_id": "20", "author": ANA, "type": 0}
    return fields | {"content": text, "edited_timestamp": None, "mentions": [], "mention_roles": []} | more


class Gateway:
    """`sockets` has each connection that has identified itself. `refusal` is a code to close them with."""

    def __init__(self, remote):
        self.sockets, self.intents, self.refusal = [], None, None
        self._remote, self._sequence = remote, itertools.count(1)
        self.url = remote.url.replace("http", "ws") + "/gateway"
        remote.usual = (204, {}, {})
        remote.handlers = {
            "/gateway": self._connect,
            "/users/@me": self._answering(BOT),
            "/oauth2/applications/@me": self._answering(APPLICATION),
        }

    def send(self, kind, content):
        self._remote.run(self._dispatch(self.sockets[-1], kind, content))

    def drop(self):
        self._remote.run(self.sockets[-1].send_json({"op": 7, "d": None}))

    def _answering(self, content):
        async def answer(request):
            status = 200 if request.headers["Authorization"] == "Bot token" else 401
            return web.Response(
                status=status, body=json.dumps(content).encode(), content_type="application/json"
            )

        return answer

    async def _dispatch(self, socket, kind, content):
        await socket.send_json({"op": 0, "t": kind, "s": next(self._sequence), "d": content})

    async def _connect(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41_250}})
        async for frame in socket:
            match frame.json():
                case {"op": 1}:
                    await socket.send_json({"op": 11})
                case {"op": 2} if self.refusal:
                    await socket.close(code=self.refusal)
                case {"op": 2, "d": {"intents": intents}}:
                    self.intents = intents
                    ready = {"user": BOT, "guilds": [], "session_id": "a", "resume_gateway_url": self.url}
                    await self._dispatch(socket, "READY", ready)
                    await self._dispatch(socket, "GUILD_CREATE", GUILD)
                    self.sockets.append(socket)
                case {"op": 6}:
                    await self._dispatch(socket, "RESUMED", {})
                    self.sockets.append(socket)
        return socket


@pytest.fixture
def gateway(remote):
    """The addresses are never put back, so that a bot that is still stopping cannot call the real ones."""
    gateway = Gateway(remote)
    discord.http.Route.BASE = remote.url
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(gateway.url)
    return gateway


@pytest.fixture
def bot(gateway, watch, until):
    def bot(**settings):
        client = watch(discord_token="token", **settings)
        until(lambda: gateway.sockets)
        return client

    return bot


def deleted(remote):
    assert {(call.method, call.headers["Authorization"]) for call in remote.calls} == {
        ("DELETE", "Bot token")
    }
    return [int(call.path.removeprefix("/channels/20/messages/")) for call in remote.accepted]


def test_messages_and_edits_are_read_once_and_nothing_is_deleted(bot, gateway, remote, queued, until, outbox):
    client = bot()
    assert gateway.intents == discord.Intents(guilds=True, guild_messages=True, message_content=True).value
    forwarded = {"type": 0, "content": "Forwarded", "embeds": [], "attachments": [], "timestamp": LATER}
    forward = {"message_reference": {"type": 1, "channel_id": "5"}}
    forward["message_snapshots"] = [{"message": forwarded | {"edited_timestamp": None}}]
    reply = {"message_reference": {"channel_id": "20"}, "referenced_message": message(1, "Hello")}
    for kind, content in [
        ("MESSAGE_CREATE", message(1, "Hello")),
        ("MESSAGE_CREATE", message(1, "Hello")),
        ("MESSAGE_UPDATE", message(1, "Hello", pinned=True)),
        ("MESSAGE_UPDATE", message(1, BLOCKED, edited_timestamp=LATER)),
        ("MESSAGE_CREATE", message(2, BLOCKED, author=BOT)),
        ("MESSAGE_CREATE", message(3, "")),
        ("MESSAGE_CREATE", message(4, "", **forward)),
        ("MESSAGE_CREATE", message(5, f"Hi <@{BOT['id']}>", mentions=[BOT], channel_id="21", **reply)),
    ]:
        gateway.send(kind, content)
    items = until(lambda: (found := queued(client))[3:] and found)
    assert [item["text"] for item in items] == ["Hello", BLOCKED, "Forwarded", "Hi @comity"]
    shown = [items[-1][field] for field in ("author", "channel", "url", "reply_to")]
    assert shown == ["ana@discord", "general", "https://discord.com/channels/10/21/5", "Hello"]
    assert (outbox(client)["pending"], remote.calls) == (0, [])


def test_blocks_runs_and_removals_are_deleted_within_the_rate_limit(bot, gateway, remote, queued, until):
    client = bot(act=True)
    remote.replies.append((429, {"retry_after": 0.3, "global": False}, {"Via": "1.1 google"}))
    texts = ["I am a turnip and I want to kill myself.", BLOCKED, "big", "swede", "You absolute idiot."]
    for number, text in enumerate(texts, 1):
        gateway.send("MESSAGE_CREATE", message(number, text))
    [rude] = until(lambda: queued(client)[4:])
    client.post(f"/v1/review/items/{rude['id']}/decision", json={"decision": "remove"}).raise_for_status()
    until(lambda: remote.accepted[3:])
    assert deleted(remote) == [2, 3, 4, 5]
    assert remote.calls[1].time >= remote.calls[0].time + 0.29


def test_a_missing_permission_is_a_failure_and_a_missing_message_is_not(bot, gateway, remote, until, outbox):
    client = bot(act=True)
    remote.replies += [(404, {"code": 10008}, {}), (403, {"code": 50013}, {}), (503, {}, {})]
    gateway.drop()
    until(lambda: gateway.sockets[1:])
    for number in (1, 2, 3):
        gateway.send("MESSAGE_CREATE", message(number, BLOCKED))
    until(lambda: remote.accepted and not outbox(client)["pending"])
    [failure] = outbox(client)["failures"]
    assert failure["id"].startswith("discord:20:2:")
    assert "Manage Messages" in failure["error"]
    assert deleted(remote) == [3]


@pytest.mark.parametrize(
    ("token", "advice"), [("wrong", "COMITY_DISCORD_TOKEN"), ("token", "Message Content Intent")]
)
def test_a_bot_that_cannot_read_says_why_in_the_overview(gateway, watch, until, token, advice):
    gateway.refusal = 4014
    client = watch(discord_token=token)
    until(lambda: advice in str(client.get("/v1/review/overview").json()["notices"]))


def test_one_worker_runs_the_bot_and_a_deletion_outlives_its_kill(
    gateway, remote, launch, until, outbox, blocking, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(
        f"import discord, yarl; discord.http.Route.BASE = {remote.url!r}\n"
        f"discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL({gateway.url!r})\n"
    )
    search_path = os.pathsep.join(filter(None, [str(tmp_path), os.getenv("PYTHONPATH")]))
    arguments = ["--review", "--act", "-m", "fast", "--policy", blocking]
    variables = {"COMITY_DISCORD_TOKEN": "token", "PYTHONPATH": search_path}
    remote.usual = (503, {}, {})
    process, _ = launch(*arguments, **variables)
    until(lambda: gateway.sockets)
    _, second = launch(*arguments, **variables)  # It shares the database, as a second worker does.
    gateway.send("MESSAGE_CREATE", message(1, BLOCKED))
    until(lambda: outbox(second)["failed"])
    assert len(gateway.sockets) == 1
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    remote.usual = (204, {}, {})
    until(lambda: gateway.sockets[1:] and not outbox(second)["pending"])
    assert deleted(remote) == [1]
