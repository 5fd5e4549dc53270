"""`comity check`: judge one comment."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from comity.cli.options import Json, Model
from comity.cli.terminal import printable
from comity.detector import Result, load

_BAR_WIDTH = 20


def check(
    text: Annotated[str, typer.Argument(help="The comment. Put -- before one that starts with a dash.")],
    as_json: Json = False,
    model: Model = "balanced",
) -> None:
    """Judge one comment."""
    from comity.language import foreign_language

    result = load(model, threads=1).score(text)
    language = foreign_language(text)
    if as_json:
        typer.echo(json.dumps({**asdict(result), "foreign_language": language}))
    else:
        _show(result, language)


def _show(result: Result, language: str | None) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    full, empty = "#." if console.options.ascii_only else "█░"
    if result.flagged:
        console.print(f"Flagged: {printable(', '.join(result.labels))}", style="bold red")
    else:
        console.print("Not flagged", style="bold green")
    width = max(map(len, result.scores))
    for label, score in result.scores.items():
        bar = (full * round(score * _BAR_WIDTH)).ljust(_BAR_WIDTH, empty)
        style = "red" if label in result.labels else None
        console.print(f"  {printable(label):<{width}}  {bar}  {score:.3f}", style=style)
    console.print(f"Answered by the {printable(result.stage)}.", style="dim")
    if language is not None:
        console.print(
            f"This is not English (it reads as '{language}'), so the scores are not reliable.", style="yellow"
        )
