"""`comity evaluate`: measure models against labelled comments."""

from __future__ import annotations

import json
import math
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from comity.cli.channels import Channel, channel_notes
from comity.cli.labelled import (
    By,
    LabelledOptions,
    check_not_input,
    has_optional_label,
    labels_of_model,
    takes_labelled_options,
)
from comity.cli.options import AllLabels, Json, Policy, Threads
from comity.cli.terminal import printable
from comity.detector import load
from comity.errors import InputError
from comity.evaluation.intervals import RESAMPLES

if TYPE_CHECKING:
    from comity.evaluation.comparison import Comparison

_Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        "-m",
        help="fast, balanced, accurate, or a model folder. Repeat it to compare models.",
        show_default="balanced",
    ),
]
_Report = Annotated[
    Path | None, typer.Option(dir_okay=False, help="Write an HTML page with curves and the worst errors.")
]
_Scores = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Also measure another detector's stored scores; COLUMN=0.7 flags from 0.7. May be repeated.",
    ),
]
_Resamples = Annotated[int, typer.Option(min=0, max=100_000, help="Bootstrap resamples; 0 for no intervals.")]


@takes_labelled_options
def evaluate(
    data: Annotated[
        Path, typer.Argument(help="A file of comments and their labels. With --by, it needs no labels.")
    ],
    reading: LabelledOptions,
    models: _Models = None,
    policy: Policy = None,
    channel: Channel = None,
    as_json: Json = False,
    report: _Report = None,
    by: By = None,
    scores: _Scores = None,
    all_labels: AllLabels = False,
    resamples: _Resamples = RESAMPLES,
    threads: Threads = None,
) -> None:
    """Measure the quality of one or more models on labelled comments."""
    from comity.atomic import replacing
    from comity.cli.grids import show
    from comity.evaluation import flag_rates, summary
    from comity.evaluation.comparison import compare
    from comity.evaluation.report import render

    names, stored = models or ["balanced"], _stored_thresholds(scores or [])
    of_models = [label for name in names for label in labels_of_model(name)]
    labelled = reading.read_for(of_models, data, by=by or (), scores=list(stored), needs_labels=not by)
    labels_file = labelled.labels_file
    all_labels |= has_optional_label(labelled, of_models)
    source = str(data) if labels_file is None else f"{data} with labels from {labels_file}"
    source += f", under the policy {policy}" if policy else ""
    check_not_input("report", report, data, labels_file, policy)

    detectors = {name: load(name, threads=threads, policy=policy, all_labels=all_labels) for name in names}
    labelled = replace(labelled, notes=labelled.notes + channel_notes(detectors.values(), channel))
    detectors = {name: detector.for_channel(channel) for name, detector in detectors.items()}
    with replacing(report) if report else nullcontext() as page:
        if labelled.labels:
            comparison = compare(detectors, labelled, stored_thresholds=stored, resamples=resamples)
            document, shown = summary.as_json(comparison, source), partial(_show, comparison, source)
            rendered = partial(render, comparison, source)
        else:
            rates = flag_rates.measure(detectors, labelled, stored)
            document, shown = (
                flag_rates.as_json(rates, source),
                partial(show, *flag_rates.items(rates, source)),
            )
            rendered = partial(flag_rates.render, rates, source)
        if page:
            page.write(rendered())
    if as_json:
        typer.echo(json.dumps(document, indent=2))
    else:
        shown()
    if report:
        typer.echo(f"Wrote {printable(str(report))}.", err=True)


def _stored_thresholds(options: list[str]) -> dict[str, float | None]:
    """Read each `--scores` as a column and, if it ends in `=` and a number, a threshold."""
    from comity.tables.labelled.values import number

    stored: dict[str, float | None] = {}
    for option in options:
        column, _, ending = option.rpartition("=")
        threshold = number(ending) if column and math.isfinite(number(ending)) else None
        column = option if threshold is None else column
        if column in stored:
            raise InputError(f"--scores names {column!r} twice. Name it once.")
        stored[column] = threshold
    return stored


def _show(comparison: Comparison, source: str) -> None:
    from comity.cli.grids import show
    from comity.evaluation import summary

    show(*summary.introduction(comparison, source), *summary.side_by_side(comparison))
    by_label = [summary.by_label(f"{m.name}, by label", m.quality.labels) for m in comparison.models]
    show(*by_label, *summary.confusions(comparison), *summary.by_group(comparison), intervals=False)
