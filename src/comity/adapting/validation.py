"""Cross-validating corrections, and keeping for each label only what the comments support."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from comity.adapting.correction import Lessons, count, fit
from comity.adapting.regression import log_loss
from comity.detector import Detector
from comity.errors import InputError
from comity.evaluation.intervals import Floats
from comity.evaluation.metrics import LabelQuality, measure
from comity.model.model import DEFAULT_MODE, Model
from comity.tables.columns import listed, matching
from comity.tables.labelled import Labelled

FOLDS = 5
LEAST_OF_A_CLASS = 10
MOST_COMMENTS = 20_000
_ONE_SIDED_95 = 1.645
_LEAST_AUC = 0.55


class Change(StrEnum):
    WORDS = "words"
    SHIFT = "shift"
    NONE = "none"


@dataclass(frozen=True)
class Outcome:
    """What became of one label. `after` is cross-validated, and is `before` where nothing changed."""

    change: Change
    before: LabelQuality
    after: LabelQuality


@dataclass(frozen=True)
class Adapted:
    model: Model
    rows: int
    outcomes: dict[str, Outcome]
    notes: list[str]


def adapt(model: Model, data: Labelled, *, threads: int | None = None) -> Adapted:
    """Fit a model's default mode to labelled comments. Labels that the comments lack are not corrected."""
    data, labels = data.take(data.counted()), tuple(model.thresholds)
    if len(data.texts) > MOST_COMMENTS:
        raise InputError(
            f"Adapting takes up to {MOST_COMMENTS:,} labelled comments, not {len(data.texts):,}. "
            "Give it a sample, or train a model on them all with `comity train`."
        )
    # Copies of a comment are one piece of evidence, and stay in one fold.
    numbers: dict[str, int] = {}
    originals = np.array([numbers.setdefault(text.strip().casefold(), len(numbers)) for text in data.texts])
    targets, notes = _targets(labels, data, originals)
    given = np.ones(len(targets)) if data.weights is None else data.weights / data.weights.mean()
    before = Detector(model, DEFAULT_MODE, threads).predict_proba(data.texts)
    counts = count(data.texts)
    has_words = np.bincount(counts.rows, minlength=len(targets)) > 0  # The others always score 0.
    lessons = Lessons(counts, _logits(before), targets, (given * has_words)[:, None] * ~np.isnan(targets))
    folds = _folds(originals, targets)

    def qualities(scores: NDArray[np.float32]) -> dict[str, LabelQuality]:
        return measure(labels, targets, scores, list(model.thresholds.values()), given).labels

    outcomes = {label: Outcome(Change.NONE, q, q) for label, q in qualities(before).items() if q.rows}
    for change in (Change.WORDS, Change.SHIFT):
        if not (unchanged := [label for label, found in outcomes.items() if found.change is Change.NONE]):
            break
        scores = np.empty_like(before)
        for held in (folds == fold for fold in range(FOLDS)):
            trial = fit(lessons, ~held, worded=change is Change.WORDS).applied_to(model)
            scores[held] = Detector(trial, DEFAULT_MODE, threads).predict_proba(compress(data.texts, held))
        after, convincing = qualities(scores), _convincing(scores, lessons, originals)
        for label in unchanged:
            outcome = Outcome(change, outcomes[label].before, after[label])
            if convincing[labels.index(label)] and _improves(outcome):
                outcomes[label] = outcome

    changes = np.array([outcomes[label].change if label in outcomes else Change.NONE for label in labels])
    for change in (Change.SHIFT, Change.WORDS):
        if change in changes:
            correction = fit(lessons, np.ones(len(targets), bool), worded=change is Change.WORDS)
            model = correction.of_labels(changes == change).applied_to(model)
    notes += _mostly_mistakes(outcomes) + _still_flagged(model, before, targets)
    return Adapted(model, len(targets), outcomes, notes)


