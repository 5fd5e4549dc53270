"""Train every recipe of the two papers on Jigsaw, and write the reproduction table into the docs.

    python scripts/reproduce.py DATA_FOLDER WORK_FOLDER

DATA_FOLDER holds jigsaw/{train,dev,test}.parquet. Run it again to continue after an interruption: it keeps
every finished model, checkpoint and timing in WORK_FOLDER. Leave the machine idle for the timings at the end.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

import comity
from comity.evaluation.intervals import Estimate
from comity.evaluation.metrics import difference, measure
from comity.evaluation.timing import latency
from comity.model import storage
from comity.tables.labelled import Labelled, read_labelled, read_texts
from comity.training import train
from comity.training.assembly.card import table
from comity.training.recipes import RECIPES

PAGE = Path(__file__).parents[1] / "docs" / "reproduction.md"
FEW_ROWS, FEW = 10_000, ("logistic", "nbsvm", "bilstm-small")
PUBLISHED = {
    "logistic": "F1 0.44; 2.03 ms",
    "nbsvm": "AUC 0.9533",
    "bigru": "F1 0.57",
    "bilstm": "F1 0.60",
    "bigru-vectors": "F1 0.61",
    "bilstm-vectors": "F1 0.62",
    "bigru-attention": "F1 0.66; 22 ms",
    "bilstm-attention": "F1 0.66; 28 ms",
    "vdcnn-9": "F1 0.62",
    "vdcnn-17": "F1 0.62; 26 ms",
    "cascade-band": "5.18 ms",
    "bilstm-small": "AUC 0.7612",
    "bilstm-relu": "AUC 0.9728",
    "bilstm-relu-l2": "AUC 0.9648",
    "bilstm-augmented": "AUC 0.9782",
    "charcnn-lstm": "AUC 0.4991",
    "bilstm-weighted": "AUC 0.7505",
    "ensemble-mean": "No gain",
    "ensemble-stacked": "No gain",
}
# A claim, the sign that it gives the first recipe's lead over the second, the pair, and any one label.
CLAIMS: list[tuple[str, int, str, str, str | None]] = [
    ("Pretrained vectors help", 1, "bilstm-vectors", "bilstm", None),
    ("Pretrained vectors help", 1, "bigru-vectors", "bigru", None),
    ("Attention helps", 1, "bilstm-attention", "bilstm-vectors", None),
    ("Attention helps", 1, "bigru-attention", "bigru-vectors", None),
    ("Depth in VDCNN does not help", 0, "vdcnn-17", "vdcnn-9", None),
    ("The cascade keeps quality", 0, "cascade-band", "bilstm-attention", None),
    ("Augmentation helps identity_hate", 1, "bilstm-augmented", "bilstm-relu", "identity_hate"),
    ("L2 of 0.01 hurts", -1, "bilstm-relu-l2", "bilstm-relu", None),
    ("Ensembles add nothing", 0, "ensemble-mean", "bilstm-relu", None),  # Their best member on dev.
    ("Ensembles add nothing", 0, "ensemble-stacked", "bilstm-relu", None),
]


@dataclass(frozen=True)
class Run:
    training: dict[str, Any]
    scores: NDArray[np.float32]  # On the test set.
    thresholds: list[float]
    latency: dict[str, float]


def train_all(jigsaw: Path, work: Path) -> list[str]:
    """Cascades and ensembles come last, and take the models that are trained by then as their members."""
    few = work / "few.parquet"
    rows = pq.read_table(jigsaw / "train.parquet")
    pq.write_table(rows.take(np.random.default_rng(0).permutation(len(rows))[:FEW_ROWS]), few)
    members = {n: getattr(r.settings, "members", ()) for n, r in RECIPES.items() if r.source != "Comity"}
    jobs = [(name, name, jigsaw / "train.parquet") for name in sorted(members, key=lambda n: len(members[n]))]
    for name, recipe, data in jobs + [(f"{name}-few", name, few) for name in FEW]:
        if not (work / name / storage.MANIFEST).exists():
            settings = {"members": [work / member for member in members[recipe]]} if members[recipe] else {}
            train(data, recipe, work / name, settings=settings, dev=jigsaw / "dev.parquet", resume=True)
    return list(members)


def run(folder: Path, test: Labelled, timed_on: list[str]) -> Run:
    detector, scores, timing = comity.load(folder), folder / "test-scores.npy", folder / "latency.json"
    if not timing.exists():
        np.save(scores, detector.predict_proba(test.texts))
        timing.write_text(json.dumps(asdict(latency(detector, timed_on, comments=200))))
    training, thresholds = storage.read(folder).training, list(detector.thresholds.values())
    return Run(training, np.load(scores), thresholds, json.loads(timing.read_bytes()))


def size(recipe: str, settings: dict[str, Any]) -> str:
    if "buckets" in settings:
        return f"2 x {settings['buckets']:,} hashed n-grams"
    if settings["encoder"] == "none":
        return f"projected to {settings['width']}"

    def described(s: dict[str, Any]) -> str:
        encoder = (
            f"{s['units']} channels" if s["encoder"] == "vdcnn" else f"{s['layers']} x {s['units']} units"
        )
        return f"{encoder}, {s['width']} wide" if s["projection"] != "none" or not s["vectors"] else encoder

    return f"{described(settings)} (paper: {described(settings | dict(RECIPES[recipe].paper))})"


def row(name: str, found: Run, test: Labelled) -> list[str]:
    quality = measure(test.labels, test.targets, found.scores, found.thresholds, test.weights, resamples=0)
    first, *others = found.training["scorers"]
    how = [f"{found.training['rows']:,}", "", f"{len(others) + 1} members", ""]
    if not others:
        settings = first["settings"]
        epochs = f"{first['best_epoch']} of {len(first['epochs'])}"
        how = [f"{first['rows']:,}", epochs, size(first["recipe"], settings), settings.get("vectors") or ""]
    return [
        found.training["recipe"],
        PUBLISHED.get(name, ""),
        f"{quality.mean_auc.value:.4f}",
        f"{quality.toxic_or_clean.f1.value:.3f}",
        f"{quality.mean_f1.value:.3f}",
        f"{found.latency['mean_ms']:.3f} ± {found.latency['std_ms']:.3f}",
        *how,
    ]


def findings(runs: dict[str, Run], test: Labelled) -> Iterator[list[str]]:
    for claim, expected, first, second, label in CLAIMS:
        a, b = runs[first], runs[second]
        pair = (test.targets, (a.scores, b.scores), (a.thresholds, b.thresholds), test.weights)
        column = None if label is None else test.labels.index(label)
        figures: tuple[Literal["auc", "f1"], ...] = ("auc", "f1")
        gaps = [_gap(difference(figure, *pair, label=column), expected) for figure in figures]
        yield [claim, f"{first} minus {second}", *gaps]


def _gap(gap: Estimate, expected: int) -> str:
    sign = (gap.low > 0) - (gap.high < 0)
    reading = {0: "no difference", 1: "better", -1: "worse"}[sign] + (
        ", as claimed" if sign == expected else ""
    )
    return f"{gap.value:+.4f} ({gap.low:+.4f} to {gap.high:+.4f}): {reading}"


def put(page: Path, name: str, content: str) -> None:
    """Replace what stands between two marks of a page."""
    mark = f"<!-- generated: {name} -->"
    before, _, after = page.read_text(encoding="utf-8").split(mark)
    page.write_text(f"{before}{mark}\n{content}\n{mark}{after}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--page", type=Path, default=PAGE, help="the page whose tables are replaced")
    options = parser.parse_args()
    jigsaw, work = options.data / "jigsaw", options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)

    names, few = train_all(jigsaw, work), [f"{name}-few" for name in FEW]
    test = read_labelled(jigsaw / "test.parquet", weight_column="weight")
    timed_on = read_texts(jigsaw / "dev.parquet")
    runs = {name: run(work / name, test, timed_on) for name in names + few}

    header = ["Recipe", "Published", "Mean AUC", "F1", "Mean F1", "ms", "Rows", "Epoch", "Size", "Vectors"]
    put(options.page, "recipes", table(header, (row(name, runs[name], test) for name in names + few)))
    put(options.page, "findings", table(["Claim", "Comparison", "AUC", "F1"], findings(runs, test)))


if __name__ == "__main__":
    main()
