"""The finished steps of a run, stored under a digest of their inputs and so reused only for the same ones."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from comity.atomic import replacing
from comity.scorers.building import build_scorer
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.text.batch import Batch

_TEXTS_PER_FILE = 8192


@dataclass(frozen=True)
class Steps:
    folder: Path

    def file(self, name: str, *inputs: object) -> Path:
        return self.folder / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.safetensors"

    def logits(self, part: Part, labels: int, batch: Batch) -> Floats:
        """Run a scorer on every core. A transformer's answers are kept, since they take minutes."""
        scorer, kept = build_scorer(part, labels), part.kind == "encoder"
        weights = digest(part) if kept else ""
        answers = [np.empty((0, labels), np.float32)]
        for first in range(0, batch.size, _TEXTS_PER_FILE):
            texts = batch.take(slice(first, first + _TEXTS_PER_FILE))
            file = self.file("answers", weights, texts.texts()) if kept else None
            if file and file.exists():
                answers.append(safetensors.numpy.load_file(file)["logits"])
                continue
            answers.append(scorer.logits(texts, os.cpu_count() or 1))
            if file:
                with replacing(file) as output:
                    output.write(safetensors.numpy.save({"logits": answers[-1]}))
        return np.concatenate(answers)


def digest(part: Part) -> str:
    state = hashlib.sha256(repr(part.settings).encode() + part.graph_bytes())
    for _, array in sorted(part.arrays.items()):  # A stored part's arrays come in any order.
        state.update(np.ascontiguousarray(array).data)
    return state.hexdigest()
