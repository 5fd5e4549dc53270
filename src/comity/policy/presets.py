"""Starting policies for kinds of community, relative to a model's own thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Self

from comity.errors import InputError
from comity.model.labels import Label
from comity.policy.policy import Policy


class Preset(StrEnum):
    STRICT = "strict"
    SWEARING = "swearing"
    CHATBOT = "chatbot"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((preset for preset in cls if preset == str(value).lower()), None)


NOTES = {
    Preset.STRICT: "A strict community: every label, from a lower score. The surest cases are blocked.",
    Preset.SWEARING: "A community that allows swearing, but not when it is aimed at a person.",
    Preset.CHATBOT: "A chatbot's guard: every label. The surest threats, hate and sexual talk are blocked.",
}

# Factors on the odds of the model's threshold.
_STRICT_ODDS, _BLOCKING_ODDS = 1 / 3, 9.0
_NEVER_BLOCKED = "self_harm"  # Someone who speaks of harming themselves needs a person, not a refusal.
_BLOCKED_BY_A_GUARD = ("severe_toxic", "threat", "identity_hate", "sexual")


def starting_policy(labels: Sequence[Label], preset: Preset | None) -> Policy:
    """Return a preset's policy for a model with these labels or, with no preset, the model's own."""
    own = {label.name: label.threshold for label in labels}
    default = Policy({label.name: label.threshold for label in labels if label.default})
    block = {name: _scaled(own[name], _BLOCKING_ODDS) for name in own if name != _NEVER_BLOCKED}
    match preset:
        case None:
            return default
        case Preset.STRICT:
            review = {name: _scaled(threshold, _STRICT_ODDS) for name, threshold in own.items()}
            return Policy(review, block, unmeasured="review")
        case Preset.CHATBOT:
            block = {name: block[name] for name in block if name in _BLOCKED_BY_A_GUARD}
            return Policy(own, block, unmeasured="review")
        case Preset.SWEARING:
            if missing := [name for name in ("obscene", "insult") if name not in default.review]:
                raise InputError(f"The preset swearing needs the label {missing[0]}, which this model lacks.")
            review = {name: threshold for name, threshold in default.review.items() if name != "obscene"}
            unless = {name: "obscene" for name in review if name in ("toxic", "severe_toxic")}
            return replace(default, review=review, unless=unless)


def preset_policy(labels: Sequence[Label], preset: Preset) -> Policy:
    """Return what a file of the preset reads as. An optional label that it leaves out keeps its threshold."""
    policy = starting_policy(labels, preset)
    optional = {label.name: label.threshold for label in labels if not label.default}
    return replace(
        policy, review=optional | policy.review, named=frozenset(policy.review), source=preset.value
    )


def _scaled(threshold: float, odds: float) -> float:
    """Multiply a threshold's odds. Rounding never takes it past where it began."""
    scaled = float(f"{odds * threshold / (odds * threshold + 1 - threshold):.3g}")
    return max(scaled, threshold) if odds > 1 else min(scaled, threshold)
