"""A database, and verdicts that are made up, so that these tests need no model."""

import random
import shutil
import string
from pathlib import Path

import pytest

from comity.model.labels import STANDARD
from comity.results import Result
from comity.review.intake import storing
from comity.review.learning import models


def unlike_text(id):
    """Comments with these texts are no flood."""
    return "".join(random.Random(id).choices(string.ascii_lowercase, k=20))


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    models.choose(path := tmp_path_factory.mktemp("review") / "review.sqlite", None)
    return path


@pytest.fixture
def database(tmp_path, empty_database):
    random.seed(0)
    return Path(shutil.copy(empty_database, tmp_path))


@pytest.fixture
def judged():
    """Make a comment with these `scores`. A label applies from 0.5."""

    def judged(id, scores=None, language="en", **fields):
        scores = dict.fromkeys(STANDARD, 0.01) | (scores or {})
        labels = tuple(label for label, score in scores.items() if score >= 0.5)
        result = Result(bool(labels), labels, scores, "screen", "review" if labels else "allow", None)
        return storing.Judged(
            storing.Submission(id, **{"text": unlike_text(id)} | fields), result, language, 1
        )

    return judged


@pytest.fixture
def send(database, judged):
    """Store one comment, and return its receipt."""
    return lambda *arguments, sample=0, **fields: storing.add(
        database, [judged(*arguments, **fields)], sample
    )[0]
