"""`comity review import`: queue the comments of an export."""

from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any

import typer

from comity.cli.options import Encoding, Policy, TextColumn, Threads
from comity.cli.review.common import model_option, say
from comity.cli.serve import FeedbackDb, ReviewSample
from comity.server.settings import DEFAULT_FEEDBACK_DB, Settings
from comity.tables.formats import Format
from comity.tables.options import ReadOptions


def _column(holds: str) -> Any:
    return typer.Option(
        help=f"The column of {holds}.", show_default="found by name", rich_help_panel="Columns"
    )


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
    model: Annotated[str | None, model_option("The model to judge with", "the one in use")] = None,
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
    say(
        "Read " + ", ".join(f"{field} from {column!r}" for field, column in export.taken.items()) + ".",
        *(f"Warning: {warning}" for warning in export.warnings),
        f"New comments: {counts.total() - counts['known']:,}. "
        f"Queued: {counts['flagged']:,} flagged, and {counts['sampled']:,} picked at random.",
    )
    if counts["known"]:
        say(
            f"Left out {counts['known']:,} whose ids were known. If they are other comments, add --id-prefix."
        )
    say("Review them with `comity serve --review`.")
