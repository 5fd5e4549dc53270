"""Keys, limits, load and logs."""

import asyncio
import logging
import time
from types import SimpleNamespace

import pytest

from comity.server import access, limits
from comity.server.batching import Batcher
from comity.server.errors import APIError

ANALYZE = "/v1alpha1/comments:analyze"
HELLO = {"text": "Hello."}
POST = b"POST /v1/score HTTP/1.1\r\nHost: localhost\r\n"


def test_keys_guard_every_route_that_takes_a_comment(serve):
    client = serve(api_keys=["first", "second"])
    posts = [
        path for path, methods in client.get("/openapi.json").json()["paths"].items() if "post" in methods
    ]
    posts.remove("/batch")  # Its parts are checked one by one.
    posts.remove("/v1/moderations")  # Its errors have another shape.
    assert len(posts) == 4
    for path in posts:
        perspective = path.startswith("/v1alpha1")
        assert client.post(path).status_code == (403 if perspective else 401)
        for wrong in ("firs", "first2", "é"):
            error = client.post(path, params={"key": wrong}).json()["error"]
            assert error["code"] == (400 if perspective else 401)
            assert error["message"] == "API key not valid. Please pass a valid API key."
            assert error["details"][0]["reason"] == "API_KEY_INVALID"
    assert client.post("/v1/score?alt=json&key=second", json=HELLO).status_code == 200
    for headers in ({"Authorization": "Bearer first"}, {"X-Goog-Api-Key": "second"}):
        assert client.post("/v1/score", json=HELLO, headers=headers).status_code == 200
    assert client.get("/healthz").status_code == 200


def test_each_key_has_its_own_rate_limit_which_refills(serve, monkeypatch):
    clock = SimpleNamespace(monotonic_ns=lambda: 1000 * 10**9)
    monkeypatch.setattr(access, "time", clock)
    client = serve(api_keys=["a", "b"], rate_limit=7)

    def post(key):
        return client.post("/v1/score", params={"key": key}, json=HELLO)

    assert [post("a").status_code for _ in range(8)] == [200] * 7 + [429]
    refused = post("a")
    assert refused.headers["retry-after"] == "9"
    assert refused.json()["error"]["status"] == "RESOURCE_EXHAUSTED"
    assert refused.json()["error"]["details"][0]["reason"] == "RATE_LIMIT_EXCEEDED"
    assert post("b").status_code == 200
    clock.monotonic_ns = lambda: 1009 * 10**9
    assert [post("a").status_code for _ in range(2)] == [200, 429]


@pytest.mark.parametrize("per_minute", [1, 3, 11, 60])
def test_the_whole_allowance_can_be_spent_at_once(per_minute, monkeypatch):
    monkeypatch.setattr(access, "time", SimpleNamespace(monotonic_ns=lambda: 12_345_678))
    gate = access.Access([], per_minute, None)
    for _ in range(per_minute):
        gate.admit_key(None, perspective=True)
    with pytest.raises(APIError, match="Quota exceeded"):
        gate.admit_key("a key that nobody checks", perspective=True)


def test_other_sites_may_not_call_unless_allowed(client, serve):
    headers = {"Origin": "https://forum.example", "Sec-Fetch-Site": "cross-site"}
    refused = client.post("/v1/score", json=HELLO, headers=headers)
    assert refused.status_code == 403
    assert "access-control-allow-origin" not in refused.headers
    allowing = serve(cors_origins=["https://forum.example"])
    allowed = allowing.post("/v1/score", json=HELLO, headers=headers)
    assert (allowed.status_code, allowed.headers["access-control-allow-origin"]) == (200, headers["Origin"])
    other = headers | {"Origin": "https://other.example"}
    assert allowing.post("/v1/score", json=HELLO, headers=other).status_code == 403


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://comity.lan:8001"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://comity.lan:8000"}, 200),
        ({"Origin": "http://proxy.lan", "X-Forwarded-Host": "proxy.lan"}, 200),
        ({"Origin": "http://public.example"}, 200),
        ({"Origin": "http://forum.example"}, 200),
    ],
)
def test_over_plain_http_another_site_is_known_by_its_origin(serve, headers, status):
    addresses = {"public_url": "http://public.example/comity", "cors_origins": ["http://forum.example"]}
    client = serve(review=True, allow_no_keys=True, **addresses)
    client.headers.update(headers | {"Host": "comity.lan:8000"})
    assert client.post("/v1/score", json=HELLO).status_code == status
    assert client.post("/v1/review/erase", json={"author": "ana"}).status_code == status


def test_a_large_body_is_refused_before_it_is_sent(client, raw):
    connection = raw(client, POST + b"Content-Length: 4000001\r\n\r\n")
    assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(("length", "status"), [(b"12", b"200"), (b"4000001", b"413")])
