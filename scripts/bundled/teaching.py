"""Distillation: the judge's answers as part of the cheaper stages' targets."""

import os
from pathlib import Path

import numpy as np
from corpus import LABELS, Row
from scipy.special import expit

from comity import storage
from comity.stages.building import build_scorer, run_scorer
from comity.text.batch import Batch

_READ_BYTES = 1500
_ROWS_PER_FILE = 8192
_TEACHER_SHARE = 0.5


def taught(rows: list[Row], judge: Path, cache: Path) -> list[Row]:
    """Mix each known label with the judge's answer, and fill each unknown one with it.

    Plainly clean rows, and those too long to be worth the time, keep their labels.
    """
    asked = [row for row in rows if not row["easy"] and len(row["text"].encode()) <= _READ_BYTES]
    answers = dict(zip(map(id, asked), _answers([row["text"] for row in asked], judge, cache), strict=True))
    return [row | _mixed(row, answers[id(row)]) if id(row) in answers else row for row in rows]


def _answers(texts: list[str], judge: Path, cache: Path) -> list[list[float]]:
    """Not calibrated: the students see the same mix of toxic and clean as the judge did."""
    scorer = build_scorer(storage.read(judge).parts[0], len(LABELS))
    cache.mkdir(exist_ok=True)
    files = {first: cache / f"{first}.npy" for first in range(0, len(texts), _ROWS_PER_FILE)}
    for first, file in files.items():
        if not file.exists():
            batch = Batch.of(texts[first : first + _ROWS_PER_FILE])
            np.save(cache / "partial.npy", run_scorer(scorer, batch, os.cpu_count() or 1))
            (cache / "partial.npy").replace(file)
    return np.nan_to_num(expit(np.concatenate([np.load(file) for file in files.values()]))).tolist()


def _mixed(row: Row, answer: list[float]) -> Row:
    return {
        label: score if row[label] is None else _TEACHER_SHARE * score + (1 - _TEACHER_SHARE) * row[label]
        for label, score in zip(LABELS, answer, strict=True)
    }
