"""Cross-validating corrections, and keeping for each label only what the comments support."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from itertools import compress
from shlex import quote

import numpy as np
from numpy.typing import NDArray

from comity.adapting.correction import fit
from comity.adapting.examples import Examples, tempered
from comity.detector import Detector
from comity.errors import InputError
from comity.evaluation.intervals import Flags
from comity.evaluation.metrics import LabelQuality, measure
from comity.evaluation.regression import log_loss
from comity.model.logits import log_odds
from comity.model.model import DEFAULT_MODE, Model
from comity.tables.columns import listed
from comity.tables.labelled import Labelled, any_applies
from comity.tables.labelled.choosing import names_a_verdict
from comity.text.arrays import Floats

FOLDS = 5
LEAST_OF_A_CLASS = 10
MOST_COMMENTS = 20_000
_ONE_SIDED_95 = 1.645
_LEAST_AUC = 0.55


class Change(StrEnum):
    WORDS = "words"
    SHIFT = "shift"
    LEARNED = "learned"  # A label that is added to the model.
    NONE = "none"


@dataclass(frozen=True)
class Outcome:
    """What became of one label. Both figures are weighted, and `after` is cross-validated."""

    change: Change
    before: LabelQuality
    after: LabelQuality

    @property
    def predictable(self) -> bool:
        """Whether the comments' texts tell the label, beyond chance."""
        return (self.after.auc.low or 0) > _LEAST_AUC


@dataclass(frozen=True)
class Adapted:
    model: Model
    rows: int
    outcomes: dict[str, Outcome]
    notes: list[str]
    flagged: dict[str, tuple[bool, bool]] = field(default_factory=dict)
    """Whether any label applies to each text: before, and cross-validated, after."""

    @property
    def changed(self) -> bool:
        """Whether the comments supported any change. If not, there is nothing to save."""
        return any(outcome.change is not Change.NONE for outcome in self.outcomes.values())


def adapt(
    model: Model,
    data: Labelled,
    *,
    mode: str = DEFAULT_MODE,
    all_labels: bool = False,
    implied: Collection[str] = (),
    threads: int | None = None,
) -> Adapted:
    """Fit a model to labelled comments. The result has one mode, the default, which is the model's `mode`.

    Labels that the comments lack are not corrected; with `all_labels`, the notes cover the optional ones too.
    For a sample that is not random, give each comment the inverse of its chance of being drawn as its weight.

    The targets of an `implied` label partly repeat the model's own verdicts, so a better ranking of them
    proves nothing. Such a label changes only if its verdicts get better.
    """
    model, labels = in_mode(model, mode), tuple(model.thresholds)
    data, originals = counted(data)
    targets, notes = _targets(labels, data, originals)
    given = np.asarray(~np.isnan(targets).all(axis=0))
    weights = np.ones(len(targets)) if data.weights is None else data.weights / data.weights.mean()
    detector = Detector(model, DEFAULT_MODE, threads, all_labels=True)
    before = detector.predict_proba(data.texts)
    examples = Examples.of(model, data.texts, before, targets, weights, detector.threads)
    folds = folds_of(originals, targets)

    def corrected(changes: tuple[Change, ...], rows: Flags) -> Model:
        shifted, worded = np.array([(each is not Change.NONE, each is Change.WORDS) for each in changes]).T
        return fit(examples, rows, shifted, worded).applied_to(model) if shifted.any() else model

    @cache
    def cross_validated(changes: tuple[Change, ...]) -> tuple[Floats, list[LabelQuality]]:
        """Score each fold with the whole model, as it would be saved had it been fitted on the others."""
        scores = before.copy()
        for held in (folds == fold for fold in range(FOLDS) if set(changes) != {Change.NONE}):
            trial = Detector(corrected(changes, ~held), DEFAULT_MODE, threads, all_labels=True)
            scores[held] = trial.predict_proba(compress(data.texts, held))
        quality = measure(labels, targets, scores, list(model.thresholds.values()), weights)
        return scores, list(quality.labels.values())

    changes = (Change.NONE,) * len(labels)
    _, old = cross_validated(changes)
    for change in (Change.WORDS, Change.SHIFT):
        trial = tuple(
            change if has and now is Change.NONE else now for has, now in zip(given, changes, strict=True)
        )
        scores, new = cross_validated(trial)
        convincing = _convincing(scores, before, examples, originals)
        better = [
            _improves(old[i], new[i], by_rank=change is Change.WORDS and label not in implied)
            for i, label in enumerate(labels)
        ]
        changes = tuple(trial[i] if convincing[i] and better[i] else changes[i] for i in range(len(labels)))
    after, new = cross_validated(changes)
    outcomes = {labels[i]: Outcome(changes[i], old[i], new[i]) for i in np.flatnonzero(given)}
    watched = ~given & [all_labels or label.default for label in model.labels]
    notes += _mostly_mistakes(outcomes) + _still_flagged(
        model, before[any_applies(data.targets) < 0.5], watched
    )
    thresholds = np.array(list(model.thresholds.values()), np.float32)
    verdicts = np.any(np.stack([before, after], axis=1) >= thresholds, axis=2)
    flagged = dict(zip(data.texts, map(tuple, verdicts.tolist()), strict=True))
    return Adapted(corrected(changes, np.ones(len(targets), bool)), len(targets), outcomes, notes, flagged)


