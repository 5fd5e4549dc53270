"""Everything that a model folder holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from comity.errors import ModelError
from comity.model.cascade import Band, Cascade, Link, Stage
from comity.model.labels import Label
from comity.model.passages import Reading
from comity.scorers.building import build_scorer
from comity.scorers.scorer import Part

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

    @property
    def thresholds(self) -> dict[str, float]:
        return {label.name: label.threshold for label in self.labels}

    def with_thresholds(self, thresholds: Mapping[str, float]) -> Self:
        labels = (replace(each, threshold=thresholds.get(each.name, each.threshold)) for each in self.labels)
        return replace(self, labels=tuple(labels))

    def cascade(
        self, mode: str = DEFAULT_MODE, *, stages: int | None = None, forced: bool = False
    ) -> Cascade:
        """Return a mode's cascade, or only its first `stages`. If `forced`, no stage but the last answers."""
        links = self.modes[mode][: None if stages is None else stages - 1]
        if forced:
            links = [Band(-1, 1)] * len(links)
        used = self.stages[: len(links) + 1]
        parts = self.parts[: sum(stage.scorers for stage in used)]
        try:
            return Cascade(
                used, [build_scorer(part, len(self.labels)) for part in parts], links, self.reading
            )
        except ModelError as error:
            raise ModelError(f"The model folder is damaged: {error}.") from error
