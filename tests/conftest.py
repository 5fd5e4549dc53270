"""A small made-up task that every recipe can learn, word vectors for it, and a stand-in detector."""

import csv
import io
import json
import random
import re
from types import SimpleNamespace

import numpy as np
import pytest

from comity import Span, Verdicts
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables.options import ReadOptions

NEUTRAL = (
    "the a page edit source please thanks we you this is was article talk read good new see and of".split()
)
MARKERS = {"rude": ["grobble", "snarfing", "plonker"], "menace": ["zapzap", "vexmux"]}
NAMES = ["Alice", "Bob", "Carol"]


def made_up_rows(count, seed):
    """A comment has a label exactly when it holds one of that label's marker words."""
    chance = random.Random(seed)
    for _ in range(count):
        words = chance.choices(NEUTRAL + NAMES, k=chance.randint(2, 9))
        labels = {label: int(chance.random() < 0.25) for label in MARKERS}
        for label in (label for label, applies in labels.items() if applies):
            words.insert(chance.randint(0, len(words)), chance.choice(MARKERS[label]))
        yield {"text": " ".join(words), **labels}


@pytest.fixture(scope="session")
def write_rows():
    def write(path, rows):
        rows = list(rows)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    return write


@pytest.fixture(scope="session")
def toy(tmp_path_factory, write_rows):
    folder = tmp_path_factory.mktemp("toy")
    words = NEUTRAL + [word for markers in MARKERS.values() for word in markers]
    table = np.random.default_rng(0).normal(size=(len(words), 24)).round(3)
    vectors = folder / "vectors.txt"
    vectors.write_text(
        "".join(f"{w} {' '.join(map(str, row))}\n" for w, row in zip(words, table, strict=True))
    )
    rows, unseen = list(made_up_rows(400, seed=1)), list(made_up_rows(200, seed=2))
    return SimpleNamespace(
        rows=rows,
        file=write_rows(folder / "train.csv", rows),
        large_file=write_rows(folder / "large.csv", made_up_rows(1600, seed=3)),
        vectors=str(vectors),
        texts=[row["text"] for row in unseen],
        targets=np.array([[row[label] for label in MARKERS] for row in unseen], np.float32),
        names=NAMES,
    )


class IdiotSpotter:
    """Stands in for a detector, with scores that a test can state exactly."""

    policy, stages, languages, threads = None, ("first", "second"), ("en",), 2

    def __init__(self, labels=("toxic",)):
        self.labels = labels
        self.seen = []

    def verdicts(self, texts):
        self.seen += texts
        scores = np.array([0.75 if "idiot" in text else 0.0 for text in texts], np.float32)
        scores = scores[:, None] / np.arange(1, len(self.labels) + 1, dtype=np.float32)
        flagged = scores[:, 0] >= 0.5
        actions = np.where(flagged, "review", "allow").astype(object)
        return Verdicts(scores, scores >= 0.5, flagged, actions, rules=np.full(len(texts), None))

    def explain(self, text):
        return [Span(*match.span(), "toxic", 0.75) for match in re.finditer("idiot", text)]

    def mask(self, text):
        return text.replace("idiot", "*****")

    def flagged_share(self, texts):
        return np.array([5 * text.count("idiot") / max(len(text), 1) for text in texts], np.float32)


@pytest.fixture
def spotter():
    return IdiotSpotter()


@pytest.fixture
def make_spotter():
    return IdiotSpotter


@pytest.fixture
def score_bytes(spotter, tmp_path):
    """Score the content of a file called `name`, with the fields of `ScoreOptions` and `ReadOptions`."""

    def run(content, name="in.csv", **given):
        reading = {field: given.pop(field) for field in list(given) if field in vars(ReadOptions())}
        file, out = io.BytesIO(content.encode() if isinstance(content, str) else content), io.BytesIO()
        options, rejects = ScoreOptions(ReadOptions(**reading), **given), tmp_path / "rejects"
        summary = score_file(spotter, file, out, options, name=name, rejects=rejects)
        lines = rejects.read_bytes().splitlines() if rejects.exists() else []
        return SimpleNamespace(data=out.getvalue(), summary=summary, rejects=list(map(json.loads, lines)))

    return run


@pytest.fixture
def scored(score_bytes):
    return lambda *args, **options: score_bytes(*args, **options).data.decode()


@pytest.fixture
def scored_rows(scored):
    return lambda *args, **options: list(csv.reader(io.StringIO(scored(*args, **options), newline="")))
