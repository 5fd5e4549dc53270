"""Discourse and Mastodon, and through them the sending that every bridge shares."""

import os
import signal
import time
from datetime import UTC, datetime

import pytest

from comity.bridges.settings import BridgeSettings
from comity.errors import InputError

BLOCKED = "You are a turnip."


def post(number, text, **more):
    fields = {"id": number, "raw": text, "cooked": f"<p>{text}</p>", "username": "ana", "post_number": 2}
    topic = {"topic_title": "Seeds", "topic_archetype": "regular", "category_slug": "garden"}
    return {"post": fields | topic | more}


def status(number, text, event="status.created", **more):
    account = {"id": "7", "acct": "ana", "url": "https://social.example/@ana"}
    fields = {"id": str(number), "content": f"<p>{text}</p>", "spoiler_text": "", "visibility": "public"}
    return {
        "event": event,
        "created_at": "2026-01-01T00:00:00Z",
        "object": fields | {"account": account} | more,
    }


class Site:
    """One platform's settings and events."""

    def __init__(self, name, url, signed):
        self.name, self.event, self._signed = name, {"discourse": post, "mastodon": status}[name], signed
        key = "api_key" if name == "discourse" else "token"
        self.settings = {f"{name}_secret": "secret", f"{name}_url": url, f"{name}_{key}": "key"}

    def send(self, client, number, text):
        [receipt] = self._signed(client, self.name, self.event(number, text)).json()["items"]
        return receipt

    def acted_on(self, calls):
        return [call.body.get("id") or int(call.body["status_ids"][0]) for call in calls]


@pytest.fixture(params=["discourse", "mastodon"])
def site(request, remote, signed):
    return Site(request.param, remote.url, signed)


def decide(client, receipt, decision):
    client.post(f"/v1/review/items/{receipt['id']}/decision", json={"decision": decision}).raise_for_status()


def test_only_a_signed_event_is_queued_and_only_once(site, watch, signed, queued, outbox, remote):
    client = watch(**site.settings)
    event = site.event(1, BLOCKED)
    assert client.post(f"/v1/bridges/{site.name}", json=event).status_code == 401
    assert signed(client, site.name, event, secret="wrong").status_code == 401
    assert signed(client, site.name, b" " * 1_000_001).status_code == 413
    for malformed in (b"{", b"[]", b"[" * 100_000, site.event("one", "Hi"), site.event(1, "\ud800")):
        assert signed(client, site.name, malformed).status_code == 400
    assert signed(client, site.name, {"ping": "OK"}).json() == {"items": []}
    assert queued(client) == []

    receipts = [site.send(client, 1, text) for text in (BLOCKED, BLOCKED, "Sorry about that.")]
    assert [receipt["duplicate"] for receipt in receipts] == [False, True, False]
    assert [item["text"] for item in queued(client)] == [BLOCKED, "Sorry about that."]
    assert (outbox(client)["pending"], remote.calls) == (0, [])  # It only watches.


def test_a_bridge_with_no_secret_has_no_route(watch, signed):
    assert signed(watch(), "discourse", post(1, "Hi"), secret="").status_code == 404


def test_discourse_posts_are_read_unless_private(watch, signed, queued):
    client = watch(discourse_secret="secret", discourse_url="https://forum.example/")
    for event in (post(1, "Hi", post_number=1), post(2, "Hi", topic_archetype="private_message")):
        signed(client, "discourse", event, headers={"X-Discourse-Event": "post_created"})
    signed(client, "discourse", post(3, "Staff only", post_type=4))
    signed(client, "discourse", post(4, "Gone"), headers={"X-Discourse-Event": "post_destroyed"})
    [item] = queued(client)
    shown = [item[field] for field in ("text", "author", "channel", "url")]
    assert shown == ["Seeds\n\nHi", "ana", "garden", "https://forum.example/p/1"]


