"""Measure the peak memory of the library, and of `comity score` on a million rows and on a tenth of them.

    python benchmarks/memory.py DATA_FOLDER [--format json] [--shard-rows 10000]

The rows are Jigsaw's dev comments, repeated. A million take 1 GB of temporary files. Needs Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from comity.tables.formats import Format
from comity.tables.labelled import read_texts
from comity.tables.writing import writer

# A child's peak memory starts from its parent's, so a small process stands between this one and the command.
_MEASURING = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss, time.perf_counter() - start, usage.ru_utime + usage.ru_stime)
sys.exit(bool(status))
"""
_EVERY_STAGE = """
import sys, comity
detector = comity.load(sys.argv[1])
results = list(detector.stream([*sys.argv[2:], "Dit is nie 'n baie goeie antwoord op my vraag nie."]))
assert results[-1].unmeasured_language and {each.stage for each in results} == set(detector.stages)
"""


class Run(NamedTuple):
    megabytes: float
    seconds: float
    cpu_seconds: float


def measure(command: list[str]) -> Run:
    """Run a whole process, and return its peak resident memory and its time."""
    peak, *times = map(float, subprocess.check_output([sys.executable, "-c", _MEASURING, *command]).split())
    return Run(peak * (1 if sys.platform == "darwin" else 1024) / 1e6, *times)


def score_command(folder: Path, out: Path, model: str) -> list[str]:
    return [
        sys.executable,
        "-m",
        "comity",
        "score",
        os.fspath(folder),
        "-q",
        "-m",
        model,
        "-o",
        os.fspath(out),
    ]


def write_rows(path: Path, format: Format, texts: list[str], rows: int) -> None:
    schema, comments = pa.schema({"id": pa.int64(), "text": pa.string()}), pa.array(texts)
    with path.open("wb") as file, writer(file, format, schema, 1, exact=True) as write:
        for first in range(0, rows, len(texts)):
            ids = range(first, min(first + len(texts), rows))
            write(pa.record_batch([pa.array(ids), comments[: len(ids)]], schema=schema))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds jigsaw/dev.parquet")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--shard-rows", type=int, help="spread the rows over files of this many")
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--format", type=Format, choices=list(Format), default=Format.CSV)
    options = parser.parse_args()
    texts = read_texts(options.data / "jigsaw" / "dev.parquet")

    def run(rows: int) -> Run:
        with tempfile.TemporaryDirectory() as name:
            folder, each = Path(name, "comments"), min(rows, options.shard_rows or rows)
            folder.mkdir()
            write_rows(first := folder / f"0.{options.format}", options.format, texts, each)
            for number in range(1, rows // each):
                shutil.copy(first, first.with_stem(str(number)))
            return measure(score_command(folder, Path(name, "scored"), options.model))

    run(1000)  # The first run compiles the kernels, which takes memory of its own.
    every_stage = measure([sys.executable, "-c", _EVERY_STAGE, options.model, *texts[:200]])
    print(f"The library, with every stage and a language: {every_stage.megabytes:.0f} MB", flush=True)
    for rows in (options.rows // 10, options.rows):
        megabytes, seconds, _ = run(rows)
        print(f"{rows:>10,} rows {megabytes:6.0f} MB {seconds:7.1f} s", flush=True)


if __name__ == "__main__":
    main()
