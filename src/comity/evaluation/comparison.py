"""Several models on one labelled file, each judged on the labels that it shares with the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from comity.detector import Detector
from comity.errors import InputError
from comity.evaluation import metrics
from comity.evaluation.metrics import Estimate, Quality
from comity.tables.columns import listed, matching
from comity.tables.labelled import ANY, Labelled


@dataclass(frozen=True)
class Answers:
    """A model's answers to one yes-or-no question, with an entry per comment."""

    targets: NDArray[np.float32]
    scores: NDArray[np.float32]
    flagged: NDArray[np.bool_]


@dataclass(frozen=True)
class Difference:
    """A model's figures minus the first model's. None where the two were judged on different labels."""

    mean_auc: Estimate | None
    toxic_or_clean_auc: Estimate | None
    toxic_or_clean_f1: Estimate | None


@dataclass(frozen=True)
class Judged:
    """One model, measured."""

    name: str
    columns: tuple[str, ...]
    """The file's labels that it was judged on."""
    thresholds: dict[str, float]
    quality: Quality
    labels: dict[str, Answers]
    """The keys are those of `quality.labels`."""
    toxic_or_clean: Answers
    notes: list[str]
    difference: Difference | None = None


@dataclass(frozen=True)
class Comparison:
    data: Labelled
    """The comments that count: those with a known label and a weight above 0."""
    numbers: NDArray[np.intp]
    """Their places among all the file's comments, from 1."""
    skipped: int
    resamples: int
    models: list[Judged]


def compare(
    detectors: Mapping[str, Detector], data: Labelled, *, resamples: int = metrics.RESAMPLES
) -> Comparison:
    """Score the comments with each detector, measure it, and measure how it differs from the first."""
    counts = ~np.isnan(data.targets).all(axis=1)
    if data.weights is not None:
        counts &= data.weights > 0
    rows = np.flatnonzero(counts)
    if not len(rows):
        raise InputError(
            f"No comment has both a known label and a weight above 0. The labels are {listed(data.labels)}, "
            "and blank or -1 means unknown."
        )
    weights = None if data.weights is None else data.weights[rows]
    data = replace(data, texts=[data.texts[row] for row in rows], targets=data.targets[rows], weights=weights)
    first, *others = [_judge(name, detector, data, resamples) for name, detector in detectors.items()]
    others = [replace(model, difference=_difference(model, first, weights, resamples)) for model in others]
    return Comparison(data, rows + 1, int(np.sum(~counts)), resamples, [first, *others])


def _judge(name: str, detector: Detector, data: Labelled, resamples: int) -> Judged:
    scores = detector.predict_proba(data.texts)
    thresholds = np.array(list(detector.thresholds.values()), np.float32)
    shared = {label: found[0] for label in data.labels if (found := matching(detector.labels, label))}
    if shared:
        names, own = tuple(shared), list(shared.values())
        targets = data.targets[:, [data.labels.index(label) for label in shared]]
        scores, thresholds = scores[:, own], thresholds[own]
        notes = _left_out(name, data.labels, detector.labels, shared)
    else:
        # Each of the model's labels stands for "any label applies", and only their union is reported.
        names = detector.labels
        targets = np.broadcast_to(_any_applies(data.targets)[:, None], scores.shape)
        notes = [_union_note(name, data.labels, detector.labels)]
    quality = metrics.measure(names, targets, scores, thresholds, data.weights, resamples=resamples)
    known, flagged = ~np.isnan(targets), scores >= thresholds
    union = Answers(_any_applies(targets), (scores * known).max(axis=1), np.any(flagged & known, axis=1))
    if shared:
        labels = {label: Answers(targets[:, i], scores[:, i], flagged[:, i]) for i, label in enumerate(names)}
    else:
        labels, quality = {ANY: union}, _union_only(quality)
    if undefined := [label for label, figures in quality.labels.items() if figures.auc.value is None]:
        notes.append(f"{name}: the means leave out {listed(undefined)}, for lack of one of the two classes.")
    return Judged(name, tuple(shared or data.labels), detector.thresholds, quality, labels, union, notes)


def _any_applies(targets: NDArray[np.float32]) -> NDArray[np.float32]:
    """The highest known target of each row, or NaN for a row with none."""
    highest: NDArray[np.float32] = np.fmax.reduce(targets, axis=1)
    return highest


def _union_only(quality: Quality) -> Quality:
    union = quality.toxic_or_clean
    return replace(
        quality,
        mean_auc=union.auc,
        mean_average_precision=union.average_precision,
        mean_f1=union.f1,
        mean_calibration_error=union.calibration_error,
        cell_accuracy=union.accuracy,
        labels={ANY: union},
    )


def _left_out(
    name: str, of_file: Sequence[str], of_model: Sequence[str], shared: dict[str, int]
) -> list[str]:
    notes = []
    if unscored := [label for label in of_file if label not in shared]:
        notes.append(f"{name}: no figure counts {listed(unscored)}, which the model does not score.")
    if unlabelled := [label for index, label in enumerate(of_model) if index not in shared.values()]:
        notes.append(f"{name}: no figure counts {listed(unlabelled)}, for which there are no labels.")
    return notes


def _union_note(name: str, of_file: Sequence[str], of_model: Sequence[str]) -> str:
    subject = "its one score" if of_model == (ANY,) else "it shares no label with the file, so its top score"
    return (
        f"{name}: {subject} is compared with whether any of {listed(of_file)} applies. "
        "Its means are of that one question."
    )


def _difference(
    model: Judged, first: Judged, weights: NDArray[np.float64] | None, resamples: int
) -> Difference:
    def auc(ours: Sequence[Answers], theirs: Sequence[Answers]) -> Estimate:
        targets = np.column_stack([answers.targets for answers in ours])
        one, other = (np.column_stack([answers.scores for answers in side]) for side in (ours, theirs))
        return metrics.difference("auc", targets, (one, other), weights=weights, resamples=resamples)

    if model.columns != first.columns:
        return Difference(None, None, None)
    ours, theirs = model.toxic_or_clean, first.toxic_or_clean
    verdicts = ours.flagged[:, None], theirs.flagged[:, None]
    same_labels = list(model.labels) == list(first.labels)
    return Difference(
        auc(list(model.labels.values()), list(first.labels.values())) if same_labels else None,
        auc([ours], [theirs]),
        metrics.difference("f1", ours.targets[:, None], verdicts, weights=weights, resamples=resamples),
    )
