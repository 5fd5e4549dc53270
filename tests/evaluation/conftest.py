from types import SimpleNamespace

import numpy as np
import pytest

from comity.tables.labelled import Labelled


@pytest.fixture
def scripted():
    """Make a detector whose score for the text "3 ..." is item 3 of each label's list."""

    def make(threshold=0.5, **scores):
        table = np.array(list(scores.values()), np.float32).T

        def verdicts(texts):
            chosen = table[[int(text.split()[0]) for text in texts]]
            return SimpleNamespace(scores=chosen, labels=chosen >= np.float32(threshold))

        return SimpleNamespace(
            labels=tuple(scores),
            thresholds=dict(zip(scores, np.broadcast_to(threshold, len(scores)).tolist(), strict=True)),
            verdicts=verdicts,
            model_id="scripted-0",
        )

    return make


@pytest.fixture
def labelled():
    """Make data whose texts begin with their row's index."""

    def make(weights=None, text="", **targets):
        table = np.array(list(targets.values()), np.float32).T
        texts = [f"{row} {text}" for row in range(len(table))]
        return Labelled(texts, tuple(targets), table, None if weights is None else np.array(weights, float))

    return make
