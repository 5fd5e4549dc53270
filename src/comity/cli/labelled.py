"""What the commands that read labelled files share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from comity.errors import InputError

if TYPE_CHECKING:
    from comity.model.labels import Label
    from comity.tables.labelled import Labelled

Labels = Annotated[
    str | None,
    typer.Option(
        help="The label columns, separated by commas, or one column of classes.",
        show_default="found in the file",
    ),
]
CleanClass = Annotated[
    str | None, typer.Option(metavar="NAME", help="For a file of classes, the one that is not flagged.")
]
LabelMap = Annotated[
    str | None,
    typer.Option(metavar="YOURS=MODELS,...", help="Rename your labels or classes, as in abuse=toxic."),
]
LabelsFile = Annotated[
    Path | None,
    typer.Option(
        help="A file of labels to match to the comments by id.",
        show_default="test_labels.csv, for a test.csv with no labels",
    ),
]
WeightColumn = Annotated[
    str | None, typer.Option(help="The column of sample weights.", show_default="weight, if there is one")
]


def label_options(labels: str | None, clean_class: str | None, label_map: str | None) -> dict[str, Any]:
    """Return the options as `read_labelled` and `train` take them."""
    pairs = [[side.strip() for side in pair.split("=")] for pair in label_map.split(",")] if label_map else []
    if not all(len(pair) == 2 and all(pair) for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise InputError(
            "--label-map takes each of your labels once, with its new name, as in "
            f"abuse=toxic,hate=identity_hate, not {label_map!r}."
        )
    names = None if labels is None else labels.split(",")
    return {"labels": names, "clean_class": clean_class, "label_map": dict(pairs)}


def read_for(of_model: Sequence[Label], data: Path, **options: Any) -> Labelled:
    """Read a file to compare with a model's labels. For a toxic-or-clean model, it is read as in training."""
    from comity.model.labels import STANDARD
    from comity.tables.labelled import ANY, read_labelled

    known = list(dict.fromkeys(label.name for label in of_model if label.name != ANY))
    return read_labelled(data, known=known or STANDARD, new_labels=not known, **options)


def labels_of_model(model: str) -> tuple[Label, ...]:
    from comity.model import storage

    return storage.read(storage.locate(model)[0]).labels
