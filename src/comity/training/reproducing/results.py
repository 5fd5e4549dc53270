"""Each run's figures on the test set, the differences that test the papers' claims, and tables of both."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from comity.evaluation.intervals import Estimate
from comity.evaluation.metrics import difference, measure
from comity.tables.labelled import Labelled
from comity.training.assembly.card import figure, table
from comity.training.recipes import RECIPES
from comity.training.reproducing.folder import Finished
from comity.training.reproducing.papers import CLAIMS, PUBLISHED

_RUN_COLUMNS = ["Recipe", "Published", "Mean AUC", "F1", "Mean F1", "ms", "Rows", "Epoch", "Size", "Vectors"]


def measure_all(finished: Sequence[Finished], test: Labelled) -> dict[str, Any]:
    """Runs at the papers' size come first, and those on few rows last."""
    order = list(RECIPES)
    ordered = sorted(finished, key=lambda f: (f.run.few_rows, not f.run.paper, order.index(f.run.recipe)))
    return {
        "format": 1,
        "test_rows": len(test.texts),
        "weighted": test.weights is not None,
        "runs": [_measured(each, test) for each in ordered],
        "findings": [finding for paper in (True, False) for finding in _findings(finished, paper, test)],
    }


def _measured(found: Finished, test: Labelled) -> dict[str, Any]:
    labels, thresholds = tuple(found.thresholds), list(found.thresholds.values())
    quality = measure(labels, test.targets_for(labels), found.scores, thresholds, test.weights, resamples=0)
    first, *others = found.training["scorers"]
    how = {"rows": found.training["rows"], "epoch": "", "size": f"{len(others) + 1} members", "vectors": ""}
    if not others:
        how = {
            "rows": first["rows"],
            "epoch": f"{first['best_epoch']} of {len(first['epochs'])}",
            "size": _size(
                first["settings"], {} if found.run.paper else dict(RECIPES[found.run.recipe].paper)
            ),
            "vectors": first["settings"].get("vectors") or "",
        }
    return {
        "name": found.run.name,
        **asdict(found.run),
        "published": "" if found.run.few_rows else PUBLISHED.get(found.run.recipe, ""),
        "mean_auc": quality.mean_auc.value,
        "f1": quality.toxic_or_clean.f1.value,
        "mean_f1": quality.mean_f1.value,
        "latency": asdict(found.latency),
        **how,
    }


def _size(settings: dict[str, Any], paper: dict[str, object]) -> str:
    if "buckets" in settings:
        return f"2 x {settings['buckets']:,} hashed n-grams"
    if settings["encoder"] == "none":
        return "not projected" if settings["projection"] == "none" else f"projected to {settings['width']}"

    def described(s: dict[str, Any]) -> str:
        encoder = (
            f"{s['units']} channels" if s["encoder"] == "vdcnn" else f"{s['layers']} x {s['units']} units"
        )
        return f"{encoder}, {s['width']} wide" if s["projection"] != "none" or not s["vectors"] else encoder

    return described(settings) + f" (paper: {described(settings | paper)})" * bool(paper)


def _findings(finished: Sequence[Finished], paper: bool, test: Labelled) -> Iterator[dict[str, Any]]:
    """Test each claim whose two recipes were trained at the same size."""
    runs = {each.run.recipe: each for each in finished if each.run.paper == paper and not each.run.few_rows}
    for claim in CLAIMS:
        if claim.first not in runs or claim.second not in runs:
            continue
        first, second = runs[claim.first], runs[claim.second]
        labels = tuple(first.thresholds)
        if claim.label is not None and claim.label not in labels:
            continue
        thresholds = list(first.thresholds.values()), list(second.thresholds.values())
        pair = test.targets_for(labels), (first.scores, second.scores), thresholds, test.weights
        column = None if claim.label is None else labels.index(claim.label)
        yield {
            "claim": claim.text,
            "first": first.run.name,
            "second": second.run.name,
            "auc": _reading(difference("auc", *pair, label=column), claim.sign),
            "f1": _reading(difference("f1", *pair, label=column), claim.sign),
        }


def _reading(gap: Estimate, claimed: int) -> dict[str, Any]:
    sign = 0 if not gap.excludes_zero else 1 if (gap.low or 0) > 0 else -1
    reading = {0: "no difference", 1: "better", -1: "worse"}[sign] + ", as claimed" * (sign == claimed)
    return asdict(gap) | {"reading": "undefined" if gap.low is None else reading}


def markdown(figures: dict[str, Any]) -> str:
    runs = [
        [
            run["recipe"] + " --paper" * run["paper"],
            run["published"],
            *(figure(run["mean_auc"], 4), figure(run["f1"]), figure(run["mean_f1"])),
            f"{run['latency']['mean_ms']:.3f} ± {run['latency']['std_ms']:.3f}",
            *(f"{run['rows']:,}", run["epoch"], run["size"], run["vectors"]),
        ]
        for run in figures["runs"]
    ]
    findings = [
        [each["claim"], f"{each['first']} minus {each['second']}", _gap(each["auc"]), _gap(each["f1"])]
        for each in figures["findings"]
    ]
    sections = [f"On {figures['test_rows']:,} test comments{', weighted' * figures['weighted']}:"]
    sections.append(table(_RUN_COLUMNS, runs))
    if findings:
        sections.append(table(["Claim", "Comparison", "AUC", "F1"], findings))
    return "\n\n".join(sections)


def _gap(gap: dict[str, Any]) -> str:
    if gap["low"] is None:
        return "undefined"
    return f"{gap['value']:+.4f} ({gap['low']:+.4f} to {gap['high']:+.4f}): {gap['reading']}"
