"""Perspective's names for a model's labels."""

from collections.abc import Sequence

from comity.model.labels import Label


class Attributes:
    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = {name: label.name for label in labels for name in label.perspective}
        self._labels |= {f"{name}_EXPERIMENTAL": label for name, label in self._labels.items()}

    def label_of(self, attribute: str) -> str | None:
        """Return the label that answers for an attribute, which may carry a version, as in TOXICITY@6."""
        name, at, version = attribute.partition("@")
        return self._labels.get(name) if not at or (version.isdigit() and len(version) <= 4) else None
