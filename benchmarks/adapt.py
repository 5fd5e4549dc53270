"""Show what `comity adapt` gains on another site's comments, and what it loses on Jigsaw's.

    python benchmarks/adapt.py DATA_FOLDER

The site's comments are shuffled with a fixed seed. Each size adapts on the first of them, and all sizes are
measured on those after the largest. The adapted models are deleted.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import comity
from comity.evaluation.metrics import mean_auc, measure
from comity.evaluation.timing import median_seconds
from comity.tables.labelled import Labelled, read_labelled
from comity.training.assembly.card import figure, table

HEADER = ["Rows", "Site AUC", "Site F1", "Jigsaw mean AUC", "Site comments a second", "Seconds to adapt"]


def figures(model: str | Path, site: Labelled, jigsaw: Labelled) -> list[str]:
    detector = comity.load(model)
    scores = detector.predict_proba(site.texts)[:, [detector.labels.index("toxic")]]
    toxic = measure(site.labels, site.targets, scores, detector.thresholds["toxic"], resamples=0).labels[
        "toxic"
    ]
    general = mean_auc(jigsaw.targets, detector.predict_proba(jigsaw.texts), jigsaw.weights)
    rate = len(site.texts) / median_seconds(lambda: detector.predict_proba(site.texts), seconds=0.5, runs=1)
    return [figure(toxic.auc.value, 4), figure(toxic.f1.value), figure(general, 4), f"{rate:,.0f}"]


def adapted(model: str, data: Labelled, folder: Path) -> float:
    """Run the command as a user would, and return its seconds."""
    file = folder.with_suffix(".parquet")
    pq.write_table(pa.table({"text": data.texts, "toxic": data.targets[:, 0]}), file)
    start = time.perf_counter()
    command = [sys.executable, "-m", "comity", "adapt", file, "--model", model, "--out", folder]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that holds the two files")
    parser.add_argument("--site", default="eval/game_chat.parquet", help="comments with a toxic column")
    parser.add_argument("--jigsaw", default="jigsaw/test.parquet")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 500, 2000])
    parser.add_argument("--model", default="balanced")
    options = parser.parse_args()

    site = read_labelled(options.data / options.site, labels=["toxic"])
    jigsaw = read_labelled(options.data / options.jigsaw)
    order = np.random.default_rng(0).permutation(len(site.texts))
    if max(options.rows) >= len(order):
        parser.error(f"{options.site} has only {len(order):,} comments, which leaves none to measure on")
    others = site.take(order[max(options.rows) :])
    rows = [["0", *figures(options.model, others, jigsaw), ""]]
    with tempfile.TemporaryDirectory() as scratch:
        for size in options.rows:
            folder = Path(scratch, str(size))
            seconds = adapted(options.model, site.take(order[:size]), folder)
            model = folder if folder.exists() else options.model  # None is written if nothing changes.
            rows.append([f"{size:,}", *figures(model, others, jigsaw), f"{seconds:.1f}"])
    print(f"Measured on {len(others.texts):,} other comments of {options.site}, and on {options.jigsaw}.\n")
    print(table(HEADER, rows))


if __name__ == "__main__":
    main()
