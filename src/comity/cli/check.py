"""`comity check`: judge one comment."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from comity.cli.options import AllLabels, Json, Model, Policy
from comity.cli.terminal import encoded_for, printable
from comity.detector import load
from comity.errors import InputError
from comity.explaining.spans import Span
from comity.results import Result
from comity.text.language import foreign_language

_BAR_WIDTH = 20
_SPANS_SHOWN = 10


def check(
    text: Annotated[str, typer.Argument(help="The comment. Put -- before one that starts with a dash.")],
    as_json: Json = False,
    model: Model = "balanced",
    policy: Policy = None,
    channel: Annotated[str | None, typer.Option(help="Use the policy's settings for this channel.")] = None,
    all_labels: AllLabels = False,
) -> None:
    """Judge one comment."""
    detector = load(model, threads=1, policy=policy, all_labels=all_labels)
    if channel is not None and channel not in detector.channels:
        known = (
            f"It has {', '.join(detector.channels)}."
            if detector.channels
            else "Name one that has, with --policy."
        )
        raise InputError(f"The policy has no settings for the channel {channel!r}. {known}")
    detector = detector.for_channel(channel)
    result, spans = detector.score(text), detector.explain(text)
    if as_json:
        more = {"spans": [asdict(span) for span in spans], "foreign_language": foreign_language(text)}
        typer.echo(json.dumps(asdict(result) | more))
    else:
        _show(text, result, spans, with_action=policy is not None)


def _show(text: str, result: Result, spans: list[Span], with_action: bool) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def shown(words: str) -> str:
        return encoded_for(console.encoding, printable(words))

    full, empty = "#." if console.options.ascii_only else "█░"
    if result.flagged:
        console.print(
            f"Flagged: {shown(', '.join(result.labels))}" if result.labels else "Flagged", style="bold red"
        )
    else:
        console.print("Not flagged", style="bold green")
    width = max(map(len, result.scores))
    for label, score in result.scores.items():
        bar = (full * round(score * _BAR_WIDTH)).ljust(_BAR_WIDTH, empty)
        style = "red" if label in result.labels else None
        console.print(f"  {shown(label):<{width}}  {bar}  {score:.3f}", style=style)
    if spans:
        words = list(dict.fromkeys(f'"{shown(text[span.start : span.end])}"' for span in spans))
        more = f" and {len(words) - _SPANS_SHOWN:,} more" if len(words) > _SPANS_SHOWN else ""
        heading = "Because of" if result.labels or result.action == "block" else "Closest to a flag"
        console.print(f"{heading}: {', '.join(words[:_SPANS_SHOWN])}{more}")
    if with_action:
        console.print(f"Action: {result.action}" + (f" ({shown(result.rule)})" if result.rule else ""))
    console.print(f"Answered by the {printable(result.stage)}.", style="dim")
    if language := result.unmeasured_language:
        warning = f"This reads as '{language}', a language that the model was not measured on."
        console.print(f"{warning} The scores are not reliable.", style="yellow")
