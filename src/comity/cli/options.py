"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[str, typer.Option("--model", "-m", help="fast, balanced, accurate, or a model folder.")]
Threads = Annotated[int | None, typer.Option(min=1, help="Cores to use.", show_default="all")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AllLabels = Annotated[
    bool, typer.Option("--all-labels", help="Also score the optional labels: sexual and self_harm.")
]
TextColumn = Annotated[
    str | None, typer.Option(help="The column that holds the comments.", show_default="found by name")
]
Encoding = Annotated[str, typer.Option(help="The input's character encoding, such as cp1252 or utf-16.")]
Policy = Annotated[
    Path | None,
    typer.Option(
        help="A policy file with your own thresholds and terms, or a preset: strict, swearing, chatbot."
    ),
]