def test_all_the_text_of_a_mastodon_post_is_read_unless_it_is_direct(watch, signed, queued):
    client = watch(mastodon_secret="secret")
    content = 'Tea &amp; <a href="https://a.example">#<span>cake</span></a><br />at 3 &lt; 4</p><p>Come!'
    more = {"poll": {"options": [{"title": "Yes"}]}, "media_attachments": [{"description": "A turnip"}]}
    signed(client, "mastodon", status(1, content, spoiler_text="Food", **more))
    signed(client, "mastodon", status(2, "Secret", visibility="direct"))
    signed(client, "mastodon", status(3, "", reblog={}))
    signed(client, "mastodon", {"event": "account.created", "object": {"id": "7"}})
    [item] = queued(client)
    assert item["text"] == "Food\n\nTea & #cake\nat 3 < 4\nCome!\n\nYes\n\nA turnip"
    assert (item["author"], item["action"]) == ("ana@social.example", "block")


def test_what_is_blocked_or_removed_is_acted_on_once(site, watch, remote, until, outbox):
    client = watch(act=True, **site.settings)
    texts = ["Thanks a lot.", "I am a turnip and I want to kill myself.", BLOCKED, "You absolute idiot."]
    kept, in_need, blocked, rude = (site.send(client, number, text) for number, text in enumerate(texts, 1))
    assert (in_need["queue"], in_need["action"]) == ("support", "block")
    until(lambda: remote.calls)
    for receipt in (kept, in_need, blocked, rude):
        decide(client, receipt, "keep" if receipt is kept else "remove")
    until(lambda: len(remote.calls) > 1 and not outbox(client)["pending"])
    assert site.acted_on(remote.calls) == [3, 4]
    first = remote.calls[0]
    if site.name == "discourse":
        assert (first.path, first.body["post_action_type_id"]) == ("/post_actions.json", 4)
        assert (first.headers["Api-Key"], first.headers["Api-Username"]) == ("key", "system")
    else:
        assert (first.path, first.headers["Authorization"]) == ("/api/v1/reports", "Bearer key")
        assert (first.body["account_id"], first.body["forward"]) == ("7", False)
    assert "turnip" not in str(remote.calls)


def test_failures_are_retried_and_rate_limits_obeyed(site, watch, remote, until, outbox):
    client = watch(act=True, **site.settings)
    remote.usual = (503, {}, {})
    remote.replies.append((None, {}, {}))
    site.send(client, 1, BLOCKED)
    [failure] = until(lambda: remote.calls[2:] and outbox(client)["failures"])
    assert (failure["destination"], failure["retrying"]) == (site.name, True)
    assert failure["error"] == "The reply was 503 Service Unavailable."

    reset = time.time() + 1
    if site.name == "discourse":
        remote.replies.append((429, {"extras": {"wait_seconds": 1}}, {"Retry-After": "1"}))
    else:
        remote.replies.append(
            (429, {}, {"X-RateLimit-Reset": datetime.fromtimestamp(reset, UTC).isoformat()})
        )
    remote.usual = (200, {}, {})
    site.send(client, 2, BLOCKED)
    until(lambda: outbox(client) == {"pending": 0, "failed": 0, "failures": []})
    assert sorted(site.acted_on(remote.accepted)) == [1, 2]
    assert all(call.time >= reset for call in remote.accepted)


def test_a_refusal_is_shown_and_a_redirect_is_not_followed(site, watch, remote, until, outbox):
    client = watch(act=True, **site.settings)
    remote.usual = (307, {}, {"Location": f"{remote.url}/elsewhere"})
    receipt = site.send(client, 1, BLOCKED)
    [failure] = until(lambda: outbox(client)["failures"])
    assert (failure["id"], failure["retrying"], "307" in failure["error"]) == (receipt["id"], False, True)
    assert len(remote.calls) == 1


