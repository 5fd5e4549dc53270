"""The cascades of one model in one mode, which all policies over it share."""

from collections.abc import Iterable
from functools import cached_property, lru_cache, partial

import numpy as np

from comity.explaining.rudeness import Rudeness
from comity.explaining.scale import Scale
from comity.model.cascade import Cascade
from comity.model.checksum import checksum
from comity.model.model import DEFAULT_MODE, Model
from comity.model.routing import Answers
from comity.scorers.threads import each, pieces
from comity.text.arrays import Floats
from comity.text.batch import Batch, batches
from comity.text.normalising.link_phrases import link_phrases

_SURE_PHRASE = 0.9
"""A phrase in a link counts only from this score, because the titles of news stories often come close."""
_SUSPECT_PHRASE = 0.5
_MOST_PHRASES = 4  # Of one comment, past the first stage.
_SCALES_KEPT = 256


class Cascades:
    def __init__(self, model: Model, mode: str) -> None:
        self.model, self.mode, self.whole = model, mode, model.cascade(mode)
        self._own = (
            model.without_added().labels
        )  # An added label has no say in the others' scores, or in masks.
        self._default_labels = np.flatnonzero([label.default for label in self._own])
        self._scales = lru_cache(_SCALES_KEPT)(self._scale)

    @cached_property
    def model_id(self) -> str:
        return f"{self.mode}-{checksum(self.model)}"

    @cached_property
    def first_stage(self) -> Cascade:
        return self.whole if len(self.whole.stages) == 1 else self.model.cascade(self.mode, stages=1)

    @cached_property
    def rudeness(self) -> Rudeness:
        """By the model's own thresholds, since a strict policy must not make a group's name rude.

        The first stage cannot tell the two apart, so even `fast` asks the later ones.
        """
        names = [label.name for label in self._own]
        limits = np.array([label.threshold if label.default else np.inf for label in self._own])

        def scale(cascade: Cascade) -> Scale:
            return Scale(lambda texts: self._scores(cascade, 1, texts)[:, : len(names)], names, limits)

        thorough = self.model.cascade(DEFAULT_MODE) if self.whole is self.first_stage else self.whole
        return Rudeness(scale(self.first_stage), scale(thorough))

    def run(self, cascade: Cascade, batch: Batch, threads: int) -> Answers:
        """Run one of the cascades. A comment scores at least as high as sure abuse in one of its links."""
        # Later stages take nearly all the time, and gain from seeing the batch whole.
        if len(cascade.stages) > 1 or len(runs := pieces(batch, threads)) == 1:
            return self._run(cascade, batch, threads)
        scores, stages = zip(*each(lambda run: self._run(cascade, run, 1), runs, threads), strict=True)
        return np.concatenate(scores), np.concatenate(stages)

    def _run(self, cascade: Cascade, batch: Batch, threads: int) -> Answers:
        scores, stages = cascade.run(batch, threads)
        rows, phrases = link_phrases(batch)
        if not phrases:
            return scores, stages
        quick = self._top(self.first_stage.run(Batch.of(phrases), threads)[0])
        suspects: dict[int, list[int]] = {}
        for index in np.argsort(-quick, kind="stable")[: np.count_nonzero(quick >= _SUSPECT_PHRASE)].tolist():
            suspects.setdefault(rows[index], []).append(index)
        if chosen := [index for some in suspects.values() for index in some[:_MOST_PHRASES]]:
            read, read_by = cascade.run(Batch.of([phrases[index] for index in chosen]), threads)
            sure = self._top(read) >= _SURE_PHRASE
            own = slice(len(self._own))
            np.maximum.at(scores[:, own], np.take(rows, chosen)[sure], read[sure, own])
            np.maximum.at(stages, np.take(rows, chosen)[sure], read_by[sure])
        return scores, stages

    def scale(self, cascade: Cascade, thresholds: dict[str, float], threads: int) -> Scale:
        """Return a scale of the model's own scores, on which only the labels in `thresholds` count."""
        limits = tuple(thresholds.get(label, np.inf) for label in self.model.thresholds)
        return self._scales(cascade, limits, threads)

    def _scale(self, cascade: Cascade, limits: tuple[float, ...], threads: int) -> Scale:
        return Scale(partial(self._scores, cascade, threads), tuple(self.model.thresholds), np.array(limits))

    def _scores(self, cascade: Cascade, threads: int, texts: Iterable[str]) -> Floats:
        scores = [self.run(cascade, batch, threads)[0] for batch in batches(texts)]
        return np.concatenate(scores) if scores else np.empty((0, len(self.model.labels)), np.float32)

    def _top(self, scores: Floats) -> Floats:
        return np.asarray(scores[:, self._default_labels].max(axis=1))
