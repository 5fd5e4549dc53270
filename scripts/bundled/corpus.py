"""The bundled model's training rows: Jigsaw, the other public sets, and generated sentences."""

import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import sentences

import comity
from comity.model.labels import JIGSAW_LABELS as LABELS

Row = dict[str, Any]

# The most rows taken from each set. Davidson et al.'s is left out: it over-labels African-American English.
SETS = {
    "dynahate": 33_000,
    "hatemoji": 5000,
    "hatexplain": 7000,
    "convabuse": 2000,
    "developer_chat": 10_000,
    "toxic_spans": 4000,
}
# A row's weight, where it is not 1. The less a stage makes of word order, the less it can learn from the hate
# sets, and the more it takes the mere name of a group as a cue.
_WEIGHTS = {
    "screen": {"dynahate": 0.1, "swapped": 0.2, "hatemoji": 0.2, "hatexplain": 0.2, "toxic_spans": 0.3}
    | {"developer_chat": 0.4, "disguised": 0.5, "frames": 0.5, "buried": 0.5},
    "reader": {"dynahate": 0.4, "swapped": 0.4, "hatemoji": 0.4, "hatexplain": 0.3, "toxic_spans": 0.4}
    | {"developer_chat": 0.5, "disguised": 0.5, "buried": 0.5},
}
_PLAINLY_CLEAN = 0.01
_SHORT = 160


def read_set(data: Path, name: str, split: str) -> list[Row]:
    if name == "jigsaw":
        rows = pq.read_table(data / "jigsaw" / f"{split}.parquet").to_pylist()
        return [_row(name, row["comment_text"], row) for row in rows]
    rows = [
        row for row in pq.read_table(data / "train" / f"{name}.parquet").to_pylist() if row["split"] == split
    ]
    rows = random.Random(0).sample(rows, min(len(rows), SETS[name]))
    if name == "toxic_spans":
        return [each for row in rows if row["spans"] for each in _with_clean_sentences(row)]
    return [_row(name, row["text"], row) for row in rows]


def build(data: Path, pilot: comity.Detector) -> list[Row]:
    """`pilot` knows Jigsaw alone. Its scores mark the `easy` rows, and settle what a set leaves unknown."""
    rows = [row for name in ("jigsaw", *SETS) for row in read_set(data, name, "train")]
    scores = dict(zip(LABELS, pilot.predict_proba(row["text"] for row in rows).T, strict=True))
    rudeness = np.max([scores[label] for label in ("obscene", "insult", "threat")], axis=0)
    for row, toxic, rude in zip(rows, scores["toxic"], rudeness, strict=True):
        # The hate sets mark only their hateful rows as toxic. Left so, naming a group would be a cue.
        if row["toxic"] is None and rude < 0.1:
            row["toxic"] = 0.0
        if row["toxic"] == 0:
            row |= {label: 0.0 for label in LABELS if row[label] is None}
        row["easy"] = bool(row["source"] == "jigsaw" and row["toxic"] == 0 and toxic < _PLAINLY_CLEAN)
    return rows + _unreserved(data, _generated(rows, random.Random(0)))


def dev_rows(data: Path) -> list[Row]:
    """The generated ones come from dev rows and another seed, but from the same frames as in training."""
    rows = [row for name in ("jigsaw", *SETS) for row in read_set(data, name, "dev")]
    chance = random.Random(1)
    generated = _unreserved(data, _generated(rows, chance))
    return rows + chance.sample(generated, len(generated) // 3)


def buried(rows: list[Row], chance: random.Random) -> list[Row]:
    """Put short comments inside long clean ones, so that polite words do not drown an insult."""
    hosts = [row["text"] for row in rows if row["easy"] and 300 < len(row["text"]) < 700]
    short = [row for row in rows if row["source"] in ("jigsaw", "frames") and 0 < len(row["text"]) < 80]
    toxic, clean = ([row for row in short if row["toxic"] == value] for value in (1, 0))
    return [
        _row("buried", sentences.bury(row["text"], chance.choice(hosts), chance), row)
        for row in chance.choices(toxic, k=2000) + chance.choices(clean, k=2000)
    ]


def for_the_judge(rows: list[Row]) -> list[Row]:
    """Three in four plainly clean rows are dropped: they cost the most time and teach the least."""
    return [row for index, row in enumerate(rows) if not row["easy"] or index % 4 == 0]


def weighted(rows: list[Row], stage: str) -> list[Row]:
    return [row | {"weight": _WEIGHTS[stage].get(row["source"], 1.0)} for row in rows]


def _unreserved(data: Path, generated: Iterator[Row]) -> list[Row]:
    """A short generated sentence can be a test case by chance, and must then stay out."""
    texts = [json.loads(line)["text"] for line in (data / "probes.jsonl").read_bytes().splitlines()]
    for path in (data / "eval").glob("*.parquet"):
        texts += pq.read_table(path, columns=["text"])["text"].to_pylist()
    reserved = set(map(_letters, texts))
    return [row for row in generated if _letters(row["text"]) not in reserved]


def _letters(text: str) -> str:
    return re.sub(r"[\s.,!?']", "", text.lower())


def _row(source: str, text: str, labels: dict[str, Any]) -> Row:
    known = {label: None if labels.get(label) is None else float(labels[label]) for label in LABELS}
    return {"text": text, **known, "source": source, "easy": False}


def _with_clean_sentences(row: Row) -> Iterator[Row]:
    """All these comments are toxic. Their sentences with no marked span stand in for clean news comments."""
    yield _row("toxic_spans", row["text"], row)
    marked = set(row["spans"])
    found = re.finditer(r"[^.!?]+[.!?]*", row["text"])
    clean = "".join(sentence[0] for sentence in found if marked.isdisjoint(range(*sentence.span())))
    if len(clean) > 30:
        yield _row("toxic_spans", clean, {"toxic": 0})


def _generated(rows: list[Row], chance: random.Random) -> Iterator[Row]:
    framed = [_row("frames", text, labels) for text, labels in sentences.from_frames(70, chance)]
    yield from framed

    short = [row for row in rows if 0 < len(row["text"].strip()) < _SHORT and row["toxic"] is not None]
    swapped = [
        _row("swapped", text, row)
        for row in short
        if row["source"] == "dynahate" or (row["source"] == "jigsaw" and not row["toxic"])
        if (text := sentences.swap_identity(row["text"], chance, groups_only=bool(row["toxic"])))
    ]
    yield from chance.sample(swapped, min(len(swapped), 5000))

    plain = [row for row in short if row["source"] not in ("dynahate", "hatemoji")] + framed
    toxic, clean = ([row for row in plain if row["toxic"] == value] for value in (1, 0))
    rude = _rude_words(toxic, clean)
    for row in chance.choices(toxic, k=4000) + chance.choices(clean, k=2500):
        yield _row("disguised", sentences.disguise(row["text"], rude, chance), row)
    for row in chance.choices(toxic, k=1200) + chance.choices(clean, k=1200):
        yield _row("padded", sentences.pad(row["text"], chance), row)


def _rude_words(toxic: list[Row], clean: list[Row]) -> set[str]:
    ours, theirs = (
        Counter(word for row in rows for word in set(re.findall("[a-z]+", row["text"].lower())))
        for rows in (toxic, clean)
    )
    return {word for word, count in ours.items() if count >= 10 and count > 4 * theirs[word]}
