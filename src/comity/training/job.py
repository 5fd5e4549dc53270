"""One training run, from labelled comments to a model folder."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from comity.errors import InputError, needs_extra
from comity.training.plan import make_plan


def train(
    data: str | os.PathLike[str],
    recipe: str,
    out: str | os.PathLike[str],
    *,
    settings: Mapping[str, object] | None = None,
    paper: bool = False,
    labels: Sequence[str] | None = None,
    clean_class: str | None = None,
    label_map: Mapping[str, str] | None = None,
    dev: str | os.PathLike[str] | None = None,
    labels_file: str | os.PathLike[str] | None = None,
    text_column: str | None = None,
    weight_column: str | None = None,
    encoding: str = "utf-8",
    seed: int = 0,
    device: str = "auto",
    work: str | os.PathLike[str] | None = None,
    resume: bool = False,
    force: bool = False,
    quiet: bool = False,
) -> Path:
    """Train `recipe` on `data`, and return the model folder `out`, which `comity.load` takes.

    `data` is a labelled file, or a list of sources whose name ends in `.toml`.
    The options are those of `comity train`, and `settings` is its `--set`. Progress goes to standard error.
    """
    plan, out = make_plan(recipe, settings or {}, paper), Path(out)
    if not isinstance(seed, int) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to {2**32 - 1:,}, not {seed!r}.")

    # Imported here, so that listing the recipes or mistyping one needs neither PyTorch nor its start-up time.
    from rich.console import Console

    from comity.evaluation.metrics import measure
    from comity.model import output, storage
    from comity.model.labels import STANDARD
    from comity.tables.labelled import read_labelled
    from comity.training.data.examples import training_and_held_out

    output.check_output(out, force, resume)
    with needs_extra("train"):
        import onnx  # noqa: F401  PyTorch would miss it only at export, after all the work.

        from comity.training.assembly.card import figure, model_card
        from comity.training.assembly.plots import plot_curves, plot_sweep
        from comity.training.data.corpus import Corpus
        from comity.training.data.sources import read_sources
        from comity.training.fitting.loop import choose_device
        from comity.training.fitting.scorers import Fitter
        from comity.training.fitting.steps import Steps
        from comity.training.fitting.trainer import Trainer

    chosen_device = choose_device(device)
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if Path(data).suffix.lower() == ".toml":
        options = (labels, clean_class, label_map, dev, labels_file, text_column, weight_column)
        if any(options) or plan.settings.task != "labels":
            raise InputError(
                f"{data} names its own labels, dev rows and weights. Leave out the options for those."
            )
        corpus = Corpus.of_sources(read_sources(Path(data)), str(data), seed, plan.taught)
    else:
        read = partial(
            read_labelled,
            known=STANDARD,
            clean_class=clean_class,
            label_map=label_map,
            text_column=text_column,
            weight_column=weight_column,
            encoding=encoding,
        )
        labelled = read(data, labels=labels, labels_file=labels_file)
        console.print(*labelled.notes, sep="\n")
        held_out = None if dev is None else (str(dev), read(dev, labels=labelled.filled_columns()))
        parts = training_and_held_out((str(data), labelled), held_out, plan.settings, seed)
        corpus = Corpus.of_file(*parts, seed)
    held = corpus.held
    console.print(f"Labels {list(held.labels)}; {len(held):,} comments are held out")
    trainer = Trainer(Fitter(corpus, chosen_device, console), plan, seed)

    fingerprint = hashlib.sha256(
        repr((plan, seed, corpus.train.digest(), held.digest())).encode()
    ).hexdigest()
    steps = output.work_folder(out, fingerprint, resume)
    if work is not None:
        (steps := Path(work)).mkdir(parents=True, exist_ok=True)
    trained = trainer.run(Steps(steps))
    model = trained.model
    model.training.update(data=Path(data).name, held_out_data=Path(dev or data).name)
    thresholds = list(model.thresholds.values())
    quality = measure(held.labels, held.targets, trained.scores, thresholds, held.weights, resamples=0)
    with output.publishing(out) as folder:
        storage.write(model, folder)
        (folder / output.CARD).write_text(
            model_card(model, quality, trained.sweep, corpus.sources), encoding="utf-8"
        )
        plot_curves(model.training["scorers"], folder / output.CURVES)
        if trained.sweep:
            plot_sweep(trained.sweep, folder / output.SWEEP)
    console.print(
        f"Held out: mean AUC {figure(quality.mean_auc.value, 4)}, toxic-or-clean F1 "
        f"{figure(quality.toxic_or_clean.f1.value)}. The model is in {str(out)!r}."
    )
    return out
