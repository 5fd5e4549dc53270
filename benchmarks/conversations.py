"""Measure runs of messages and the guard for streamed replies.

    python benchmarks/conversations.py DATA_FOLDER

Runs: short comments of eval/ that are toxic and flagged are cut between words into 2 to 6 messages, with
another author's message after each. Then the clean lines of eval/game_chat are dealt to ten authors.

The guard: replies of 2,000 words are made of Jigsaw's clean dev comments that the guard passes, and fed to it
word by word. It is timed against one `score` of the reply, by CPU time on one thread.
"""

import argparse
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, count, pairwise
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq

import comity
from comity.conversations import guard

SETS = ("game_chat", "hatecheck", "noisyhate", "code_review", "wiki_talk")
SHORT = 100
REPLY_WORDS = 2_000


def texts_of(path: Path, toxic: bool) -> list[str]:
    rows = pq.read_table(path, filters=[("toxic", ">=" if toxic else "<", 0.5)]).to_pydict()
    return rows["text"] if "text" in rows else rows["comment_text"]


def cut(text: str, chance: random.Random) -> list[str]:
    words = text.split()
    cuts = sorted(chance.sample(range(1, len(words)), min(chance.randint(2, 6), len(words)) - 1))
    return [" ".join(words[start:end]) for start, end in pairwise([0, *cuts, len(words)])]


def split_abuse(detector: comity.Detector, data: Path, most: int) -> str:
    chance, comments = random.Random(0), []
    for name in SETS:
        texts = texts_of(data / "eval" / f"{name}.parquet", toxic=True)
        short = [text for text in texts if len(text) <= SHORT and len(text.split()) > 1]
        comments += chance.sample(short, min(most, len(short)))
    by_run, alone = [], []
    for comment in compress(comments, detector.verdicts(comments).flagged):
        pieces = cut(comment, chance)
        chat = [{"author": a, "text": t} for piece in pieces for a, t in (("bob", piece), ("eve", "ok"))]
        results = detector.score_messages(chat)[::2]
        by_run.append(any(result.run for result in results))
        alone.append(any(result.flagged and not result.run for result in results))
    hidden = [caught for caught, plain in zip(by_run, alone, strict=True) if not plain]
    return (
        f"{(sum(alone) + sum(hidden)) / len(alone):.1%} of {len(alone):,} split comments are flagged, and "
        f"{statistics.mean(hidden):.1%} of the {len(hidden):,} that have no piece flagged by itself"
    )


def clean_chat(detector: comity.Detector, data: Path) -> str:
    chance, lines = random.Random(0), texts_of(data / "eval" / "game_chat.parquet", toxic=False)
    results = detector.score_messages([{"author": chance.randrange(10), "text": line} for line in lines])
    share = statistics.mean(bool(result.run) for result in results)
    return f"runs flag {share:.2%} of {len(lines):,} clean lines"


def passes(detector: comity.Detector, text: str) -> bool:
    try:
        return bool(list(detector.guard([text])))
    except comity.Flagged:
        return False


def replies(detector: comity.Detector, data: Path) -> Iterator[list[str]]:
    words: list[str] = []
    for text in texts_of(data / "jigsaw" / "dev.parquet", toxic=False):
        if len(text) > 3 * SHORT and passes(detector, text):
            words += re.findall(r"\S+\s*", text.strip() + "\n\n")
        if len(words) >= REPLY_WORDS:
            if passes(detector, "".join(words[:REPLY_WORDS])):
                yield words[:REPLY_WORDS]
            words = []


def seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(3))


def guard_cost(detector: comity.Detector, data: Path, most: int) -> str:
    def guarded(words: list[str]) -> None:
        list(detector.guard(words))

    whole = burst = paced = 0.0
    for _, words in zip(range(most), replies(detector, data), strict=False):
        whole += seconds(partial(detector.score, "".join(words)))
        burst += seconds(partial(guarded, words))
        with patch.object(guard, "monotonic", count().__next__):  # A second passes between any two words.
            paced += seconds(partial(guarded, words))
    return (
        f"the guard costs {burst / whole:.1f} times one score if the words come at once, "
        f"and {paced / whole:.1f} times if they come slowly"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds eval/ and jigsaw/dev.parquet")
    parser.add_argument("--models", nargs="+", default=["fast", "balanced"])
    parser.add_argument("--comments", type=int, default=200, help="the most to split from each set")
    parser.add_argument("--replies", type=int, default=5)
    options = parser.parse_args()
    for model in options.models:
        detector = comity.load(model, threads=1)
        print(f"{model}: {split_abuse(detector, options.data, options.comments)}", flush=True)
        print(f"{model}: {clean_chat(detector, options.data)}", flush=True)
        print(f"{model}: {guard_cost(detector, options.data, options.replies)}", flush=True)


if __name__ == "__main__":
    main()
