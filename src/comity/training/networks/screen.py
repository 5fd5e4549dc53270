"""The screen in training. `comity.scorers.screen` describes it."""

import numpy as np
import torch
from torch import Tensor, nn

from comity.compiling.kernels import kernel
from comity.scorers.scorer import Part
from comity.scorers.screen import DAMPING, SLOTS_PER_TOKEN, distinct
from comity.text.arrays import Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.words import split_batch
from comity.text.windows import as_settings, window_of, windows
from comity.training.data.lexicon import Lexicon
from comity.training.networks.embedding import WordEmbedding
from comity.training.networks.learner import (
    Learner,
    bag,
    floats,
    on_device,
    pool_windows,
    quantised,
    zero_table,
)
from comity.training.settings import Screen

_LINEAR_GAIN = 10.0  # Lets the linear weights, which must grow large, share the tables' learning rate.
_LAST_LINEAR_SHARE = 0.4


class ScreenLearner(Learner):
    """The MLP and the linear score are two heads. Trained as one sum, the second would overfit for both."""

    def __init__(self, settings: Screen, lexicon: Lexicon, prior: Tensor) -> None:
        super().__init__()
        self.window, self.slots = settings.window, lexicon.slots
        self.embedding = WordEmbedding(settings, lexicon, extra_columns=len(prior))
        self.pairs = zero_table(settings.pairs, len(prior))
        self.dropout = nn.Dropout(settings.dropout)
        self.hidden = nn.Linear(2 * self.embedding.width, settings.units)
        self.output = nn.Linear(settings.units, len(prior))
        self.output.bias = nn.Parameter(prior.clone())
        self.linear_bias = nn.Parameter(prior.clone())
        self.linear_gain = _LINEAR_GAIN

    def forward(self, batch: Batch) -> Tensor:
        words, offsets = split_batch(batch)
        tokens, offsets = tokens_of(self.slots, *words, offsets)
        begins, lengths, firsts = windows(offsets, window_of(self.window))
        tokens, word_bounds, pairs, pair_bounds = _sets(
            tokens, words.hashes, begins, lengths, self.pairs.num_embeddings
        )
        vectors, places = self.embedding(words, tokens)  # (distinct words, width + labels)
        members, starts = on_device(self, places), on_device(self, word_bounds[:-1])
        sizes, width = on_device(self, np.diff(word_bounds))[:, None], self.embedding.width

        top = nn.functional.embedding_bag(members, vectors[:, :width].contiguous(), starts, mode="max")
        total = nn.functional.embedding_bag(members, vectors, starts, mode="sum")
        features = torch.cat([top, total[:, :width] / sizes], dim=1)  # (windows, 2 * width)
        deep = self.output(self.dropout(self.hidden(features).relu()))
        linear = total[:, width:] + bag(self.pairs, pairs, pair_bounds[:-1], "sum")
        linear = self.linear_gain * linear / (sizes + DAMPING).sqrt() + self.linear_bias
        mean = (deep + linear) / 2
        # Each head is moved by what pooling does to their mean, so that they average to the scorer's logit.
        heads = pool_windows(torch.stack([deep.float(), linear]), firsts)
        return heads + (pool_windows(mean, firsts) - heads.mean(0)).detach()

    def begin_last_round(self) -> None:
        """Polite words outweigh an insult in a sum, but not in a maximum. So the MLP takes over some work."""
        self.linear_gain = _LINEAR_GAIN * _LAST_LINEAR_SHARE

    def penalised(self) -> list[Tensor]:
        return [self.hidden.weight, self.output.weight]

    def export(self) -> Part:
        settings, arrays = self.embedding.export()
        arrays["scale"][self.embedding.width :] *= self.linear_gain / 2
        arrays["pair_scale"], (arrays["pair_rows"],) = quantised(self.pairs.weight * self.linear_gain / 2)
        arrays["hidden"] = floats(torch.cat([self.hidden.weight.T, self.hidden.bias[None]]))
        bias = self.output.bias + self.linear_bias
        arrays["output"] = floats(torch.cat([self.output.weight, bias[:, None]], dim=1) / 2)
        return Part("screen", {**settings, **as_settings(window_of(self.window))}, arrays)


@kernel
def _sets(
    tokens: Int32s, hashes: Hashes, begins: Int64s, lengths: Int64s, buckets: int
) -> tuple[Int32s, Int64s, Int32s, Int64s]:
    """Return each window's distinct tokens and its distinct pairs, each with their bounds."""
    found, pairs = np.empty(lengths.sum() + 1, np.int32), np.empty(lengths.sum() + 1, np.int32)
    word_bounds, pair_bounds = np.zeros(len(begins) + 1, np.int64), np.zeros(len(begins) + 1, np.int64)
    seen = np.empty(SLOTS_PER_TOKEN * max(1, lengths.max()), np.uint64)
    for i, begin in enumerate(begins):
        window = tokens[begin : begin + lengths[i]]
        sizes = distinct(window, hashes, buckets, seen, found[word_bounds[i] :], pairs[pair_bounds[i] :])
        word_bounds[i + 1], pair_bounds[i + 1] = word_bounds[i] + sizes[0], pair_bounds[i] + sizes[1]
    return found[: word_bounds[-1]], word_bounds, pairs[: pair_bounds[-1]], pair_bounds
