"""Linear models in training. `comity.scorers.linear` describes their features."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from comity.compiling.kernels import kernel
from comity.scorers.linear import Ngrams, count_ngrams
from comity.scorers.scorer import Part
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.words import split_batch
from comity.text.windows import as_settings, window_of, windows
from comity.training.data.examples import Examples
from comity.training.networks.learner import Learner, floats, pool_windows
from comity.training.settings import Linear


class LinearLearner(Learner):
    def __init__(self, settings: Linear, examples: Examples, prior: Tensor) -> None:
        super().__init__()
        self.ngrams = Ngrams(settings.word_ngrams, settings.character_ngrams, settings.buckets)
        self.window = settings.window
        self.idf = np.ones(self.ngrams.columns, np.float32)

        # For each column, the comments that have it: all, then each label's positive and negative ones.
        groups = np.column_stack([np.ones(len(examples)), examples.targets >= 0.5, examples.targets < 0.5])
        counts = np.zeros((self.ngrams.columns, groups.shape[1]), np.float32)
        for rows, batch in examples.pieces():
            words, offsets = split_batch(batch)
            counts += self._features(*words, offsets[:-1], np.diff(offsets)).sign().T @ groups[rows].astype(
                "f"
            )
        self.idf = (np.log((1 + len(examples)) / (1 + counts[:, 0])) + 1) * (counts[:, 0] > 1)
        positive, negative = np.split(counts[:, 1:] + 1, 2, axis=1)
        ratios = np.log(positive / positive.sum(axis=0) / (negative / negative.sum(axis=0)))
        self.factors: Tensor
        self.register_buffer("factors", torch.tensor(ratios if settings.ratios else 1.0), persistent=False)
        self.table = nn.Embedding.from_pretrained(torch.zeros(ratios.shape), freeze=False)  # type: ignore[no-untyped-call]
        self.bias = nn.Parameter(prior.clone())

    def _features(self, *windowed: np.ndarray) -> csr_array:
        values, columns, bounds = _tf_idf(*windowed, tuple(self.ngrams), self.idf)  # type: ignore[call-arg, arg-type]
        return csr_array((values, columns, bounds), (len(bounds) - 1, self.ngrams.columns))

    def forward(self, batch: Batch) -> Tensor:
        words, offsets = split_batch(batch)
        begins, lengths, firsts = windows(offsets, window_of(self.window))
        product = _Product.apply(self.table.weight * self.factors, self._features(*words, begins, lengths))  # type: ignore[no-untyped-call]
        return pool_windows(product + self.bias, firsts)[None]

    def penalised(self) -> list[Tensor]:
        return [self.table.weight]

    def export(self) -> Part:
        return Part(
            "linear",
            {**self.ngrams.as_settings(), **as_settings(window_of(self.window))},
            {
                "rows": np.column_stack([self.idf, floats(self.table.weight * self.factors)]),
                "bias": floats(self.bias),
            },
        )


class _Product(torch.autograd.Function):
    """Sparse features times dense weights, through SciPy: its transposed product needs no sorting."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, weights: Tensor, features: csr_array) -> Tensor:
        context.features = features  # type: ignore[attr-defined]
        return torch.from_numpy(features @ floats(weights)).to(weights.device)

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, *gradients: Tensor) -> tuple[Tensor, None]:
        product = context.features.T @ floats(gradients[0])  # type: ignore[attr-defined]
        return torch.from_numpy(product).to(gradients[0].device), None


@kernel
def _tf_idf(
    letters: Bytes,
    bounds: Int32s,
    hashes: Hashes,
    begins: Int64s,
    lengths: Int64s,
    ngrams: tuple[int, ...],
    idf: Floats,
) -> tuple[Floats, Int32s, Int32s]:
    """Return the values, the columns and the row bounds of a matrix with a row for each window."""
    most = lengths.sum() * ngrams[0] + (bounds[begins + lengths] - bounds[begins] + 1).sum() * ngrams[1]
    values, columns = np.empty(most, np.float32), np.empty(most, np.int32)
    ends = np.zeros(len(begins) + 1, np.int32)
    for row, begin in enumerate(begins):
        found, counts = count_ngrams(letters, bounds, hashes, begin, begin + lengths[row], ngrams)
        squares = np.full(2, 1e-12)
        for i, column in enumerate(found):
            counts[i] *= idf[column]
            squares[1 if column >= ngrams[2] else 0] += counts[i] ** 2
        norms = np.sqrt(squares)
        for i, column in enumerate(found):
            values[ends[row] + i] = counts[i] / norms[1 if column >= ngrams[2] else 0]
            columns[ends[row] + i] = column
        ends[row + 1] = ends[row] + len(found)
    return values[: ends[-1]], columns[: ends[-1]], ends
