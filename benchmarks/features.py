"""Time each feature through each door, on chat, other languages and long documents, at two sizes.

    python benchmarks/features.py DATA_FOLDER [--model fast] [--door library] [--feature masking]

Each cell has the seconds for `--rows` comments and for ten times as many. A document counts as 50 comments.
The last figure is the time of the added comments, as a multiple of the library's time to score them plainly.
A command's seconds include its start. The door `spark` needs Java, and runs only if it is named.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from load import serving
from results import table

import comity
from comity.tables.labelled import read_texts

SETS = {"chat": "train/gametox", "languages": "unlabelled/wide-other-1", "documents": "jigsaw/dev"}
FEATURES = "scoring policies explaining masking conversations languages reports adapting".split()
DOCUMENT_COMMENTS = 50
TURNS = 10
REQUEST_TEXTS = 100
POLICY = """
version = 1

[terms]
allowed = ["noob", "scrub", "trash mob"]
blocked = ["cheap gold", "free skins"]
"""

Jobs = dict[str, Callable[["Sample"], object]]


class Sample:
    def __init__(self, texts: list[str], stem: Path) -> None:
        self.texts, self.file, self.chat_file = texts, f"{stem}.parquet", f"{stem}-chats.parquet"
        messages = [{"author": str(number % 3), "text": text} for number, text in enumerate(texts)]
        self.chats = [messages[at : at + TURNS] for at in range(0, len(texts), TURNS)]
        # Adapting needs labels, and these are of a kind that it can learn.
        labels = [int("th" in text[:30] or len(text) % 5 == 0) for text in texts]
        pq.write_table(pa.table({"text": texts, "removed": labels}), self.file)
        pq.write_table(pa.table({"messages": self.chats}), self.chat_file)


@contextmanager
def library(model: str, folder: Path) -> Iterator[Jobs]:
    detector = comity.load(model)
    strict = detector.with_policy(folder / "policy.toml")
    strict.warm_up()
    yield {
        "scoring": lambda sample: detector.predict_proba(sample.texts),
        "policies": lambda sample: strict.verdicts(sample.texts),
        "explaining": lambda sample: list(map(detector.explain, sample.texts)),
        "masking": lambda sample: list(map(detector.mask, sample.texts)),
        "conversations": lambda sample: list(map(detector.score_messages, sample.chats)),
        "languages": lambda sample: [result.unmeasured_language for result in detector.stream(sample.texts)],
    }


@contextmanager
def command(model: str, folder: Path) -> Iterator[Jobs]:
    def run(*arguments: object) -> None:
        line = [sys.executable, "-m", "comity", *map(str, arguments), "--model", model]
        if (finished := subprocess.run(line, capture_output=True, text=True, check=False)).returncode:
            sys.exit(finished.stderr)

    def score(*options: object) -> Callable[[Sample], None]:
        return lambda sample: run("score", sample.file, "-o", folder / "out.parquet", *options)

    yield {
        "scoring": score(),
        "policies": score("--policy", folder / "policy.toml"),
        "explaining": score("--explain"),
        "masking": score("--mask"),
        "conversations": lambda sample: run("score", sample.chat_file, "-o", folder / "out.parquet"),
        "languages": score("--unmeasured-language"),
        "reports": score("--report", folder / "report.html"),
        "adapting": lambda sample: run("adapt", sample.file, "--out", folder / "adapted", "--force"),
    }


@contextmanager
def http(model: str, folder: Path) -> Iterator[Jobs]:
    """Every reply names any unmeasured language, so that has no row of its own."""
    with (
        serving("--model", model) as (_, plain),
        serving("--model", model, "--policy", str(folder / "policy.toml")) as (_, strict),
        httpx.Client(timeout=None, trust_env=False) as client,
    ):

        def post(port: int, body: object) -> None:
            client.post(f"http://127.0.0.1:{port}/v1/score", content=json.dumps(body)).raise_for_status()

        def lists(port: int, sample: Sample, **options: bool) -> None:
            for at in range(0, len(sample.texts), REQUEST_TEXTS):
                post(port, {"texts": sample.texts[at : at + REQUEST_TEXTS], **options})

        yield {
            "scoring": partial(lists, plain),
            "policies": partial(lists, strict),
            "explaining": partial(lists, plain, explain=True),
            "masking": partial(lists, plain, mask=True),
            "conversations": lambda sample: [post(plain, {"messages": chat}) for chat in sample.chats],
        }


@contextmanager
def spark(model: str, folder: Path) -> Iterator[Jobs]:
    from spark import local_cluster

    import comity.spark

    with local_cluster(folder) as session:

        def score(file: str, **options: object) -> None:
            scored = comity.spark.score(session.read.parquet(file).repartition(2), model=model, **options)
            scored.write.mode("overwrite").parquet(str(folder / "scored"))

        yield {
            "scoring": lambda sample: score(sample.file),
            "policies": lambda sample: score(sample.file, policy=folder / "policy.toml"),
            "explaining": lambda sample: score(sample.file, explain=True),
            "masking": lambda sample: score(sample.file, mask=True),
            "conversations": lambda sample: score(sample.chat_file),
            "languages": lambda sample: score(sample.file, unmeasured_language=True),
        }


DOORS: dict[str, Callable[[str, Path], AbstractContextManager[Jobs]]] = {
    door.__name__: door for door in (library, command, http, spark)
}


def samples_of(name: str, data: Path, rows: int, folder: Path) -> list[Sample]:
    """Return a sample to warm up on, the small one and the large one. They share no comment."""
    every = read_texts(data / f"{SETS[name]}.parquet")
    order = np.resize(np.random.default_rng(0).permutation(len(every)), 12 * rows)
    samples = []
    for number, chosen in enumerate(np.split(order, [rows, 2 * rows])):
        texts = [every[row] for row in chosen]
        if name == "documents":
            texts = [
                "\n\n".join(texts[at : at + DOCUMENT_COMMENTS])
                for at in range(0, len(texts), DOCUMENT_COMMENTS)
            ]
        samples.append(Sample(texts, folder / f"{name}-{number}"))
    return samples


def seconds(job: Callable[[Sample], object], samples: list[Sample]) -> list[float]:
    times = []
    for sample in samples:
        started = time.perf_counter()
        job(sample)
        times.append(time.perf_counter() - started)
    return times[1:]


def cell(small: float, large: float, plain: float) -> str:
    return f"{small:.2f}, {large:.2f}: {(large - small) / (0.9 * plain):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--model", default="balanced")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--door", action="append", choices=DOORS)
    parser.add_argument("--feature", action="append", choices=FEATURES)
    options, rows = parser.parse_args(), []

    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("policy.toml").write_text(POLICY)
        sets = [samples_of(each, options.data, options.rows, folder) for each in SETS]
        with library(options.model, folder) as jobs:
            plain = [seconds(jobs["scoring"], samples)[1] for samples in sets]
        for door in options.door or list(DOORS)[:-1]:
            with DOORS[door](options.model, folder) as jobs:
                for feature in (each for each in options.feature or FEATURES if each in jobs):
                    # The documents are too few to adapt to.
                    timed = zip(sets[:-1] if feature == "adapting" else sets, plain, strict=False)
                    cells = [cell(*seconds(jobs[feature], samples), base) for samples, base in timed]
                    rows.append([feature, door, *cells, *[""] * (len(sets) - len(cells))])
                    print(*rows[-1], sep=" | ", file=sys.stderr)
    print(table(["Feature", "Door", *SETS], rows))


if __name__ == "__main__":
    main()
