"""Labelled comments in memory."""

from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.tables.columns import listed, matching
from comity.text.arrays import Doubles, Floats

ANY = "any"
"""The one label of a toxic-or-clean model."""


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    labels: tuple[str, ...]
    targets: Floats
    """A row per text and a column per label: from 0 to 1, or NaN where the label is unknown."""
    weights: Doubles | None
    groups: list[str] | None = None
    """Each text's value in the `group_column`."""
    clean_class: str | None = None
    """Set if each text has one class. The labels are then the other classes."""
    columns: tuple[str, ...] = ()
    """The file's columns that the labels came from."""
    labels_file: Path | None = None
    notes: tuple[str, ...] = ()
    """Which columns were taken and which were left out, for the user."""
    by: dict[str, list[str]] = field(default_factory=dict)
    """For each column of groups, the name of each text's group, which is "" for none."""
    scores: dict[str, Doubles] = field(default_factory=dict)
    """Other detectors' stored scores, by column, with NaN where there is none."""

    def take(self, rows: NDArray[np.intp]) -> Self:
        return replace(
            self,
            texts=[self.texts[row] for row in rows],
            targets=self.targets[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else [self.groups[row] for row in rows],
            by={column: [names[row] for row in rows] for column, names in self.by.items()},
            scores={column: scores[rows] for column, scores in self.scores.items()},
        )

    def counted(self) -> NDArray[np.intp]:
        """Return the rows that have a known label and a weight above 0."""
        counts = ~np.isnan(self.targets).all(axis=1)
        if self.weights is not None:
            counts &= self.weights > 0
        if not counts.any():
            raise InputError(
                "No comment has both a known label and a weight above 0. "
                f"The labels are {listed(self.labels)}, and blank or -1 means unknown."
            )
        return np.flatnonzero(counts)

    def filled_columns(self) -> list[str]:
        """Return the label columns, less any that is blank throughout."""
        blank = list(compress(self.labels, np.all(np.isnan(self.targets), axis=0)))
        return [column for column in self.columns if column not in blank] or list(self.columns)

    def shared_with(self, labels: tuple[str, ...]) -> dict[str, int]:
        """For each of the data's labels that is among `labels`, its place there."""
        return {name: found[0] for name in self.labels if (found := matching(labels, name))}

    def targets_for(self, labels: tuple[str, ...]) -> Floats:
        """Return the targets with a column for each of a model's labels. Those that the data lacks are NaN.

        A model's labels overlap unless they are the data's own classes: a threat is `toxic` too. So a comment
        of one class says nothing about the model's other labels.
        """
        shared, targets = self.shared_with(labels), self.targets
        if self.clean_class is not None and not len(shared) == len(labels) == len(self.labels):
            targets = np.where(targets < targets.max(axis=1, keepdims=True), np.nan, targets)
        laid_out = np.full((len(self.texts), len(labels)), np.nan, np.float32)
        laid_out[:, list(shared.values())] = targets[:, list(map(self.labels.index, shared))]
        return laid_out


def any_applies(targets: Floats | Doubles) -> NDArray[Any]:
    """Return each row's highest target. It is unknown if no label applies and one is unknown.

    A label that is unknown in every row does not count.
    """
    unknown = np.isnan(targets)
    highest = np.fmax.reduce(targets, axis=1, initial=np.nan)
    return np.where(unknown[:, ~unknown.all(axis=0)].any(axis=1) & ~(highest >= 0.5), np.nan, highest)