def counted(data: Labelled) -> tuple[Labelled, NDArray[np.intp]]:
    """Return the rows that count, and a number for each that it shares with its copies.

    Copies of a comment count as one example, and stay in one fold.
    """
    data = data.take(data.counted())
    if len(data.texts) > MOST_COMMENTS:
        raise InputError(
            f"Adapting takes up to {MOST_COMMENTS:,} labelled comments, not {len(data.texts):,}. "
            "Give it a sample, or train a model on them all with `comity train`."
        )
    numbers: dict[str, int] = {}
    return data, np.array([numbers.setdefault(text.strip().casefold(), len(numbers)) for text in data.texts])


def in_mode(model: Model, mode: str) -> Model:
    scale = {DEFAULT_MODE: model.perspective_scale[mode]} if mode in model.perspective_scale else {}
    return replace(model, modes={DEFAULT_MODE: model.modes[mode]}, perspective_scale=scale)


def _targets(
    labels: tuple[str, ...], data: Labelled, originals: NDArray[np.intp]
) -> tuple[Floats, list[str]]:
    """Lay the data's labels out as the model's, leaving unknown those with too few examples."""
    targets, shared, notes = data.targets_for(labels), data.shared_with(labels), []
    names = {place: name for name, place in shared.items()}
    general = labels.index("toxic") if "toxic" in labels else 0 if len(labels) == 1 else None
    others = [name for name in data.labels if name not in shared]
    # One column of decisions, or a class for each comment, says whether a comment is toxic.
    decides = data.clean_class is not None or (not shared and 1 in (len(data.labels), len(labels)))
    if decides and not shared and data.clean_class is None and len(data.labels) == 1:
        _check_verdict(data.labels[0], labels[general or 0])
    if general is not None and decides and (others or general not in names):
        targets[:, general], names[general] = any_applies(data.targets), labels[general]
        subject = "Any of" if len(data.labels) > 1 else "The class" if data.clean_class else "The column"
        notes.append(f"{subject} {listed(data.labels)} is taken as {labels[general]!r}.")
    elif not shared:
        raise InputError(
            f"None of the labels {listed(data.labels)} is one of the model's, which are {listed(labels)}. "
            "Match them with --label-map, or add one to the model with --new-label."
        )
    elif others:
        notes.append(f"The model does not score {listed(others)}; --new-label adds a label.")

    lacks = {place: lacking(name, targets[:, place], originals) for place, name in names.items()}
    lacks = {place: lack for place, lack in lacks.items() if lack}
    if len(lacks) == len(names):
        raise too_few(lacks.values())
    targets[:, list(lacks)] = np.nan
    return targets, notes + [f"Not adapted. {_needs(lacks.values())}"] * bool(lacks)


