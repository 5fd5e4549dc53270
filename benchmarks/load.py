"""Start `comity serve` on loopback and put it under load.

    python benchmarks/load.py DATA/jigsaw/dev.parquet [--model balanced] [--parts speed memory slow]

Each connection sends a request as soon as its last is answered, with the next comment of the file. The empty
route is /healthz: a route of the same process, behind the same middleware, that returns a constant. The
routes and the library take turns, so that a change in the machine's speed falls on all. Needs Linux.

speed   The rate, latency and CPU time of single comments, beside the library's rate in batches on one core.
memory  The worker's memory over 100,000 requests.
slow    The latency of one caller's single comments while another keeps sending the costliest work. That is
        made of the file's shortest comments among those that reach the model's last stage.
burst   The same, while 200 comments of 1,800 characters arrive at once.
workers The memory of each of two workers that it shares with no other process, after 20,000 requests.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice, takewhile
from pathlib import Path
from typing import cast

import numpy as np
import uvloop

import comity
from comity.server.limits import COMMENT_BYTES
from comity.tables.labelled import read_texts

EMPTY, OWN, ANALYZE = "/healthz", "/v1/score", "/v1alpha1/comments:analyze"
MODERATIONS = "/v1/moderations"
PARTS = ("speed", "memory", "slow", "burst", "workers")
BURST, BURST_CHARACTERS = 200, 1800
LENGTH = re.compile(rb"content-length: (\d+).*?\r\n\r\n", re.DOTALL)


@dataclass
class Tally:
    latencies: list[float] = field(default_factory=list)
    statuses: Counter[int] = field(default_factory=Counter)
    seconds: float = 0
    client_seconds: float = 0
    server_seconds: float = 0

    @property
    def rate(self) -> float:
        return self.statuses[200] / self.seconds

    @property
    def failures(self) -> int:
        return len(self.latencies) - self.statuses[200]


class Connection(asyncio.Protocol):
    """A client that does so little that the server, not it, sets the pace."""

    def __init__(self, requests: Iterator[bytes], tally: Tally) -> None:
        self.closed = asyncio.Event()
        self._requests, self._tally = requests, tally

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._send()

    def _send(self) -> None:
        if (request := next(self._requests, None)) is None:
            return self._transport.close()
        self._received, self._sent = b"", time.perf_counter()
        return self._transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if (head := LENGTH.search(self._received)) and len(self._received) >= head.end() + int(head[1]):
            self._tally.latencies.append(time.perf_counter() - self._sent)
            self._tally.statuses[int(self._received[9:12])] += 1
            self._send()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()


async def send(port: int, requests: Iterator[bytes], connections: int, tally: Tally) -> None:
    started, client_started = time.perf_counter(), time.process_time()
    connect = asyncio.get_running_loop().create_connection
    opened = [
        await connect(lambda: Connection(requests, tally), "127.0.0.1", port) for _ in range(connections)
    ]
    for _, connection in opened:
        await asyncio.wait_for(connection.closed.wait(), 300)
    tally.seconds += time.perf_counter() - started
    tally.client_seconds += time.process_time() - client_started


def for_seconds(requests: Iterator[bytes], seconds: float) -> Iterator[bytes]:
    end = time.perf_counter() + seconds
    return takewhile(lambda _: time.perf_counter() < end, requests)


def post(path: str, content: object) -> bytes:
    body = content if isinstance(content, bytes) else json.dumps(content).encode()
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    return f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def requests_by_route(texts: list[str]) -> dict[str, Iterator[bytes]]:
    coral = {"requestedAttributes": {"TOXICITY": {}}, "languages": ["en"], "doNotStore": True}
    return {
        EMPTY: cycle([f"GET {EMPTY} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()]),
        OWN: cycle([post(OWN, {"text": text}) for text in texts]),
        ANALYZE: cycle([post(f"{ANALYZE}?key=k", {"comment": {"text": text}, **coral}) for text in texts]),
        MODERATIONS: cycle([post(MODERATIONS, {"input": text}) for text in texts]),
    }


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure_speed(
    port: int, requests: dict[str, Iterator[bytes]], texts: list[str], pid: int, arguments: argparse.Namespace
) -> None:
    detector = comity.load(arguments.model, threads=1)
    detector.predict_proba(texts[:1000])
    tallies, rounds, library_seconds = {route: Tally() for route in requests}, 4, 0.0
    for turn in range(rounds):
        for route, tally in tallies.items():
            before, timed = cpu_seconds(pid), for_seconds(requests[route], arguments.seconds / rounds)
            uvloop.run(send(port, timed, arguments.connections, tally))
            tally.server_seconds += cpu_seconds(pid) - before
        started = time.perf_counter()
        detector.predict_proba(texts[turn::rounds])
        library_seconds += time.perf_counter() - started
    library_rate = len(texts) / library_seconds
    print(f"The library scores {library_rate:,.0f} comments a second, in batches on one core.\n")
    print(
        "| Route | Requests/s | Of the library | CPU a request, ms | Median, ms | Slowest 1%, ms | Not 200",
        "| Client's CPU |",
    )
    print("|---" * 8 + "|")
    for route, tally in tallies.items():
        median, slow = 1000 * np.quantile(tally.latencies, [0.5, 0.99])
        print(
            f"| `{route}` | {tally.rate:,.0f} | {tally.rate / library_rate:.2f}",
            f"| {1000 * tally.server_seconds / len(tally.latencies):.2f} | {median:.1f} | {slow:.1f}",
            f"| {tally.failures} | {tally.client_seconds / tally.seconds:.0%} |",
        )
    uvloop.run(send(port, islice(requests[ANALYZE], 1000), 1, lone := Tally()))
    print(f"\nOne connection alone: median {1000 * np.median(lone.latencies):.2f} ms.\n")


def measure_memory(port: int, requests: dict[str, Iterator[bytes]], connections: int, pid: int) -> None:
    def megabytes(field: str) -> float:
        return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    tally = Tally()
    print("| Requests | Resident memory, MB |\n|---|---|")
    for _ in range(5):
        for route in (OWN, ANALYZE):
            uvloop.run(send(port, islice(requests[route], 10_000), connections, tally))
        print(f"| {tally.statuses[200]:,} | {megabytes('VmRSS'):.0f} |")
    print(f"\nPeak: {megabytes('VmHWM'):.0f} MB.\n")


def doubtful(port: int, texts: list[str]) -> list[str]:
    """Return 100 short comments that reach the last stage that any of them does."""

    def call(path: str, content: object = None) -> dict:
        body = None if content is None else json.dumps(content).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(direct.open(f"http://127.0.0.1:{port}{path}", body))

    stages = call("/v1/model")["stages"]
    short = sorted((" ".join(text.split()) for text in texts), key=len)[:3000]
    results = [
        r for at in range(0, len(short), 500) for r in call(OWN, {"texts": short[at : at + 500]})["results"]
    ]
    deepest = max((result["stage"] for result in results), key=stages.index)
    print(f"The costly work is made of comments that the {deepest} answers.\n")
    chosen = [text for text, result in zip(short, results, strict=True) if result["stage"] == deepest]
    return list(islice(cycle(chosen), 100))


def measure_slow_work(port: int, probes: Iterator[bytes], texts: list[str], seconds: float) -> None:
    costly = doubtful(port, texts)
    prose = ". ".join(costly) + ". You are a stupid idiot. "
    megabyte = (prose * (1 + 10**6 // len(prose))).encode()[: 10**6].decode(errors="ignore")
    post_of_20_kb = megabyte.encode()[:COMMENT_BYTES].decode(errors="ignore")
    spans = {"requestedAttributes": {"TOXICITY": {}}, "languages": ["en"], "spanAnnotations": True}
    works = {
        "1,000 doubtful comments": post(OWN, {"texts": costly * 10}),
        "A comment of 1 MB": post(OWN, {"text": megabyte}),
        "20 kB with `spanAnnotations`": post(ANALYZE, {"comment": {"text": post_of_20_kb}, **spans}),
        "100 doubtful comments, explained": post(OWN, {"texts": costly, "explain": True}),
        "20 kB, explained": post(OWN, {"text": post_of_20_kb, "explain": True}),
        "1 MB, explained": post(OWN, {"text": megabyte, "explain": True}),
        "A file of 3,000 doubtful comments": post(f"{OWN}-file?name=a.txt", "\n".join(costly * 30).encode()),
    }

    async def together(work: bytes, slow: Tally, other: Tally) -> None:
        sending = asyncio.create_task(send(port, for_seconds(cycle([work]), seconds), 1, slow))
        await send(port, takewhile(lambda _: not sending.done(), probes), 1, other)
        await sending

    uvloop.run(send(port, iter([post(f"{OWN}-file?name=a.txt", b"Loads Arrow.")]), 1, Tally()))
    print("| One caller keeps sending | Each takes, ms | Another's median, ms | Slowest 1%, ms | Not 200 |")
    print("|---" * 5 + "|")
    for name, work in works.items():
        uvloop.run(together(work, slow := Tally(), other := Tally()))
        median, slowest = 1000 * np.quantile(other.latencies, [0.5, 0.99])
        print(
            f"| {name} | {1000 * np.median(slow.latencies):,.0f} | {median:.1f} | {slowest:.1f}",
            f"| {slow.failures + other.failures} |",
        )


def measure_burst(port: int, probes: Iterator[bytes], texts: list[str]) -> None:
    prose = " ".join(texts)
    prose *= 1 + BURST * BURST_CHARACTERS // len(prose)
    burst = [post(OWN, {"text": prose[at * BURST_CHARACTERS :][:BURST_CHARACTERS]}) for at in range(BURST)]

    async def together() -> None:
        sending = asyncio.create_task(send(port, iter(burst), BURST, costly))
        await send(port, takewhile(lambda _: not sending.done(), probes), 1, other)
        await sending

    costly, other = Tally(), Tally()
    uvloop.run(together())
    print(
        f"A burst of {BURST} took {costly.seconds:.1f} s, with {costly.failures} refused. Meanwhile",
        f"{len(other.latencies)} others waited {1000 * np.median(other.latencies):.1f} ms at the median and",
        f"{1000 * max(other.latencies):.0f} ms at most, and {other.failures} were refused.\n",
    )


def measure_workers(model: str, requests: Iterator[bytes], connections: int) -> None:
    with serving("--model", model, "--workers", "2") as (pid, port):
        uvloop.run(send(port, islice(requests, 20_000), connections, Tally()))
        for worker in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            sizes = re.findall(
                r"^Private_\w+: +(\d+)", Path(f"/proc/{worker}/smaps_rollup").read_text(), re.M
            )
            print(f"A worker holds {sum(map(int, sizes)) * 1024 / 1e6:.0f} MB that are not shared.")


@contextmanager
def serving(*options: str) -> Iterator[tuple[int, int]]:
    """Run a server on loopback, and yield its process id and its port."""
    command = [sys.executable, "-m", "comity", "serve", "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen([*command, *options], stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            while not (line := server.stderr.readline()).startswith("Serving on"):
                if not line or line.startswith("Error"):
                    sys.exit(f"The server did not start. {line}")
            yield server.pid, int(line.rpartition(":")[2])
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("comments", type=Path)
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=6, help="for each route; a third for slow work")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--burst", type=Path, help="the comments that the burst is made of")
    arguments = parser.parse_args()

    texts = [text for text in read_texts(arguments.comments) if 0 < len(text.encode()) <= COMMENT_BYTES]
    requests = requests_by_route(texts)
    with serving("--model", arguments.model) as (pid, port):
        uvloop.run(send(port, islice(requests[OWN], 2000), arguments.connections, Tally()))  # Warm-up.
        if "speed" in arguments.parts:
            measure_speed(port, requests, texts, pid, arguments)
        if "memory" in arguments.parts:
            measure_memory(port, requests, arguments.connections, pid)
        if "slow" in arguments.parts:
            measure_slow_work(port, requests[ANALYZE], texts, arguments.seconds / 3)
        if "burst" in arguments.parts:
            measure_burst(port, requests[OWN], read_texts(arguments.burst or arguments.comments))
    if "workers" in arguments.parts:
        measure_workers(arguments.model, requests[OWN], arguments.connections)


if __name__ == "__main__":
    main()
