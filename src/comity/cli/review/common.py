"""What the review commands share."""

import getpass
from typing import Any

import typer

from comity.cli.terminal import printable


def model_option(help: str, default: str) -> Any:
    return typer.Option(
        "--model", "-m", help=f"{help}: fast, balanced, accurate or a folder.", show_default=default
    )


def user() -> str:
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # A container's user may have no name.
        return "command line"


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line), err=True)
