"""The options of a labelled file, which several commands take."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from comity.cli.options import Encoding, TextColumn
from comity.errors import InputError

if TYPE_CHECKING:
    from comity.model.labels import Label
    from comity.tables.labelled import Labelled, LabelledFile

By = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Also measure each group of comments: a column of names, or a 0/1 column for each group. "
        "Repeat it, or separate columns by commas.",
    ),
]


def _option(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Labels", **settings)


@dataclass(frozen=True)
class LabelledOptions:
    """Each field is an option of the commands that are decorated with `takes_labelled_options`."""

    labels: Annotated[
        str | None,
        _option(
            "The label columns, separated by commas, or one column of classes.",
            show_default="found in the file",
        ),
    ] = None
    clean_class: Annotated[
        str | None, _option("For a file of classes, the one that is not flagged.", metavar="NAME")
    ] = None
    label_map: Annotated[
        str | None, _option("Rename your labels or classes, as in abuse=toxic.", metavar="YOURS=MODELS,...")
    ] = None
    labels_file: Annotated[
        Path | None,
        _option(
            "A file of labels to match to the comments by id.",
            show_default="test_labels.csv, for a test.csv with no labels",
        ),
    ] = None
    weight_column: Annotated[
        str | None, _option("The column of sample weights.", show_default="weight, if there is one")
    ] = None
    text_column: TextColumn = None
    encoding: Encoding = "utf-8"

    def keywords(self) -> dict[str, Any]:
        """Return the options as `read_labelled` and `train` take them."""
        names = None if self.labels is None else self.labels.split(",")
        return asdict(self) | {"labels": names, "label_map": _renames(self.label_map)}

    def file_for(self, of_model: Sequence["Label"], data: Path, **more: Any) -> "LabelledFile":
        """Return a file to compare with a model's labels, or as in training for a toxic-or-clean model."""
        from comity.model.labels import STANDARD
        from comity.tables.labelled import ANY, LabelledFile

        known = list(dict.fromkeys(label.name for label in of_model if label.name != ANY))
        return LabelledFile(data, known=known or STANDARD, new_labels=not known, **self.keywords() | more)

    def read_for(self, of_model: Sequence["Label"], data: Path, **more: Any) -> "Labelled":
        return self.file_for(of_model, data, **more).read()


def takes_labelled_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `LabelledOptions` in place of the command's parameter `reading`."""
    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["reading"]
    shared = inspect.signature(LabelledOptions).parameters

    @functools.wraps(command)
    def run(**given: Any) -> None:
        reading = LabelledOptions(**{name: given.pop(name) for name in shared})
        command(reading=reading, **given)

    run.__signature__ = inspect.Signature([*own.values(), *shared.values()])  # type: ignore[attr-defined]
    return run


def labels_of_model(model: str) -> tuple["Label", ...]:
    from comity.model import storage

    return storage.read(storage.locate(model)[0]).labels


def has_optional_label(data: "Labelled", of_model: Sequence["Label"]) -> bool:
    return bool(data.shared_with(tuple(label.name for label in of_model if not label.default)))


def check_not_input(kind: str, out: Path | None, *inputs: str | Path | None) -> None:
    files = [Path(file) for file in inputs if file and Path(file).is_file()]
    if out and out.is_file() and any(map(out.samefile, files)):
        raise InputError(f"The {kind} would overwrite the input {out}. Choose another name.")


def _renames(label_map: str | None) -> dict[str, str]:
    pairs = [[side.strip() for side in pair.split("=")] for pair in label_map.split(",")] if label_map else []
    if not all(len(pair) == 2 and all(pair) for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise InputError(
            "--label-map takes each of your labels once, with its new name, as in "
            f"abuse=toxic,hate=identity_hate, not {label_map!r}."
        )
    return dict(pairs)
