"""An adapted model as a model folder, with an account of what changed."""

from dataclasses import asdict, replace
from pathlib import Path

from comity.adapting.validation import FOLDS, Adapted, Change
from comity.errors import InputError
from comity.evaluation.summary import Cell, Grid, figure
from comity.model import output, storage

_FIGURES = {"ROC AUC": "auc", "Precision": "precision", "Recall": "recall", "F1": "f1"}
_CHANGES = {
    Change.WORDS: "learned your community's words, and where it draws the line",
    Change.SHIFT: "learned where your community draws the line, but no words",
    Change.LEARNED: "learned as a label of its own",
    Change.NONE: "left as it was, since these comments do not support a change",
}


def check_destination(out: Path, base: Path, force: bool) -> None:
    if out.resolve().is_relative_to(storage.BUNDLED.resolve()) or out.resolve() == base.resolve():
        raise InputError(
            f"{out} would overwrite the model to adapt, or the bundled one. Choose another folder."
        )
    output.check_output(out, force)


def account(adapted: Adapted) -> list[str | Grid]:
    """Say what changed and how well it works."""
    rows = [
        [Cell(f"{label} {title}")] + [figure(getattr(q, field)) for q in (outcome.before, outcome.after)]
        for label, outcome in adapted.outcomes.items()
        for title, field in _FIGURES.items()
    ]
    return [
        f"Labelled comments: {adapted.rows:,}.",
        *(f"{label}: {_CHANGES[outcome.change]}." for label, outcome in adapted.outcomes.items()),
        *adapted.notes,
        Grid(f"By {FOLDS}-fold cross-validation, with 95% intervals", ["", "Before", "After"], rows),
    ]


def save(adapted: Adapted, out: Path, base: Path, source: str) -> None:
    """Write the folder. Its card ends with that of the `base` folder, which credits the training data."""
    outcomes = {label: asdict(outcome) for label, outcome in adapted.outcomes.items()}
    record = {"data": source, "rows": adapted.rows, "labels": outcomes}
    training = adapted.model.training
    model = replace(adapted.model, training=training | {"adapted": [*training.get("adapted", []), record]})
    changed = sum(outcome.change is not Change.NONE for outcome in adapted.outcomes.values())
    sections = [
        "# Model card: an adapted model",
        f"`comity adapt` fitted this model to {adapted.rows:,} labelled comments, whose judgements and "
        f"biases it repeats, and changed {changed} of its {len(model.thresholds)} labels. `model.json` has "
        "the cross-validated figures, under `training.adapted`. Any card below, with its figures, is that of "
        "the model that it started from.",
    ]
    if (base / output.CARD).is_file():
        sections.append((base / output.CARD).read_text(encoding="utf-8", errors="replace"))
    with output.publishing(out) as folder:
        storage.write(model, folder)
        (folder / output.CARD).write_text("\n\n".join(sections) + "\n", encoding="utf-8")
