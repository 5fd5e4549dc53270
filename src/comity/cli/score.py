"""`comity score`: judge a file of comments."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from comity.cli.options import Encoding, Model, Policy, TextColumn, Threads
from comity.cli.terminal import Escaping, printable
from comity.corpus.options import ScoreOptions
from comity.detector import load
from comity.errors import InputError
from comity.tables.formats import Format
from comity.tables.options import ReadOptions

if TYPE_CHECKING:
    from comity.corpus.scoring import Summary


def score(
    file: Annotated[
        str,
        typer.Argument(help="CSV, TSV, JSON Lines, Parquet or text, gzipped or not; - is standard input."),
    ] = "-",
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", help="Its extension chooses the format.", show_default="standard output"
        ),
    ] = "-",
    model: Model = "balanced",
    policy: Policy = None,
    text_column: TextColumn = None,
    only_flagged: Annotated[bool, typer.Option("--only-flagged", help="Keep only flagged rows.")] = False,
    only_clean: Annotated[bool, typer.Option("--only-clean", help="Keep only rows not flagged.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add a column of the words that account for each verdict.")
    ] = False,
    mask: Annotated[bool, typer.Option("--mask", help="Star those words out of the comments.")] = False,
    prefix: Annotated[str, typer.Option(help="Put this before the name of each new column.")] = "",
    exact: Annotated[
        bool,
        typer.Option("--exact", help="Put no ' before a cell that a spreadsheet would run as a formula."),
    ] = False,
    kaggle: Annotated[
        bool, typer.Option("--kaggle", help="Write a Kaggle submission: the id and the six scores.")
    ] = False,
    input_format: Annotated[Format | None, typer.Option(help="Overrides the input's extension.")] = None,
    output_format: Annotated[Format | None, typer.Option(help="Overrides the output's extension.")] = None,
    encoding: Encoding = "utf-8",
    no_quotes: Annotated[
        bool, typer.Option("--no-quotes", help='Read " in CSV or TSV as an ordinary character.')
    ] = False,
    threads: Threads = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress or summary.")] = False,
) -> None:
    """Score a file of comments, adding a column for each label and one called flagged."""
    if only_flagged and only_clean:
        raise InputError("--only-flagged and --only-clean together would keep nothing. Choose one.")
    if file == "-" and sys.stdin.isatty():
        raise InputError("Name a file of comments, or pipe one in. For one comment, use `comity check`.")

    from comity.corpus.scoring import score_file

    detector = load(model, threads=threads, policy=policy)
    started = time.perf_counter()
    with (
        _destination(output, output_format) as out,
        _progress(shown=sys.stderr.isatty() and not (quiet or isinstance(out, Escaping))) as progress,
    ):
        summary = score_file(
            detector,
            sys.stdin.buffer if file == "-" else file,
            out,
            ScoreOptions(
                ReadOptions(input_format, text_column, encoding, quotes=False if no_quotes else None),
                output_format,
                prefix=prefix,
                only="flagged" if only_flagged else "clean" if only_clean else None,
                explain=explain,
                mask=mask,
                exact=exact,
                kaggle=kaggle,
            ),
            progress=progress,
        )
    if not quiet:
        for line in _summary(summary, time.perf_counter() - started, output):
            typer.echo(printable(line), err=True)


@contextmanager
def _destination(output: str, format: Format | None) -> Iterator[IO[bytes] | str]:
    """Yield the name of a file to write, or a stream, which is made safe if it leads to a terminal."""
    standard = output in ("-", "/dev/stdout")
    if not (standard or Path(output).is_char_device()):
        yield output
        return
    with nullcontext(sys.stdout) if standard else Path(output).open("w") as stream:
        if stream.isatty() and format is Format.PARQUET:
            raise InputError("Parquet cannot be shown on a terminal. Name a file with -o.")
        yield Escaping(stream) if stream.isatty() else stream.buffer
        stream.flush()


@contextmanager
def _progress(shown: bool) -> Iterator[Callable[[Summary], None] | None]:
    if not shown:
        yield None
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


def _summary(summary: Summary, seconds: float, output: str) -> Iterator[str]:
    if summary.title_lines:
        yield f"Passed over {_count(summary.title_lines, 'line')} above the header."
    share = f" ({summary.flagged / summary.rows:.1%})" if summary.rows else ""
    yield f"Scored {_count(summary.rows, 'comment')} in {seconds:.1f} s: {summary.flagged:,} flagged{share}."
    if summary.flagged:
        yield "  " + ", ".join(f"{label} {count:,}" for label, count in summary.by_label.items() if count)
    if output != "-":
        yield f"Wrote {_count(summary.written, 'row')} to {output}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
