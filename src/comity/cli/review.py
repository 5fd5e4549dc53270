"""`comity review`: work on the review queue's database, whether or not a server is running on it."""

import getpass
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from comity.cli.options import Encoding, Policy, TextColumn, Threads
from comity.cli.serve import FeedbackDb, ReviewSample
from comity.cli.terminal import printable
from comity.errors import InputError
from comity.server.settings import DEFAULT_FEEDBACK_DB, Settings
from comity.tables.formats import Format
from comity.tables.options import ReadOptions

app = typer.Typer(help="Fill the review queue, and learn from its decisions.", no_args_is_help=True)


def _column(holds: str) -> Any:
    return typer.Option(
        help=f"The column of {holds}.", show_default="found by name", rich_help_panel="Columns"
    )


def _model(help: str, default: str) -> Any:
    return typer.Option(
        "--model", "-m", help=f"{help}: fast, balanced, accurate or a folder.", show_default=default
    )


@app.command("import")
def import_(
    paths: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Anything that `comity score` reads.")
    ],
    text_column: TextColumn = None,
    id_column: Annotated[str | None, _column("ids")] = None,
    author_column: Annotated[str | None, _column("authors, or a nested field such as author.id")] = None,
    channel_column: Annotated[str | None, _column("channels")] = None,
    url_column: Annotated[str | None, _column("links")] = None,
    reply_to_column: Annotated[str | None, _column("the texts that were replied to, or their ids")] = None,
    date_column: Annotated[str | None, _column("dates")] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")
    ] = None,
    id_prefix: Annotated[str, typer.Option(help="Goes before each id, for files whose ids overlap.")] = "",
    encoding: Encoding = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet, by name or number.")] = None,
    header: Annotated[bool, typer.Option(help="Whether the first row names the columns.")] = True,
    quotes: Annotated[bool | None, typer.Option(help='Whether " encloses values in CSV or TSV.')] = None,
    input_format: Annotated[Format | None, typer.Option(help="Overrides the input's extension.")] = None,
    model: Annotated[str | None, _model("The model to judge with", "the one in use")] = None,
    policy: Policy = None,
    review_sample: ReviewSample = Settings.review_sample,
    threads: Threads = None,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Judge the comments of an export, and queue them as the server would. A known id adds nothing."""
    import comity
    from comity.review.intake import storing
    from comity.review.intake.importing import Export
    from comity.review.intake.judging import Runs, judge_alone
    from comity.review.learning import models

    columns = {"id": id_column, "author": author_column, "channel": channel_column, "url": url_column}
    reading = ReadOptions(input_format, text_column, encoding, quotes, header, sheet)
    columns |= {"reply_to": reply_to_column, "date": date_column}
    export = Export(paths, reading, columns, id_prefix, day_first)
    chunks = iter(export)
    first = list(islice(chunks, 1))  # So that a file that cannot be read leaves no database behind.
    database, counts = Path(feedback_db), Counter[str]()
    number, source = models.choose(database, model)
    detector = comity.load(source, threads=threads, policy=policy, all_labels=True)
    runs = Runs(database)
    for comments in chain(first, chunks):
        judged = runs.read(detector, judge_alone(detector, number, comments))
        runs.forget_old()
        counts.update(
            "known"
            if each.duplicate
            else "flagged"
            if each.flagged
            else "sampled"
            if each.queued
            else "allowed"
            for each in storing.add(database, judged, review_sample)
        )
    _say(
        "Read " + ", ".join(f"{field} from {column!r}" for field, column in export.taken.items()) + ".",
        *(f"Warning: {warning}" for warning in export.warnings),
        f"New comments: {counts.total() - counts['known']:,}. "
        f"Queued: {counts['flagged']:,} flagged, and {counts['sampled']:,} picked at random.",
    )
    if counts["known"]:
        _say(
            f"Left out {counts['known']:,} whose ids were known. If they are other comments, add --id-prefix."
        )
    _say("Review them with `comity serve --review`.")


@app.command()
def learn(
    model: Annotated[str | None, _model("The model to adapt", "the one that the server was given")] = None,
    threads: Threads = None,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Adapt the model to the decisions and suggested scores. It is not used until you switch to it."""
    from comity.cli.grids import show
    from comity.review.learning import fitting, models

    learned = fitting.learn(Path(feedback_db), _user(), model=model, threads=threads)
    show(learned.summary, "", *learned.account)
    if learned.model is not None:
        folder = models.numbered(Path(feedback_db), learned.model).source
        show("", f"Model {learned.model} is in {folder}. Use it with `comity review switch {learned.model}`.")


@app.command("models")
def list_models(feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB) -> None:
    """List the model that the server was given, and the learned ones."""
    from comity.review.learning import models

    for model in models.known(Path(feedback_db)):
        origin = "the original" if model.report is None else f"learned {model.created} by {model.creator}"
        typer.echo(printable(f"{model.number}: {model.source}, {origin}{' (in use)' * model.active}"))


@app.command()
def switch(
    number: Annotated[int, typer.Argument(help="A number that `comity review models` lists.")],
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Use another model. A running server changes over with no restart."""
    from comity.review.learning import models

    models.switch(Path(feedback_db), number, _user())
    if behind := models.wait_for_workers(Path(feedback_db)):
        raise InputError(
            f"Model {number} is chosen, but {behind} of the workers did not load it. See their log."
        )
    _say(f"Model {number} is in use by `comity serve --review`.")


@app.command()
def erase(
    author: Annotated[str, typer.Argument(help="The author, as the platform names them.")],
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Erase an author's name, record and texts."""
    from comity.review import retention

    _say(f"Texts erased: {retention.erase_author(Path(feedback_db), author):,}.")


@app.command()
def expire(
    days: Annotated[float, typer.Option(min=0, help="Erase what is older than this.")],
    suggestions: Annotated[
        bool, typer.Option("--suggestions", help="Also delete the feedback that came through suggestscore.")
    ] = False,
    feedback_db: FeedbackDb = DEFAULT_FEEDBACK_DB,
) -> None:
    """Erase old texts. Their ids, verdicts and decisions stay."""
    from comity.review import retention

    _say(f"Texts erased: {retention.expire(Path(feedback_db), days, suggestions=suggestions):,}.")


def _user() -> str:
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):  # A container's user may have no name.
        return "command line"


def _say(*lines: str) -> None:
    for line in lines:
        typer.echo(printable(line), err=True)
