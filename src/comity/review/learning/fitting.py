"""Adapting the model to the decisions and the suggested scores.

`python -m comity.review.learning.fitting DATABASE NAME` does so for a server, and prints the outcome as JSON.
"""

import heapq
import json
import secrets
import shutil
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from comity.adapting import folder, learning, validation
from comity.adapting.validation import Adapted, Change
from comity.errors import ComityError, InputError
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
        added = list(labels.added(db))
    if not latest:
        return _unchanged("There are no decisions or suggested scores to learn from yet.")
    source = model or models.unlearned(path)
    base, mode = storage.locate(source)
    stored = storage.read(base)
    try:
        adapted = _adapted(stored, latest, added, mode, threads)
    except InputError as error:
        return _unchanged(str(error))
    account = folder.account(adapted)
    if not adapted.changed:
        return _unchanged(*account)

    out = models.folder(path) / f"{time.strftime('%Y-%m-%d', time.gmtime())}-{secrets.token_hex(4)}"
    try:
        folder.save(adapted, out, base, path.name)
        learned = Learned(None, _summary(adapted, latest), account)
        report = learned.as_json()
        del report["model"]
        return replace(learned, model=models.add_learned(path, out.name, creator, report, source))
    except BaseException:
        shutil.rmtree(out, ignore_errors=True)
        raise


def add_label(path: Path, name: str) -> list[str]:
    """Offer moderators a new label, if a model can be given it. Return all that were added."""
    learning.check_name(name, storage.read(storage.locate(models.active(path).source)[0]))
    return labels.add(path, name)


def _adapted(
    model: Model, examples: list[feedback.Example], added: list[str], mode: str, threads: int | None
) -> Adapted:
    """Fit to all that the decisions say, and fall back on less if the result cannot be trusted."""
    chosen, implied = zip(*(feedback.evidence(example, added) for example in examples), strict=True)

    def fit(targets: Sequence[dict[str, float]], implied: Collection[str] = ()) -> Adapted:
        data = _labelled(examples, targets)
        new = [name for name in added if name in data.labels]
        return learning.learn(model, data, new_labels=new, mode=mode, implied=implied, threads=threads)

    adapted = fit([mine | theirs for mine, theirs in zip(chosen, implied, strict=True)], set(chain(*implied)))
    judged = {labels.general(example.item) for example in examples if example.item}
    sound = any(adapted.outcomes[label].predictable for label in judged & adapted.outcomes.keys())
    # Implied labels repeat the model's verdicts, so they would seem learnable even from a tossed coin.
    if any(implied) and _corrects(adapted) and not sound:
        adapted = fit(chosen)
    caught, wrong = _shares_flagged(adapted, examples)
    worse = caught.after < caught.before and wrong.after > wrong.before
    if not (worse or (_corrects(adapted) and 0 < caught.after <= wrong.after)):
        return adapted
    if learned := _learned_labels(adapted):
        return fit([{label: each[label] for label in learned if label in each} for each in chosen])
    raise InputError(f"A new model would be no better: it would catch {caught}, and wrongly flag {wrong}.")


def _corrects(adapted: Adapted) -> bool:
    return any(outcome.change in (Change.WORDS, Change.SHIFT) for outcome in adapted.outcomes.values())


def _learned_labels(adapted: Adapted) -> list[str]:
    return [label for label, outcome in adapted.outcomes.items() if outcome.change is Change.LEARNED]


def _labelled(examples: list[feedback.Example], targets: Sequence[dict[str, float]]) -> Labelled:
    names = tuple(dict.fromkeys(chain(*targets)))
    table = np.array([[each.get(label, np.nan) for label in names] for each in targets], np.float32)
    weights = np.array([example.weight for example in examples])
    return Labelled([example.text for example in examples], names, table, weights)


def _summary(adapted: Adapted, examples: list[feedback.Example]) -> str:
    caught, wrong = _shares_flagged(adapted, examples)
    sentences = [
        f"Of the comments that you would remove, the new model catches {caught}, "
        f"and of those that you would keep, it wrongly flags {wrong}."
    ] * _corrects(adapted)
    for label in _learned_labels(adapted):
        quality = adapted.outcomes[label].after
        sentences.append(
            f"The label {label!r} catches {quality.recall.value or 0:.0%} of such comments, "
            f"and {1 - (quality.precision.value or 0):.0%} of its flags are wrong."
        )
    return " ".join(sentences)


def _shares_flagged(adapted: Adapted, examples: list[feedback.Example]) -> tuple[_Share, _Share]:
    """Return how much of the harmful comments, and of the harmless ones, the model's own labels flag.

    Neither has the support queue, or comments that were removed for another reason, such as spam.
    """
    own = adapted.model.without_added().thresholds
    harmful, harmless = [], []
    for example in examples:
        item = example.item
        if example.text not in adapted.flagged or (item and item.queue == "support"):
            continue
        applies = any(example.targets.get(label, 0) >= 0.5 for label in own)
        if item.status == "kept" if item else not applies:
            harmless.append(example)
        elif applies:
            harmful.append(example)

    def share(side: list[feedback.Example]) -> _Share:
        flags, weights = [adapted.flagged[each.text] for each in side], [each.weight for each in side]
        return _Share(*np.average(flags, axis=0, weights=weights)) if side else _Share(0, 0)

    return share(harmful), share(harmless)


def _unchanged(*account: str | Grid) -> Learned:
    return Learned(None, "The decisions so far support no change, so no model was written.", list(account))


if __name__ == "__main__":
    try:
        print(json.dumps(learn(Path(sys.argv[1]), sys.argv[2], threads=1).as_json()))
    except (ComityError, OSError) as failure:
        print(json.dumps({"error": str(failure)}))
