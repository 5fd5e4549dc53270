"""The public object: texts in, calibrated scores and verdicts out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.text.batch import Batch, batches

if TYPE_CHECKING:
    from comity.cascade import Cascade


@dataclass(frozen=True, slots=True)
class Result:
    """The verdict on one comment."""

    flagged: bool
    """Whether any label reached its threshold."""
    labels: tuple[str, ...]
    """The labels that reached their thresholds."""
    scores: dict[str, float]
    """The calibrated probability of every label."""
    stage: str
    """The name of the stage that answered."""


class Detector:
    """Scores comments. Make one with `load`; it is safe to share between threads."""

    def __init__(self, cascade: Cascade, thresholds: dict[str, float], threads: int) -> None:
        self._cascade = cascade
        self._labels = tuple(thresholds)
        self._thresholds = np.array(list(thresholds.values()), dtype=np.float32)
        self._threads = threads

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names, in the order of the columns of `predict` and `predict_proba`."""
        return self._labels

    @property
    def thresholds(self) -> dict[str, float]:
        """The score from which each label applies."""
        return dict(zip(self._labels, self._thresholds.tolist(), strict=True))

    @property
    def stages(self) -> tuple[str, ...]:
        """The names of the stages that may answer, cheapest first."""
        return tuple(stage.name for stage in self._cascade.stages)

    def score(self, text: str) -> Result:
        """Judge one comment."""
        if not isinstance(text, str):
            raise InputError(
                f"score() takes one string, not {type(text).__name__}. "
                "For many comments, use predict_proba() or stream()."
            )
        return self._results(Batch.of([text]))[0]

    def stream(self, texts: Iterable[str]) -> Iterator[Result]:
        """Judge any number of comments, in order, holding only a batch of them at a time."""
        return (result for batch in batches(texts) for result in self._results(batch))

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return calibrated probabilities, one row per comment and one column per label."""
        parts = [self._cascade.run(batch, self._threads)[0] for batch in batches(texts)]
        return np.concatenate(parts) if parts else np.empty((0, len(self._labels)), dtype=np.float32)

    def predict(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """Return whether each label applies, one row per comment and one column per label."""
        return self.predict_proba(texts) >= self._thresholds

    def _results(self, batch: Batch) -> list[Result]:
        scores, answered_by = self._cascade.run(batch, self._threads)
        thresholds, stages = self._thresholds.tolist(), self._cascade.stages
        results = []
        for row, stage in zip(scores.tolist(), answered_by.tolist(), strict=True):
            cells = zip(self._labels, row, thresholds, strict=True)
            labels = tuple([label for label, score, threshold in cells if score >= threshold])
            by_label = dict(zip(self._labels, row, strict=True))
            results.append(Result(bool(labels), labels, by_label, stages[stage].name))
        return results


def load(model: str | os.PathLike[str] = "balanced", *, threads: int | None = None) -> Detector:
    """Load a detector.

    `model` is "fast", "balanced" or "accurate" for the bundled model, or the path of a model folder.
    `threads` is the most cores that one call may use; the default is all that this process may run on.
    """
    # Imported here because it brings in Numba, which `import comity` and `comity --help` do not need.
    from comity import storage

    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}.")
    folder, mode = storage.locate(model)
    stored = storage.read(folder)
    return Detector(stored.cascade(mode), stored.thresholds, threads)
