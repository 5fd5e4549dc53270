"""A model under a policy: the steps from a batch of comments to their labels and rules."""

from __future__ import annotations

from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.explaining.spans import decoded
from comity.model.cascade import Cascade
from comity.policy.cascades import Cascades
from comity.policy.excusing import scores_without
from comity.policy.ignoring import left_out
from comity.policy.policy import Policy, dotted, policy_error
from comity.policy.rules import Rules
from comity.policy.terms.index import Terms
from comity.text.arrays import Floats, Int32s
from comity.text.batch import Batch
from comity.text.language import unmeasured_language

_NO_MATCHES = np.empty((0, 4), np.int32)


class Outcome(NamedTuple):
    """Each array but `matches` has a row for each comment."""

    scores: Floats
    stages: NDArray[np.uint8]
    applies: NDArray[np.bool_]
    rules: Int32s
    matches: Int32s
    every_score: Floats  # With the labels that were not asked for.


class AppliedPolicy:
    """Every array has a column for each of `labels`, which leave out the optional ones not asked for."""

    def __init__(
        self, cascades: Cascades, policy: Policy, all_labels: bool, terms: Terms | None = None
    ) -> None:
        """`terms` spares indexing the policy's terms, if that has been done."""
        model = cascades.model
        scored = [all_labels or label.default or label.name in policy.named for label in model.labels]
        self.cascades, self.policy, self.model, self.all_labels = cascades, policy, model, all_labels
        self.labels = tuple(compress(model.thresholds, scored))
        self._columns = np.flatnonzero(scored)
        self.rules = Rules(policy, self.labels)
        self.terms = terms or _indexed(policy)
        self.channels = {name: self._in_channel(name) for name in policy.channels}

    def _in_channel(self, name: str) -> AppliedPolicy:
        policy = self.policy.channels[name]
        same = (policy.allowed, policy.blocked) == (self.policy.allowed, self.policy.blocked)
        terms = self.terms if same else _indexed(policy, f"in {dotted('channels', name)}, ")
        return AppliedPolicy(self.cascades, policy, self.all_labels, terms)

    @cached_property
    def stand_in(self) -> str:
        review = {label: self.policy.review.get(label, np.inf) for label in self.labels}
        return self.cascades.scale(self.cascades.first_stage, review, 1).stand_in

    def to_read(self, batch: Batch) -> Batch:
        """Blank the parts that the policy ignores. The other methods take the result."""
        ignores = self.policy.ignore_quotes or self.policy.ignore_code
        return Batch.of([self.text_to_read(text) for text in decoded(batch)]) if ignores else batch

    def text_to_read(self, text: str) -> str:
        return left_out(text, self.policy.ignore_quotes, self.policy.ignore_code)

    def scores(self, batch: Batch, threads: int) -> Floats:
        return self._chosen(
            self.cascades.run(self.cascades.whole, self._matched(batch, threads)[0], threads)[0]
        )

    def judge(self, batch: Batch, threads: int, cascade: Cascade | None = None) -> Outcome:
        """Apply all of the policy but its rule on languages."""
        cascade = cascade or self.cascades.whole
        batch, matches = self._matched(batch, threads)
        every_score, stages = self.cascades.run(cascade, batch, threads)
        scores = counted = self._chosen(every_score)
        if self.policy.unless:
            counted = self._chosen(self._excused(batch, every_score, cascade, threads))
        return Outcome(scores, stages, *self.rules.apply(counted, matches), matches, every_score)

    def rules_with_languages(self, batch: Batch, outcome: Outcome) -> Int32s:
        if self.policy.unmeasured == "allow":
            return outcome.rules
        found = [unmeasured_language(text, self.model.languages) is not None for text in decoded(batch)]
        return self.rules.with_languages(outcome.rules, np.array(found, np.bool_))

    def _matched(self, batch: Batch, threads: int) -> tuple[Batch, Int32s]:
        if self.terms is None:
            return batch, _NO_MATCHES
        matches = self.terms.find(batch, threads)
        return self.terms.without_allowed(batch, matches, self.stand_in), matches

    def _chosen(self, scores: Floats) -> Floats:
        return scores if len(self._columns) == scores.shape[1] else scores.take(self._columns, axis=1)

    def _excused(self, batch: Batch, scores: Floats, cascade: Cascade, threads: int) -> Floats:
        """Return the scores that count: for a label with `unless`, no higher than without those words."""
        counted, own = scores.copy(), self.model.thresholds
        rescoring = self.cascades.scale(cascade, self.policy.review, threads)
        for cause in set(self.policy.unless.values()):
            excusable = np.array([self.policy.unless.get(label) == cause for label in own])
            rows = np.flatnonzero(((scores >= rescoring.thresholds) & excusable).any(axis=1))
            if len(rows):
                words = self.cascades.scale(self.cascades.first_stage, {cause: own[cause]}, threads)
                texts = decoded(batch.take(rows))
                rest = scores_without(words, texts, scores[rows], rescoring.score, self.stand_in)
                counted[rows] = np.where(excusable, np.minimum(counted[rows], rest), counted[rows])
        return counted


def _indexed(policy: Policy, where: str = "") -> Terms | None:
    try:
        return Terms(policy) if policy.allowed or policy.blocked else None
    except InputError as error:
        raise policy_error(policy.source, f"{where}{error}") from None