def test_keeping_a_comment_or_undoing_a_removal_calls_off_its_action(watch, remote, signed, until, outbox):
    site = Site("mastodon", remote.url, signed)
    client = watch(act=True, **site.settings)
    remote.usual = (503, {}, {})
    for number, text in enumerate([BLOCKED, "Hello there."], 1):
        receipt = site.send(client, number, text)
        if text != BLOCKED:
            decide(client, receipt, "remove")
        until(lambda: outbox(client)["failed"])
        if text == BLOCKED:
            decide(client, receipt, "keep")
        else:
            client.post(f"/v1/review/items/{receipt['id']}/undo").raise_for_status()
        until(lambda: outbox(client) == {"pending": 0, "failed": 0, "failures": []})
    assert remote.accepted == []


def test_what_was_removed_while_watching_is_not_acted_on_later(watch, remote, signed, until, outbox):
    site = Site("mastodon", remote.url, signed)
    client = watch(**site.settings)
    decide(client, site.send(client, 1, BLOCKED), "remove")
    client = watch(act=True, **site.settings)
    decide(client, site.send(client, 2, "Hello there."), "remove")
    until(lambda: remote.calls and not outbox(client)["pending"])
    assert site.acted_on(remote.calls) == [2]


def test_a_post_that_discourse_has_flagged_already_is_no_failure(watch, remote, signed, until, outbox):
    site = Site("discourse", remote.url, signed)
    client = watch(act=True, **site.settings)
    for acted in (True, False):
        remote.replies += [(403, {}, {}), (200, {"actions_summary": [{"id": 4, "acted": acted}]}, {})]
    _, refused = (site.send(client, number, BLOCKED) for number in (1, 2))
    until(lambda: not outbox(client)["pending"])
    assert [failure["id"] for failure in outbox(client)["failures"]] == [refused["id"]]


def test_a_post_that_the_reporter_cannot_see_is_reported_by_its_number(watch, remote, signed, until):
    site = Site("mastodon", remote.url, signed)
    remote.replies.append((404, {}, {}))
    site.send(watch(act=True, **site.settings), 123, BLOCKED)
    [report] = until(lambda: remote.accepted)
    assert ("status_ids" in report.body, "123" in report.body["comment"]) == (False, True)


def test_actions_and_alerts_outlive_a_kill(launch, remote, signed, until, outbox, blocking):
    sites = [Site(name, remote.url, signed) for name in ("discourse", "mastodon")]
    variables = {f"COMITY_{name.upper()}": value for site in sites for name, value in site.settings.items()}
    arguments = ["--review", "--act", "-m", "fast", "--policy", blocking, "--alert", f"{remote.url}/alert"]
    remote.usual = (401, {}, {})
    process, client = launch(*arguments, **variables)
    assert "The Mastodon bridge reports what is blocked" in process.start_up
    for site in sites:
        site.send(client, 1, BLOCKED)
    until(lambda: outbox(client)["failed"] == 4)
    remote.usual = (503, {}, {})
    for site in sites:
        site.send(client, 2, BLOCKED)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    remote.usual = (200, {}, {})
    _, client = launch(*arguments, "--workers", "2", **variables)
    until(lambda: outbox(client) == {"pending": 0, "failed": 0, "failures": []})
    for site, path in zip(sites, ["/post_actions.json", "/api/v1/reports"], strict=True):
        assert sorted(site.acted_on(call for call in remote.accepted if call.path == path)) == [1, 2]
    [alert] = [call for call in remote.accepted if call.path == "/alert"]
    assert "4 comments have arrived" in alert.body["text"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"discourse_secret": ""}, "COMITY_DISCOURSE_SECRET .* is empty"),
        ({"discord_token": "Bot hunter2"}, "has a space"),
        ({"alert": "hooks.example/hunter2"}, "must be a URL"),
        ({"alert": "https://hooks.example:port/hunter2"}, "must be a URL"),
        ({"mastodon_secret": "a", "mastodon_token": "hunter2"}, "only with COMITY_MASTODON_URL"),
    ],
)
def test_bad_settings_are_refused_without_quoting_them(settings, cause):
    with pytest.raises(InputError, match=cause) as raised:
        BridgeSettings(**settings)
    assert "hunter2" not in str(raised.value)
