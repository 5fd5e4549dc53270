"""Measure the review queue: what its decisions teach, and how it scales.

    python benchmarks/review.py replay DATA_FOLDER/eval/game_chat.parquet
    python benchmarks/review.py scale

`replay` sends a site's comments to a real server in their order, and decides each queued one by its label.
After 500 decisions it reads the overview, learns, switches, and sends the remaining comments.

`scale` fills two databases with made-up comments, and gives the CPU time of a moderator's requests.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from comity.model.labels import STANDARD
from comity.results import Result
from comity.review import overview, queue, search, store
from comity.review.intake import storing
from comity.review.learning import models
from comity.tables.labelled import read_labelled

BATCH = 20
DAYS = 365
VOCABULARY = [f"word{rank}" for rank in range(1, 50_000)]
SEARCHES = {
    "The latest decisions": search.Query("decided", "newest"),
    "An author": search.Query(author="planted"),
    "A channel's decisions": search.Query("decided", channel="0"),
    "An id": search.Query(id="5000"),
    "A common word": search.Query(words="word1"),
    "A rare word": search.Query(words="planted"),
    "A word that is absent": search.Query(words="absent"),
    "Two common words, among the removed": search.Query("removed", words="word1 word2"),
    "An author and a common word": search.Query(author="planted", words="word1"),
}


@contextmanager
def serving(*options: str) -> Iterator[Callable[..., Any]]:
    """Yield a function that calls a review route of a new server: with POST if it is given a body."""
    command = [sys.executable, "-m", "comity", "serve", "--review", "--port", "0", *options]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server,
    ):
        try:
            url = next(line.split()[-1] for line in server.stderr or () if line.startswith("Serving on"))
            with httpx.Client(base_url=f"{url}/v1/review", timeout=None, trust_env=False) as client:
                yield (
                    lambda path, body=None: (
                        client.request("GET" if body is None else "POST", path, json=body)
                        .raise_for_status()
                        .json()
                    )
                )
        finally:
            server.terminate()


def replay(data: Path, decisions: int, model: str) -> None:
    site = read_labelled(data, labels=["toxic"])
    toxic = site.targets[:, 0] >= 0.5
    with serving("--model", model) as call:

        def send(start: int, end: int, prefix: str = "") -> list[dict[str, Any]]:
            comments = [{"id": f"{prefix}{row}", "text": site.texts[row]} for row in range(start, end)]
            parts = (comments[at : at + 500] for at in range(0, len(comments), 500))
            return [verdict for part in parts for verdict in call("/items", {"items": part})["items"]]

        verdicts: list[dict[str, Any]] = []
        for _ in range(decisions):
            while not (waiting := call("/items?limit=1")["items"]):
                if len(verdicts) + BATCH > len(toxic):
                    sys.exit(f"{data} has too few comments for {decisions} decisions.")
                verdicts += send(len(verdicts), len(verdicts) + BATCH)
            id = waiting[0]["id"]
            call(f"/items/{id}/decision", {"decision": "remove" if toxic[int(id)] else "keep"})

        seen, [estimated] = len(verdicts), call("/overview")["accuracy"]
        print(f"{decisions} decisions took {seen:,} comments.")
        for name, truth in zip(("precision", "recall"), figures(verdicts, toxic[:seen]), strict=False):
            value, low, high = (estimated[name][end] for end in ("value", "low", "high"))
            print(f"The overview's {name}: {value:.3f} [{low:.3f}, {high:.3f}]. True: {truth:.3f}.")

        before, learned = send(seen, len(toxic), "before "), call("/learn", {})
        print(learned["summary"], *learned["notes"], sep="\n")
        if learned["model"] is not None:
            call("/switch", {"model": learned["model"]})
        for name, later in (("Before", before), ("After", send(seen, len(toxic), "after "))):
            precision, recall, f1 = figures(later, toxic[seen:])
            print(f"{name}, on {len(later):,} later comments: {precision=:.3f}, {recall=:.3f}, {f1=:.3f}")


def figures(verdicts: list[dict[str, Any]], toxic: np.ndarray) -> tuple[float, float, float]:
    flagged = np.array([verdict["flagged"] for verdict in verdicts])
    right = (flagged & toxic).sum()
    return right / flagged.sum(), right / toxic.sum(), 2 * right / (flagged.sum() + toxic.sum())


def scale(sizes: list[int]) -> None:
    times = defaultdict(list)
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            fill(path := Path(folder, "review.sqlite"), size)
            requests = {
                "The next comment": partial(queue.take, path, queue.Moderator("ana"), "moderation"),
                "The overview": partial(overview.summarise, path),
            } | {name: partial(search.page, path, query) for name, query in SEARCHES.items()}
            with store.kept_open(path):
                for name, request in requests.items():
                    times[name].append(milliseconds(request))
    print(f"| Request | {' | '.join(f'{size:,}, ms' for size in sizes)} | Ratio |")
    for name, row in times.items():
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in row)} | {row[-1] / row[0]:.1f} |")


def fill(path: Path, size: int) -> None:
    """Store a year's comments, of which a tenth is flagged, and decide half of the queued ones.

    Words follow Zipf's law. Twenty comments, spread evenly, are by one author and have a word of their own.
    """
    random.seed(0)
    number, _ = models.choose(path, None)
    cumulative = list(accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))

    def comment(index: int) -> storing.Judged:
        planted = index % (size // 20) == 0
        scores = dict.fromkeys(STANDARD, 0.01) | {"toxic": 0.9 if planted else random.random() ** 6.6}
        labels = ("toxic",) * (scores["toxic"] >= 0.5)
        result = Result(bool(labels), labels, scores, "screen", "review" if labels else "allow", None)
        text = " ".join(random.choices(VOCABULARY, cum_weights=cumulative, k=25) + ["planted"] * planted)
        author = "planted" if planted else str(random.randrange(size // 10))
        written = time.time() - DAYS * 86_400 * (1 - index / size)
        sent = storing.Submission(str(index), text, author, str(random.randrange(10)), time=written)
        return storing.Judged(sent, result, "en", number)

    for start in range(0, size, 5_000):
        storing.add(path, list(map(comment, range(start, min(size, start + 5_000)))), 0.1)
    with store.writing(path) as db:
        db.execute("""
            INSERT INTO decision (number, item, choice, labels, moderator, time)
            SELECT number, number, iif(flagged, 'remove', 'keep'), labels, 'ana', received
            FROM item WHERE status = 'open' AND number % 2
        """)
        db.execute("""
            UPDATE item SET status = iif(flagged, 'removed', 'kept'), decision = number
            WHERE status = 'open' AND number % 2
        """)


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(101):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    replaying = commands.add_parser("replay")
    replaying.add_argument("data", type=Path, help="comments with a toxic column")
    replaying.add_argument("--decisions", type=int, default=500)
    replaying.add_argument("--model", default="balanced", help="a mode, or the absolute path of a folder")
    commands.add_parser("scale").add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000])
    options = parser.parse_args()
    if options.command == "replay":
        replay(options.data, options.decisions, options.model)
    else:
        scale(options.sizes)


if __name__ == "__main__":
    main()
