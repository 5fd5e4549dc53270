import csv
import io
import re

import numpy as np
import pytest

from comity import Span, Verdicts
from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.tables.options import ReadOptions


def _options(**given):
    reading = {name: given.pop(name) for name in list(given) if name in vars(ReadOptions())}
    return ScoreOptions(ReadOptions(**reading), **given)


class IdiotSpotter:
    """Stands in for a detector, with scores that a test can state exactly."""

    def __init__(self, labels=("toxic",)):
        self.labels = labels
        self.policy = None
        self.seen = []

    def verdicts(self, texts):
        self.seen += texts
        scores = np.array([0.75 if "idiot" in text else 0.0 for text in texts], np.float32)
        scores = scores[:, None] / np.arange(1, len(self.labels) + 1, dtype=np.float32)
        return Verdicts(scores, scores >= 0.5, scores[:, 0] >= 0.5, actions=None, rules=None)

    def explain(self, text):
        return [Span(*match.span(), "toxic", 0.75) for match in re.finditer("idiot", text)]


@pytest.fixture
def spotter():
    return IdiotSpotter()


@pytest.fixture
def make_spotter():
    return IdiotSpotter


@pytest.fixture
def scored(spotter):
    """Score the content of a file called `name`, and return the output as text."""

    def run(content, name="in.csv", **options):
        out = io.BytesIO()
        data = content.encode() if isinstance(content, str) else content
        score_file(spotter, io.BytesIO(data), out, _options(**options), name=name)
        return out.getvalue().decode()

    return run


@pytest.fixture
def scored_rows(scored):
    return lambda *args, **options: list(csv.reader(io.StringIO(scored(*args, **options), newline="")))