def _targets(
    labels: tuple[str, ...], data: Labelled, originals: NDArray[np.intp]
) -> tuple[NDArray[np.float32], list[str]]:
    """Lay the data's labels out as the model's, leaving unknown those with too few examples."""
    places = {name: found[0] for name in data.labels if (found := matching(labels, name))}
    notes = []
    if not places and len(data.labels) == 1 and (len(labels) == 1 or "toxic" in labels):
        places = {data.labels[0]: labels.index("toxic") if "toxic" in labels else 0}
        notes.append(f"The column {listed(data.labels)} is taken as {labels[places[data.labels[0]]]!r}.")
    elif not places:
        raise InputError(
            f"None of the labels {listed(data.labels)} is one of the model's, which are {listed(labels)}. "
            "Rename a column, or name with --labels the one that says whether a comment is toxic."
        )
    elif others := [name for name in data.labels if name not in places]:
        notes.append(f"The model does not score {listed(others)}; `comity train` can learn new labels.")

    targets, lacking = np.full((len(data.texts), len(labels)), np.nan, np.float32), []
    for name, place in places.items():
        column = data.targets[:, data.labels.index(name)]
        yes, no = (len(np.unique(originals[rows])) for rows in (column >= 0.5, column < 0.5))
        if min(yes, no) >= LEAST_OF_A_CLASS:
            targets[:, place] = column
        else:
            lacking.append(f"{name!r} has {yes:,} and {no:,}")
    needs = (
        f"A label needs at least {LEAST_OF_A_CLASS} different comments that it applies to and "
        f"{LEAST_OF_A_CLASS} that it does not, but {', '.join(lacking)}."
    )
    if len(lacking) == len(places):
        raise InputError(f"Too few examples. {needs} Label more; a few hundred in all works well.")
    return targets, notes + [f"Not adapted. {needs}"] * bool(lacking)


def _folds(originals: NDArray[np.intp], targets: NDArray[np.float32]) -> NDArray[np.intp]:
    """Deal the comments out like cards, sorted by their labels so that each fold gets its share."""
    _, firsts = np.unique(originals, return_index=True)
    order = np.lexsort([np.random.default_rng(0).random(len(firsts)), *(targets[firsts] >= 0.5).T])
    return (np.argsort(order) % FOLDS)[originals]


def _logits(scores: NDArray[np.float32]) -> Floats:
    inside = np.clip(scores.astype(np.float64), 1e-7, 1 - 1e-7)
    return np.log(inside / (1 - inside))


def _convincing(scores: NDArray[np.float32], lessons: Lessons, originals: NDArray[np.intp]) -> list[bool]:
    """For each label, whether the scores beat the model's in log loss, and chance in AUC, beyond the noise.

    Log loss alone would fall on labels that are noise, as the model learned to doubt itself.
    """
    targets = np.nan_to_num(lessons.targets)
    gains = lessons.weights * (log_loss(lessons.logits, targets) - log_loss(_logits(scores), targets))
    by_original = [np.bincount(originals, column) for column in gains.T]
    _, firsts = np.unique(originals, return_index=True)
    distinct = measure(list(map(str, range(len(by_original)))), lessons.targets[firsts], scores[firsts], 0.5)
    return [
        gain.mean() > _ONE_SIDED_95 * gain.std() / np.sqrt(len(gain)) and (quality.auc.low or 0) > _LEAST_AUC
        for gain, quality in zip(by_original, distinct.labels.values(), strict=True)
    ]


def _improves(outcome: Outcome) -> bool:
    ranks = outcome.change is Change.WORDS  # A shift changes verdicts only.
    old, new = (((q.auc.value or 0) * ranks, q.f1.value or 0) for q in (outcome.before, outcome.after))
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


def _still_flagged(model: Model, scores: NDArray[np.float32], targets: NDArray[np.float32]) -> list[str]:
    """Warn of labels that were not adapted and flag what the community allows."""
    clean, lacking = np.fmax.reduce(targets, axis=1) < 0.5, np.isnan(targets).all(axis=0)
    flagged = (scores[clean] >= np.array(list(model.thresholds.values()), np.float32)) & lacking
    if not flagged.any():
        return []
    counts = zip(model.thresholds, flagged.sum(axis=0), strict=True)
    return [
        f"Labels that were not adapted flag {flagged.any(axis=1).sum():,} of your {clean.sum():,} clean "
        f"comments ({', '.join(f'{label} {number:,}' for label, number in counts if number)}). "
        "A policy can raise their thresholds or turn them off."
    ]
