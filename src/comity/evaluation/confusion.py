"""The confusion matrix, for data in which each comment has one class."""

from dataclasses import dataclass

import numpy as np

from comity.evaluation.intervals import Flags
from comity.tables.labelled import Labelled
from comity.text.arrays import Floats

OTHER = "(other label)"
FLAGGED = "(flagged)"


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` comments of the class `classes[i]` were answered with `answers[j]`."""

    classes: list[str]
    answers: list[str]
    counts: list[list[int]]


def confusion(data: Labelled, labels: tuple[str, ...], scores: Floats, flagged: Flags) -> Confusion | None:
    """A model's answer is the class with the highest score among those that it flags, or else clean.

    If some of the model's `labels` are not classes, a last answer is for the comments that only those flag.
    """
    if data.clean_class is None:
        return None
    shared = data.shared_with(labels)
    answers = [data.clean_class, *shared] + [OTHER if shared else FLAGGED] * (len(shared) < len(labels))
    own = np.where(flagged, scores, -1)[:, list(shared.values())]
    answer = np.column_stack([own, np.full(len(own), -0.5)]).argmax(axis=1) + 1
    positive = data.targets >= 0.5
    truth = np.where(positive.any(axis=1), positive.argmax(axis=1) + 1, 0)
    known = positive.any(axis=1) | ~np.isnan(data.targets).any(axis=1)
    counts = np.zeros((1 + len(data.labels), len(answers)), int)
    np.add.at(counts, (truth[known], (answer * flagged.any(axis=1))[known]), 1)
    return Confusion([data.clean_class, *data.labels], answers, counts.tolist())
