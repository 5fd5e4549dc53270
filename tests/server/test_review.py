"""The review routes. tests/review has the rules of the queue itself."""

import itertools
import os
import random
import runpy
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
import standardwebhooks
from fastapi.testclient import TestClient

from comity.errors import InputError
from comity.review import feed, search
from comity.review.webhook import Webhook
from comity.server.app import create_app
from comity.server.protocols.review import upkeep
from comity.server.settings import Settings

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/review_client.py"))
RUDE = "You are a stupid idiot."
KEYS = {"api_keys": ["plain"], "named_keys": ["site:caller:c", "ana:moderator:m", "root:admin:a"]}
ROLES = {
    "POST /items": "c",
    "GET /decisions": "c",
    "GET /items": "m",
    "GET /items/1": "m",
    "POST /next": "m",
    "POST /items/1/decision": "m",
    "POST /items/1/skip": "m",
    "POST /items/1/hold": "m",
    "POST /items/1/move": "m",
    "GET /waiting": "m",
    "POST /items/1/undo": "m",
    "GET /overview": "m",
    "GET /models": "m",
    "GET /labels": "m",
    "POST /labels": "m",
    "POST /labels/remove": "a",
    "POST /learn": "a",
    "POST /switch": "a",
    "POST /erase": "a",
}


def post(client, path, key=None, **body):
    return client.post(
        f"/v1/review{path}", json=body, headers={"Authorization": f"Bearer {key}"} if key else {}
    )


def get(client, path, **query):
    return client.get(f"/v1/review{path}", params=query).json()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_review_is_off_by_default(client):
    assert post(client, "/items", items=[]).status_code == 404
    assert client.get("/review").status_code == 404


def test_from_a_comment_to_the_feed(serve, served, feedback_db):
    client, id = serve(review=True, review_sample=0), "t/1 ü?#%2F"
    client.post("/v1/score", json={"text": f"{RUDE} Private."})
    comments = [
        {"id": id, "text": RUDE, "author": 7, "reply_to": "Hello"},
        {"id": 2, "text": "Thanks! Private."},
    ]
    rude, polite = post(client, "/items", items=comments).json()["items"]
    assert rude["scores"] == pytest.approx(served.detector.score(RUDE).scores, abs=1e-4)
    assert (rude["id"], rude["queued"], polite["id"], polite["queued"]) == (id, True, "2", False)
    assert not any(b"Private" in file.read_bytes() for file in feedback_db.parent.iterdir())

    turn = post(client, "/next", session="tab").json()
    assert (
        turn["item"] == get(client, "/items", status="open")["items"][0] == get(client, f"/items/{quote(id)}")
    )
    assert (turn["item"]["reply_to"], turn["record"]["name"]) == ("Hello", "7")
    assert any("idiot" in RUDE[span["start"] : span["end"]] for span in turn["spans"])

    decision = post(client, f"/items/{quote(id, safe='')}/decision", decision="remove").json()
    assert get(client, "/decisions") == {"decisions": [decision], "cursor": 1}
    assert get(client, "/decisions", cursor=1) == {"decisions": [], "cursor": 1}
    assert (get(client, "/items")["items"], get(client, "/overview")["removed"]) == ([], 1)
    assert post(client, "/erase", author=7).json() == {"erased": 1}


def test_pages_have_fifty(serve):
    client = serve(review=True)
    post(client, "/items", items=[{"id": number, "text": RUDE} for number in range(70)])
    first = get(client, "/items", status="open")
    second = get(client, "/items", cursor=first["cursor"])
    assert (len(first["items"]), second["cursor"]) == (50, None)
    assert [int(item["id"]) for item in first["items"] + second["items"]] == list(range(70))


