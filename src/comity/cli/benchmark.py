"""`comity benchmark`: measure a model's speed and memory."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from comity.cli.options import Encoding, Json, Model, TextColumn, Threads
from comity.cli.terminal import printable
from comity.errors import InputError
from comity.evaluation.timing import LATENCY_COMMENTS

if TYPE_CHECKING:
    from comity.evaluation.cost import Cost


def benchmark(
    data: Annotated[Path, typer.Argument(help="A file of comments. It needs no labels.")],
    model: Model = "balanced",
    as_json: Json = False,
    sample: Annotated[int, typer.Option(min=1, help="Comments in each latency trial.")] = LATENCY_COMMENTS,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
) -> None:
    """Measure a model's latency, throughput and memory on your comments."""
    from comity.evaluation.cost import measure_cost
    from comity.tables.labelled import read_texts

    texts = read_texts(data, text_column=text_column, encoding=encoding)
    if not texts:
        raise InputError(f"{data} has no comments to time.")
    cost = measure_cost(model, texts, threads=threads, comments=sample)
    if as_json:
        typer.echo(json.dumps({"format": 1, "data": str(data), **asdict(cost)}, indent=2))
    else:
        _show(cost)


def _show(cost: Cost) -> None:
    one, batch = cost.latency, cost.throughput
    lines = [
        ("Model", cost.model),
        ("Threads", str(cost.threads)),
        ("One comment", f"mean {one.mean_ms:.3f} ms, standard deviation {one.std_ms:.3f} ms"),
        ("", f"median {one.median_ms:.3f} ms, 99th percentile {one.p99_ms:.3f} ms"),
        ("", f"({one.trials} trials of {one.comments:,} comments)"),
        ("Batch", f"{batch.comments_per_second:,.0f} comments a second"),
        ("", f"({batch.comments:,} comments, {batch.mean_characters:,.0f} characters on average)"),
    ]
    if cost.peak_memory_mb is not None:
        before = f"{cost.peak_memory_before_mb:,.0f} MB before the model was loaded"
        lines.append(("Peak memory", f"{cost.peak_memory_mb:,.0f} MB ({before})"))
    for place, (name, share) in enumerate(cost.stages.items()):
        shares = f"answers {share.answered:.1%} of the batch and takes {share.time:.0%} of its time"
        lines.append(("" if place else "Stages", f"{name} {shares}"))
    for title, line in lines:
        typer.echo(f"{title:<13}{printable(line)}")
