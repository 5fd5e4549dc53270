"""Joining four trained scorers into the bundled model: calibration, thresholds, routers and modes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from corpus import LABELS, Row
from teaching import kept_logits

from comity.model import storage
from comity.model.model import Model
from comity.scorers.router import costs
from comity.tables.labelled import Labelled
from comity.text.arrays import Floats
from comity.training.assembly.calibration import choose_thresholds
from comity.training.assembly.members import Member, as_stages, blended, calibrated, combined
from comity.training.assembly.routing import Point, fit_routers, other_budgets, priced, sweep
from comity.training.data.examples import Examples

# The shares of Jigsaw's dev text that the reader and the judge may read.
BUDGETS = {"balanced": (0.22, 0.006), "accurate": (1.0, 0.25)}

# The second stage's own answer is two parts BiLSTM to one part n-grams, whose errors are the least alike.
_READING_SHARES = (2 / 3, 1 / 3)
_OWN_SHARES = (0.75, 0.5)  # Of the second and third stages, against the answer so far.
_HATE_SETS = ("dynahate", "hatemoji")
_HATE_THRESHOLDS = np.arange(2, 11) / 20
_TIMED_ROWS = 400


@dataclass(frozen=True)
class Dev:
    """The dev rows of all sets, and each scorer's logits on them."""

    examples: Examples
    sources: np.ndarray
    members: list[Member]

    @classmethod
    def of(cls, rows: list[Row], folders: Sequence[Path]) -> "Dev":
        targets = np.array([[row[label] for label in LABELS] for row in rows], np.float32)
        # Rows are numbered in place of a weight, to tell which of them `Examples` keeps.
        numbered = Labelled([row["text"] for row in rows], LABELS, targets, np.arange(1.0, len(rows) + 1))
        examples = Examples.of(numbered, "labels")
        sources = np.array([row["source"] for row in rows])[examples.weights.astype(int) - 1]
        examples = replace(examples, weights=np.ones_like(examples.weights))
        return cls(examples, sources, [_member(folder, examples) for folder in folders])

    def only(self, *sources: str) -> "Dev":
        rows = np.flatnonzero(np.isin(self.sources, sources))
        share = costs(self.examples.batch)[rows].sum() / costs(self.examples.batch).sum()
        members = [replace(m, logits=m.logits[rows], seconds=m.seconds * share) for m in self.members]
        return Dev(self.examples.take(rows), self.sources[rows], members)

    def under(self, stages: Sequence[Member]) -> list[Member]:
        """Return stages that were blended on other rows, as they answer on these."""
        logits = np.hstack([member.logits for member in self.members])
        return [replace(stage, logits=logits[:, : stage.weights.shape[1]]) for stage in stages]


def _member(folder: Path, examples: Examples) -> Member:
    sample = examples.take(np.arange(min(_TIMED_ROWS, len(examples))))
    identity = (np.eye(len(LABELS)), np.zeros(len(LABELS)))
    timed = Member.of(folder.name, storage.read(folder).parts, *identity, sample)
    seconds = timed.seconds * costs(examples.batch).sum() / costs(sample.batch).sum()
    return replace(timed, logits=kept_logits(folder, examples.batch), seconds=seconds)


def assemble(dev: Dev, folders: Sequence[Path]) -> tuple[Model, list[Point]]:
    """Return the model, and what other budgets would give on Jigsaw's dev rows.

    Those rows have the natural rate of toxicity, so they set the calibration, the thresholds and the prices.
    The routers learn from all sets.
    """
    jigsaw, hate = dev.only("jigsaw"), dev.only(*_HATE_SETS)
    held = jigsaw.examples
    screen, *reading, judge = (calibrated(member, held) for member in jigsaw.members)
    stages = blended(
        [screen, combined("reader", reading, held, shares=_READING_SHARES), judge], held, _OWN_SHARES
    )
    thresholds = choose_thresholds(stages[-1].scores(), held)
    thresholds["identity_hate"] = _hate_threshold(hate.under(stages)[-1].scores(), hate.examples)
    routers = fit_routers(dev.under(stages), dev.examples.batch, thresholds, seed=0)
    modes = {mode: priced(stages, routers, held.batch, budgets) for mode, budgets in BUDGETS.items()}
    scorers = [storage.read(folder).training["scorers"][0] for folder in folders]
    model = Model(
        thresholds,
        [part for stage in stages for part in stage.parts],
        as_stages(stages),
        {"fast": [], **modes},
        {"recipe": "comity", "task": "labels", "scorers": scorers},
    )
    choices = other_budgets(stages, routers, held.batch, BUDGETS["balanced"])
    return model, sweep(stages, choices, held, thresholds)


def _hate_threshold(scores: Floats, examples: Examples) -> float:
    """Jigsaw's dev rows hold too little hate to choose on. Take the best balanced accuracy on sets of it."""
    column = LABELS.index("identity_hate")
    flagged, targets = scores[:, column] >= _HATE_THRESHOLDS[:, None], examples.targets[:, column]
    lead = flagged[:, targets == 1].mean(axis=1) - flagged[:, targets == 0].mean(axis=1)
    return float(_HATE_THRESHOLDS[lead.argmax()])
