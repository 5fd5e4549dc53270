"""Train each recipe in turn, measure it on the test set, and write the tables."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from comity.atomic import replacing
from comity.detector import load
from comity.errors import InputError
from comity.evaluation.timing import latency
from comity.model.labels import STANDARD
from comity.tables.labelled import Labelled, read_labelled, read_texts
from comity.tables.labelled.choosing import NoLabelsError
from comity.training.job import train
from comity.training.plan import make_plan
from comity.training.recipes import RECIPES
from comity.training.reproducing import results
from comity.training.reproducing.folder import Folder, Run, opened
from comity.training.settings import keys

TABLES, FIGURES = "results.md", "results.json"

_FEW_ROWS, _ON_FEW_ROWS = 10_000, ("logistic", "nbsvm", "bilstm-small")
_TIMED_COMMENTS = 200
_OF_THE_PAPERS = [name for name, recipe in RECIPES.items() if recipe.source != "Comity"]


@dataclass(frozen=True)
class _Files:
    train: Path
    test: Path
    test_labels: Path | None
    dev: Path | None

    @classmethod
    def find(cls, folder: Path) -> _Files:
        """Go by the name before the first dot, so that `train.csv` may be `train.csv.zip` or Parquet."""
        files = sorted((file for file in folder.glob("*") if file.is_file()), reverse=True)
        found = {file.name.partition(".")[0].lower(): file for file in files}
        if missing := [name for name in ("train", "test") if name not in found]:
            raise InputError(
                f"{folder} is not a folder with {missing[0]}.csv in it. Give the one that holds Kaggle's "
                "train.csv, test.csv and test_labels.csv."
            )
        return cls(found["train"], found["test"], found.get("test_labels"), found.get("dev"))

    def checksums(self) -> dict[str, str]:
        return {name: _checksum(file) for name, file in vars(self).items() if file}


def reproduce(
    data: Path,
    out: Path,
    *,
    only: Sequence[str] = (),
    paper: bool = False,
    settings: Mapping[str, str] | None = None,
    device: str = "auto",
    say: Callable[[str], None] = print,
) -> str:
    """Do the runs that `out` lacks, and return the tables of all that it then holds, as Markdown."""
    runs, files = _runs(only or _OF_THE_PAPERS, paper, settings or {}), _Files.find(data)
    training = read_labelled(files.train, known=STANDARD)
    test = _read_test(files, training)
    timed_on = read_texts(files.dev) if files.dev else test.texts
    if not only and len(training.texts) > _FEW_ROWS:
        runs += [replace(run, few_rows=True) for run in runs if run.recipe in _ON_FEW_ROWS]

    with opened(out, files.checksums()) as folder:
        folder.plan(runs)
        for number, run in enumerate(runs, 1):
            say(f"{number} of {len(runs)}: {run.name}" + " is done already" * folder.is_measured(run))
            if not folder.is_trained(run):
                _train(
                    run, _few_rows(training, out) if run.few_rows else files.train, files.dev, folder, device
                )
            if not folder.is_measured(run):
                detector = load(out / run.name)
                scores = detector.predict_proba(test.texts)
                folder.save_measures(run, scores, latency(detector, timed_on, comments=_TIMED_COMMENTS))
        figures = results.measure_all(list(folder.finished()), test)
        tables = results.markdown(figures)
        folder.write(FIGURES, json.dumps(figures, indent=1))
        folder.write(TABLES, tables)
    return tables


def _runs(recipes: Sequence[str], paper: bool, settings: Mapping[str, str]) -> list[Run]:
    """A cascade or an ensemble comes after its members. Each recipe takes the settings that it has."""
    for recipe in recipes:
        make_plan(recipe, {}, paper)
        if recipe not in _OF_THE_PAPERS:
            raise InputError(f"{recipe} is in neither paper. Train it with `comity train`.")
    runs = []
    for recipe in dict.fromkeys(name for asked in recipes for name in (*_members(asked), asked)):
        defaults = RECIPES[recipe].settings
        # Whether a recipe has pretrained vectors, and which members, is what makes it that recipe.
        fixed = {"members"} | (set() if getattr(defaults, "vectors", "") else {"vectors"})
        own = {key: value for key, value in settings.items() if key in set(keys(defaults)) - fixed}
        make_plan(recipe, own, paper)
        runs.append(Run(recipe, paper, False, own))
    if unused := [key for key in settings if not any(key in run.settings for run in runs)]:
        raise InputError(f"None of these recipes takes the setting {unused[0]!r}. See `comity recipes NAME`.")
    return runs


def _members(recipe: str) -> tuple[str, ...]:
    return getattr(RECIPES[recipe].settings, "members", ())


def _read_test(files: _Files, training: Labelled) -> Labelled:
    try:
        test = read_labelled(files.test, labels=training.filled_columns(), labels_file=files.test_labels)
    except NoLabelsError as error:
        if files.test_labels:
            raise
        raise InputError(f"{error} Put Kaggle's test_labels.csv beside it.") from None
    return test.take(test.counted())


def _train(run: Run, data: Path, dev: Path | None, folder: Folder, device: str) -> None:
    settings: dict[str, object] = dict(run.settings)
    if members := _members(run.recipe):
        settings["members"] = [(folder.path / replace(run, recipe=name).name).resolve() for name in members]
    out = folder.path / run.name
    train(data, run.recipe, out, settings=settings, paper=run.paper, dev=dev, device=device, resume=True)


def _few_rows(training: Labelled, out: Path) -> Path:
    few = training.take(np.random.default_rng(0).permutation(len(training.texts))[:_FEW_ROWS])
    with replacing(path := out / "few-rows.parquet") as file:
        pq.write_table(
            pa.table({"text": few.texts, **dict(zip(few.labels, few.targets.T, strict=True))}), file
        )
    return path


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
