"""`comity serve` as an operator runs it."""

import os
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from comity import ComityError, load
from comity.cli import app
from comity.review import store
from comity.review.learning import feedback
from comity.server import running
from comity.server.settings import Settings


def test_sigterm_finishes_the_request_in_flight(launch, raw, tmp_path):
    process, client = launch("--access-log", COMITY_API_KEYS="one,secret", COMITY_MODEL="fast")
    assert tuple(client.get("/v1/model").json()["stages"]) == load("fast").stages
    body = b'{"text": "secret comment"}'
    head = b"POST /v1/score?key=secret HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
    in_flight = raw(client, head + b"Content-Length: %d\r\n\r\n" % len(body))
    assert in_flight.recv(100).startswith(b"HTTP/1.1 100")
    idle = raw(client, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert idle.recv(12) == b"HTTP/1.1 200"

    process.terminate()
    idle.makefile("rb").read()  # It is closed when the shutdown has begun.
    in_flight.sendall(body)
    assert b'"flagged":false' in in_flight.makefile("rb").read()
    assert process.wait(60) == 0
    log = process.stderr.read()
    assert "POST /v1/score key=*** 200" in log
    assert "secret" not in log
    assert not list(tmp_path.iterdir())


def test_workers_share_metrics_and_limits_and_a_kill_loses_no_acknowledged_row(launch, feedback_db, policy):
    keys = ["--api-key", "a", "--api-key", "b"]
    process, client = launch("--workers", "2", *keys, "--rate-limit", "60", "--policy", str(policy))
    assert client.get("/v1/model").json()["thresholds"]["threat"] is None
    client.headers["Connection"] = "close"  # So that requests spread over the workers.
    acknowledged = []

    def score(_):
        return client.post("/v1/score?key=a", json={"text": "Hello."}).status_code

    def suggest(number):
        body = {"comment": {"text": f"Row {number}"}, "attributeScores": {"THREAT": {"summaryScore": {}}}}
        with suppress(httpx.TransportError):
            client.post("/v1alpha1/comments:suggestscore?key=b", json=body).raise_for_status()
            acknowledged.append(f"Row {number}")
            if len(acknowledged) >= 30:
                os.killpg(process.pid, signal.SIGKILL)

    with ThreadPoolExecutor(8) as pool:
        started, statuses = time.monotonic(), []
        while 429 not in statuses:
            statuses += pool.map(score, range(40))
        assert set(statuses) == {200, 429}
        assert statuses.count(200) <= 60 + (time.monotonic() - started)  # One allowance, and its refill.
        for _ in range(4):
            counts = [
                line
                for line in client.get("/metrics").text.splitlines()
                if line.startswith("comity_comments_total")
            ]
            assert sum(float(line.split()[-1]) for line in counts) == statuses.count(200)
        list(pool.map(suggest, range(60)))
    assert 30 <= len(acknowledged) < 60
    with store.reading(feedback_db) as db:
        assert {example.text for example in feedback.suggested(db)} >= set(acknowledged)


def test_every_protocol_answers_and_the_start_says_what_is_not_detected(launch):
    process, client = launch("-m", "fast")
    assert "sexual/minors" in process.start_up
    text = "You absolute idiot."
    assert client.post("/v1/score", json={"text": text}).json()["results"][0]["flagged"]
    assert client.post("/v1/moderations", json={"input": text}).json()["results"][0]["flagged"]
    assert client.post("/v1/score-file?name=a.txt&mask=true", content=text).headers["comity-flagged"] == "1"
    body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": []}, "clientToken": 7}
    assert client.post("/v1alpha1/comments:analyze", json=body).json()["clientToken"] == "7"
    for path in ("/", "/swagger-ui-bundle.js", "/openapi.json", "/$discovery/rest", "/metrics"):
        assert client.get(path).status_code == 200


def test_a_workers_death_is_logged_and_workers_free_the_port_when_their_parent_is_killed(launch):
    process, client = launch("--workers", "2", "--model", "fast")
    assert client.get("/healthz").status_code == 200
    worker = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[-1]
    os.kill(int(worker), signal.SIGKILL)
    assert f"Worker {worker} died, with signal 9" in process.stderr.readline()
    assert client.get("/healthz", headers={"Connection": "close"}).status_code == 200
    process.kill()
    process.communicate(timeout=120)  # The workers hold the pipe until they end.
    running.listen(Settings(port=client.base_url.port)).close()


@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_the_start_ends_it_quietly(start, tmp_path, workers, stop):
    # No cached kernel is for this processor.
    process = start("--workers", workers, NUMBA_CACHE_DIR=str(tmp_path), NUMBA_CPU_NAME="generic")
    assert process.stderr.readline().startswith("Loading the model")
    time.sleep(1.5)
    process.send_signal(stop)
    assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 0


def test_connections_send_small_replies_at_once():
    with running.listen(Settings(port=0)) as listener, socket.create_connection(listener.getsockname()):
        connection, _ = listener.accept()
        with connection:
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def refusal(*arguments, **environment):
    with pytest.raises(ComityError) as raised:
        CliRunner().invoke(app, ["serve", *arguments], env=environment, catch_exceptions=False)
    return str(raised.value)


def test_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: address already in use" in refusal(COMITY_PORT=str(port))


@pytest.mark.parametrize("host", ["0.0.0.0", "::"])
def test_a_public_address_needs_keys_or_a_flag(host, monkeypatch):
    def no_binding(address, **options):
        raise ComityError(f"would listen on {address[0]}")

    monkeypatch.setattr(running.socket, "create_server", no_binding)
    assert "--allow-no-keys" in refusal("--host", host)
    assert "--allow-no-keys" in refusal("--host", host, COMITY_API_KEYS="")
    assert refusal("--host", host, "--allow-no-keys") == f"would listen on {host}"
    assert refusal("--host", host, "--api-key", "k") == f"would listen on {host}"
    assert refusal() == "would listen on 127.0.0.1"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--api-key", ""], "API key is empty"),
        (["--public-url", "example.org"], "--public-url"),
        (["--review", "--public-url", "https://example.org"], "--allow-no-keys"),
        (["--cors-origin", "https://example.org/page"], "--cors-origin"),
        (["--feedback-db", "no/such/folder.sqlite"], "folder does not exist"),
        (["--policy", "no-such-policy.toml"], "no-such-policy.toml"),
        (["--model", "fastest"], "There is no model"),
    ],
)
def test_bad_settings_stop_it_at_once(arguments, cause):
    assert cause in refusal("--port", "0", *arguments)
