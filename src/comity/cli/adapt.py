"""`comity adapt`: fit a model to a community's own decisions."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.labelled import LabelledOptions, takes_labelled_options
from comity.cli.options import AllLabels, Model, Threads


@takes_labelled_options
def adapt(
    data: Annotated[Path, typer.Argument(help="A file of your comments and their labels.")],
    reading: LabelledOptions,
    out: Annotated[Path, typer.Option("--out", "-o", help="The model folder to write.")],
    model: Model = "balanced",
    all_labels: AllLabels = False,
    threads: Threads = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that the folder holds.")] = False,
) -> None:
    """Fit a model to a few hundred of your community's own decisions."""
    from comity.adapting import folder, validation
    from comity.cli.grids import show
    from comity.model import storage

    base, mode = storage.locate(model)
    folder.check_destination(out, base, force)
    stored = storage.read(base)
    labelled = reading.read_for(stored.labels, data)
    adapted = validation.adapt(stored, labelled, mode=mode, all_labels=all_labels, threads=threads)
    if adapted.changed:
        folder.save(adapted, out, base, data.name)
        ending = f"The model is in {out}. Use it with --model, or comity.load()."
    else:
        ending = "These comments support no change, so nothing was written. Keep your model, or label more."
    show(*labelled.notes, *folder.account(adapted), "", ending)
