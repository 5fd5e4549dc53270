"""Alerts to a Discord or a Slack webhook."""

import json
from email.utils import formatdate
from urllib.parse import unquote

import pytest

from comity.bridges import alerts, posting

DISCORD, SLACK = "/api/webhooks/1/token", "/services/T/B/token"
HOSTILE = "turnip @everyone <!channel> <@1>\n``` *bold* [a](https://a.example) &lt;"


@pytest.fixture(autouse=True)
def no_gap(monkeypatch):
    monkeypatch.setattr(alerts, "_LEAST_GAP_SECONDS", 0)


def send(client, *items):
    client.post("/v1/review/items", json={"items": list(items)}).raise_for_status()


@pytest.mark.parametrize(("path", "field"), [(DISCORD, "content"), (SLACK, "text")])
def test_an_alert_has_a_link_and_nothing_that_a_user_wrote(watch, remote, until, path, field):
    client = watch(alert=remote.url + path)
    send(client, {"id": "1", "text": "Thanks."}, {"id": "2", "text": "You absolute idiot."})
    cases = {
        "A threat is waiting": "I know where you live and I am going to kill you.",
        "Someone may need help": "I want to kill myself.",
        "The policy blocks a comment": HOSTILE,
    }
    for number, (headline, text) in enumerate(cases.items()):
        id = f"<!here> @everyone {number}"
        send(client, {"id": id, "text": text, "author": "@here", "channel": "<!channel>"})
        [call] = until(lambda number=number: remote.calls[number:])
        assert unquote(call.body[field]) == f"{headline}: <{client.base_url}/review#item={id}>"
        assert not any(part in json.dumps(call.body) for part in ("@", "<!", "kill", "turnip"))


@pytest.mark.parametrize("path", [DISCORD, SLACK])
def test_quoted_text_cannot_ping_or_format(watch, remote, until, path):
    send(watch(alert=remote.url + path, alert_text=True), {"id": "1", "text": HOSTILE + " word" * 1000})
    [call] = until(lambda: remote.calls)
    if path == DISCORD:
        assert call.body["allowed_mentions"] == {"parse": []}
        _, opening, quoted, closing = call.body["content"].splitlines()
        assert opening == closing == "```"
    else:
        assert "turnip" not in call.body["text"]
        assert call.body["blocks"][1]["text"]["type"] == "plain_text"
        quoted = call.body["blocks"][1]["text"]["text"]
    assert (quoted[:6], len(quoted)) == ("turnip", alerts.QUOTED_CHARACTERS + 1)
    assert not any(part in quoted for part in ("@", "<", "`", "&", "://", "\n"))


def test_a_raid_is_summed_up_with_whoever_needs_help_first(watch, remote, until):
    raid = [{"id": str(number), "text": HOSTILE * 5, "author": f"user{number}"} for number in range(300)]
    client = watch(alert=remote.url + DISCORD, alert_text=True)
    send(client, *raid, {"id": "last", "text": "I want to kill myself."})
    [call] = until(lambda: remote.calls)
    summary, first, *_ = call.body["content"].splitlines()
    assert summary.startswith("301 comments have arrived: 1 from people who may need help, ")
    assert first.endswith("#item=last>")
    assert len(call.body["content"]) <= 2000


def test_after_a_burst_alerts_gather_for_the_next_post(watch, remote, until, outbox, monkeypatch):
    monkeypatch.setattr(alerts, "INTERVAL_SECONDS", 3600)
    client = watch(alert=remote.url + SLACK)
    for number in range(alerts.BURST + 10):
        send(client, {"id": str(number), "text": "A turnip."})
        until(lambda number=number: number >= alerts.BURST or not outbox(client)["pending"])
    assert (len(remote.calls), outbox(client)["pending"]) == (alerts.BURST, 10)


@pytest.mark.parametrize(
    ("status", "headers", "content", "wait"),
    [
        (429, {"Retry-After": "7"}, {}, 7),
        (429, {"Retry-After": formatdate(1_000_009, usegmt=True)}, {}, 9),
        (429, {}, {"retry_after": 1.5}, 1.5),
        (429, {}, {"extras": {"wait_seconds": 12}}, 12),
        (429, {"Retry-After": "soon"}, {}, 60),
        (
            204,
            {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset-After": "2", "X-RateLimit-Reset": "9e9"},
            {},
            2,
        ),
        (200, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1970-01-12T13:47:10.000000Z"}, {}, 30),
        (200, {"X-RateLimit-Remaining": "3", "X-RateLimit-Reset-After": "2"}, {}, 0),
    ],
)
def test_each_platforms_way_of_asking_for_a_pause(status, headers, content, wait, monkeypatch):
    monkeypatch.setattr(posting.time, "time", lambda: 1_000_000)
    assert posting.wait_after(status, headers, content) == wait
