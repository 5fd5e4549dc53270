"""Measure what a policy's terms cost in throughput.

    python benchmarks/policy.py DATA_FOLDER

Jigsaw's dev comments are scored. The terms come from its training comments, so that they begin as real words
do and some of them match: half are rare words and half rare pairs of words. A tenth are allowed.
"""

import argparse
import json
import random
import re
import statistics
import tempfile
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import comity
from comity.evaluation.timing import median_seconds
from comity.tables.labelled import read_texts

SIZES = (10, 10_000)


def rare_terms(texts: list[str], count: int) -> list[str]:
    comments = [re.findall(r"\b[a-z]{2,20}\b", text.lower()) for text in texts]
    words = Counter(word for comment in comments for word in comment)
    pairs = Counter(" ".join(pair) for comment in comments for pair in pairwise(comment))
    chance = random.Random(0)
    drawn = [
        chance.sample([t for t, uses in seen.items() if uses == 1], count // 2) for seen in (words, pairs)
    ]
    return [term for both in zip(*drawn, strict=True) for term in both]


def with_terms(model: str, terms: list[str]) -> comity.Detector:
    allowed, blocked = json.dumps(terms[: len(terms) // 10]), json.dumps(terms[len(terms) // 10 :])
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.toml")
        policy.write_text(f"version = 1\nterms.allowed = {allowed}\nterms.blocked = {blocked}\n")
        return comity.load(model, policy=policy)


def report(model: str, texts: list[str], terms: list[str], rounds: int) -> None:
    detectors = {0: comity.load(model)} | {size: with_terms(model, terms[:size]) for size in SIZES}
    matched = {
        size: statistics.mean(str(rule).startswith("terms") for rule in detector.verdicts(texts).rules)
        for size, detector in detectors.items()
    }
    # The detectors take turns, so that a slow spell of the machine hits them all.
    times: dict[int, list[float]] = {size: [] for size in detectors}
    for _ in range(rounds):
        for size, detector in detectors.items():
            times[size].append(median_seconds(partial(detector.verdicts, texts), seconds=0.3, runs=1))
    for size, taken in times.items():
        share = statistics.median(plain / seconds for plain, seconds in zip(times[0], taken, strict=True))
        print(
            f"{model:<9}{size:>7,} terms {len(texts) / statistics.median(taken):>9,.0f} comments/s "
            f"{share:5.0%}  ({matched[size]:.1%} of comments decided by a term)",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds jigsaw/dev.parquet and train.parquet")
    parser.add_argument("--models", nargs="+", default=["fast", "balanced"])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    texts = read_texts(options.data / "jigsaw" / "dev.parquet")
    terms = rare_terms(read_texts(options.data / "jigsaw" / "train.parquet")[:20_000], max(SIZES))
    for model in options.models:
        report(model, texts, terms, options.rounds)


if __name__ == "__main__":
    main()
