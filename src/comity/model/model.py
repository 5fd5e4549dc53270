"""Everything that a model folder holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

from comity.errors import ModelError
from comity.model.cascade import Cascade, Stage
from comity.model.labels import Label
from comity.model.reading import Reading
from comity.model.routing import Band, Link
from comity.scorers.added_label import AddedLabel
from comity.scorers.building import build_scorer
from comity.scorers.scorer import Part, Scorer

DEFAULT_MODE = "balanced"

Knots = list[tuple[float, float]]


@dataclass(frozen=True)
class Model:
    labels: tuple[Label, ...]  # In the order of the scores.
    parts: list[Part]  # The scorers of all stages, in order.
    stages: list[Stage]
    modes: dict[str, list[Link]]  # The links between the stages that each mode uses.
    training: dict[str, Any] = field(default_factory=dict)  # The recipe and the data, for the record.
    reading: Reading = field(default_factory=Reading)
    languages: tuple[str, ...] = ("en",)  # Those that it was trained and measured on, as BCP 47 tags.
    perspective_scale: dict[str, dict[str, Knots]] = field(default_factory=dict)  # By mode and label.
    added: list[Part] = field(default_factory=list)  # One scorer for each of the last labels.

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def _scorers(self) -> dict[int, Scorer]:
        """Those built so far. All of a model's cascades share them, with their tables and sessions."""
        return {}

    @property
    def thresholds(self) -> dict[str, float]:
        return {label.name: label.threshold for label in self.labels}

    def with_thresholds(self, thresholds: Mapping[str, float]) -> Self:
        labels = (replace(each, threshold=thresholds.get(each.name, each.threshold)) for each in self.labels)
        return replace(self, labels=tuple(labels))

    def without_added(self) -> Self:
        """Return the model with only the labels that its stages score."""
        return replace(self, labels=self.labels[: len(self.labels) - len(self.added)], added=[])

    def with_added(self, label: Label, part: Part) -> Self:
        """Return the model with one more label, or with a new scorer for one that was added before."""
        own = self.without_added().labels
        added = {old.name: (old, each) for old, each in zip(self.labels[len(own) :], self.added, strict=True)}
        labels, parts = zip(*(added | {label.name: (label, part)}).values(), strict=True)
        return replace(self, labels=own + labels, added=list(parts))

    def cascade(
        self, mode: str = DEFAULT_MODE, *, stages: int | None = None, forced: bool = False
    ) -> Cascade:
        """Return a mode's cascade, or only its first `stages`. If `forced`, no stage but the last answers."""
        links = self.modes[mode][: None if stages is None else stages - 1]
        if forced:
            links = [Band(-1, 1)] * len(links)
        used = self.stages[: len(links) + 1]
        try:
            scorers = list(map(self._scorer, range(sum(stage.scorers for stage in used))))
            added = list(map(self._scorer, range(len(self.parts), len(self.parts) + len(self.added))))
            return Cascade(used, scorers, links, self.reading, added)
        except ModelError as error:
            raise ModelError(f"The model folder is damaged: {error}.") from error

    def _scorer(self, index: int) -> Scorer:
        """The added labels' scorers are counted after those of the stages."""
        if index not in self._scorers:
            part, labels = [*self.parts, *self.added][index], len(self.labels) - len(self.added)
            self._scorers[index] = build_scorer(part, labels) if index < len(self.parts) else AddedLabel(part)
        return self._scorers[index]
