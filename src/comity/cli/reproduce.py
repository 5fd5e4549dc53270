"""`comity reproduce`: train the two papers' models on Kaggle's files, and check their claims."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.terminal import printable
from comity.cli.train import Changes, Device, Paper, Vectors, settings_from
from comity.errors import needs_extra

_Only = Annotated[
    list[str] | None,
    typer.Option(
        metavar="RECIPE",
        help="Train only this recipe, and any members that it has. May be repeated.",
        show_default="all of both papers",
    ),
]


def reproduce(
    folder: Annotated[Path, typer.Argument(help="Holds Kaggle's train.csv, test.csv and test_labels.csv.")],
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for models and tables. Run again to continue.")
    ],
    only: _Only = None,
    paper: Paper = False,
    changes: Changes = None,
    vectors: Vectors = None,
    device: Device = "auto",
) -> None:
    """Train the two papers' recipes on Jigsaw's data, and compare the results with their claims."""
    settings = settings_from(changes, vectors=vectors)
    with needs_extra("train"):
        from comity.training.reproducing import job

    def say(line: str) -> None:
        typer.echo(printable(line), err=True)

    recipes = [name.strip() for names in only or () for name in names.split(",")]
    typer.echo(
        job.reproduce(folder, out, only=recipes, paper=paper, settings=settings, device=device, say=say)
    )
    say(f"Wrote {out / job.TABLES} and {out / job.FIGURES}.")
