"""Distillation: the judge's answers as part of the cheaper stages' targets."""

import hashlib
import os
from pathlib import Path

import numpy as np
from corpus import LABELS, Row
from scipy.special import expit

from comity.model import storage
from comity.scorers.building import build_scorer, run_scorer
from comity.text.arrays import Floats
from comity.text.batch import Batch

_READ_BYTES = 500
_ROWS_PER_FILE = 4096
_TEACHER_SHARE = 0.5


def taught(rows: list[Row], judge: Path) -> list[Row]:
    """Mix each known label with the judge's answer, and fill each unknown one with it.

    Plainly clean rows, and those too long to be worth the time, keep their labels. The answers are not
    calibrated: the students see the same mix of toxic and clean as the judge did.
    """
    asked = [row for row in rows if not row["easy"] and len(row["text"].encode()) <= _READ_BYTES]
    logits = kept_logits(judge, Batch.of([row["text"] for row in asked]))
    answers = dict(zip(map(id, asked), np.nan_to_num(expit(logits)).tolist(), strict=True))
    return [row | _mixed(row, answers[id(row)]) if id(row) in answers else row for row in rows]


def kept_logits(model: Path, batch: Batch) -> Floats:
    """Run a model's one scorer. Its answers are kept in its folder, under the digest of what was asked."""
    scorer = build_scorer(storage.read(model).parts[0], len(LABELS))
    answers = []
    for first in range(0, batch.size, _ROWS_PER_FILE):
        piece = batch.take(slice(first, first + _ROWS_PER_FILE))
        texts = b"\0".join(piece.data[start:end] for start, end in zip(piece.starts, piece.ends, strict=True))
        file = model / f"answers-{hashlib.sha256(texts).hexdigest()[:16]}.npy"
        if not file.exists():
            np.save(model / "partial.npy", run_scorer(scorer, piece, os.cpu_count() or 1))
            (model / "partial.npy").replace(file)
        answers.append(np.load(file))
    return np.concatenate(answers)


def _mixed(row: Row, answer: list[float]) -> Row:
    return {
        label: score if row[label] is None else _TEACHER_SHARE * score + (1 - _TEACHER_SHARE) * row[label]
        for label, score in zip(LABELS, answer, strict=True)
    }
