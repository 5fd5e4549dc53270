"""One caller's slow work holds up nobody else. The stand-in detector is as slow as can be: it stops."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from types import SimpleNamespace

import pytest

from comity.model import storage
from comity.model.routing import Band
from comity.server import batching
from comity.server.batching import Batcher, CheapestFirst
from comity.server.errors import APIError
from comity.server.loading import Served
from comity.server.metrics import Metrics
from comity.server.scoring import Scoring
from comity.tables.table import CHUNK_ROWS

ANALYZE = "/v1alpha1/comments:analyze"
SLOW = "Slow, you stupid idiot. "


def analysis(text, **fields):
    return json.dumps({"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}, **fields})


def batch(text):
    return f"--b\n\nPOST {ANALYZE}\n\n{analysis(text)}\n" * 40 + "--b--"


# By name: the queue that it may hold up, its path and its body.
SLOW_WORK = {
    "a full list": ("lists", "/v1/score", json.dumps({"texts": [SLOW] * 1000})),
    "a list with few bytes": ("lists", "/v1/score", json.dumps({"texts": ["Slow"] * 50})),
    "sentences": ("lists", ANALYZE, analysis(SLOW * 50, spanAnnotations=True)),
    "a batch": ("lists", "/batch", batch(SLOW)),
    "a long post": ("long", ANALYZE, analysis(SLOW * 800)),
    "a megabyte": ("huge", "/v1/score", json.dumps({"text": SLOW * 42_000})),
    "a megabyte in a list": ("huge", "/v1/score", json.dumps({"texts": ["Hello.", SLOW * 42_000]})),
    "a file": ("files", "/v1/score-file?name=a.txt", f"{SLOW}\n" * 100),
}
OTHER_WORK = {
    "short": (ANALYZE, analysis("Thanks. That helps.", spanAnnotations=True)),
    "long": (ANALYZE, analysis("Thanks for the edit. " * 300)),
    "lists": ("/v1/score", json.dumps({"texts": ["Thanks for the edit."] * 100})),
    "explanations": ("/v1/score", json.dumps({"text": "You are a stupid idiot.", "explain": True})),
    "files": ("/v1/score-file?name=a.txt", "Thanks for the edit.\n"),
}


class Stall:
    """A hook that stops on slow texts until it is released, and counts them."""

    def __init__(self):
        self.reached, self.released, self.texts = threading.Event(), threading.Event(), 0

    def __call__(self, texts):
        if slow := sum(str(text).startswith("Slow") for text in texts):
            self.texts += slow
            self.reached.set()
            self.released.wait(60)


@pytest.fixture
def stall():
    stall = Stall()
    yield stall
    stall.released.set()


def others_are_served(client, stall, queue, path, body):
    headers = {"Content-Type": "multipart/mixed; boundary=b"}
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.post, path, content=body, headers=headers)
        assert stall.reached.wait(60)
        statuses = {
            name: client.post(p, content=b).status_code
            for name, (p, b) in OTHER_WORK.items()
            if name != queue
        }
        statuses["health"] = client.get("/healthz").status_code
        assert not slow.done()
        stall.released.set()
        assert slow.result().status_code == 200
    return set(statuses.values()) == {200}


@pytest.mark.parametrize("work", SLOW_WORK)
def test_slow_scoring_holds_up_no_other_kind_of_work(serve, hooked, stall, work):
    assert others_are_served(serve(hooked(stall)), stall, *SLOW_WORK[work])


@pytest.mark.parametrize(
    ("queue", "text"), [("explanations", SLOW), ("long explanations", SLOW * 200)], ids=len
)
def test_a_slow_explanation_holds_up_no_scoring(serve, hooked, stall, queue, text):
    body = json.dumps({"text": text, "explain": True})
    assert others_are_served(serve(hooked(stall, "explain")), stall, queue, "/v1/score", body)


def test_a_short_comment_that_proves_slow_does_not_hold_up_the_next(serve, hooked, stall):
    assert others_are_served(serve(hooked(stall)), stall, None, ANALYZE, analysis(SLOW))


def test_spare_threads_do_not_split_up_quick_batches(monkeypatch):
    monkeypatch.setattr(batching, "_SLOW_BATCH_SECONDS", 60)
    batches, release = [], threading.Event()

    def work(jobs):
        batches.append(jobs)
        release.wait(60)
        return jobs

    async def main():
        batcher, requests = Batcher(work, batch_cost=9, queue_cost=9, threads=3), []
        for job in range(4):
            requests.append(asyncio.create_task(batcher.run([(job, 1)])))
            await asyncio.sleep(0.01)
        release.set()
        return await asyncio.gather(*requests)

    assert asyncio.run(main()) == [[0], [1], [2], [3]]
    assert batches == [[0], [1, 2, 3]]


def test_large_requests_take_turns():
    order = []

    async def main():
        batcher = Batcher(lambda jobs: order.extend(jobs) or jobs, batch_cost=1, queue_cost=200)
        return await asyncio.gather(batcher.run([("large", 1)] * 100), batcher.run([("small", 1)] * 2))

    assert asyncio.run(main()) == [["large"] * 100, ["small"] * 2]
    assert order[:4] == ["large", "small"] * 2


def test_comments_that_reach_a_costly_stage_hold_up_no_cheap_one_of_any_length(hooked, stall):
    model = storage.read(storage.BUNDLED)
    model = replace(model, modes={"balanced": [Band(0.5, 1)] * (len(model.stages) - 1)})
    served = Served.of(model, "balanced")
    detector = type(hooked(stall).detector)(served.detector, stall, None)

    async def main():
        scoring = Scoring(served, Metrics(served.detector.stages, None))
        burst = [asyncio.create_task(scoring.score(detector, [SLOW * 70])) for _ in range(30)]
        await asyncio.to_thread(stall.reached.wait, 60)
        for text in ("Thanks.", "Thanks for the edit. " * 80, "Thanks for the edit. " * 800):
            [(result, _)] = await asyncio.wait_for(scoring.score(detector, [text]), 30)
            assert result.stage == model.stages[0].name
        assert not any(each.done() for each in burst)
        stall.released.set()
        return {result.stage for [(result, _)] in await asyncio.gather(*burst)}

    assert asyncio.run(main()) == {model.stages[-1].name}


def test_a_short_comment_is_not_queued_behind_a_burst_of_longer_ones(hooked):
    served, read = Served.of(storage.read(storage.BUNDLED), "fast"), []
    detector = type(hooked(read.extend).detector)(served.detector, read.extend, None)

    async def main():
        scoring = Scoring(served, Metrics(served.detector.stages, None))
        texts = ["Thanks for the edit. " * 80] * 200 + ["Thanks."]
        await asyncio.gather(*(scoring.score(detector, [text]) for text in texts))

    asyncio.run(main())
    assert read.index("Thanks.") < 20


def run_by_cost(monkeypatch, arrivals):
    """Each job takes its cost in seconds, on a clock of the test's own. More arrive as the first ones run."""
    clock, order, turn = SimpleNamespace(monotonic=lambda: sum(order)), [], threading.Semaphore(0)
    monkeypatch.setattr(batching, "time", clock)

    def work(jobs):
        assert turn.acquire(timeout=60)
        order.extend(jobs)
        return jobs

    async def main():
        batcher, requests = CheapestFirst(work, batch_cost=0, seconds=10, threads=1), []
        for costs in arrivals:
            requests += [asyncio.create_task(batcher.run([(cost, cost)])) for cost in costs]
            await asyncio.sleep(0.01)
            done = len(order)
            turn.release()
            while len(order) == done:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.01)
        refused_so_far = sum(each.done() and isinstance(each.exception(), APIError) for each in requests)
        turn.release(len(requests))
        await asyncio.gather(*requests, return_exceptions=True)
        return order, refused_so_far

    return asyncio.run(main())


