"""A small made-up task that every recipe can learn, and word vectors for it."""

import csv
import random
from types import SimpleNamespace

import numpy as np
import pytest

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
