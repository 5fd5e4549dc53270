"""Trained models as building blocks: calibrated, averaged or stacked, with no further pass over the text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, repeat
from time import thread_time

import numpy as np
from scipy.linalg import block_diag

from comity.model.cascade import Stage
from comity.scorers.building import build_scorer
from comity.scorers.router import costs
from comity.scorers.scorer import Part
from comity.text.arrays import Doubles, Floats
from comity.text.batch import Batch
from comity.training.assembly.calibration import platt, stack
from comity.training.assembly.held_out import HeldOut

Runner = Callable[[Part, int, Batch], Floats]

_TIMED_TEXTS = 400


@dataclass(frozen=True)
class Member:
    """Some scorers, the map from their logits to calibrated ones, and their logits on the held-out rows."""

    name: str
    parts: list[Part]
    weights: Doubles  # (labels, labels * parts)
    bias: Doubles
    logits: Floats  # (held-out texts, labels * parts)
    seconds: float  # For each byte of `comity.scorers.router.costs`, on one core.

    @classmethod
    def of(
        cls, name: str, parts: list[Part], weights: Doubles, bias: Doubles, held: HeldOut, run: Runner
    ) -> Member:
        """Run the exported scorers, so that calibration sees exactly what users will get."""
        logits = np.hstack([run(part, len(bias), held.texts) for part in parts])
        sample = held.texts.take(np.arange(0, held.texts.size, held.texts.size // _TIMED_TEXTS + 1))
        seconds = 0.0
        for scorer in (build_scorer(part, len(bias)) for part in parts):
            scorer.logits(sample.take(slice(1)))
            start = thread_time()
            scorer.logits(sample)
            seconds += thread_time() - start
        return cls(name, parts, weights, bias, logits, seconds / float(costs(sample).sum()))

    def calibrated_logits(self) -> Doubles:
        return self.logits @ self.weights.T + self.bias

    def stage(self, earlier_parts: int = 0) -> Stage:
        """As a stage of a cascade. Its map may cover the scorers of earlier stages, or ignore them."""
        unused = (earlier_parts + len(self.parts)) * len(self.bias) - self.weights.shape[1]
        return Stage(self.name, len(self.parts), np.pad(self.weights, ((0, 0), (unused, 0))), self.bias)

    def scores(self) -> Floats:
        return Stage(self.name, 0, self.weights, self.bias).probabilities(self.logits)


def calibrated(member: Member, held: HeldOut) -> Member:
    slopes, bias = platt(held.pooled(member.calibrated_logits()), held.examples)
    return replace(member, weights=slopes[:, None] * member.weights, bias=slopes * member.bias + bias)


def combined(
    name: str, members: Sequence[Member], held: HeldOut, stacked: bool = False, shares: Sequence[float] = ()
) -> Member:
    """Average the members' calibrated logits and calibrate the mean; or fit a layer on them all."""
    features = np.hstack([member.calibrated_logits() for member in members])
    mean = np.kron(shares or [1 / len(members)] * len(members), np.eye(len(held.examples.labels)))
    slopes, bias = platt(held.pooled(features @ mean.T), held.examples)
    layer = slopes[:, None] * mean
    if stacked:
        layer, bias = stack(held.pooled(features), held.examples, layer, bias)
    return Member(
        name,
        [part for member in members for part in member.parts],
        layer @ block_diag(*(member.weights for member in members)),
        layer @ np.concatenate([member.bias for member in members]) + bias,
        np.hstack([member.logits for member in members]),
        sum(member.seconds for member in members),
    )


def blended(members: Sequence[Member], held: HeldOut, shares: Sequence[float] = ()) -> list[Member]:
    """Give each member a blend of its own answer and the one before it, which a cascade has anyway.

    `shares` are those of the later members' own answers; the default is half.
    """
    stages = [members[0]]
    for member, share in zip(members[1:], chain(shares, repeat(0.5)), strict=False):
        both = combined(member.name, [stages[-1], member], held, shares=(1 - share, share))
        stages.append(replace(both, parts=member.parts, seconds=member.seconds))
    return stages


def as_stages(members: Sequence[Member]) -> list[Stage]:
    earlier = accumulate((len(member.parts) for member in members), initial=0)
    return [member.stage(before) for member, before in zip(members, earlier, strict=False)]