def test_the_cheapest_job_goes_first(monkeypatch):
    assert run_by_cost(monkeypatch, [[2, 4, 3], [1]]) == ([2, 3, 1, 4], 0)


def test_a_job_that_would_wait_too_long_is_refused_at_once_but_a_cheaper_one_is_not(monkeypatch):
    order, refused = run_by_cost(monkeypatch, [[4], [2] * 12 + [1]])
    assert refused >= 3
    assert order[:2] == [4, 1]


def test_a_job_that_cheaper_ones_keep_passing_is_given_up(monkeypatch):
    order, refused = run_by_cost(monkeypatch, [[4, 4, 9], [4], [4], [4]])
    assert (order, refused) == ([4] * 5, 1)


def test_a_full_queue_gives_503_and_leaves_the_others_open(serve, hooked, stall):
    client, body = serve(hooked(stall)), {"texts": [SLOW + " " * 1_500_000] * 2}
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(client.post, "/v1/score", json=body) for _ in range(3)]
        refused = next(as_completed(calls, 60)).result()
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert client.post("/v1/score", json={"text": "Hello."}).status_code == 200
        stall.released.set()
    assert sorted(call.result().status_code for call in calls) == [200, 200, 503]


@pytest.mark.parametrize(
    ("path", "body", "texts", "queue"),
    [
        ("/v1/score", json.dumps({"texts": ["Slow"] * 1000}), 1000, "lists"),
        ("/v1/score-file?name=a.txt", "Slow\n" * 2 * CHUNK_ROWS, 2 * CHUNK_ROWS, "files"),
    ],
    ids=["list", "file"],
)
def test_work_stops_when_its_caller_leaves(serve, hooked, stall, raw, path, body, texts, queue):
    client = serve(hooked(stall))
    caller = raw(client, f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
    assert stall.reached.wait(60)
    caller.close()
    while 'status="499"' not in client.get("/metrics").text:
        time.sleep(0.01)
    stall.released.set()
    while client.post(OTHER_WORK[queue][0], content=OTHER_WORK[queue][1]).status_code == 503:
        time.sleep(0.01)
    assert stall.texts <= texts / 2
