"""The model card: what a model is, what it was trained on, and how it did on held-out comments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from comity.evaluation.metrics import Quality
from comity.model.model import DEFAULT_MODE, Model
from comity.model.routing import Band, Link
from comity.training.assembly.routing import Point
from comity.training.data.sources import Sources


def model_card(model: Model, quality: Quality, sweep: Sequence[Point], sources: Sources | None) -> str:
    training = model.training
    sections = [
        f"# Model card: {training['recipe']}",
        f"A Comity model, trained on {training['rows']:,} comments of {_text(training['data'])}. "
        "`model.json` has every setting. It knows only the kind of text that it was trained on, and repeats "
        "the judgements and the biases of those labels.",
    ]
    if sources and sources.card:
        sections = [Path(sources.card).read_text(encoding="utf-8").strip()]
    sections += [
        "## Scorers",
        scorers_table(model),
        *([f"Each learned from a fine-tuned {_text(training['teacher'])}."] if "teacher" in training else []),
        "## On held-out comments",
        f"These {quality.rows:,} comments of {_text(training['held_out_data'])} also chose the epoch, the "
        "calibration and the thresholds, so the figures are a little too good. Scores are calibrated at the "
        "rate at which each label occurs here.",
        table(
            ["Label", "Positives", "Threshold", "ROC AUC", "Precision", "Recall", "F1"],
            (
                [label, f"{q.positives:,}", model.thresholds[label], figure(q.auc.value, 4)]
                + [figure(estimate.value) for estimate in (q.precision, q.recall, q.f1)]
                for label, q in quality.labels.items()
            ),
        ),
        f"Mean AUC is {figure(quality.mean_auc.value, 4)}, and toxic-or-clean F1 "
        f"{figure(quality.toxic_or_clean.f1.value)}.",
    ]
    if sweep:
        sections += ["## Routing", *_routing(model, sweep)]
    if sources:
        sections += ["## Data", _credits(sources)]
    return "\n\n".join(sections) + "\n"


def _credits(sources: Sources) -> str:
    """Sources with the same credit and licence share a row."""
    names = defaultdict(list)
    for source in sources.source:
        held_out = "Calibration and thresholds" if source.dev_rows else "Checking the teacher"
        use = held_out if source.split == "dev" else "Training"
        names[use, source.credit, source.licence].append(source.name)
    rows = (
        [", ".join(each), use, credit, licence or "Not stated"]
        for (use, credit, licence), each in names.items()
    )
    return table(["Set", "Use", "Credit", "Licence"], rows)


def scorers_table(model: Model) -> str:
    return table(
        ["Recipe", "Rows", "Word vectors", "Encoder", "Epoch kept", "Seed"],
        (
            [
                scorer["recipe"],
                f"{scorer['rows']:,}",
                scorer["settings"].get("vectors") or "none",
                scorer["settings"].get("pretrained") or "none",
                f"{scorer['best_epoch']} of {len(scorer['epochs'])}",
                scorer["seed"],
            ]
            for scorer in model.training["scorers"]
        ),
    )


def _routing(model: Model, sweep: Sequence[Point]) -> list[str]:
    links = model.modes[DEFAULT_MODE]
    return [
        " ".join(
            f"{_text(first.name)} passes a text on to {_text(second.name)} when {_condition(link)}."
            for first, second, link in zip(model.stages, model.stages[1:], links, strict=False)
        ),
        table(
            [
                "Band" if isinstance(links[0], Band) else "Budgets",
                "Passed on",
                "Mean AUC",
                "Toxic-or-clean F1",
            ],
            ([p.name, f"{p.passed:.1%}", figure(p.mean_auc, 4), figure(p.f1)] for p in sweep),
        ),
    ]


def _condition(link: Link) -> str:
    if isinstance(link, Band):
        return f"its highest score is above {link.low:g} and at most {link.high:g}"
    return f"its router expects a change of more than {link._asdict()['threshold']:.2g} a byte"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def figure(value: float | None, places: int = 3) -> str:
    return "undefined" if value is None else f"{value:.{places}f}"


def _text(value: object) -> str:
    """Keep a label's or a file's name from being read as Markdown or HTML."""
    visible = "".join(character if character.isprintable() else " " for character in str(value))
    return re.sub(r"[\\`*|<>\[\]&]", r"\\\g<0>", visible)
