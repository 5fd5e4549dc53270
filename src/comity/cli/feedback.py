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
from comity.tables.compression import split_suffix
from comity.tables.formats import Format, format_of

_EXTENSIONS = ".csv, .tsv, .json, .jsonl, .parquet or .xlsx"

app = typer.Typer(help="Use the scores that callers of the server have suggested.", no_args_is_help=True)


@app.command()
def export(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help=f"A {_EXTENSIONS} file.", show_default="standard output"),
    ] = None,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Write the suggested scores and the review queue's decisions as a labelled file, for `comity train`."""
    from comity.review.learning.export import export

    database = Path(feedback_db)
    if output is None:
        count = export(
            database, Escaping(sys.stdout) if sys.stdout.isatty() else sys.stdout.buffer, Format.CSV
        )
    else:
        if output.exists() and database.exists() and output.samefile(database):
            raise InputError(f"The output would overwrite the database {database}. Give it another name.")
        format = format_of(output.name)
        if format is None or format is Format.TEXT or split_suffix(output.name)[1]:
            raise InputError(f"The name {output} must end in {_EXTENSIONS}.")
        with replacing(output) as out:
            count = export(database, out, format)
    destination = printable(str(output or "standard output"))
    typer.echo(f"Wrote {count:,} labelled comment{'' if count == 1 else 's'} to {destination}.", err=True)
