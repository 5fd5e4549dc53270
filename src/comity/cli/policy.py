"""`comity policy`: work with policy files."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.options import Model
from comity.cli.terminal import printable
from comity.errors import InputError
from comity.policy.presets import NOTES, Preset, starting_policy

app = typer.Typer(help="Set your own thresholds, and allowed and blocked terms.", no_args_is_help=True)

_PRESETS = "\n\n".join(f"{name}: {note}" for name, note in NOTES.items())


@app.command()
def init(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The policy to write.")] = Path("policy.toml"),
    preset: Annotated[Preset | None, typer.Option(case_sensitive=False, help=_PRESETS)] = None,
    model: Model = "balanced",
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented starting policy, with the model's own thresholds or a preset's."""
    if file.is_file() and not force:
        raise InputError(f"{file} exists already. Choose another name, or add --force.")

    from comity.model import storage
    from comity.policy.writing import write_policy

    labels = storage.read(storage.locate(model)[0]).labels
    policy = starting_policy(labels, preset)
    listed = [label.name for label in labels if label.default or label.name in policy.review]
    optional = [label.name for label in labels if label.name not in listed]
    write_policy(file, policy, listed, NOTES[preset] if preset else "", optional)
    typer.echo(printable(f"Wrote {file}. Edit it, and use it with --policy."), err=True)
