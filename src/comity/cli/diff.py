"""`comity diff`: see which verdicts a new model or policy changes."""

import json
from contextlib import nullcontext
from itertools import chain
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
from comity.cli.options import AllLabels, Json, Threads
from comity.cli.terminal import printable
from comity.detector import load
from comity.errors import InputError

if TYPE_CHECKING:
    from comity.evaluation.diff.changes import Changes

_NO_POLICY = "none"

_Models = Annotated[
    list[str] | None,
    typer.Option(
        "--model",
        "-m",
        help="fast, balanced, accurate, or a model folder. Give the old one, and repeat it for the new one.",
        show_default="balanced",
    ),
]
_Policies = Annotated[
    list[str] | None,
    typer.Option(
        "--policy",
        help=f"A policy for both models. Repeat it to give each its own, with {_NO_POLICY} for no policy.",
    ),
]
_Report = Annotated[Path | None, typer.Option(dir_okay=False, help="Write an HTML page with charts.")]
_Examples = Annotated[int, typer.Option(min=0, max=1000, help="Comments to show for each kind of change.")]
_MaxChanged = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="Exit with status 1 if a larger share changes, such as 0.02."),
]
_NoWorse = Annotated[
    bool, typer.Option("--no-worse", help="Exit with status 1 if more changes are wrong than right.")
]


@takes_labelled_options
def diff(
    data: Annotated[Path, typer.Argument(help="A file of comments, with or without labels.")],
    reading: LabelledOptions,
    models: _Models = None,
    policies: _Policies = None,
    channel: Channel = None,
    as_json: Json = False,
    report: _Report = None,
    by: By = None,
    examples: _Examples = 5,
    max_changed: _MaxChanged = None,
    no_worse: _NoWorse = False,
    all_labels: AllLabels = False,
    threads: Threads = None,
) -> None:
    """Show which verdicts change from one model or policy to another."""
    pairs = _old_and_new(models or ["balanced"], policies or [_NO_POLICY])
    if max_changed is not None and not 0 <= max_changed <= 1:
        raise InputError(f"--max-changed takes a share from 0 to 1, such as 0.02, not {max_changed:g}.")

    from comity.atomic import replacing
    from comity.cli.grids import show
    from comity.evaluation.diff import output
    from comity.evaluation.diff.changes import Changes, Side
    from comity.evaluation.groups import check_any

    of_models = [label for name, _ in pairs for label in labels_of_model(name)]
    parts = reading.file_for(
        of_models, data, by=by or (), needs_labels=no_worse, any_lone_column=False
    ).parts()
    first = next(parts)
    check_not_input("report", report, data, first.labels_file, *(policy for _, policy in pairs))
    all_labels |= has_optional_label(first, of_models)
    detectors = [load(name, threads=threads, policy=policy, all_labels=all_labels) for name, policy in pairs]
    notes = first.notes + channel_notes(detectors, channel)
    old, new = (
        Side(name, detector.for_channel(channel), policy)
        for (name, policy), detector in zip(pairs, detectors, strict=True)
    )
    changes = Changes(old, new, examples)
    with replacing(report) if report else nullcontext() as page:
        for part in chain([first], parts):
            changes.add(part)
        check_any(first.by, changes.groups)
        if no_worse and not changes.labelled_rows:
            raise InputError(f"--no-worse needs labels, and every label of {data} is blank or -1.")
        if page:
            page.write(output.render(changes, str(data), notes))

    failures = _failures(changes, max_changed, no_worse)
    if as_json:
        document = output.as_json(changes, str(data), notes)
        typer.echo(json.dumps(document | {"failures": failures}, indent=2))
    else:
        show(*output.items(changes, str(data), notes))
    for line in [f"Wrote {report}."] * bool(report) + failures:
        typer.echo(printable(line), err=True)
    if failures:
        raise typer.Exit(1)


def _old_and_new(models: list[str], policies: list[str]) -> list[tuple[str, str | None]]:
    """A model or a policy that is given once serves both sides."""
    if max(len(models), len(policies)) != 2:
        raise InputError(
            "Give two models, as in -m OLD -m NEW, or two policies, as in --policy OLD --policy NEW, or both."
        )
    return [(models[side], None if policies[side] == _NO_POLICY else policies[side]) for side in (0, -1)]


def _failures(changes: "Changes", max_changed: float | None, no_worse: bool) -> list[str]:
    failures = []
    if max_changed is not None and changes.changed_share > max_changed:
        failures.append(f"Failed --max-changed {max_changed:g}: the share is {changes.changed_share:.4g}.")
    if no_worse and changes.net_weight < 0:
        failures.append("Failed --no-worse: the wrong changes outweigh the right ones.")
    return failures
