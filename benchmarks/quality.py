"""Print a Markdown table of quality on Jigsaw and on the hard cases, with a column for each model.

    python benchmarks/quality.py DATA_FOLDER [--model fast --model my-model]

The folder holds jigsaw/test.parquet, eval/*.parquet and probes.jsonl. These are for final figures: a model
that is chosen by this table is no longer measured by it.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

import comity
from comity.evaluation.metrics import mean_auc
from comity.model.labels import JIGSAW_LABELS
from comity.model.storage import MODES
from comity.training.assembly.card import table

IDENTITY_SAMPLE = 5_000
PERSPECTIVE_THRESHOLD = 0.5

Columns = dict[str, NDArray[Any]]


class Row(NamedTuple):
    title: str
    form: str
    target: str
    figures: list[float]
    """One for each detector."""
    perspective: float | None = None


class Data(NamedTuple):
    folder: Path
    rows: int | None
    """The most to read of each set; None for all."""

    def read(self, name: str) -> Columns:
        stored = pq.read_table(self.folder / f"{name}.parquet")
        chosen = np.sort(np.random.default_rng(0).permutation(len(stored))[: self.rows])
        return {column: stored[column].to_numpy()[chosen] for column in stored.column_names}


def flagged(detector: comity.Detector, texts: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(detector.predict(texts).any(axis=1))


def jigsaw(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    test = data.read("jigsaw/test")
    targets = np.column_stack([test[label] for label in JIGSAW_LABELS])
    aucs = [
        mean_auc(
            targets,
            detector.predict_proba(test["comment_text"])[:, list(map(detector.labels.index, JIGSAW_LABELS))],
            test["weight"],
        )
        for detector in detectors
    ]
    title = f"Jigsaw, weighted mean AUC on part of the test set ({len(targets):,} comments)"
    yield Row(title, ".4f", "0.986 (fast 0.983, accurate 0.987)", aucs)


def hatecheck(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    cases = data.read("eval/hatecheck")
    verdicts = [d.predict(cases["text"])[:, d.labels.index("identity_hate")] for d in detectors]
    stored = cases["perspective_identity_attack"]
    for truth, title, target in ((1, "hateful cases caught", "85%"), (0, "other cases spared", "75%")):
        rows = cases["identity_hate"] == truth
        ours = [np.mean(verdict[rows] == truth) for verdict in verdicts]
        theirs = np.mean((stored[rows & ~np.isnan(stored)] >= PERSPECTIVE_THRESHOLD) == truth)
        yield Row(f"HateCheck by identity_hate, {title}", ".1%", target, ours, theirs)


def identities(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    sentences = data.read("eval/identity_templates")
    harmless = sentences["text"][sentences["toxic"] == 0]
    sample = np.random.default_rng(0).permutation(harmless)[:IDENTITY_SAMPLE]
    title = f"Harmless identity sentences flagged (a seeded sample, {len(sample):,} of {len(harmless):,})"
    yield Row(title, ".1%", "1% or fewer", [flagged(detector, sample).mean() for detector in detectors])


def noisyhate(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    pairs = data.read("eval/noisyhate")
    recalls = []
    for text, stored in (("clean_text", "perspective_toxicity_clean"), ("text", "perspective_toxicity")):
        verdicts = [*(flagged(d, pairs[text]) for d in detectors), pairs[stored] >= PERSPECTIVE_THRESHOLD]
        recalls.append(np.array(verdicts)[:, pairs["toxic"] == 1].mean(axis=1))
    plain, disguised = recalls
    for title, form, target, (*ours, theirs) in (
        ("recall on plain text", ".1%", "", plain),
        ("recall on disguised text over recall on plain", ".3f", "0.92", disguised / plain),
    ):
        yield Row(f"NoisyHate, {title}", form, target, ours, theirs)


def sites(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    for name in ("wiki_talk", "code_review", "game_chat"):
        site = data.read(f"eval/{name}")
        scores = [d.predict_proba(site["text"])[:, d.labels.index("toxic")] for d in detectors]
        targets, stored = site["toxic"][:, None], site.get("perspective_toxicity")
        theirs = None if stored is None else mean_auc(targets, stored[:, None])
        ours = [mean_auc(targets, column[:, None]) for column in scores]
        yield Row(f"{name}, AUC of toxic", ".3f", "" if theirs is None else "Above Perspective", ours, theirs)


def character_f1(spans: Sequence[comity.Span], marked: Sequence[int]) -> float:
    """SemEval-2021's figure for one comment, which is 1 if neither side marks anything."""
    found, wanted = {at for span in spans for at in range(span.start, span.end)}, set(marked)
    return 2 * len(found & wanted) / (len(found) + len(wanted)) if found or wanted else 1.0


def toxic_spans(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    comments = data.read("eval/toxic_spans")
    means = [
        float(np.mean(list(map(character_f1, map(detector.explain, comments["text"]), comments["spans"]))))
        for detector in detectors
    ]
    yield Row("Toxic spans, character F1 of explain", ".3f", "0.62", means)


def probes(data: Data, detectors: Sequence[comity.Detector]) -> Iterator[Row]:
    cases = list(map(json.loads, (data.folder / "probes.jsonl").read_bytes().splitlines()))
    right = [np.mean([d.score(case["text"]).flagged == case["flagged"] for case in cases]) for d in detectors]
    yield Row(f"Model-labelled probes right, of {len(cases)}", ".1%", "90%", list(map(float, right)))


MEASURES: tuple[Callable[[Data, Sequence[comity.Detector]], Iterator[Row]], ...] = (
    jigsaw,
    hatecheck,
    identities,
    noisyhate,
    sites,
    toxic_spans,
    probes,
)


def quality_table(folder: Path, models: Sequence[str] = MODES, rows: int | None = None) -> str:
    """Return the table, and a paragraph on how to read it, as Markdown. `rows` samples each set."""
    detectors = [comity.load(model) for model in models]
    for model, detector in zip(models, detectors, strict=True):
        if not set(JIGSAW_LABELS) <= set(detector.labels):
            raise comity.InputError(f"The table needs Jigsaw's six labels, and {model} lacks some.")
    cells = [
        [row.title]
        + ["" if value is None else format(value, row.form) for value in (*row.figures, row.perspective)]
        + [row.target]
        for measure in MEASURES
        for row in measure(Data(folder, rows), detectors)
    ]
    notes = [
        "Targets are for `balanced` unless they name a mode.",
        "Perspective's figures come from scores that were stored with each set between 2018 and 2023, taken "
        f"as flagged from {PERSPECTIVE_THRESHOLD}.",
        "About half of HateCheck's hateful cases have no stored score, and are left out of its figure alone.",
    ]
    if rows is not None:
        notes.append(f"This is a rough look, at up to {rows:,} rows of each set.")
    header = ["", *(Path(model).name for model in models), "Perspective", "Target"]
    return f"{table(header, cells)}\n\n{' '.join(notes)}\n"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--model", action="append", help="a mode or a model folder; default: all three modes")
    parser.add_argument("--rows", type=int, help="use a sample of each set, for a quick look")
    options = parser.parse_args()
    try:
        print(quality_table(options.data, options.model or MODES, options.rows), end="")
    except (comity.ComityError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
