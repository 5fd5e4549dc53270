import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

import comity
from comity.classifier import ToxicityClassifier
from comity.text.batch import MAX_TEXT_BYTES, batches

TEXTS = ["You absolute idiot.", "", "Thanks, the café is open 🎉", "a\0b"]
COLUMNS = {
    "pandas": lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
    "pandas objects": lambda texts: pd.Series(texts, dtype=object),
    "pandas categories": lambda texts: pd.Series(texts, dtype="category"),
    "polars": pl.Series,
    "polars categories": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow large": lambda texts: pa.array(texts, pa.large_string()),
    "arrow view": lambda texts: pa.array(texts, pa.string_view()),
    "arrow slice": lambda texts: pa.array(["moron", None, *texts, "moron"])[2:-1],
    "arrow chunks": lambda texts: pa.chunked_array([texts[:1], [], texts[1:2], texts[2:]], pa.string()),
}
SEQUENCES = {
    "tuple": tuple,
    "iterator": iter,
    "numpy": np.array,
    "numpy objects": lambda texts: np.array(texts, object),
    "numpy strings": lambda texts: np.array(texts, np.dtypes.StringDType()),
}
RUDE = [f"You are {what}." for what in ("an idiot", "a moron", "a stupid loser", "a pathetic fool")] * 3
KIND = [f"Thanks for the {what}." for what in ("help", "source", "quick answer", "map")] * 3


@pytest.fixture(scope="module")
def detector():
    return comity.load("fast")


@pytest.mark.parametrize("kind", COLUMNS | SEQUENCES)
def test_any_container_gets_a_lists_scores(detector, kind):
    make = (COLUMNS | SEQUENCES)[kind]
    np.testing.assert_array_equal(detector.predict_proba(make(TEXTS)), detector.predict_proba(TEXTS))
    assert detector.predict_proba(make([])).shape == (0, 6)


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("texts", [["idiot", None, "thanks"], [None, None], ["", ""]])
def test_a_columns_missing_value_is_an_empty_comment(detector, kind, texts):
    expected = detector.predict_proba([text or "" for text in texts])
    np.testing.assert_array_equal(detector.predict_proba(COLUMNS[kind](texts)), expected)


def test_bytes_left_under_a_null_are_not_read(detector):
    buffers = pa.array(["You idiot", "You idiot"]).buffers()
    column = pa.Array.from_buffers(pa.string(), 2, [pa.py_buffer(b"\x01"), *buffers[1:]])
    assert detector.verdicts(column).flagged.tolist() == [True, False]


def test_arrow_is_read_where_it_lies_in_bounded_batches():
    column = pa.array(["short"] * 20_000 + ["long" * 250_000] * 20)
    parts = list(batches(column))
    assert sum(part.size for part in parts) == len(column)
    for part in parts:
        assert np.shares_memory(part.data, np.frombuffer(column.buffers()[2], np.uint8))
        assert part.size < 20_000
        assert (part.ends - part.starts).sum() <= 10_000_000


def test_a_lone_surrogate_in_pandas_is_scored(detector):
    assert detector.predict(pd.Series(["You idiot \ud83d"], dtype=object)).any()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (pd.DataFrame({"text": TEXTS}), "one column"),
        (pl.DataFrame({"text": TEXTS}), "one column"),
        (pa.table({"text": TEXTS}), "one column"),
        (pd.Series([1, 2]), "holds int64, not text"),
        (pd.Series(["fine", 2]), "index 1 is int, not text"),
        (pa.array([b"bytes"]), "holds binary, not text"),
        (pa.array([b"\xff"]).view(pa.string()), "damaged"),
        (pa.chunked_array([["a"], ["b", "c" * (MAX_TEXT_BYTES + 1)]]), "index 2 is over the limit"),
    ],
)
def test_what_is_not_a_column_of_comments_is_refused(detector, value, message):
    with pytest.raises(comity.InputError, match=message):
        detector.predict_proba(value)


def test_datasets_maps_a_detector_in_two_processes():
    detector, texts = comity.load(), RUDE + KIND
    expected = detector.predict_proba(texts)
    scored = datasets.Dataset.from_dict({"text": texts}).map(
        lambda rows: {"scores": detector.predict_proba(rows["text"])}, batched=True, num_proc=2
    )
    np.testing.assert_allclose(scored[:]["scores"], expected, atol=1e-4)


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_the_classifier_is_cross_validated(container, scoring):
    texts, classes = container(RUDE + KIND), [1] * 12 + [0] * 12
    scores = cross_val_score(ToxicityClassifier("fast"), texts, classes, cv=3, scoring=scoring)
    assert scores.tolist() == [1, 1, 1]


def test_the_classifier_learns_named_classes_or_several_labels():
    named = ToxicityClassifier("fast").fit(RUDE + KIND, ["delete"] * 12 + ["keep"] * 12)
    assert named.predict(["Shut up, idiot.", "Good work."]).tolist() == ["delete", "keep"]
    assert named.classes_[named.predict_proba(["Shut up, idiot."]).argmax()] == "delete"
    several = clone(named).fit(RUDE + KIND, [[1, 0]] * 12 + [[0, 1]] * 12)
    assert several.predict(["Shut up, idiot."]).tolist() == [[1, 0]]


def test_the_classifier_says_what_it_lacks():
    with pytest.raises(NotFittedError):
        ToxicityClassifier().predict(KIND)
    with pytest.raises(comity.InputError, match="two classes"):
        ToxicityClassifier().fit(KIND, [0] * 12)