def test_bad_requests_name_their_cause_and_store_nothing(serve):
    client, good = serve(review=True), {"id": "1", "text": RUDE}
    for bad, cause in [
        ({"text": RUDE}, "items.1.id"),
        ({"id": True, "text": ""}, "items.1.id"),
        ({**good, "id": ""}, "an id"),
        ({**good, "id": "discord:1:2:0123456789ab"}, "only a bridge"),
    ]:
        response = post(client, "/items", items=[good, bad])
        assert (response.status_code, cause in response.text) == (400, True)
    assert post(client, "/items", items=[good] * 1001).status_code == 413
    assert get(client, "/overview")["comments"] == 0
    assert post(client, "/items/1/decision", decision="keep").status_code == 404
    post(client, "/items", items=[good])
    choices = ["maybe", "keep", "keep", "remove"]
    assert [post(client, "/items/1/decision", decision=each).status_code for each in choices] == [
        400,
        200,
        200,
        409,
    ]
    for query in ({"status": "x"}, {"cursor": 2**70}, {"limit": 0}, {"page": 2}):
        assert get(client, "/items", **query)["error"]["code"] == 400
    assert post(client, "/switch", model=9).status_code == 404


def test_every_route_needs_its_role_and_the_servers_own_site(serve):
    client = serve(review=True, **KEYS)
    described = client.get("/openapi.json").json()["paths"]
    assert {
        f"{method.upper()} {path.removeprefix('/v1/review').format(id=1)}"
        for path in described
        for method in described[path]
        if path.startswith("/v1/review")
    } == set(ROLES)
    for route, least in ROLES.items():
        method, path = route.replace(" /", " /v1/review/").split()

        def status(key, method=method, path=path, **headers):
            return client.request(method, path, params={"key": key}, headers=headers).status_code

        assert (status(""), status("wrong")) == (401, 401), route
        assert status("a", **{"Sec-Fetch-Site": "cross-site", "Origin": "https://a.example"}) == 403, route
        refused = [key for key in ("plain", "c", "m", "a") if status(key) == 403]
        assert refused == {"c": [], "m": ["plain", "c"], "a": ["plain", "c", "m"]}[least], route


def test_a_decision_records_who_and_when(serve):
    client = serve(review=True, **KEYS)
    post(client, "/items", "c", items=[{"id": "1", "text": RUDE}])
    before = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    post(client, "/items/1/decision", "m", decision="remove")
    [decision] = get(client, "/decisions", key="c")["decisions"]
    assert (decision["moderator"], decision["time"] >= before) == ("ana", True)
    assert client.post("/v1/score?key=m", json={"text": "Hi"}).status_code == 200


def test_reading_counts_towards_the_rate_limit(serve):
    client = serve(review=True, rate_limit=1)
    assert [client.get("/v1/review/items").status_code for _ in range(2)] == [200, 429]


def test_with_no_keys_the_queue_answers_only_to_its_own_names(serve):
    client = serve(review=True)
    for host, status in {
        "localhost:1": 200,
        "[::1]:1": 200,
        "theirs.example": 403,
    }.items():
        assert client.get("/v1/review/items", headers={"Host": host}).status_code == status


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"named_keys": ["ana:boss:hunter2"]}, "NAME:ROLE:KEY"),
        ({"named_keys": ["ana:admin:hunter2"], "api_keys": ["hunter2"]}, "given twice"),
        ({"webhook": "http://127.0.0.1/", "webhook_secret": "hunter2"}, "only with --review"),
        ({"review": True, "webhook": "http://127.0.0.1/"}, "needs a secret"),
        ({"review": True, "webhook": "file:///hunter2", "webhook_secret": "s"}, "must be a URL"),
        ({"review": True, "cors_origins": ["*"]}, "any site could read"),
        ({"review": True, "review_expire_days": 0}, "above 0"),
        ({"review": True, "review_sample": float("nan")}, "from 0 to 1"),
    ],
)
def test_wrong_settings_are_refused_without_showing_a_secret(settings, cause):
    with pytest.raises(InputError, match=cause) as raised:
        Settings(**settings)
    assert "hunter2" not in str(raised.value)


def test_the_server_expires_texts(serve):
    client = serve(review=True, review_expire_days=1e-6)
    post(client, "/items", items=[{"id": "1", "text": RUDE}])
    eventually(lambda: get(client, "/items/1")["status"] == "expired")


