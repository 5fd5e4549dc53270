"""A model under a policy: the steps from a batch of comments to their labels and rules."""

from collections.abc import Iterable
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.explaining.rudeness import Rudeness
from comity.explaining.scale import Scale
from comity.explaining.spans import decoded
from comity.model.cascade import Cascade
from comity.model.model import DEFAULT_MODE, Model
from comity.policy.excusing import scores_without
from comity.policy.file import Policy
from comity.policy.ignoring import left_out
from comity.policy.rules import Rules
from comity.policy.terms import Terms
from comity.text.arrays import Floats, Int32s
from comity.text.batch import Batch, batches
from comity.text.language import unmeasured_language

_NO_MATCHES = np.empty((0, 4), np.int32)


class Outcome(NamedTuple):
    """Each array but `matches` has a row for each comment."""

    scores: Floats
    stages: NDArray[np.uint8]
    applies: NDArray[np.bool_]
    rules: Int32s
    matches: Int32s


class AppliedPolicy:
    """Every array has a column for each of `labels`, which leave out the optional ones not asked for."""

    def __init__(self, model: Model, mode: str, policy: Policy, all_labels: bool) -> None:
        scored = [all_labels or label.default or label.name in policy.named for label in model.labels]
        self.policy, self.model, self._mode = policy, model, mode
        self.labels = tuple(compress(model.thresholds, scored))
        self._columns = np.flatnonzero(scored)
        self.rules = Rules(policy, self.labels)
        self.terms = Terms(policy) if policy.allowed or policy.blocked else None
        self.cascade = model.cascade(mode)

    @cached_property
    def first_stage(self) -> Cascade:
        return self.cascade if len(self.cascade.stages) == 1 else self.model.cascade(self._mode, stages=1)

    @cached_property
    def _stand_in(self) -> str:
        review = {label: self.policy.review.get(label, np.inf) for label in self.labels}
        return self.scale(self.first_stage, review, 1).stand_in()

    @cached_property
    def rudeness(self) -> Rudeness:
        """By the model's own thresholds, since a strict policy must not make a group's name rude.

        The first stage cannot tell the two apart, so even `fast` asks the later ones.
        """
        own = {label.name: label.threshold for label in self.model.labels if label.default}
        whole = self.model.cascade(DEFAULT_MODE) if self.cascade is self.first_stage else self.cascade
        return Rudeness(self.scale(self.first_stage, own, 1), self.scale(whole, own, 1))

    def to_read(self, batch: Batch) -> Batch:
        """Blank the parts that the policy ignores. The other methods take the result."""
        ignores = self.policy.ignore_quotes or self.policy.ignore_code
        return Batch.of([self.text_to_read(text) for text in decoded(batch)]) if ignores else batch

    def text_to_read(self, text: str) -> str:
        return left_out(text, self.policy.ignore_quotes, self.policy.ignore_code)

    def scores(self, batch: Batch, threads: int) -> Floats:
        return self._chosen(self.cascade.run(self._matched(batch, threads)[0], threads)[0])

    def judge(self, batch: Batch, threads: int, cascade: Cascade | None = None) -> Outcome:
        """Apply all of the policy but its rule on languages."""
        cascade = cascade or self.cascade
        batch, matches = self._matched(batch, threads)
        every_score, stages = cascade.run(batch, threads)
        scores = counted = self._chosen(every_score)
        if self.policy.unless:
            counted = self._chosen(self._excused(batch, every_score, cascade, threads))
        return Outcome(scores, stages, *self.rules.apply(counted, matches), matches)

    def rules_with_languages(self, batch: Batch, outcome: Outcome) -> Int32s:
        if self.policy.unmeasured == "allow":
            return outcome.rules
        found = [unmeasured_language(text, self.model.languages) is not None for text in decoded(batch)]
        return self.rules.with_languages(outcome.rules, np.array(found, np.bool_))

    def scale(self, cascade: Cascade, thresholds: dict[str, float], threads: int) -> Scale:
        """Return a scale of the model's own scores, on which only the labels in `thresholds` count."""
        labels = tuple(self.model.thresholds)
        lines = np.array([thresholds.get(label, np.inf) for label in labels])
        return Scale(partial(_score, cascade, len(labels), threads), labels, lines)

    def _matched(self, batch: Batch, threads: int) -> tuple[Batch, Int32s]:
        if self.terms is None:
            return batch, _NO_MATCHES
        matches = self.terms.find(batch, threads)
        return self.terms.without_allowed(batch, matches, self._stand_in), matches

    def _chosen(self, scores: Floats) -> Floats:
        return scores if len(self._columns) == scores.shape[1] else scores.take(self._columns, axis=1)

    def _excused(self, batch: Batch, scores: Floats, cascade: Cascade, threads: int) -> Floats:
        """Return the scores that count: for a label with `unless`, no higher than without those words."""
        counted, own = scores.copy(), self.model.thresholds
        rescoring = self.scale(cascade, self.policy.review, threads)
        for cause in set(self.policy.unless.values()):
            excusable = np.array([self.policy.unless.get(label) == cause for label in own])
            rows = np.flatnonzero(((scores >= rescoring.thresholds) & excusable).any(axis=1))
            if len(rows):
                words = self.scale(self.first_stage, {cause: own[cause]}, threads)
                texts = decoded(batch.take(rows))
                rest = scores_without(words, texts, scores[rows], rescoring.score, self._stand_in)
                counted[rows] = np.where(excusable, np.minimum(counted[rows], rest), counted[rows])
        return counted


def _score(cascade: Cascade, labels: int, threads: int, texts: Iterable[str]) -> Floats:
    scores = [cascade.run(batch, threads)[0] for batch in batches(texts)]
    return np.concatenate(scores) if scores else np.empty((0, labels), np.float32)
