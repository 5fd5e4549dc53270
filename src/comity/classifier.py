"""Comity as a scikit-learn classifier."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from comity.detector import load
from comity.errors import InputError, needs_extra
from comity.model.logits import log_odds

with needs_extra("train"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.linear_model import LogisticRegression
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.utils.validation import check_is_fitted

__all__ = ["ToxicityClassifier"]


class ToxicityClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A logistic regression from a detector's scores to your own classes. The detector is left as it is.

    `model` and `threads` are those of `comity.load`. `X` is a column of comments, and `y` is a column of
    classes, or a matrix of 0 and 1 with a column for each label.
    """

    def __init__(self, model: str | os.PathLike[str] = "balanced", *, threads: int | None = None) -> None:
        self.model = model
        self.threads = threads

    def fit(self, X: Iterable[str], y: ArrayLike) -> Self:
        if np.ndim(y) == 1 and len(np.unique(y)) < 2:
            raise InputError("fit() needs examples of two classes or more.")
        detector = load(self.model, threads=self.threads)
        regression = OneVsRestClassifier(LogisticRegression(max_iter=1000))
        self.regression_ = regression.fit(log_odds(detector.predict_proba(X)), y)
        self.detector_, self.classes_ = detector, regression.classes_
        return self

    def predict(self, X: Iterable[str]) -> NDArray[Any]:
        features = self._features(X)
        return np.asarray(self.regression_.predict(features))

    def predict_proba(self, X: Iterable[str]) -> NDArray[np.float64]:
        """Return a column for each of `classes_`."""
        features = self._features(X)
        return np.asarray(self.regression_.predict_proba(features))

    def _features(self, texts: Iterable[str]) -> NDArray[np.float64]:
        check_is_fitted(self)
        return log_odds(self.detector_.predict_proba(texts))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.classifier_tags.multi_label = True
        return tags
