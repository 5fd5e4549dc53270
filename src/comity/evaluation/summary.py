"""A comparison as JSON, and as the tables and sentences that the terminal and the report both show."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from operator import attrgetter
from typing import Any

from comity.evaluation.comparison import Comparison, Judged
from comity.evaluation.intervals import Estimate
from comity.evaluation.metrics import LabelQuality
from comity.tables.labelled import ANY, Labelled

FORMAT = 1
TOXIC_OR_CLEAN = "Toxic or clean"

_OVERALL = {
    "Mean ROC AUC": "mean_auc",
    "Mean average precision": "mean_average_precision",
    "Mean F1 over labels": "mean_f1",
    "Mean calibration error": "mean_calibration_error",
    "Accuracy over label cells": "cell_accuracy",
    "Toxic-or-clean ROC AUC": "toxic_or_clean.auc",
    "Toxic-or-clean precision": "toxic_or_clean.precision",
    "Toxic-or-clean recall": "toxic_or_clean.recall",
    "Toxic-or-clean F1": "toxic_or_clean.f1",
    "Toxic-or-clean accuracy": "toxic_or_clean.accuracy",
}
_DIFFERENCES = {
    "Mean ROC AUC": "mean_auc",
    "Toxic-or-clean ROC AUC": "toxic_or_clean_auc",
    "Toxic-or-clean F1": "toxic_or_clean_f1",
}
_BY_LABEL = {
    "ROC AUC": "auc",
    "Average precision": "average_precision",
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "Calibration error": "calibration_error",
}


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Grid:
    """A table whose first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[Cell]]


def json_head(data: Labelled, source: str, skipped: int) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "data": source,
        "columns": list(data.columns),
        "notes": list(data.notes),
        "rows": len(data.texts),
        "skipped_rows": skipped,
        "weighted": data.weights is not None,
    }


def as_json(comparison: Comparison, source: str) -> dict[str, Any]:
    return json_head(comparison.data, source, comparison.skipped + comparison.unscored) | {
        "resamples": comparison.resamples,
        "models": [
            {
                "model": model.name,
                "model_id": model.model_id,
                **asdict(model.quality),
                "thresholds": model.thresholds,
                "difference": model.difference and asdict(model.difference),
                "groups": model.groups and {name: asdict(group) for name, group in model.groups.items()},
                "confusion_matrix": model.confusion and asdict(model.confusion),
                "notes": model.notes,
            }
            for model in comparison.models
        ],
    }


def opening(data: Labelled, source: str, ids: Mapping[str, str | None], unscored: int) -> list[str]:
    """Say which comments were read, and by which models."""
    weighted = "" if data.weights is None else ", weighted"
    lines = [f"Comments of {source}: {len(data.texts):,}{weighted}.", *data.notes]
    if unscored:
        lines.append(f"Skipped by every model for lack of a stored score: {unscored:,}.")
    return lines + [f"The model {name} has the id {model_id}." for name, model_id in ids.items() if model_id]


def introduction(comparison: Comparison, source: str) -> list[str]:
    """Say what was measured, and what was left out."""
    ids = {model.name: model.model_id for model in comparison.models}
    lines = opening(comparison.data, source, ids, comparison.unscored)
    if comparison.skipped:
        lines.append(f"Skipped for having no known label or no weight: {comparison.skipped:,}.")
    if comparison.resamples:
        lines.append(f"Brackets hold 95% intervals from {comparison.resamples:,} bootstrap resamples.")
    return lines + [note for model in comparison.models for note in model.notes]


def side_by_side(comparison: Comparison) -> list[Grid]:
    """The overall figures and, with several models, their differences. Each model is a column."""
    models = first, *others = comparison.models
    rows = [[Cell("Labels"), *(Cell(_label_count(model)) for model in models)]]
    rows += [
        [Cell(title), *(figure(attrgetter(field)(model.quality)) for model in models)]
        for title, field in _OVERALL.items()
    ]
    grids = [Grid("Overall", ["", *(model.name for model in models)], rows)]
    if others:
        rows = [
            [Cell(title), *(_gap(getattr(model.difference, field)) for model in others)]
            for title, field in _DIFFERENCES.items()
        ]
        title = f"Difference from {first.name}" + " (* is beyond the noise)" * bool(comparison.resamples)
        grids.append(Grid(title, ["", *(model.name for model in others)], rows))
    return grids


def by_label(title: str, qualities: dict[str, LabelQuality]) -> Grid:
    """The figures of several labels of one model, or of several models on one label."""
    rows = [
        [Cell(name), Cell(f"{quality.positives:,}")]
        + [figure(getattr(quality, field)) for field in _BY_LABEL.values()]
        for name, quality in qualities.items()
    ]
    return Grid(title, ["", "Positives", *_BY_LABEL], rows)


def confusions(comparison: Comparison) -> list[Grid]:
    """Each model's confusion matrix, if the comments have classes."""
    return [
        Grid(
            f"{model.name}, confusion matrix",
            ["True class", *matrix.answers],
            [
                [Cell(name), *(Cell(f"{count:,}") for count in counts)]
                for name, counts in zip(matrix.classes, matrix.counts, strict=True)
            ],
        )
        for model in comparison.models
        if (matrix := model.confusion)
    ]


def by_group(comparison: Comparison) -> list[Grid]:
    """Each model's errors in each group, if the comments have groups."""
    header = [
        "",
        "Rows",
        "Toxic",
        "Flagged",
        "False alarms",
        "Misses",
        "Subgroup AUC",
        "BPSN AUC",
        "BNSP AUC",
    ]
    return [
        Grid(
            f"{model.name}, toxic or clean by group",
            header,
            [
                [Cell(name), Cell(f"{g.rows:,}"), Cell(f"{g.positives:,}")]
                + [figure(g.flag_rate), figure(g.false_positive_rate), figure(g.false_negative_rate)]
                + [figure(Estimate(auc, None, None)) for auc in (g.subgroup_auc, g.bpsn_auc, g.bnsp_auc)]
                for name, g in model.groups.items()
            ],
        )
        for model in comparison.models
        if model.groups
    ]


def _label_count(model: Judged) -> str:
    return f"any of {len(model.columns)}" if list(model.labels) == [ANY] else str(len(model.labels))


def figure(estimate: Estimate, sign: str = "") -> Cell:
    if estimate.value is None:
        return Cell("undefined")
    interval = "" if estimate.low is None else f"[{estimate.low:{sign}.4f}, {estimate.high:{sign}.4f}]"
    return Cell(f"{estimate.value:{sign}.4f}", interval)


def percent(estimate: Estimate) -> Cell:
    if estimate.value is None:
        return Cell("undefined")
    return Cell(f"{estimate.value:.1%}", f"[{estimate.low:.1%}, {estimate.high:.1%}]")


def _gap(estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell("not the same labels")
    cell = figure(estimate, "+")
    return Cell(cell.text + "*" * estimate.excludes_zero, cell.interval)
