"""Measure the peak memory of `comity score` on a million rows, and on a tenth of them.

    python benchmarks/memory.py DATA_FOLDER

The rows are Jigsaw's dev comments, repeated. A million take 1 GB of temporary files. Needs Linux or macOS.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa

from comity.tables.formats import Format
from comity.tables.labelled import read_texts
from comity.tables.writing import writer

TARGET_MB = 600


def write_rows(path: Path, format: Format, texts: list[str], rows: int) -> None:
    schema, comments = pa.schema({"id": pa.int64(), "text": pa.string()}), pa.array(texts)
    with path.open("wb") as file, writer(file, format, schema, 1, exact=True) as write:
        for first in range(0, rows, len(texts)):
            ids = range(first, min(first + len(texts), rows))
            write(pa.record_batch([pa.array(ids), comments[: len(ids)]], schema=schema))


def score(file: Path, model: str) -> tuple[float, float]:
    """Return the peak resident megabytes and the seconds of a whole `comity score` process."""
    options = ["--quiet", "--model", model, "-o", str(file.with_stem("scored"))]
    command = [sys.executable, "-m", "comity", "score", str(file), *options]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("comity score failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds jigsaw/dev.parquet")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--format", choices=["csv", "tsv", "jsonl", "parquet"], default="csv")
    options = parser.parse_args()
    texts = read_texts(options.data / "jigsaw" / "dev.parquet")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, f"comments.{options.format}")
        write_rows(file, Format(options.format), texts, 1000)
        score(file, options.model)  # The first run compiles the kernels, which takes memory of its own.
        for rows in (options.rows // 10, options.rows):
            write_rows(file, Format(options.format), texts, rows)
            megabytes, seconds = score(file, options.model)
            verdict = f"target under {TARGET_MB} MB: {'met' if megabytes < TARGET_MB else 'missed'}"
            print(f"{rows:>10,} rows {megabytes:6.0f} MB {seconds:7.1f} s  {verdict}", flush=True)


if __name__ == "__main__":
    main()
