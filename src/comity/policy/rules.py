"""From scores and matched terms to an action, and the rule that decided it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from comity.compiling import kernel
from comity.policy.file import Policy
from comity.text.arrays import Floats, Int32s


class Rules:
    """A policy as numbered rules: none, then review and block for each label, then one for each term."""

    def __init__(self, policy: Policy, labels: Sequence[str]) -> None:
        self.review = np.array([policy.review.get(label, math.inf) for label in labels])
        self._block = np.array([policy.block.get(label, math.inf) for label in labels])
        self.term_label = int(np.isfinite(self.review).argmax())
        """A blocked term counts as the first label that is on, so that a flagged comment always has one."""
        self._allowed = len(policy.allowed)
        rules = [
            ("allow", None),
            *((action, f"labels.{label}.{action}") for label in labels for action in ("review", "block")),
            *(("allow", f"terms.allowed: {term}") for term in policy.allowed),
            *(("block", f"terms.blocked: {term}") for term in policy.blocked),
        ]
        self.actions, self.names = np.array(rules, object).T

    def apply(self, scores: Floats, matches: Int32s) -> tuple[NDArray[np.bool_], Int32s]:
        """Return which labels apply to each comment, and the number of its rule."""
        return _apply(scores, self.review, self._block, matches, self._allowed, self.term_label)


@kernel
def _apply(
    scores: Floats,
    review: NDArray[np.float64],
    block: NDArray[np.float64],
    matches: Int32s,
    allowed_terms: int,
    term_label: int,
) -> tuple[NDArray[np.bool_], Int32s]:
    count, labels = scores.shape
    applies, rules = np.empty((count, labels), np.bool_), np.zeros(count, np.int32)
    for row in range(count):
        gravest = 0.0
        for label in range(labels):
            score = scores[row, label]
            applies[row, label] = score >= review[label]
            blocks = score >= block[label]
            gravity = 1.0 + 2 * blocks + score
            if applies[row, label] and gravity > gravest:
                gravest, rules[row] = gravity, 1 + 2 * label + blocks

    first_term = 1 + 2 * labels
    for match in range(len(matches)):
        row, term = matches[match, 0], matches[match, 1]
        blocked = term >= allowed_terms
        applies[row, term_label] |= blocked
        if rules[row] == 0 or (blocked and rules[row] < first_term + allowed_terms):
            rules[row] = first_term + term
    return applies, rules
