"""The pictures in a model folder: learning curves, and a cascade's quality against its cost."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from comity.training.assembly.routing import Point


def plot_curves(scorers: Sequence[dict[str, Any]], path: Path) -> None:
    figure = Figure((10, 4), layout="constrained")
    loss, auc = figure.subplots(1, 2)
    for scorer in scorers:
        epochs = scorer["epochs"]
        numbers = range(1, len(epochs) + 1)
        (line,) = auc.plot(numbers, [epoch["held_out_auc"] for epoch in epochs], "o-", label=scorer["recipe"])
        for key, style in (("loss", "o--"), ("held_out_loss", "o-")):
            loss.plot(numbers, [epoch[key] for epoch in epochs], style, color=line.get_color())
    for axes, title in ((loss, "Loss: training (dashed) and held out"), (auc, "Held-out mean AUC")):
        axes.set(title=title, xlabel="Epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    auc.legend()
    figure.savefig(path)


def plot_sweep(points: Sequence[Point], path: Path) -> None:
    figure = Figure((10, 4), layout="constrained")
    figures = {"Mean AUC": [p.mean_auc for p in points], "Toxic-or-clean F1": [p.f1 for p in points]}
    for axes, (title, values) in zip(figure.subplots(1, 2), figures.items(), strict=True):
        axes.plot([point.ms for point in points], values, "o-")
        axes.set(title=f"{title}, held out", xlabel="ms a comment, in a batch on one core", xscale="log")
        axes.margins(0.12)
        for point, value in zip(points, values, strict=True):
            if value is not None:  # The curve flattens, so the last name would cover the one before.
                offset = (-20, 6) if point is points[-1] else (4, -9)
                axes.annotate(point.name, (point.ms, value), offset, textcoords="offset points", size=7)
    figure.savefig(path)
