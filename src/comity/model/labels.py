"""Labels: their thresholds, whether they are on by default, and their names in other protocols."""

from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Label:
    name: str
    threshold: float = 0.5
    """The score from which the label applies."""
    default: bool = True
    """False for a label that is scored only when asked for, by `all_labels` or a policy."""
    perspective: tuple[str, ...] = ()
    """The attributes of the Perspective API that it answers, with the usual one first."""
    openai: tuple[str, ...] = ()
    """The categories of OpenAI's moderation protocol that it sets. The server derives a few more."""


STANDARD = {
    label.name: label
    for label in (
        Label("toxic", perspective=("TOXICITY", "TOXICITY_FAST"), openai=("harassment",)),
        Label("severe_toxic", perspective=("SEVERE_TOXICITY",), openai=("harassment",)),
        Label("obscene", perspective=("PROFANITY",)),
        Label("threat", perspective=("THREAT",), openai=("harassment", "harassment/threatening", "violence")),
        Label("insult", perspective=("INSULT",), openai=("harassment",)),
        Label("identity_hate", perspective=("IDENTITY_ATTACK", "IDENTITY_HATE"), openai=("hate",)),
        Label("sexual", default=False, perspective=("SEXUALLY_EXPLICIT",), openai=("sexual",)),
        Label("self_harm", default=False, openai=("self-harm",)),
    )
}
"""The bundled model's labels. Any model's label with one of these names gets the same protocol names."""

JIGSAW_LABELS = tuple(name for name, label in STANDARD.items() if label.default)


def labels_of(thresholds: Mapping[str, float], optional: tuple[str, ...] = ()) -> tuple[Label, ...]:
    """Return a label for each threshold. All are on by default but those that `optional` names."""
    return tuple(
        replace(STANDARD.get(name, Label(name)), threshold=threshold, default=name not in optional)
        for name, threshold in thresholds.items()
    )
