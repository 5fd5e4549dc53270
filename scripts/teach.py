"""Run only the teacher's part of the `comity` recipe: fine-tuning, its check, and labelling.

    python scripts/teach.py recipes/bundled/sources.toml recipes/bundled/work

It resumes from the work folder, which `comity train --work` then takes. It needs none of the students'
pretrained parts. With --compare it trains nothing, and measures the teacher as it stands beside a model.
"""

import argparse
from pathlib import Path

import numpy as np
from rich.console import Console

import comity
from comity.errors import ComityError
from comity.evaluation.metrics import mean_auc
from comity.training.assembly.card import table
from comity.training.data.mixing import Mix
from comity.training.data.sources import read_sources
from comity.training.fitting.loop import choose_device
from comity.training.fitting.steps import Steps
from comity.training.plan import make_plan
from comity.training.teaching.job import Teaching


def compare(teaching: Teaching, model: str, most: int) -> str:
    """Measure both on the same seeded sample of each source that has a floor."""
    detector, rows = comity.load(model, all_labels=True), []
    for floor in teaching.mix.sources.teacher_floors:
        aucs = []
        for each in (each for each in teaching.mix.dev if each.source.name in floor.sources):
            data = each.data.take(np.random.default_rng(0).permutation(len(each.data.texts))[:most])
            own = teaching.blended(teaching.teacher.logits(data.texts), each.source)
            other = detector.predict_proba(data.texts)[:, list(map(detector.labels.index, data.labels))]
            aucs.append([mean_auc(data.targets, scores) for scores in (own, other)])
            rows.append([each.source.name, len(data.texts), *(f"{auc:.4f}" for auc in aucs[-1])])
        rows.append([f"Mean, with a floor of {floor.auc}", "", *(f"{auc:.4f}" for auc in np.mean(aucs, 0))])
    return table(["Source", "Rows", "Teacher", model], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sources", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", dest="changes")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--compare", metavar="MODEL")
    parser.add_argument("--rows", type=int, default=300, help="the most of each source to compare on")
    options = parser.parse_args()

    settings = make_plan("comity", dict(each.split("=", 1) for each in options.changes), paper=False).settings
    mix = Mix.of(read_sources(options.sources), str(options.sources), seed=0)
    options.work.mkdir(parents=True, exist_ok=True)
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    teaching = Teaching(settings, mix, Steps(options.work), choose_device(options.device), console)
    if any(options.work.glob("teacher-*")) and not teaching.files[0].exists():
        parser.error(f"{options.work} holds a teacher of other rows or settings. Move it away to start again")
    if options.compare:
        print(compare(teaching, options.compare, options.rows))
    else:
        console.print(f"{sum(len(part.data.texts) for part in teaching.run()):,} texts are labelled.")


if __name__ == "__main__":
    try:
        main()
    except ComityError as error:
        raise SystemExit(str(error)) from error
