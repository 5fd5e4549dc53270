"""The share of each group's comments that each model flags, which needs no labels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from comity.detector import Detector
from comity.evaluation import summary
from comity.evaluation.comparison import stored_threshold, with_stored_scores
from comity.evaluation.groups import check_any, members
from comity.evaluation.intervals import Estimate, Flags, share
from comity.evaluation.report import begin_page
from comity.evaluation.summary import Cell, Grid
from comity.html_page import page_bytes
from comity.tables.labelled import Labelled


@dataclass(frozen=True)
class Rate:
    rows: int
    flag_rate: Estimate


@dataclass(frozen=True)
class ModelRates:
    model: str
    model_id: str | None
    flag_rate: Estimate
    groups: dict[str, Rate]
    notes: list[str]


@dataclass(frozen=True)
class FlagRates:
    data: Labelled
    """The comments that have every stored score."""
    unscored: int
    models: list[ModelRates]


def measure(
    detectors: Mapping[str, Detector], data: Labelled, stored_thresholds: Mapping[str, float | None]
) -> FlagRates:
    rows = with_stored_scores(data, np.arange(len(data.texts)))
    unscored, data = len(data.texts) - len(rows), data.take(rows)
    groups, weights = members(data.by), np.ones(len(rows)) if data.weights is None else data.weights
    check_any(data.by, groups)

    def rates(name: str, model_id: str | None, flagged: Flags, *notes: str) -> ModelRates:
        each = {group: Rate(int(own.sum()), share(flagged, own, weights)) for group, own in groups.items()}
        return ModelRates(name, model_id, share(flagged, weights > 0, weights), each, list(notes))

    verdicts = {name: detector.verdicts(data.texts).flagged for name, detector in detectors.items()}
    models = [rates(name, detectors[name].model_id, flagged) for name, flagged in verdicts.items()]
    for name, scores in data.scores.items():
        line, note = stored_threshold(name, scores, stored_thresholds[name], verdicts[models[0].model])
        models.append(rates(name, None, scores >= line, note))
    return FlagRates(data, unscored, models)


def as_json(rates: FlagRates, source: str) -> dict[str, Any]:
    head = summary.json_head(rates.data, source, rates.unscored)
    return head | {"models": [asdict(model) for model in rates.models]}


def items(rates: FlagRates, source: str) -> list[str | Grid]:
    """Return the sentences and the table that the terminal and the report both show."""
    models = rates.models
    rows = [
        [Cell("All"), Cell(f"{len(rates.data.texts):,}"), *(summary.percent(m.flag_rate) for m in models)]
    ]
    rows += [
        [Cell(name), Cell(f"{group.rows:,}"), *(summary.percent(m.groups[name].flag_rate) for m in models)]
        for name, group in models[0].groups.items()
    ]
    return [
        *summary.opening(
            rates.data, source, {model.model: model.model_id for model in models}, rates.unscored
        ),
        *(note for model in models for note in model.notes),
        "With no labels, a higher rate may mean more abuse in a group's comments, or more false alarms.",
        Grid("Share flagged, with 95% intervals", ["", "Rows", *(model.model for model in models)], rows),
    ]


def render(rates: FlagRates, source: str) -> bytes:
    return page_bytes(begin_page("Comity evaluation", source, items(rates, source))[0])
