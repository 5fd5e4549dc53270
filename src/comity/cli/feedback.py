"""`comity feedback`: use the scores that callers of the server have suggested."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from comity.atomic import replacing
from comity.cli.serve import FeedbackDb
from comity.cli.terminal import Escaping, printable
from comity.errors import InputError
from comity.server.settings import DEFAULT_FEEDBACK_DB
from comity.tables.formats import Format, format_of

app = typer.Typer(help="Use the scores that callers of the server have suggested.", no_args_is_help=True)


@app.command()
def export(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A .csv, .tsv, .jsonl or .parquet file.", show_default="standard output"
        ),
    ] = None,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Write the feedback as a labelled file for `comity train`."""
    from comity.server.export import export

    database = Path(feedback_db)
    if output is None:
        count = export(
            database, Escaping(sys.stdout) if sys.stdout.isatty() else sys.stdout.buffer, Format.CSV
        )
    else:
        format = format_of(output.name)
        if format is None or format is Format.TEXT or output.suffix.lower() == ".gz":
            raise InputError(f"The name {output} must end in .csv, .tsv, .jsonl or .parquet.")
        with replacing(output) as out:
            count = export(database, out, format)
    destination = printable(str(output or "standard output"))
    typer.echo(f"Wrote {count:,} labelled comment{'' if count == 1 else 's'} to {destination}.", err=True)
