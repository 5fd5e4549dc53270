"""`comity thresholds`: turn labelled comments and a wish into a policy."""

from pathlib import Path
from typing import Annotated

import typer

from comity.cli.options import Encoding, Labels, Model, TextColumn, Threads, WeightColumn
from comity.detector import load
from comity.errors import InputError

_Precision = Annotated[float | None, typer.Option(help="The share of flagged comments that must be toxic.")]
_Recall = Annotated[float | None, typer.Option(help="The share of toxic comments that must be flagged.")]
_Share = Annotated[float | None, typer.Option(help="The share of all comments that moderators can review.")]
_Block = Annotated[
    float | None, typer.Option(help="Also block, where at least this share is toxic.", show_default="never")
]


def thresholds(
    data: Annotated[Path, typer.Argument(help="A random sample of your comments, with their labels.")],
    precision: _Precision = None,
    recall: _Recall = None,
    review_share: _Share = None,
    block_precision: _Block = None,
    out: Annotated[Path, typer.Option("--out", "-o", dir_okay=False, help="The policy to write.")] = Path(
        "policy.toml"
    ),
    model: Model = "balanced",
    labels: Labels = None,
    weight_column: WeightColumn = None,
    text_column: TextColumn = None,
    encoding: Encoding = "utf-8",
    threads: Threads = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a policy that gives the precision, the recall or the share of reviews that you wish for."""
    options = {"--precision": precision, "--recall": recall, "--review-share": review_share}
    if sum(value is not None for value in options.values()) != 1:
        raise InputError(f"Give one of {', '.join(options)}, such as --precision 0.9.")
    given = {k: v for k, v in (options | {"--block-precision": block_precision}).items() if v is not None}
    for option, value in given.items():
        if not 0 < value <= 1:
            raise InputError(f"{option} takes a share above 0 and at most 1, such as 0.9, not {value:g}.")
    if out.is_file() and data.is_file() and out.samefile(data):
        raise InputError(f"The policy would overwrite the input {out}. Choose another name.")
    if out.is_file() and not force:
        raise InputError(f"{out} exists already. Choose another name with --out, or add --force.")

    from comity.cli.grids import show
    from comity.evaluation.thresholds import Wish, choose, grids
    from comity.policy.file import Policy
    from comity.policy.writing import write_policy
    from comity.tables.labelled import read_labelled

    labelled = read_labelled(
        data,
        labels=None if labels is None else labels.split(","),
        text_column=text_column,
        weight_column=weight_column,
        encoding=encoding,
    )
    labelled = labelled.take(labelled.counted())
    detector = load(model, threads=threads)
    wish = review_share or (Wish("precision", precision) if precision else Wish("recall", given["--recall"]))
    scores = detector.predict_proba(labelled.texts)
    choice = choose(labelled, scores, detector.thresholds, wish, block_precision)
    asked = " ".join(f"{option} {value:g}" for option, value in given.items())
    note = f"Chosen for the model {model} on {len(scores):,} comments of {data.name}, with {asked}."
    review = {label: threshold for label, threshold in choice.review.items() if threshold is not None}
    write_policy(out, Policy(review, choice.block), choice.review, note)
    caveat = "The same comments chose the thresholds, so new ones may do a little worse."
    show(note, *grids(choice), "", *choice.notes, caveat, f"Wrote {out}. Use it with --policy.")
