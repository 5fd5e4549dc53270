"""Learning a label that a model lacks, from a few hundred examples.

It is a logistic regression on the features of `comity.scorers.added_label`. A token has no weight of its own:
the regression is on the sum of the tokens' embeddings, from the model's encoder. So what is learned of one
word carries over to words of like meaning, also in other languages.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.intervals import Flags
from comity.evaluation.regression import Sparse, regress
from comity.model.logits import log_odds
from comity.model.model import Model
from comity.scorers.added_label import WORD_START, AddedLabel, Features
from comity.scorers.scorer import Part
from comity.text.arrays import Bytes, Doubles, Floats
from comity.text.batch import Batch
from comity.text.windows import as_settings, window_of

_BUCKETS = {"letters": 2**19, "words": 2**17, "shapes": 2**15}
_WINDOW = window_of(1200)
_MOST_WINDOWS = 4  # Of one comment, in fitting.
_SHARES = np.array([1, 0.2, 0.2, 0.3])  # Of each block, in how alike two texts count as.
_PENALTY = 0.1
# The bias is fixed this far under the label's log-odds, so that text unlike all the examples is not flagged.
_DOUBT, _FIXED = 1.0, 1e6
_COMMON = 1e-3  # A token of this frequency counts half, as in Arora et al.'s sentence embeddings.
_LEAST_SLOPE, _SLOPE_PENALTY = 0.1, 0.5


@dataclass(frozen=True)
class Tokens:
    vocabulary: Bytes
    vectors: Floats  # (tokens, width), of unit length
    scales: Doubles

    @classmethod
    def of(cls, model: Model) -> Self:
        """Take the tokens of the model's last encoder with a SentencePiece vocabulary. It may have none."""
        for part in reversed([part for part in model.parts if part.kind == "encoder"]):
            described = json.loads(part.arrays["tokenizer"].tobytes())["model"]
            if described["type"] == "Unigram":
                pieces, priors = zip(*described["vocab"], strict=True)
                kept = [
                    row for row, piece in enumerate(pieces) if priors[row] < 0 and len(piece.split()) == 1
                ]
                spelled = "".join(f"{pieces[row]} " for row in kept).replace("▁", chr(WORD_START))
                vectors = part.arrays["token_rows"][kept] * part.arrays["token_scales"][kept]
                vectors -= vectors.mean(axis=0)
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
                scales = _COMMON / (_COMMON + np.exp(priors)[kept])
                return cls(np.frombuffer(spelled.encode(), np.uint8), vectors, scales)
        return cls(np.frombuffer(b"\0 ", np.uint8), np.zeros((1, 1), np.float32), np.ones(1))


