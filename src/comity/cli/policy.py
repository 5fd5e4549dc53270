"""`comity policy`: work with policy files."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.options import Model
from comity.cli.terminal import printable
from comity.errors import InputError

app = typer.Typer(help="Set your own thresholds, and allowed and blocked terms.", no_args_is_help=True)


@app.command()
def init(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The policy to write.")] = Path("policy.toml"),
    model: Model = "balanced",
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a commented starting policy, with the model's own thresholds."""
    if file.is_file() and not force:
        raise InputError(f"{file} exists already. Choose another name, or add --force.")

    from comity.model import storage
    from comity.policy.file import write_policy

    labels = storage.read(storage.locate(model)[0]).labels
    write_policy(file, {label.name: label.threshold for label in labels if label.default})
    typer.echo(printable(f"Wrote {file}. Edit it, and use it with --policy."), err=True)