def test_a_length_may_have_any_number_of_leading_zeros(client, raw, length, status):
    connection = raw(client, POST + b"Content-Length: " + b"0" * 5000 + length + b'\r\n\r\n{"text":"a"}')
    assert connection.recv(12) == b"HTTP/1.1 " + status


def test_a_chunked_body_is_refused_at_the_limit(client, raw):
    connection = raw(
        client, POST + b"Transfer-Encoding: chunked\r\n\r\n" + b"186a0\r\n%b\r\n" % bytes(100_000) * 41
    )
    assert connection.recv(12) == b"HTTP/1.1 413"


def test_endless_headers_are_refused(client, raw, monkeypatch):
    monkeypatch.setattr(limits, "HEAD_BYTES", 1000)
    assert raw(client, POST + b"X-Long: " + b"a" * 1000).recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize(
    "start", [b"", POST, POST + b"Content-Length: 10\r\n\r\n{", b"GET /healthz HTTP/1.1\r\n\r\n" + POST]
)
def test_a_request_that_never_ends_loses_its_connection(client, raw, monkeypatch, start):
    monkeypatch.setattr(limits, "SECONDS_TO_SEND", 0.3)
    assert raw(client, start).makefile("rb").read().count(b"HTTP/1.1") == start.count(b"GET")


@pytest.mark.parametrize(
    "rest",
    [
        b'Content-Length: 12\r\n\r\n{"text":"a"}',
        b'Transfer-Encoding: chunked\r\n\r\nc\r\n{"text":"a"}\r\n0\r\n\r\n',
    ],
)
def test_an_offer_of_http2_as_java_makes_is_ignored(client, raw, rest):
    offer = POST + b"Upgrade: h2c\r\nConnection: Upgrade, HTTP2-Settings"
    connection = raw(client, offer + b"\r\n" + rest + offer + b", close\r\n" + rest)
    assert connection.makefile("rb").read().count(b'"flagged":false') == 2


def test_connect_is_refused(client, raw):
    assert raw(client, b"CONNECT /healthz HTTP/1.1\r\n\r\n").recv(12) == b"HTTP/1.1 400"


def test_too_many_requests_in_flight_get_503_until_one_leaves(serve, raw, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_IN_FLIGHT", 1)
    client = serve()
    waiting = raw(client, POST + b"Content-Length: 10\r\nExpect: 100-continue\r\n\r\n")
    assert waiting.recv(12) == b"HTTP/1.1 100"
    busy = client.post("/v1/score", json=HELLO)
    assert (busy.status_code, busy.headers["retry-after"]) == (503, "1")
    assert client.get("/healthz").status_code == 200
    waiting.close()
    while 'status="499"' not in client.get("/metrics").text:
        time.sleep(0.01)
    assert client.post("/v1/score", json=HELLO).status_code == 200


def test_large_bodies_share_a_budget_that_small_ones_are_free_of(client, monkeypatch):
    monkeypatch.setattr(limits, "BYTES_IN_FLIGHT", 100_000)
    sizes = (110_000, 90_000, 90_000)
    assert [client.post("/v1/score", json={"text": " " * n}).status_code for n in sizes] == [503, 200, 200]
    monkeypatch.setattr(limits, "BYTES_IN_FLIGHT", 0)
    assert client.post("/v1/score", json=HELLO).status_code == 200


def test_jobs_share_batches_fail_alone_and_are_refused_past_the_queue():
    batches = []

    def work(jobs):
        batches.append(jobs)
        return [12 // job for job in jobs]

    async def main():
        batcher = Batcher(work, batch_cost=3, queue_cost=4)
        assert await batcher.run([(6, 99)]) == [2]
        requests = [batcher.run([(job, 1)]) for job in (1, 0, 3, 4, 5)]
        first, failed, *rest, late = await asyncio.gather(*requests, return_exceptions=True)
        assert (first, type(failed), rest, late.code) == ([12], ZeroDivisionError, [[4], [3]], 503)
        assert await batcher.run([(12, 4)]) == [1]

    asyncio.run(main())
    assert batches == [[6], [1, 0, 3], [1], [0], [3], [4], [12]]


def test_logs_hold_no_comment_and_no_key_even_after_a_fault(serve, hooked, caplog):
    def fail(texts):
        raise ValueError(texts)

    caplog.set_level(logging.INFO, "comity")
    client = serve(hooked(fail), api_keys=["secret-key"], access_log=True)
    response = client.post("/v1/score?key=secret-key", json={"text": "secret comment"})
    assert response.json()["error"]["status"] == "INTERNAL"
    client.get("/secret-path?text=secret")
    client.get("/healthz")
    assert "POST /v1/score key=*** 500" in caplog.text
    assert "failed with ValueError" in caplog.text
    assert "secret" not in caplog.text + response.text + client.get("/metrics").text
