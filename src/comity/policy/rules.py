"""From scores and matched terms to an action, and the rule that decided it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from comity.compiling.kernels import kernel
from comity.policy.policy import Policy
from comity.results import ACTIONS
from comity.text.arrays import Floats, Int32s

_ALLOW, _UNMEASURED, _FIRST_LABEL = range(3)


class Rules:
    """A policy as numbered rules: none, the language's, review and block for each label, and each term's."""

    def __init__(self, policy: Policy, labels: Sequence[str]) -> None:
        self.review = np.array([policy.review.get(label, math.inf) for label in labels])
        self._block = np.array([policy.block.get(label, math.inf) for label in labels])
        self.term_label = labels[0] if labels[0] in policy.review else None
        """A blocked term counts as the model's general label, its first, unless that is off."""
        self._allowed = len(policy.allowed)
        rules = [
            ("allow", None),
            (policy.unmeasured, "languages.unmeasured"),
            *((action, f"labels.{label}.{action}") for label in labels for action in ("review", "block")),
            *(("allow", f"terms.allowed: {term}") for term in policy.allowed),
            *(("block", f"terms.blocked: {term}") for term in policy.blocked),
        ]
        self.actions, self.names = np.array(rules, object).T
        self.severity = np.array([ACTIONS.index(action) for action, _ in rules], np.uint8)
        """For each rule, 0 if it allows, 1 if it asks for review, and 2 if it blocks."""

    def apply(self, scores: Floats, matches: Int32s) -> tuple[NDArray[np.bool_], Int32s]:
        """Return which labels apply to each comment, and the number of its rule."""
        return _apply(scores, self.review, self._block, matches, self._allowed, self.term_label is not None)

    def with_languages(self, rules: Int32s, unmeasured: NDArray[np.bool_]) -> Int32s:
        """Give a comment in an unmeasured language that rule, if it is more severe than the one it has."""
        return np.where(unmeasured & (self.severity[rules] < self.severity[_UNMEASURED]), _UNMEASURED, rules)


@kernel
def _apply(
    scores: Floats,
    review: NDArray[np.float64],
    block: NDArray[np.float64],
    matches: Int32s,
    allowed_terms: int,
    terms_are_labelled: bool,
) -> tuple[NDArray[np.bool_], Int32s]:
    count, labels = scores.shape
    applies, rules = np.empty((count, labels), np.bool_), np.zeros(count, np.int32)
    for row in range(count):
        highest = 0.0
        for label in range(labels):
            score = scores[row, label]
            applies[row, label] = score >= review[label]
            blocks = score >= block[label]
            rank = 1.0 + 2 * blocks + score  # Any block outranks any review.
            if applies[row, label] and rank > highest:
                highest, rules[row] = rank, _FIRST_LABEL + 2 * label + blocks

    first_term = _FIRST_LABEL + 2 * labels
    for match in range(len(matches)):
        row, term = matches[match, 0], matches[match, 1]
        blocked = term >= allowed_terms
        applies[row, 0] |= blocked and terms_are_labelled
        if rules[row] == _ALLOW or (blocked and rules[row] < first_term + allowed_terms):
            rules[row] = first_term + term
    return applies, rules