def _check_verdict(column: str, general: str) -> None:
    """A lone column such as `spam` would spoil the model if it were taken as `toxic`."""
    if not names_a_verdict(column):
        raise InputError(
            f"What does the column {column!r} mean? To add it to the model as a label of its own, give "
            f"--new-label {quote(column)}. If it says whether a comment is toxic, give "
            f"--label-map {quote(f'{column}={general}')}."
        )


def lacking(name: str, targets: Floats, originals: NDArray[np.intp]) -> str:
    """Say what a label has, if that is too few examples."""
    yes, no = (len(np.unique(originals[rows])) for rows in (targets >= 0.5, targets < 0.5))
    return f"{name!r} has {yes:,} and {no:,}" if min(yes, no) < LEAST_OF_A_CLASS else ""


def too_few(lacks: Iterable[str]) -> InputError:
    return InputError(f"Too few examples. {_needs(lacks)} Label more; a few hundred in all works well.")


def _needs(lacks: Iterable[str]) -> str:
    return (
        f"A label needs at least {LEAST_OF_A_CLASS} different comments that it applies to and "
        f"{LEAST_OF_A_CLASS} that it does not, but {', '.join(lacks)}."
    )


def folds_of(originals: NDArray[np.intp], targets: Floats) -> NDArray[np.intp]:
    """Return each comment's fold, stratified by the labels."""
    _, firsts = np.unique(originals, return_index=True)
    order = np.lexsort([np.random.default_rng(0).random(len(firsts)), *(targets[firsts] >= 0.5).T])
    return (np.argsort(order) % FOLDS)[originals]


def _convincing(
    scores: Floats, before: Floats, examples: Examples, originals: NDArray[np.intp]
) -> list[bool]:
    """For each label, whether the scores beat the model's in log loss, and chance in AUC, beyond the noise.

    Log loss alone would also fall on random labels, since the correction makes the scores less extreme.
    """
    targets = np.nan_to_num(examples.targets)
    gains = tempered(examples.weights) * (
        log_loss(log_odds(before), targets) - log_loss(log_odds(scores), targets)
    )
    by_original = [np.bincount(originals, column) for column in gains.T]
    return [
        gain.mean() > _ONE_SIDED_95 * gain.std() / np.sqrt(len(gain)) and ranked
        for gain, ranked in zip(by_original, beats_chance(scores, examples.targets, originals), strict=True)
    ]


def beats_chance(scores: NDArray[np.floating], targets: Floats, originals: NDArray[np.intp]) -> list[bool]:
    """For each label, whether the AUC on distinct comments is clearly above chance."""
    _, firsts = np.unique(originals, return_index=True)
    distinct = measure(list(map(str, range(targets.shape[1]))), targets[firsts], scores[firsts], 0.5)
    return [(quality.auc.low or 0) > _LEAST_AUC for quality in distinct.labels.values()]


def _improves(before: LabelQuality, after: LabelQuality, by_rank: bool) -> bool:
    """Compare by AUC and then F1, or by F1 alone."""
    old, new = (((q.auc.value or 0) * by_rank, q.f1.value or 0) for q in (before, after))
    return new > old


def _mostly_mistakes(outcomes: dict[str, Outcome]) -> list[str]:
    """Warn of comments that were picked for being misjudged, as feedback often is."""
    labels = [label for label, found in outcomes.items() if (found.before.auc.value or 0) < _LEAST_AUC]
    if not labels:
        return []
    return [
        f"For {listed(labels)}, the model did no better than chance on these comments. If they are mostly "
        "its mistakes, neither the figures nor the line that it learns hold for your other comments. Add "
        "some that it got right, or set the line with `comity thresholds` on a random sample."
    ]


def _still_flagged(model: Model, clean_scores: Floats, watched: Flags) -> list[str]:
    """Warn of labels that were not adapted and flag what the community allows."""
    flagged = (clean_scores >= np.array(list(model.thresholds.values()), np.float32)) & watched
    if not flagged.any():
        return []
    counts = zip(model.thresholds, flagged.sum(axis=0), strict=True)
    return [
        f"Labels that were not adapted flag {flagged.any(axis=1).sum():,} of your {len(flagged):,} clean "
        f"comments ({', '.join(f'{label} {number:,}' for label, number in counts if number)}). "
        "A policy can raise their thresholds or turn them off."
    ]
