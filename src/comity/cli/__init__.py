"""The command line. Each command is a module here, and imports heavy packages only when it runs."""

import atexit
import gc
import os
import signal
import sys
from types import FrameType
from typing import Annotated, NoReturn

import typer

from comity.cli import (
    adapt,
    benchmark,
    check,
    diff,
    evaluate,
    feedback,
    policy,
    recipes,
    reproduce,
    review,
    score,
    serve,
    thresholds,
    train,
)
from comity.cli.compile import compile_ahead
from comity.cli.repeats import RefusingRepeats
from comity.cli.terminal import printable
from comity.compiling import stopping
from comity.errors import ComityError

app = typer.Typer(
    cls=RefusingRepeats,
    help="Find toxic comments, on your own machine.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(check.check)
app.command()(score.score)
app.command()(serve.serve)
app.add_typer(review.app, name="review")
app.add_typer(feedback.app, name="feedback")
app.command()(recipes.recipes)
app.command()(train.train)
app.command()(reproduce.reproduce)
app.command()(evaluate.evaluate)
app.command()(diff.diff)
app.command()(benchmark.benchmark)
app.add_typer(policy.app, name="policy")
app.command()(thresholds.thresholds)
app.command()(adapt.adapt)
app.command("compile")(compile_ahead)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"comity {version('comity')}")
        raise typer.Exit


@app.callback()
def _general(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. A problem that the user can put right ends it with a message, not a traceback."""
    _set_up_process()
    try:
        try:
            # A comment is not a glob or a variable, which Typer would take it for on Windows.
            app(windows_expand_args=False)
        except SystemExit as stop:
            # Typer and Rich turn a closed pipe into status 1, which would look like a fault.
            if isinstance(stop.__context__, BrokenPipeError):
                raise stop.__context__ from None
            sys.stdout.flush()
            raise
    except BrokenPipeError:
        _discard_output()
        sys.exit(141)  # What a shell reports for any filter whose reader has gone.
    except ComityError as error:
        _fail(str(error))
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{error.filename}: {cause}." if error.filename else cause)


def _set_up_process() -> None:
    # Searching Numba's and NumPy's objects for garbage, at import and at exit, took a quarter of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, _unwind)


def _unwind(number: int, frame: FrameType | None) -> NoReturn:
    """Leave by an exception, so that unfinished output is removed on the way."""
    stopping.requested.set()
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _discard_output() -> None:
    """Keep Python from trying to write to a broken standard output once more as it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _fail(message: str) -> NoReturn:
    try:
        sys.stdout.flush()
    except OSError:
        _discard_output()
    sys.exit("\n".join(map(printable, f"Error: {message}".split("\n"))))
