"""`comity thresholds`: turn comments and a target into a policy."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from comity.cli.labelled import LabelledOptions, check_not_input, labels_of_model, takes_labelled_options
from comity.cli.options import AllLabels, Model, Threads
from comity.detector import load
from comity.errors import InputError

_FIGURES: tuple[Literal["precision", "recall", "share"], ...] = ("precision", "recall", "share")

_Precision = Annotated[float | None, typer.Option(help="The share of flagged comments that must be toxic.")]
_Recall = Annotated[float | None, typer.Option(help="The share of toxic comments that must be flagged.")]
_Share = Annotated[float | None, typer.Option(help="The share of all comments that moderators can review.")]
_Block = Annotated[
    float | None, typer.Option(help="Also block, where at least this share is toxic.", show_default="never")
]


@takes_labelled_options
def thresholds(
    data: Annotated[
        Path,
        typer.Argument(help="A random sample of your comments. It needs labels, except for --review-share."),
    ],
    reading: LabelledOptions,
    precision: _Precision = None,
    recall: _Recall = None,
    review_share: _Share = None,
    block_precision: _Block = None,
    out: Annotated[Path, typer.Option("--out", "-o", dir_okay=False, help="The policy to write.")] = Path(
        "policy.toml"
    ),
    model: Model = "balanced",
    all_labels: AllLabels = False,
    threads: Threads = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a policy that gives the precision, the recall or the share of reviews that you ask for."""
    options = {"--precision": precision, "--recall": recall, "--review-share": review_share}
    if sum(value is not None for value in options.values()) != 1:
        raise InputError(f"Give one of {', '.join(options)}, such as --precision 0.9.")
    given = {k: v for k, v in (options | {"--block-precision": block_precision}).items() if v is not None}
    for option, value in given.items():
        if not 0 < value <= 1:
            raise InputError(f"{option} takes a share above 0 and at most 1, such as 0.9, not {value:g}.")
    check_not_input("policy", out, data)
    if out.is_file() and not force:
        raise InputError(f"{out} exists already. Choose another name with --out, or add --force.")

    from comity.adapting.targets import choose, grids
    from comity.cli.grids import show
    from comity.evaluation.operating_point import Target
    from comity.policy.policy import Policy
    from comity.policy.writing import write_policy

    of_model = labels_of_model(model)
    needs_labels = review_share is None or block_precision is not None
    labelled = reading.read_for(of_model, data, needs_labels=needs_labels)
    check_not_input("policy", out, labelled.labels_file)
    if review_share is None:  # A share is of all comments, labelled or not.
        labelled = labelled.take(labelled.counted())
    # A policy turns on each optional label that it names, so it names only those that were asked for.
    asked_for = labelled.shared_with(tuple(label.name for label in of_model)).values()
    columns = [i for i, label in enumerate(of_model) if all_labels or label.default or i in asked_for]
    detector = load(model, threads=threads, all_labels=True)
    scores = detector.predict_proba(labelled.texts)[:, columns]
    defaults = {of_model[i].name: of_model[i].threshold for i in columns}
    (target,) = (
        Target(figure, level)
        for figure, level in zip(_FIGURES, options.values(), strict=True)
        if level is not None
    )
    choice = choose(labelled, scores, defaults, target, block_precision)
    asked = " ".join(f"{option} {value:g}" for option, value in given.items())
    note = (
        f"Chosen for the model {model} ({detector.model_id}) on {len(scores):,} comments of {data.name}, "
        f"with {asked}."
    )
    write_policy(out, Policy(choice.review, choice.block), choice.review, note)
    caveat = "The same comments chose the thresholds, so new ones may do a little worse."
    show(
        *labelled.notes,
        note,
        *grids(choice),
        "",
        *choice.notes,
        caveat,
        f"Wrote {out}. Use it with --policy.",
    )
