"""Adapting the model to the decisions and the suggested scores.

`python -m comity.review.learning DATABASE NAME` does so for a server, and prints the outcome as JSON.
"""

import heapq
import json
import secrets
import shutil
import sys
import time
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from comity.adapting import folder, validation
from comity.errors import ComityError, InputError
from comity.evaluation.summary import Grid
from comity.model import storage
from comity.review import feedback, models, store
from comity.tables.labelled import Labelled


@dataclass(frozen=True)
class Learned:
    model: int | None
    """The number of the new model. None if the data supports no change, and then nothing was written."""
    account: list[str | Grid]
    """What changed, with figures from before and after, each measured on comments that were held out."""

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "notes": [part for part in self.account if isinstance(part, str) and part],
            "tables": [asdict(part) for part in self.account if isinstance(part, Grid)],
        }


def learn(path: Path, creator: str, *, model: str | None = None, threads: int | None = None) -> Learned:
    """Adapt `model`, by default the one that the server was started with. The model in use does not change.

    A learned model is never the start, since it has seen the earlier decisions, which would flatter it.
    """
    with store.reading(path) as db:
        examples = chain(feedback.suggested(db), feedback.decided(db))
        latest = heapq.nlargest(validation.MOST_COMMENTS, examples, key=lambda example: example.time)
    if not latest:
        return _unchanged("There are no decisions or suggested scores to learn from yet.")
    base, mode = storage.locate(model or models.original(path))
    stored = storage.read(base)
    try:
        adapted = validation.adapt(stored, _labelled(latest), mode=mode, threads=threads)
    except InputError as error:
        return _unchanged(str(error))
    account = folder.account(adapted)
    if not adapted.changed:
        return _unchanged(*account)

    out = models.folder(path) / f"{time.strftime('%Y-%m-%d', time.gmtime())}-{secrets.token_hex(4)}"
    try:
        folder.save(adapted, out, base, path.name)
        report = Learned(None, account).as_json()
        del report["model"]
        return Learned(models.add_learned(path, out.name, creator, report), account)
    except BaseException:
        shutil.rmtree(out, ignore_errors=True)
        raise


def _unchanged(*account: str | Grid) -> Learned:
    return Learned(None, [*account, "", "The decisions so far support no change, so no model was written."])


def _labelled(examples: list[feedback.Example]) -> Labelled:
    labels = tuple(dict.fromkeys(label for example in examples for label in example.targets))
    targets = [[example.targets.get(label, np.nan) for label in labels] for example in examples]
    weights = np.array([example.weight for example in examples])
    return Labelled([example.text for example in examples], labels, np.array(targets, np.float32), weights)


if __name__ == "__main__":
    try:
        print(json.dumps(learn(Path(sys.argv[1]), sys.argv[2], threads=1).as_json()))
    except (ComityError, OSError) as failure:
        print(json.dumps({"error": str(failure)}))
