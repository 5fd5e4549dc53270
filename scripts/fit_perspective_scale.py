"""Fit the mapping from a model's probabilities to Perspective's scale, and print how well it holds.

    python scripts/fit_perspective_scale.py DATA/eval/perspective_scores.parquet [--model FOLDER]

The file has a `text` column and one for each attribute to fit. The even rows fit and the odd rows check.
Run it whenever the weights change. It stores a curve for every mode and label in the model's model.json.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from comity.detector import Detector
from comity.model import storage
from comity.model.legacy.migration import migrated
from comity.model.model import Knots
from comity.server.protocols.perspective import scale

# Closer together at the top, where the thresholds that integrators use fall.
QUANTILES = [*np.arange(0.05, 0.81, 0.05), 0.84, 0.87, 0.9, 0.92, 0.94, 0.96, 0.975, 0.985, 0.993, 0.998]
THRESHOLDS = (0.5, 0.8)
NEIGHBOURHOOD = 0.05


def fit(ours: np.ndarray, theirs: np.ndarray) -> Knots:
    """From the lowest threshold in use upwards, match quantiles: the same share of comments is then flagged.

    A regression would pull those scores down and flag too few. Below it, take the median of Perspective's
    scores for the comments that we score most alike, which is the closest guess.
    """
    in_our_order = theirs[np.argsort(ours)]
    xs, ys = np.quantile(ours, QUANTILES), np.quantile(theirs, QUANTILES)
    for knot in np.flatnonzero(ys < THRESHOLDS[0]):
        near = np.abs(np.linspace(0, 1, len(ours)) - QUANTILES[knot]) <= NEIGHBOURHOOD
        ys[knot] = min(np.median(in_our_order[near]), THRESHOLDS[0] - 0.001)
    knots = [(0.0, 0.0)]
    for x, y in zip(xs, np.sort(ys), strict=True):
        if knots[-1][0] < (x := float(f"{x:.5g}")) < 1:
            knots.append((x, round(float(y), 4)))
    return [*knots, (1.0, 1.0)]


def comparison(mapped: np.ndarray, theirs: np.ndarray) -> list[str]:
    cells = [f"{np.abs(mapped - theirs).mean():.3f}"]
    for threshold in THRESHOLDS:
        here, there = mapped >= threshold, theirs >= threshold
        cells += [f"{(here == there).mean():.1%}", f"{there.sum()} / {here.sum()} / {(here & there).sum()}"]
    return cells


def store(folder: Path, curves: dict[str, dict[str, Knots]]) -> None:
    """Replace the manifest in one step, and leave the weights alone. It takes the current format."""
    path = folder / storage.MANIFEST
    manifest = migrated(json.loads(path.read_bytes()), folder) | {"format": storage.FORMAT}
    draft = path.with_suffix(".part")
    draft.write_text(json.dumps(manifest | {"perspective_scale": curves}, indent=1) + "\n", encoding="utf-8")
    draft.replace(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scores", type=Path)
    parser.add_argument("--model", type=Path, default=storage.BUNDLED, help="default: the bundled model")
    arguments = parser.parse_args()

    table, model = pq.read_table(arguments.scores), storage.read(arguments.model)
    attributes = {
        label.name: label.perspective[0]
        for label in model.labels
        if label.perspective and label.perspective[0] in table.column_names
    }
    if not attributes:
        parser.error(f"{arguments.scores} has no column for an attribute that this model answers")
    curves: dict[str, dict[str, Knots]] = {mode: {} for mode in model.modes}
    for mode in model.modes:
        detector = Detector(model, mode, all_labels=True)
        probabilities = detector.predict_proba(table["text"].to_pylist()).astype(float)
        print(f"\n{mode}, on {len(table) // 2:,} odd rows. Flagged is by Perspective / Comity / both.\n")
        print("| Attribute | Mean distance |", *(f"Agreement at {t} | Flagged at {t} |" for t in THRESHOLDS))
        print("|---" * (2 + 2 * len(THRESHOLDS)) + "|")
        for label, attribute in attributes.items():
            ours, theirs = probabilities[:, detector.labels.index(label)], table[attribute].to_numpy()
            curves[mode][label] = fit(ours[0::2], theirs[0::2])
            mapped = np.array(list(map(scale.through(curves[mode][label]), ours[1::2])))
            print(f"| `{attribute}` |", " | ".join(comparison(mapped, theirs[1::2])), "|")
    store(arguments.model, curves)
    print(f"\nWrote {arguments.model / storage.MANIFEST}")


if __name__ == "__main__":
    main()
