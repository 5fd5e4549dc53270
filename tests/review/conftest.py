"""A database, and verdicts that are made up, so that these tests need no model."""

import random

import pytest

from comity.model.labels import STANDARD
from comity.results import Result
from comity.review import items, models


@pytest.fixture
def database(tmp_path):
    random.seed(0)
    models.choose(tmp_path / "review.sqlite", None)
    return tmp_path / "review.sqlite"


@pytest.fixture
def judged():
    """Make a comment with these `scores`. A label applies from 0.5."""

    def judged(id, scores=None, language="en", **fields):
        scores = dict.fromkeys(STANDARD, 0.01) | (scores or {})
        labels = tuple(label for label, score in scores.items() if score >= 0.5)
        result = Result(bool(labels), labels, scores, "screen", "review" if labels else "allow", None)
        return items.Judged(items.Submission(id, **{"text": f"Text of {id}"} | fields), result, language, 1)

    return judged


@pytest.fixture
def send(database, judged):
    """Store one comment, and return its receipt."""
    return lambda *arguments, sample=0, **fields: items.add(database, [judged(*arguments, **fields)], sample)[
        0
    ]
