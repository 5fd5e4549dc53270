"""`comity adapt`: fit a model to a community's own decisions."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from comity.cli.options import Encoding, Labels, Model, TextColumn, Threads, WeightColumn


def adapt(
    data: Annotated[Path, typer.Argument(help="A file of your comments and their labels.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The model folder to write.")],
    model: Model = "balanced",
    labels: Labels = None,
    weight_column: WeightColumn = None,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that the folder holds.")] = False,
) -> None:
    """Fit a model to a few hundred of your community's own decisions."""
    from comity.adapting import folder, validation
    from comity.cli.grids import show
    from comity.model import storage
    from comity.model.model import DEFAULT_MODE
    from comity.tables.labelled import read_labelled

    base, mode = storage.locate(model)
    folder.check_destination(out, base, force)
    labelled = read_labelled(
        data,
        labels=None if labels is None else labels.split(","),
        text_column=text_column,
        weight_column=weight_column,
        encoding=encoding,
    )
    stored = storage.read(base)
    stored = replace(stored, modes={DEFAULT_MODE: stored.modes[mode]})  # A folder has one mode.
    adapted = validation.adapt(stored, labelled, threads=threads)
    folder.save(adapted, out, base, data.name)
    show(*folder.account(adapted), "", f"The model is in {out}. Use it with --model, or comity.load().")
