"""Adapting as a whole: correcting a model's own labels, and learning those that are added to it."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from comity.adapting import validation
from comity.adapting.examples import tempered
from comity.adapting.new_label import Learner, Tokens, calibrated, calibration
from comity.adapting.validation import Adapted, Change, Outcome
from comity.errors import InputError
from comity.evaluation.metrics import measure
from comity.evaluation.regression import sigmoid
from comity.model.labels import STANDARD, Label
from comity.model.model import DEFAULT_MODE, Model
from comity.scorers.added_label import AddedLabel
from comity.tables.columns import matching
from comity.tables.labelled import ANY, Labelled
from comity.text.batch import Batch

_LONGEST_NAME = 50
_RESERVED = (ANY, "text", "flagged", "action", "rule", "stage", "labels", "weight", "language")


def learn(
    model: Model,
    data: Labelled,
    *,
    new_labels: Sequence[str] = (),
    mode: str = DEFAULT_MODE,
    all_labels: bool = False,
    implied: Collection[str] = (),
    threads: int | None = None,
) -> Adapted:
    """Fit a model to labelled comments, as `validation.adapt` does, and give it `new_labels`.

    A label that was added before is learned afresh if the data has it, and replaced if that is better. One
    that the data does not support has the change `NONE`, or a note if it has too few examples.
    """
    own = model.without_added()
    for name in new_labels:
        check_name(name, own)
    earlier = model.labels[len(own.labels) :]
    fresh = [name for name in new_labels if not matching([label.name for label in earlier], name)]
    added = [*earlier, *(STANDARD.get(name, Label(name)) for name in fresh)]
    columns = data.shared_with(tuple(label.name for label in added))
    others = [name for name in data.labels if name not in columns]

    adapted = Adapted(validation.in_mode(own, mode), len(data.counted()), {}, [])
    if others:
        try:
            rest = _only(data, others)
            adapted = validation.adapt(
                own, rest, mode=mode, all_labels=all_labels, implied=implied, threads=threads
            )
        except InputError as error:
            if not columns:
                raise
            adapted.notes.append(str(error))
    for label, part in zip(earlier, model.added, strict=True):
        adapted = replace(adapted, model=adapted.model.with_added(label, part))
    for column, place in columns.items():
        try:
            adapted = _with_label(adapted, replace(added[place], default=True), _only(data, [column]))
        except InputError as error:
            if len(data.labels) == 1:
                raise
            adapted.notes.append(str(error))
    return adapted


def check_name(name: str, model: Model) -> None:
    """Refuse a name that cannot be that of a new label of this model."""
    if matching(tuple(model.without_added().thresholds), name):
        raise InputError(f"The model has the label {name!r} already. To adapt it, leave out --new-label.")
    plain = 0 < len(name) <= _LONGEST_NAME and name[0].isalnum() and name[-1].isalnum()
    if not plain or not all(each.isalnum() or each in "_- " for each in name) or matching(_RESERVED, name):
        raise InputError(
            f"{name!r} cannot name a label. Use up to {_LONGEST_NAME} letters, digits, spaces, hyphens and "
            f"underscores, and none of these: {', '.join(_RESERVED)}. --label-map renames a column."
        )


def _only(data: Labelled, labels: list[str]) -> Labelled:
    return replace(data, labels=tuple(labels), targets=data.targets[:, list(map(data.labels.index, labels))])


def _with_label(adapted: Adapted, label: Label, data: Labelled) -> Adapted:
    data = data.take(np.flatnonzero([bool(text.strip()) for text in data.texts]))
    data, originals = validation.counted(data)
    if lack := validation.lacking(label.name, data.targets[:, 0], originals):
        raise validation.too_few([lack])
    model, comments, targets = adapted.model, Batch.of(data.texts), data.targets[:, 0]
    weights = np.ones(len(targets)) if data.weights is None else data.weights / data.weights.mean()
    copies = np.bincount(originals)[originals]
    learner = Learner(Tokens.of(model), comments, targets, tempered((weights / copies)[:, None])[:, 0])
    logits = learner.held_out_logits(validation.folds_of(originals, data.targets))
    slope, bias = calibration(logits, targets, weights)

    parts = dict(zip(list(model.thresholds)[len(model.without_added().labels) :], model.added, strict=True))
    earlier = parts.get(label.name)
    old = (
        sigmoid(AddedLabel(earlier).logits(comments).astype(float))
        if earlier
        else np.zeros((len(targets), 1))
    )
    new = sigmoid(slope * logits + bias)[:, None]
    before, after = (
        measure([label.name], data.targets, each, label.threshold, weights).labels[label.name]
        for each in (old, new)
    )
    # Before calibration, which would turn a ranking that is worse than chance into a flat one.
    (learnable,) = validation.beats_chance(sigmoid(logits)[:, None], data.targets, originals)
    if learnable and (after.auc.value or 0) > (before.auc.value or 0):
        part = calibrated(learner.fit(np.ones(len(targets), bool)), slope, bias)
        model, outcome = model.with_added(label, part), Outcome(Change.LEARNED, before, after)
    else:
        outcome = Outcome(Change.NONE, before, before)
    return replace(adapted, model=model, outcomes=adapted.outcomes | {label.name: outcome})
