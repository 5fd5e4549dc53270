"""Time `comity.spark.score` on two one-core executors beside `comity score` on two threads.

    pip install ".[spark]"
    python benchmarks/spark.py DATA_FOLDER

Both read the same Parquet file, made by repeating the comments of jigsaw/dev.parquet, and write every column
with the scores to Parquet. Both are timed after a warm-up, so start-up is left out. On a machine with more
than two cores, hold both to the same two with `taskset -c 0,1`. It needs Java 17 or later.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
from pyspark.sql import SparkSession

import comity
import comity.spark
from comity.corpus.scoring import score_file
from comity.evaluation.timing import median_seconds
from comity.tables.labelled import read_texts

EXECUTORS = 2
WARM_UP_ROWS = 100_000


@contextmanager
def local_cluster(scratch: Path) -> Iterator[SparkSession]:
    """Run executors as processes of their own, on the loopback interface, with their files in `scratch`."""
    # The executors work below SPARK_HOME, which would otherwise be inside the installed package.
    home = scratch / "spark"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).with_name(name))
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    builder = (
        SparkSession.builder.master(f"local-cluster[{EXECUTORS},1,2048]")
        .config("spark.executor.memory", "2g")
        .config("spark.scheduler.minRegisteredResourcesRatio", 1)
        .config("spark.sql.warehouse.dir", str(scratch / "warehouse"))
        .config("spark.ui.enabled", False)
        .config("spark.ui.showConsoleProgress", False)
    )
    with patch.dict(os.environ, environment), builder.getOrCreate() as session:
        yield session


def write_comments(texts: list[str], rows: int, file: Path) -> Path:
    """Without dictionary encoding, which would make repeated comments cheaper to read than real ones."""
    ids = np.arange(rows)
    table = pa.table({"id": ids, "text": pa.array(texts, pa.large_string()).take(ids % len(texts))})
    pq.write_table(table, file, row_group_size=10_000, use_dictionary=False)
    return file


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds jigsaw/dev.parquet")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--model", default="balanced")
    options = parser.parse_args()

    texts = read_texts(options.data / "jigsaw" / "dev.parquet")
    detector = comity.load(options.model, threads=EXECUTORS)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        warm_up = write_comments(texts, min(options.rows, WARM_UP_ROWS), scratch / "warm-up.parquet")
        comments = write_comments(texts, options.rows, scratch / "comments.parquet")
        ours, theirs = scratch / "alone.parquet", scratch / "scored"
        detector.predict_proba(texts)
        alone = median_seconds(lambda: score_file(detector, comments, ours), seconds=0, runs=1)
        with local_cluster(scratch) as session:

            def job(file: Path) -> None:
                scored = comity.spark.score(session.read.parquet(str(file)), "text", model=options.model)
                scored.write.mode("overwrite").parquet(str(theirs))

            job(warm_up)
            spread = median_seconds(lambda: job(comments), seconds=0, runs=1)
        first, second = (
            pq.read_table(out, columns=["id", *detector.labels]).sort_by("id") for out in (ours, theirs)
        )

    if first["id"] != second["id"]:
        sys.exit("Error: Spark's output does not have the same rows.")
    gap = max(np.abs(np.subtract(first[label], second[label])).max() for label in detector.labels)
    print(f"{options.rows:,} comments, model {options.model}; largest difference in a score {gap:.1g}")
    print(f"comity score, {EXECUTORS} threads  {options.rows / alone:>9,.0f} comments a second")
    print(f"Spark, {EXECUTORS} executors       {options.rows / spread:>9,.0f} comments a second")
    print(f"Spark has {alone / spread:.2f} of the throughput")
    print(f"A billion comments would take {1e9 / options.rows * spread * EXECUTORS / 3600:,.1f} core-hours")


if __name__ == "__main__":
    main()
