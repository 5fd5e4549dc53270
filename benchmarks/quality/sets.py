"""The data folder's sets, and what detectors say of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray
from peers import Peer

import comity
from comity.evaluation.metrics import mean_auc
from comity.model.labels import JIGSAW_LABELS

Columns = dict[str, NDArray[Any]]
PERSPECTIVE_THRESHOLD = 0.5


class Row(NamedTuple):
    title: str
    form: str
    figures: list[Any]
    """For each detector, a number, several, or None."""
    perspective: Any = None


class Answers(NamedTuple):
    scores: Columns
    applies: Columns
    flagged: NDArray[np.bool_]
    """By the six default labels."""


@dataclass
class Bench:
    folder: Path
    detectors: list[comity.Detector | Peer]
    rows: int | None
    """The most to read of each set; None for all."""

    def read(self, name: str, most: int | None = None) -> Columns:
        stored = pq.read_table(self.folder / f"{name}.parquet")
        chosen = np.sort(np.random.default_rng(0).permutation(len(stored))[:most][: self.rows])
        return {column: stored[column].to_numpy()[chosen] for column in stored.column_names}

    def answers(self, texts: Any) -> list[Answers]:
        listed = list(texts)
        return [answers_of(detector, listed) for detector in self.detectors]


def answers_of(detector: comity.Detector | Peer, texts: Any) -> Answers:
    found = detector.verdicts(list(texts))
    scores, applies = (
        dict(zip(detector.labels, each.T, strict=True)) for each in (found.scores, found.labels)
    )
    return Answers(scores, applies, np.any([applies[label] for label in JIGSAW_LABELS], axis=0))


def auc(targets: NDArray[Any], scores: NDArray[Any]) -> float:
    return mean_auc(targets.astype(np.float32)[:, None], scores[:, None])


def rates(targets: NDArray[Any], flagged: NDArray[np.bool_]) -> tuple[float, float]:
    """Recall and the rate of false alarms."""
    return flagged[targets >= 0.5].mean(), flagged[targets < 0.5].mean()
