"""Train the bundled model, and write it into the package with its model card.

    python scripts/bundled DATA_FOLDER WORK_FOLDER

docs/contributing.md describes DATA_FOLDER. Run this again to continue after an interruption: it keeps every
finished step and checkpoint in WORK_FOLDER.
"""

import argparse
import random
import shutil
import subprocess
import sys
from pathlib import Path

import corpus
import pyarrow as pa
import pyarrow.parquet as pq
from assembly import Dev, assemble
from card import bundled_card
from corpus import LABELS, Row
from teaching import taught

import comity
from comity.model import output, storage
from comity.training import train
from comity.training.assembly.plots import plot_sweep

ROOT = Path(__file__).parents[2]


def trained(recipe: str, rows: list[Row], dev: Path, out: Path, **settings: object) -> Path:
    if not (out / storage.MANIFEST).exists():
        file = out.with_suffix(".parquet")
        pq.write_table(pa.Table.from_pylist(rows), file)
        train(file, recipe, out, settings=settings, labels=LABELS, dev=dev, resume=True)
    return out


def train_stages(data: Path, work: Path, bfloat16: bool) -> list[Path]:
    dev = data / "jigsaw" / "dev.parquet"
    jigsaw = corpus.read_set(data, "jigsaw", "train")
    pilot = trained("screen", jigsaw, dev, work / "pilot")
    ngrams = trained("nbsvm", jigsaw, dev, work / "ngrams", buckets=2**17)
    rows = corpus.build(data, comity.load(pilot))
    judge = trained("judge", corpus.for_the_judge(rows), dev, work / "judge", bfloat16=bfloat16)
    # The screen alone answers the longest texts, so it gets four times the practice at buried insults.
    more = [row for seed in (1, 2, 3) for row in corpus.buried(rows, random.Random(seed))]
    rows = taught(rows + corpus.buried(rows, random.Random(0)), judge)
    screen = trained("screen", corpus.weighted(rows + more, "screen"), dev, work / "screen")
    reader = trained("reader", corpus.weighted(rows, "reader"), dev, work / "reader")
    return [screen, reader, ngrams, judge]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--bfloat16", action="store_true", help="halves the judge's time, on a CPU with it")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)

    folders = train_stages(options.data, options.work, options.bfloat16)
    model, sweep = assemble(Dev.of(corpus.dev_rows(options.data), folders), folders)
    shutil.rmtree(storage.BUNDLED, ignore_errors=True)
    storage.BUNDLED.mkdir()
    storage.write(model, storage.BUNDLED)
    plot_sweep(sweep, ROOT / "docs" / "routing.png")

    benchmark = [sys.executable, ROOT / "benchmarks" / "quality.py", options.data]
    quality = subprocess.run(benchmark, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    (storage.BUNDLED / output.CARD).write_text(bundled_card(model, quality), encoding="utf-8")


if __name__ == "__main__":
    main()