class Learner:
    """Fits a label on any part of some comments."""

    def __init__(self, tokens: Tokens, comments: Batch, targets: Floats, weights: Doubles) -> None:
        self._tokens, self._comments, self._targets, self._weights = tokens, comments, targets, weights
        letters, words, shapes = _BUCKETS.values()
        features = Features(tokens.vocabulary, (letters, words, shapes), _WINDOW)
        texts, firsts = features.windows(comments)
        owners = np.repeat(np.arange(comments.size), np.diff(firsts))
        kept = np.flatnonzero(np.arange(len(owners)) - firsts[owners] < _MOST_WINDOWS)
        found = features.counts(texts.take(kept))
        columns, counts = map(np.concatenate, zip(*found, strict=True))
        rows = np.repeat(np.arange(len(found), dtype=np.int32), [len(each) for each, _ in found])
        self._owners, self._edges = owners[kept], features.edges
        cells = Sparse(rows, columns, counts, (len(found), self._edges[-1]))
        self._hashed = cells.where(columns < self._edges[3])
        self._embedded = self._embed(cells.where(columns >= self._edges[3]))

    def held_out_logits(self, folds: NDArray[np.intp]) -> Doubles:
        """Score each fold with the scorer that the other folds give. A blank comment gets NaN."""
        logits = np.empty(len(folds))
        for held in (folds == fold for fold in np.unique(folds)):
            logits[held] = AddedLabel(self.fit(~held)).logits(self._comments.take(np.flatnonzero(held)))[:, 0]
        return logits

    def fit(self, comments: Flags) -> Part:
        texts = comments[self._owners]
        cells = self._hashed.where(texts[self._hashed.rows])
        frequency = np.bincount(cells.columns, minlength=self._edges[3])
        scales = np.log((1 + texts.sum()) / (1 + frequency)) + 1
        seen = np.flatnonzero(frequency)
        gains = np.sqrt(_SHARES[np.searchsorted(self._edges, seen, "right") - 1])
        values = self._unit_length(cells, scales)
        places = (np.cumsum(frequency > 0) - 1)[cells.columns]
        features = _Joined(
            Sparse(cells.rows, places, values * gains[places], (len(texts), len(seen))),
            self._embedded * np.sqrt(_SHARES[3]),
        )
        weights = (
            texts * (self._weights / np.bincount(self._owners, minlength=len(comments)).clip(1))[self._owners]
        )
        targets = self._targets[self._owners]
        bias = min(float(log_odds(np.average(targets, weights=weights, keepdims=True))[0]), 0) - _DOUBT
        _, fitted = regress(features, np.full(len(texts), bias), targets, weights, _PENALTY, _FIXED)
        rows = np.zeros((self._edges[-1], 2), np.float32)
        rows[:, 0] = np.r_[scales, self._tokens.scales]
        rows[seen, 1] = fitted[: len(seen)] * gains
        direction = (fitted[len(seen) :] * np.sqrt(_SHARES[3])).astype(np.float32)
        rows[self._edges[3] :, 1] = np.einsum("tw,w", self._tokens.vectors, direction)
        arrays = {"tokens": self._tokens.vocabulary, "rows": rows, "bias": np.array([bias], np.float32)}
        return Part("added_label", _BUCKETS | as_settings(_WINDOW), arrays)

    def _embed(self, tokens: Sparse) -> Doubles:
        """Return each text's sum of token embeddings."""
        first = self._edges[3]
        values = self._unit_length(tokens, np.r_[np.zeros(first), self._tokens.scales])
        cuts = np.searchsorted(tokens.rows, np.arange(1, tokens.shape[0]))
        each = zip(np.split(values, cuts), np.split(tokens.columns - first, cuts), strict=True)
        return np.array([np.einsum("t,tw", shares, self._tokens.vectors[rows]) for shares, rows in each])

    def _unit_length(self, cells: Sparse, scales: Doubles) -> Doubles:
        values = cells.values * scales[cells.columns]
        blocks = len(_SHARES) * cells.rows + np.searchsorted(self._edges, cells.columns, "right") - 1
        return np.asarray(values / np.sqrt(np.bincount(blocks, values**2))[blocks])


def calibration(logits: Doubles, targets: Floats, weights: Doubles) -> tuple[float, float]:
    """Return the slope and the bias that turn held-out logits into the log-odds of the label."""
    bias, (change,) = regress(logits[:, None], logits, targets, weights, _SLOPE_PENALTY, 0.1)
    return max(1 + change, _LEAST_SLOPE), bias


def calibrated(part: Part, slope: float, bias: float) -> Part:
    rows, own = part.arrays["rows"] * np.array([1, slope], np.float32), part.arrays["bias"]
    return replace(part, arrays=part.arrays | {"rows": rows, "bias": (slope * own + bias).astype(np.float32)})


@dataclass(frozen=True)
class _Joined:
    """A sparse matrix with dense columns after it, or the transpose of that."""

    sparse: Sparse
    dense: Doubles
    transposed: bool = False

    @property
    def shape(self) -> Sequence[int]:
        return len(self.dense), self.sparse.shape[1] + self.dense.shape[1]

    def transpose(self) -> Self:
        return replace(self, transposed=not self.transposed)

    def __matmul__(self, vector: Doubles) -> Doubles:
        if self.transposed:
            return np.append(self.sparse.transpose() @ vector, np.einsum("tw,t", self.dense, vector))
        split = self.sparse.shape[1]
        return np.asarray(self.sparse @ vector[:split] + np.einsum("tw,w", self.dense, vector[split:]))
