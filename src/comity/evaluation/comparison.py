"""Several models on one labelled file, each judged on the labels that it shares with the file."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from comity.detector import Detector
from comity.errors import InputError
from comity.evaluation import metrics
from comity.evaluation.column import are_probabilities
from comity.evaluation.confusion import Confusion, confusion
from comity.evaluation.groups import GroupQuality, by_group, check_any, members
from comity.evaluation.intervals import RESAMPLES, Estimate, Flags
from comity.evaluation.metrics import Answers, Quality
from comity.tables.columns import listed
from comity.tables.labelled import ANY, Labelled, any_applies
from comity.text.arrays import Doubles, Floats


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
    model_id: str | None
    """None for another detector's stored scores."""
    columns: tuple[str, ...]
    """The file's labels that it was judged on."""
    thresholds: dict[str, float]
    quality: Quality
    labels: dict[str, Answers]
    """The keys are those of `quality.labels`."""
    toxic_or_clean: Answers
    notes: list[str]
    confusion: Confusion | None
    difference: Difference | None = None
    groups: dict[str, GroupQuality] | None = None
    """On the toxic-or-clean question."""


@dataclass(frozen=True)
class Comparison:
    data: Labelled
    """The comments that count: those with a known label, a weight above 0 and every stored score."""
    numbers: NDArray[np.intp]
    """Their places among all the file's comments, from 1."""
    skipped: int
    unscored: int
    """How many more were left out for lack of a stored score."""
    resamples: int
    models: list[Judged]


def compare(
    detectors: Mapping[str, Detector],
    data: Labelled,
    *,
    stored_thresholds: Mapping[str, float | None] | None = None,
    resamples: int = RESAMPLES,
) -> Comparison:
    """Measure each detector and each column of stored scores, and how it differs from the first."""
    counted = data.counted()
    rows = with_stored_scores(data, counted)
    skipped, data = len(data.texts) - len(counted), data.take(rows)
    weights, groups = data.weights, members(data.by)
    check_any(data.by, groups)
    models = [_judge(name, detector, data, resamples) for name, detector in detectors.items()]
    given = stored_thresholds or {}
    models += [_judge_stored(name, given.get(name), models[0], data, resamples) for name in data.scores]
    if groups:
        models = [replace(model, groups=by_group(model.toxic_or_clean, groups, weights)) for model in models]
    first, *others = models
    others = [replace(model, difference=_difference(model, first, weights, resamples)) for model in others]
    return Comparison(data, rows + 1, skipped, len(counted) - len(rows), resamples, [first, *others])


def _judge(name: str, detector: Detector, data: Labelled, resamples: int) -> Judged:
    verdicts = detector.verdicts(data.texts)
    thresholds = {label: line for label, line in detector.thresholds.items() if math.isfinite(line)}
    if not thresholds:
        raise InputError("The policy turns every label off, which leaves nothing to measure.")
    enabled = tuple(thresholds)
    columns = list(map(detector.labels.index, enabled))
    scores, flagged = verdicts.scores[:, columns], verdicts.labels[:, columns]
    shared, everything = data.shared_with(enabled), any_applies(data.targets)
    union = Answers(everything, scores.max(axis=1), np.any(flagged, axis=1))
    if shared:
        names, own = tuple(shared), list(shared.values())
        targets = data.targets[:, [data.labels.index(label) for label in shared]]
        answers = targets, scores[:, own], flagged[:, own]
        notes = _left_out(name, data.labels, enabled, shared)
        if data.clean_class is None:  # Toxic or clean is then over the shared labels that each row has.
            known = ~np.isnan(targets)
            top, verdict = (answers[1] * known).max(axis=1), np.any(answers[2] & known, axis=1)
            union = Answers(np.fmax.reduce(targets, axis=1), top, verdict)
        elif notes:
            notes = [
                f"{name}: toxic or clean counts all classes, and the other figures only {listed(names)}."
            ]
    else:
        names, notes = (ANY,), [_union_note(name, data.labels, enabled)]
        answers = everything[:, None], scores.max(axis=1, keepdims=True), union.flagged[:, None]
    if off := [label for label in detector.labels if label not in enabled]:
        notes.insert(0, f"{name}: the policy turns off {listed(off)}.")
    quality = metrics.measure(names, *answers, data.weights, resamples=resamples, toxic_or_clean=union)
    by_label = zip(names, answers[0].T, answers[1].T, answers[2].T, strict=True)
    labels = {label: Answers(truth, score, verdict) for label, truth, score, verdict in by_label}
    if undefined := [label for label, figures in quality.labels.items() if figures.auc.value is None]:
        notes.append(f"{name}: the means leave out {listed(undefined)}, for lack of one of the two classes.")
    judged_on = tuple(shared) if shared and data.clean_class is None else data.labels
    matrix = confusion(data, enabled, scores, flagged)
    return Judged(name, detector.model_id, judged_on, thresholds, quality, labels, union, notes, matrix)


def _judge_stored(
    name: str, threshold: float | None, first: Judged, data: Labelled, resamples: int
) -> Judged:
    """Measure another detector's scores on the first model's toxic-or-clean question."""
    scores = data.scores[name]
    line, note = stored_threshold(name, scores, threshold, first.toxic_or_clean.flagged)
    union = Answers(first.toxic_or_clean.targets, scores, scores >= line)
    label = next(iter(first.labels)) if len(first.columns) == 1 else ANY
    answers = union.targets[:, None], union.scores[:, None], union.flagged[:, None]
    quality = metrics.measure((label,), *answers, data.weights, resamples=resamples, toxic_or_clean=union)
    if len(first.columns) > 1:
        note += f" They are compared with whether any of {listed(first.columns)} applies."
    return Judged(name, None, first.columns, {label: line}, quality, {label: union}, union, [note], None)


def stored_threshold(name: str, scores: Doubles, given: float | None, flagged: Flags) -> tuple[float, str]:
    """Return the score from which another detector flags, and a note. `flagged` is by the first model."""
    line, reason = 0.5 if given is None else given, ""
    if given is None and not are_probabilities(scores):
        line = float(np.sort(scores)[-max(int(flagged.sum()), 1)])
        reason = ", to flag as many comments as the first model does, since they are not from 0 to 1"
    return line, f"{name}: stored scores, flagged from {line:g}{reason}."


def with_stored_scores(data: Labelled, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return those of the rows that have every stored score, so that all models are measured on the same."""
    for name, scores in data.scores.items():
        if not len(rows := rows[~np.isnan(scores[rows])]):
            raise InputError(f"No comment that counts has a score in the column {name!r}.")
    return rows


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


def _difference(model: Judged, first: Judged, weights: Doubles | None, resamples: int) -> Difference:
    def known_to_both(ours: Answers, theirs: Answers) -> Floats:
        return np.maximum(ours.targets, theirs.targets)

    def auc(ours: Sequence[Answers], theirs: Sequence[Answers]) -> Estimate:
        targets = np.column_stack([known_to_both(*pair) for pair in zip(ours, theirs, strict=True)])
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
        metrics.difference(
            "f1", known_to_both(ours, theirs)[:, None], verdicts, weights=weights, resamples=resamples
        ),
    )
