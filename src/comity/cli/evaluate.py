"""`comity evaluate`: measure models against labelled comments."""

from __future__ import annotations

import json
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from comity.cli.labelled import LabelledOptions, labels_of_model, takes_labelled_options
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
_By = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Also measure each group of comments that this column names."),
]
_Resamples = Annotated[int, typer.Option(min=0, max=100_000, help="Bootstrap resamples; 0 for no intervals.")]


@takes_labelled_options
def evaluate(
    data: Annotated[Path, typer.Argument(help="A file of comments and their labels.")],
    reading: LabelledOptions,
    models: _Models = None,
    policy: Policy = None,
    as_json: Json = False,
    report: _Report = None,
    by: _By = None,
    all_labels: AllLabels = False,
    resamples: _Resamples = RESAMPLES,
    threads: Threads = None,
) -> None:
    """Measure the quality of one or more models on labelled comments."""
    from comity.atomic import replacing
    from comity.evaluation import summary
    from comity.evaluation.comparison import compare
    from comity.evaluation.report import render

    names = models or ["balanced"]
    of_models = [label for name in names for label in labels_of_model(name)]
    labelled = reading.read_for(of_models, data, group_column=by)
    labels_file = labelled.labels_file
    all_labels |= bool(labelled.shared_with(tuple(label.name for label in of_models if not label.default)))
    source = str(data) if labels_file is None else f"{data} with labels from {labels_file}"
    source += f", under the policy {policy}" if policy else ""
    inputs = [path for path in (data, labels_file, policy) if path and path.exists()]
    if report and report.exists() and any(report.samefile(path) for path in inputs):
        raise InputError(f"The report would overwrite the input {report}. Choose another name.")

    detectors = {name: load(name, threads=threads, policy=policy, all_labels=all_labels) for name in names}
    with replacing(report) if report else nullcontext() as page:
        comparison = compare(detectors, labelled, resamples=resamples)
        if page:
            page.write(render(comparison, source))
    if as_json:
        typer.echo(json.dumps(summary.as_json(comparison, source), indent=2))
    else:
        _show(comparison, source)
    if report:
        typer.echo(f"Wrote {printable(str(report))}.", err=True)


def _show(comparison: Comparison, source: str) -> None:
    from comity.cli.grids import show
    from comity.evaluation import summary

    show(*summary.introduction(comparison, source), *summary.side_by_side(comparison))
    by_label = [summary.by_label(f"{m.name}, by label", m.quality.labels) for m in comparison.models]
    show(*by_label, *summary.confusions(comparison), *summary.by_group(comparison), intervals=False)
