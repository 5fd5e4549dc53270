"""The command line. Each command is a module here, and imports heavy packages only when it runs."""

import typer

from comity.errors import ComityError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def main() -> None:
    try:
        app()
    except ComityError as error:
        raise SystemExit(f"Error: {error}") from None