def test_the_example_client(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    client, applied = serve(review=True, **KEYS), []
    platform = EXAMPLE["ReviewClient"](str(client.base_url), "c")
    assert all(each["flagged"] for each in platform.send([{"id": id, "text": RUDE} for id in "ab"]))
    for id in "ab":
        post(client, f"/items/{id}/decision", "m", decision="remove")
        platform.catch_up(tmp_path / "cursor", applied.append)
    assert [(each["id"], each["decision"]) for each in applied] == [("a", "remove"), ("b", "remove")]


@pytest.mark.parametrize(
    "secret", ["plain words", "whsec_c2VjcmV0IGtleQ==", "whsec_c2VjcmV0IGtleQ", "c2VjcmV0IGtleQ=="]
)
def test_the_webhook_is_signed_and_retried_in_order(serve, secret, monkeypatch):
    monkeypatch.setattr(upkeep, "_WEBHOOK_SECONDS", 0.02)
    calls = []

    class Platform(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(
                (self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers), self.path)
            )
            self.send_response(307 if len(calls) == 1 else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Platform) as platform:
        threading.Thread(target=platform.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{platform.server_port}/hook?a=1"
        client = serve(review=True, webhook=url, webhook_secret=secret)
        post(client, "/items", items=[{"id": id, "text": RUDE} for id in "ab"])
        a, b = (post(client, f"/items/{id}/decision", decision="keep").json() for id in "ab")
        eventually(lambda: get(client, "/overview")["webhook"] == {"pending": 0, "error": None})
        platform.shutdown()

    assert [EXAMPLE["verified"](body, headers, secret) for body, headers, _ in calls] == [a, a, b]
    assert {path for *_, path in calls} == {"/hook?a=1"}
    assert calls[0][1]["webhook-id"] == calls[1][1]["webhook-id"] != calls[2][1]["webhook-id"]
    body, headers, _ = calls[0]
    with pytest.raises(ValueError, match="not from Comity"):
        EXAMPLE["verified"](body.replace(b"keep", b"remove"), headers, secret)
    if secret != "plain words":  # The library takes only base64.
        assert standardwebhooks.Webhook(secret).verify(body, headers) == a


@pytest.mark.parametrize("secret", ["whsec_", "whsec_==", "whsec_not base64"])
def test_a_secret_with_no_key_is_refused(feedback_db, secret):
    with pytest.raises(InputError, match="in base64"):
        Webhook(feedback_db, "http://127.0.0.1/", secret).start()


def test_a_split_message_is_read_as_one_by_channel_and_in_every_worker(altered, feedback_db, tmp_path):
    (policy := tmp_path / "policy.toml").write_text('version = 1\nterms.blocked = ["red turnip"]')
    settings = Settings(
        review=True, review_sample=0, feedback_db=str(feedback_db), allow_no_keys=True, policy=str(policy)
    )
    (shared := tmp_path / "shared").mkdir()
    upkeep.prepare(settings)
    with upkeep.running(settings), ExitStack() as stack:
        workers = [stack.enter_context(TestClient(create_app(settings, altered(), shared))) for _ in range(2)]

        def send(id, text, author="bob", channel="games"):
            comment = {"id": id, "text": text, "author": author, "channel": channel}
            return post(workers[id % 2], "/items", items=[comment]).json()["items"][0]

        assert not any(send(*each)["flagged"] for each in [(1, "a red"), (2, "hello", "cy")])
        assert not send(3, "turnip", channel="help")["flagged"]
        assert not send(5, "turnip", author="di")["flagged"]
        assert send(1, "a red")["duplicate"]
        assert b"a red" not in b"".join(map(Path.read_bytes, tmp_path.glob("*.sqlite*")))
        receipt = send(4, "turnip")
        assert (receipt["flagged"], receipt["run"]) == (True, ["1"])
        assert not send(7, "good night")["flagged"]
        [item] = get(workers[0], "/items")["items"]
    assert (item["id"], item["text"], item["run_text"]) == ("4", "turnip", "a red turnip")


def test_a_channels_policy_applies(serve, altered, tmp_path):
    (policy := tmp_path / "policy.toml").write_text('version = 1\nchannels.kids.terms.blocked = ["turnip"]')
    client = serve(altered(), review=True, policy=str(policy))
    comments = [{"id": id, "text": "A turnip.", "channel": id} for id in ("farm", "kids", "shop")]
    assert [each["action"] for each in post(client, "/items", items=comments).json()["items"]] == [
        "allow",
        "block",
        "allow",
    ]


def test_an_appeal(serve):
    client = serve(review=True, review_sample=0, **KEYS)
    comments = [{"id": name, "text": f"{RUDE} {name}", "author": name, "channel": 1} for name in ("cy", "di")]
    post(client, "/items", "c", items=comments)
    first = post(client, "/items/cy/decision", "m", decision="remove").json()
    for query in ({"author": "cy"}, {"q": "IDIOT cy"}, {"id": "cy"}, {"channel": "1", "status": "decided"}):
        [item] = get(client, "/items", key="m", **query)["items"]
        assert (item["decision"], item["queue"]) == (first, "moderation")
    assert (
        post(client, "/items/cy/decision", "a", decision="keep", replaces=first["cursor"]).status_code == 200
    )
    decisions = get(client, "/decisions", key="c")["decisions"]
    assert [(each["decision"], each["moderator"]) for each in decisions] == [
        ("remove", "ana"),
        ("undo", "root"),
        ("keep", "root"),
    ]
    assert post(client, "/items/di/move", "m", queue="support").json()["queue"] == "support"
    assert get(client, "/waiting", key="m") == {"waiting": {"moderation": 0, "support": 1}}


def test_two_workers_learn_switch_under_load_and_lose_nothing_to_a_kill(launch, feedback_db):
    arguments = ("--review", "--review-sample", "1", "--model", "fast")
    process, client = launch(*arguments, "--workers", "2")
    eventually(lambda: get(client, "/models")["models"][0]["workers"] == 2)
    words, chance = "the map was good and we went to mid lane with our team".split(), random.Random(0)
    for number in range(90):
        text = " ".join([*chance.sample(words, 4), *["turnip"] * (number % 3 == 0)])
        post(client, "/items", items=[{"id": f"old {number}", "text": text}])
        post(client, f"/items/old {number}/decision", decision="remove" if "turnip" in text else "keep")
    learned = client.post("/v1/review/learn", timeout=600).json()["model"]
    assert learned

    ids, sent, decided, statuses = itertools.count(), [], [], set()

    def load():
        with suppress(httpx.TransportError):
            for id in map(str, ids):
                statuses.add(post(client, "/items", items=[{"id": id, "text": RUDE}]).status_code)
                sent.append(id)
                statuses.add(post(client, f"/items/{id}/decision", decision="keep").status_code)
                decided.append(id)
                time.sleep(0.02)

    def verdicts(client):
        """Each call has a new connection, which either worker may take."""
        call = {"json": {"text": "we went turnip"}, "headers": {"Connection": "close"}}
        return {client.post("/v1/score", **call).json()["results"][0]["flagged"] for _ in range(20)}

    with ThreadPoolExecutor(3) as pool:
        loads = [pool.submit(load) for _ in range(3)]
        try:
            for number in (learned, 1, learned):
                known = post(client, "/switch", model=number).json()["models"]
                assert [(each["number"], each["workers"]) for each in known if each["active"]] == [
                    (number, 2)
                ]
                assert verdicts(client) == {number == learned}
            assert not any(each.done() for each in loads)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert statuses == {200}
    assert decided

    _, client = launch(*arguments)
    assert verdicts(client) == {True}
    assert set(sent) <= {item.id for item in search.page(feedback_db, search.Query("all"), None, 10**6)[0]}
    assert set(decided) <= {each.id for each in feed.after(feedback_db, 0, 10**6)}
