"""Time `comity score` over a folder of gzipped JSON Lines, beside a plain Python loop that does the same.

    python benchmarks/corpus.py DATA_FOLDER

The loop calls `json.loads` on each line and `predict_proba` on batches, and compresses with the quickest
level of Python's gzip. Each runs as a process of its own, start-up included, on the cores that this one may
use: choose them with `taskset`.
The rows are Jigsaw's dev comments, repeated. Needs Linux or macOS.
"""

import argparse
import gzip
import json
import shutil
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from memory import measure, score_command

import comity
from comity.tables.labelled import read_texts

BATCH_ROWS = 8192


def write_shards(folder: Path, texts: list[str], shards: int, rows: int) -> None:
    folder.mkdir()
    numbered = enumerate(cycle(texts))
    for shard in range(shards):
        lines = (json.dumps({"id": number, "text": text}) + "\n" for number, text in islice(numbered, rows))
        (folder / f"{shard:05}.jsonl.gz").write_bytes(gzip.compress("".join(lines).encode(), 6))


def plain_loop(folder: Path, out: Path, model: str) -> None:
    detector = comity.load(model)
    thresholds = np.array(list(detector.thresholds.values()))
    out.mkdir()
    for shard in sorted(folder.iterdir()):
        with gzip.open(shard, "rt") as lines, gzip.open(out / shard.name, "wt", compresslevel=1) as file:
            while rows := [json.loads(line) for line in islice(lines, BATCH_ROWS)]:
                scores = detector.predict_proba([row["text"] for row in rows])
                rounded, flags = (
                    scores.astype(float).round(6).tolist(),
                    (scores >= thresholds).any(1).tolist(),
                )
                for row, values, flagged in zip(rows, rounded, flags, strict=True):
                    row.update(zip(detector.labels, values, strict=True), flagged=flagged)
                file.write("".join(json.dumps(row) + "\n" for row in rows))


def first_rows(folder: Path) -> list[dict[str, object]]:
    return list(map(json.loads, gzip.decompress(min(folder.glob("*.gz")).read_bytes()).splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds jigsaw/dev.parquet")
    parser.add_argument("--shards", type=int, default=100)
    parser.add_argument("--rows", type=int, default=10_000, help="in each shard")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--loop", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.loop:
        plain_loop(options.data, options.loop, options.model)
        return

    texts = read_texts(options.data / "jigsaw" / "dev.parquet")
    with tempfile.TemporaryDirectory() as name:
        shards, ours, theirs = (Path(name, each) for each in ("shards", "ours", "theirs"))
        write_shards(shards, texts, options.shards, options.rows)
        measure(score_command(shards / "00000.*", ours, options.model))  # It may compile the kernels.
        shutil.rmtree(ours)
        loop = [sys.executable, __file__, str(shards), "--loop", str(theirs), "--model", options.model]
        runs = {"comity score": measure(score_command(shards, ours, options.model)), "loop": measure(loop)}
        if first_rows(ours) != first_rows(theirs):
            sys.exit("Error: the loop's output does not have the same rows.")
    for name, run in runs.items():
        rate = options.shards * options.rows / run.seconds
        print(f"{name:<13}{rate:9,.0f} rows a second {run.cpu_seconds:7.1f} s of CPU {run.megabytes:5.0f} MB")
    print(f"comity score has {runs['loop'].seconds / runs['comity score'].seconds:.2f} times the loop's rate")


if __name__ == "__main__":
    main()
