"""Adapting the model to the decisions and the suggested scores.

`python -m comity.review.learning.fitting DATABASE NAME` does so for a server, and prints the outcome as JSON.
"""

import heapq
import json
import secrets
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comity.adapting import folder, validation
from comity.errors import ComityError, InputError
from comity.evaluation.intervals import Flags
from comity.evaluation.summary import Grid
from comity.model import storage
from comity.model.model import Model
from comity.review import labels, store
from comity.review.learning import feedback, models
from comity.tables.labelled import Labelled


@dataclass(frozen=True)
class Learned:
    model: int | None
    """The number of the new model. None if the data supports no change, and then nothing was written."""
    summary: str
    """One sentence: what the model would catch and wrongly flag, before and after."""
    account: list[str | Grid]
    """What changed, with figures from before and after, each measured on comments that were held out."""

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "summary": self.summary,
            "notes": [part for part in self.account if isinstance(part, str) and part],
            "tables": [asdict(part) for part in self.account if isinstance(part, Grid)],
        }


class _Share(NamedTuple):
    before: float
    after: float

    def __str__(self) -> str:
        return f"{self.after:.0%} ({self.before:.0%} before)"


def learn(path: Path, creator: str, *, model: str | None = None, threads: int | None = None) -> Learned:
    """Adapt `model`, by default the one that the server was started with. The model in use does not change.

    A learned model is never the start, since it has seen the earlier decisions, which would flatter it.
    """
    with store.reading(path) as db:
        examples = chain(feedback.suggested(db), feedback.decided(db))
        latest = heapq.nlargest(validation.MOST_COMMENTS, examples, key=lambda example: example.time)
    if not latest:
        return _unchanged("There are no decisions or suggested scores to learn from yet.")
    source = model or models.unlearned(path)
    base, mode = storage.locate(source)
    stored = storage.read(base)
    try:
        adapted = _adapted(stored, latest, mode, threads)
    except InputError as error:
        return _unchanged(str(error))
    account = folder.account(adapted)
    if not adapted.changed:
        return _unchanged(*account)
    caught, wrong = _shares_flagged(adapted, latest)
    if caught.after < caught.before and wrong.after > wrong.before:
        return _unchanged("The new model would catch less, and wrongly flag more.", *account)
    summary = (
        f"Of the comments that you would remove, the new model catches {caught}, "
        f"and of those that you would keep, it wrongly flags {wrong}."
    )

    out = models.folder(path) / f"{time.strftime('%Y-%m-%d', time.gmtime())}-{secrets.token_hex(4)}"
    try:
        folder.save(adapted, out, base, path.name)
        learned = Learned(None, summary, account)
        report = learned.as_json()
        del report["model"]
        return replace(learned, model=models.add_learned(path, out.name, creator, report, source))
    except BaseException:
        shutil.rmtree(out, ignore_errors=True)
        raise


def _adapted(
    model: Model, examples: list[feedback.Example], mode: str, threads: int | None
) -> validation.Adapted:
    """Fit the labels that decisions only imply too, unless the decisions look like chance.

    Implied labels repeat the model's verdicts, so they would seem to be learnable even from a tossed coin.
    """
    chosen, implied = zip(*map(feedback.evidence, examples), strict=True)
    adapt = partial(validation.adapt, model, mode=mode, threads=threads)
    both = [mine | theirs for mine, theirs in zip(chosen, implied, strict=True)]
    adapted = adapt(_labelled(examples, both), implied=set(chain(*implied)))
    judged = {labels.general(example.item) for example in examples if example.item}
    sound = any(adapted.outcomes[label].predictable for label in judged & adapted.outcomes.keys())
    return adapt(_labelled(examples, chosen)) if adapted.changed and any(implied) and not sound else adapted


def _labelled(examples: list[feedback.Example], targets: Sequence[dict[str, float]]) -> Labelled:
    names = tuple(dict.fromkeys(chain(*targets)))
    table = np.array([[each.get(label, np.nan) for label in names] for each in targets], np.float32)
    weights = np.array([example.weight for example in examples])
    return Labelled([example.text for example in examples], names, table, weights)


def _shares_flagged(adapted: validation.Adapted, examples: list[feedback.Example]) -> tuple[_Share, _Share]:
    """Return the shares of the harmful comments and of the others. The support queue counts in neither."""
    weights = np.array([each.weight * (not each.item or each.item.queue != "support") for each in examples])
    harmful = np.array(list(map(_is_harmful, examples)))

    def share(rows: Flags) -> _Share:
        return _Share(
            *(weights[rows & flagged].sum() / (weights[rows].sum() or 1) for flagged in adapted.flagged)
        )

    return share(harmful), share(~harmful)


def _is_harmful(example: feedback.Example) -> bool:
    return example.item.status == "removed" if example.item else max(example.targets.values()) >= 0.5


def _unchanged(*account: str | Grid) -> Learned:
    return Learned(None, "The decisions so far support no change, so no model was written.", list(account))


if __name__ == "__main__":
    try:
        print(json.dumps(learn(Path(sys.argv[1]), sys.argv[2], threads=1).as_json()))
    except (ComityError, OSError) as failure:
        print(json.dumps({"error": str(failure)}))
