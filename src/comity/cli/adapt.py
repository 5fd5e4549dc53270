"""`comity adapt`: fit a model to a community's own decisions."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.labelled import LabelledOptions, takes_labelled_options
from comity.cli.options import AllLabels, Model, Threads
from comity.errors import InputError

_AS_CHANCE = "On held-out comments it did not do clearly better than chance. Check the column, or label more."


@takes_labelled_options
def adapt(
    data: Annotated[Path, typer.Argument(help="A file of your comments and their labels.")],
    reading: LabelledOptions,
    out: Annotated[Path, typer.Option("--out", "-o", help="The model folder to write.")],
    model: Model = "balanced",
    new_labels: Annotated[
        list[str] | None,
        typer.Option("--new-label", metavar="NAME", help="Add a label, from the 0/1 column of this name."),
    ] = None,
    all_labels: AllLabels = False,
    threads: Threads = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that the folder holds.")] = False,
) -> None:
    """Fit a model to a few hundred of your community's own decisions, or teach it a new label."""
    from comity.adapting import folder, learning
    from comity.cli.grids import show
    from comity.model import storage
    from comity.model.labels import Label
    from comity.tables.columns import listed, matching

    base, mode = storage.locate(model)
    folder.check_destination(out, base, force)
    stored = storage.read(base)
    new_labels = new_labels or []
    for name in new_labels:
        learning.check_name(name, stored)
    labelled = reading.read_for(
        [*stored.labels, *map(Label, new_labels)], data, **_columns(reading, new_labels)
    )
    adapted = learning.learn(
        stored, labelled, new_labels=new_labels, mode=mode, all_labels=all_labels, threads=threads
    )
    if refused := [name for name in new_labels if not matching(tuple(adapted.model.thresholds), name)]:
        raise InputError(
            f"Cannot learn {listed(refused)}, so nothing was written. "
            + (" ".join(adapted.notes) or _AS_CHANCE)
        )
    if adapted.changed:
        folder.save(adapted, out, base, data.name)
        ending = f"The model is in {out}. Use it with --model, or comity.load()."
    else:
        ending = "These comments support no change, so nothing was written. Keep your model, or label more."
    show(*labelled.notes, *folder.account(adapted), "", ending)


def _columns(reading: LabelledOptions, new_labels: list[str]) -> dict[str, list[str]]:
    """With new labels, only their columns are read, and those that --labels names."""
    given = reading.keywords()
    column_of = {new: old for old, new in given["label_map"].items()}
    columns = [*(given["labels"] or ()), *(column_of.get(name, name) for name in new_labels)]
    return {"labels": list(dict.fromkeys(columns))} if new_labels and not reading.clean_class else {}
