"""`comity score`: judge a file of comments, or a corpus."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import typer

from comity.atomic import naming_full_disk
from comity.cli.options import AllLabels, Encoding, Model, Policy, Threads
from comity.cli.terminal import Escaping, printable
from comity.corpus.options import ScoreOptions
from comity.errors import InputError
from comity.tables.errors import RowError
from comity.tables.formats import BINARY_FORMATS, TITLES, Format
from comity.tables.options import ReadOptions

if TYPE_CHECKING:
    from comity.corpus.reporting.summary import Summary

_READING, _FILTERS, _WRITING = "Reading", "Filtering", "Writing"


class BadRows(StrEnum):
    STOP = "stop"
    SKIP = "skip"


def _option(panel: str, name: str, help: str, **settings: Any) -> Any:
    return typer.Option(name, help=help, rich_help_panel=panel, **settings)


def score(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH",
            help="Files, folders, globs or zips of CSV, TSV, JSON, JSON Lines, Parquet, Excel or text, "
            "compressed or not. The default, -, is standard input.",
        ),
    ] = None,
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            help="A file, whose extension chooses the format, or a folder, which gets a file for each input. "
            "Run again, a job with a folder skips the files that it has finished.",
            show_default="standard output",
        ),
    ] = "-",
    model: Model = "balanced",
    policy: Policy = None,
    all_labels: AllLabels = False,
    text_column: Annotated[
        list[str] | None,
        typer.Option(
            help="The column that holds the comments, or lists of messages. Repeat it to read several: "
            "a row scores as its worst text.",
            show_default="found by name",
        ),
    ] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Read only this speaker's messages, such as assistant. May be repeated.",
            show_default="all",
        ),
    ] = None,
    encoding: Encoding = "utf-8",
    report: Annotated[
        Path | None, typer.Option(help="Write what was kept and removed to this .json or .html file.")
    ] = None,
    threads: Threads = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress or summary.")] = False,
    input_format: Annotated[
        Format | None, _option(_READING, "--input-format", "Overrides the input's extension.")
    ] = None,
    no_header: Annotated[
        bool, _option(_READING, "--no-header", "The first row is data. --text-column then takes a number.")
    ] = False,
    sheet: Annotated[
        str | None, _option(_READING, "--sheet", "A workbook's sheet, by name or number.")
    ] = None,
    quotes: Annotated[
        bool | None,
        _option(_READING, "--quotes/--no-quotes", 'Whether " encloses values in CSV or TSV, or is ordinary.'),
    ] = None,
    bad_rows: Annotated[
        BadRows,
        _option(_READING, "--bad-rows", "skip sets rows that cannot be read aside, in a .rejects file."),
    ] = BadRows.STOP,
    only_flagged: Annotated[bool, _option(_FILTERS, "--only-flagged", "Keep only flagged rows.")] = False,
    only_clean: Annotated[bool, _option(_FILTERS, "--only-clean", "Keep only rows not flagged.")] = False,
    max_flagged_share: Annotated[
        float | None,
        _option(
            _FILTERS, "--max-flagged-share", "Keep documents with at most this share flagged, such as 0.1."
        ),
    ] = None,
    removed: Annotated[
        Path | None,
        _option(
            _FILTERS,
            "--removed",
            "A file or folder for the rows that are not kept: by default, flagged ones.",
        ),
    ] = None,
    unchanged: Annotated[
        bool, _option(_FILTERS, "--unchanged", "Write the kept rows exactly as they came, with no scores.")
    ] = False,
    output_format: Annotated[
        Format | None, _option(_WRITING, "--output-format", "Overrides the output's extension.")
    ] = None,
    explain: Annotated[
        bool, _option(_WRITING, "--explain", "Add a column of the words that account for each verdict.")
    ] = False,
    mask: Annotated[bool, _option(_WRITING, "--mask", "Star the rude words out of the comments.")] = False,
    flagged_share: Annotated[
        bool, _option(_WRITING, "--flagged-share", "Add a column of the share of each text that is flagged.")
    ] = False,
    unmeasured_language: Annotated[
        bool,
        _option(
            _WRITING, "--unmeasured-language", "Add a column that names any language the model may not know."
        ),
    ] = False,
    prefix: Annotated[
        str, _option(_WRITING, "--prefix", "Put this before the name of each new column.")
    ] = "",
    keep_dialect: Annotated[
        bool,
        _option(
            _WRITING, "--keep-dialect", "Write CSV with the input's separator, encoding and byte-order mark."
        ),
    ] = False,
    exact: Annotated[
        bool,
        _option(_WRITING, "--exact", "Put no ' before a cell that a spreadsheet would run as a formula."),
    ] = False,
    kaggle: Annotated[
        bool, _option(_WRITING, "--kaggle", "Write a Kaggle submission: the id and the six scores.")
    ] = False,
) -> None:
    """Score files of comments, adding a column for each label and one called flagged."""
    piped = paths in (None, [], ["-"])
    if only_flagged and only_clean:
        raise InputError("--only-flagged and --only-clean together would keep nothing. Choose one.")
    if piped and sys.stdin.isatty():
        raise InputError("Name a file of comments, or pipe one in. For one comment, use `comity check`.")
    columns = text_column or []
    options = ScoreOptions(
        ReadOptions(
            input_format,
            next(iter(columns), None),
            encoding,
            quotes,
            header=not no_header,
            sheet=sheet,
            more_columns=tuple(columns[1:]),
            roles=tuple(role or ()),
        ),
        output_format,
        prefix=prefix,
        only="flagged" if only_flagged else "clean" if only_clean or removed else None,
        max_flagged_share=max_flagged_share,
        flagged_share=flagged_share,
        unmeasured_language=unmeasured_language,
        explain=explain,
        mask=mask,
        exact=exact,
        kaggle=kaggle,
        keep_dialect=keep_dialect,
        unchanged=unchanged,
        skip_bad_rows=bad_rows is BadRows.SKIP,
        tally=report is not None,
    )

    # Arrow's own allocator keeps about 20 MB more for each thread, and is no quicker here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from comity.corpus.job import Job
    from comity.corpus.reporting import wording

    started = time.perf_counter()
    with (
        _destination(output, output_format) as out,
        _progress(shown=sys.stderr.isatty() and not (quiet or isinstance(out, Escaping))) as progress,
    ):
        inputs = sys.stdin.buffer if piped or paths is None else paths
        job = Job(inputs, out, options, removed, report, model, policy, all_labels, threads)
        try:
            summary = job.run(progress)
        except RowError as error:
            if options.skip_bad_rows:
                raise
            raise InputError(f"{error}\nTo set such rows aside and go on, add --bad-rows skip.") from error
    lines = [] if quiet else list(wording.summary(job, summary, time.perf_counter() - started))
    for line in [*lines, *wording.warnings(job, summary)]:
        typer.echo(printable(line), err=True)
    if summary.failures:
        raise InputError(wording.failures(summary))


@contextmanager
def _destination(output: str, format: Format | None) -> Iterator[IO[bytes] | str]:
    """Yield the name of a file to write, or a stream, which is made safe if it leads to a terminal."""
    standard = output in ("-", "/dev/stdout")
    if not (standard or Path(output).is_char_device()):
        yield output
        return
    with (
        naming_full_disk("Standard output" if standard else output),
        nullcontext(sys.stdout) if standard else Path(output).open("w") as stream,
    ):
        if stream.isatty() and format in BINARY_FORMATS:
            raise InputError(f"{TITLES[format]} cannot be shown on a terminal. Name a file with -o.")
        yield Escaping(stream) if stream.isatty() else stream.buffer
        stream.flush()


@contextmanager
def _progress(shown: bool) -> Iterator[Callable[[Summary], None]]:
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Scoring", total=None)
        yield lambda done: bar.update(
            task,
            description=f"{done.rows:,} scored, {done.flagged:,} flagged",
            completed=done.share_read,
            total=None if done.share_read is None else 1,
        )
