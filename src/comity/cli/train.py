"""`comity train`: train a recipe on labelled comments."""

from pathlib import Path
from typing import Annotated

import typer

from comity import training
from comity.cli.labelled import LabelledOptions, takes_labelled_options
from comity.errors import InputError

Changes = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting, which `comity recipes NAME` lists. May be repeated.",
    ),
]
Paper = Annotated[bool, typer.Option("--paper", help="Use the paper's sizes, optimiser and schedule.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
_Task = Annotated[
    str | None,
    typer.Option(help="labels, binary (toxic or clean) or classes (softmax).", show_default="labels"),
]
Vectors = Annotated[
    str | None,
    typer.Option(help="A GloVe, word2vec or fastText file, or a spaCy model.", show_default="the recipe's"),
]
_Members = Annotated[
    str | None,
    typer.Option(
        help="For a cascade or an ensemble: recipes or model folders, separated by commas.",
        show_default="the recipe's",
    ),
]
_Dev = Annotated[
    Path | None, typer.Option(help="A labelled file to hold out.", show_default="a share of DATA")
]


@takes_labelled_options
def train(
    data: Annotated[
        Path, typer.Argument(help="A file of comments and their labels, or a .toml list of such files.")
    ],
    reading: LabelledOptions,
    recipe: Annotated[str, typer.Option(help="What to train; `comity recipes` lists the names.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The model folder to write.")],
    changes: Changes = None,
    paper: Paper = False,
    task: _Task = None,
    vectors: Vectors = None,
    members: _Members = None,
    dev: _Dev = None,
    seed: Annotated[int, typer.Option(help="Decides the split and the first weights.")] = 0,
    device: Device = "auto",
    work: Annotated[
        Path | None,
        typer.Option(help="A folder that keeps finished steps for later runs.", show_default="none are kept"),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue from the last checkpoint.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace a model that the folder holds.")] = False,
) -> None:
    """Train a model on your own labelled comments."""
    settings = settings_from(changes, task=task, vectors=vectors, members=members)
    training.train(
        data,
        recipe,
        out,
        settings=settings,
        paper=paper,
        **reading.keywords(),
        dev=dev,
        seed=seed,
        device=device,
        work=work,
        resume=resume,
        force=force,
    )


def settings_from(changes: list[str] | None, **short_forms: str | None) -> dict[str, str]:
    """Gather each `--set`, and the options that are short for one."""
    settings = {key: value for key, value in short_forms.items() if value is not None}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as epochs=3, not {change!r}.")
        key = key.strip().lower().replace("-", "_")
        if key in settings:
            raise InputError(f"The setting {key!r} is given twice. Give it once.")
        settings[key] = value
    return settings
