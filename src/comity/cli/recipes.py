"""`comity recipes`: list what can be trained."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from comity.cli.options import Json
from comity.training.plan import make_plan
from comity.training.recipes import RECIPES

_SOURCES = {"A": "paper A", "B": "paper B"}
_FIRST = "logistic"
_ADVICE = f"""
Start with {_FIRST}: it is quick to train and downloads nothing.
For a better model of English, try bigru-vectors next.
With only a few hundred labelled comments, use `comity adapt` instead."""


def recipes(
    name: Annotated[str | None, typer.Argument(help="Show this recipe's settings.")] = None,
    as_json: Json = False,
) -> None:
    """List the recipes that `comity train` takes."""
    if name is not None:
        ours, papers = (asdict(make_plan(name, {}, paper).settings) for paper in (False, True))
        if as_json:
            typer.echo(json.dumps({"name": name, "settings": ours, "paper": papers}, indent=2))
            return
        typer.echo(f"{name}: {RECIPES[name].description}\n")
        for key, value in ours.items():
            setting = f"{key}={_as_set(value)}"
            typer.echo(setting if papers[key] == value else f"{setting:32} --paper: {_as_set(papers[key])}")
    elif as_json:
        listed = [
            {"name": name, "source": r.source, "description": r.description, "start_here": name == _FIRST}
            for name, r in RECIPES.items()
        ]
        typer.echo(json.dumps(listed, indent=2))
    else:
        for name, recipe in RECIPES.items():
            typer.echo(f"{name:18}{_SOURCES.get(recipe.source, recipe.source):9}{recipe.description}")
        typer.echo(_ADVICE)


def _as_set(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
