"""Word vectors in training. Export folds all their parts into one int8 row for each word."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from comity.text.arrays import Int32s, Int64s
from comity.text.tokenising.splitting import Words
from comity.training.data.lexicon import Lexicon, subword_bags
from comity.training.networks.learner import bag, on_device, quantised, zero_table
from comity.training.settings import Embedded

_EXPORTED_AT_ONCE = 8192


class WordEmbedding(nn.Module):
    """A word's vector is the sum of its projected pretrained vector, its own row and its n-grams' mean row.

    Unknown words have only the last. fastText's n-gram table, where there is one, replaces the learned one.
    """

    def __init__(self, settings: Embedded, lexicon: Lexicon, extra_columns: int = 0) -> None:
        """`extra_columns` are further columns that only the word's own row and its n-grams fill."""
        super().__init__()
        self.lexicon, self.extra_columns, self.word_dropout = lexicon, extra_columns, settings.word_dropout
        self.width = settings.width
        self.project: nn.Module | None = None
        if lexicon.pretrained is not None:
            source = lexicon.pretrained.shape[1]
            self.width = source if settings.projection == "none" else settings.width
            self.project = _projection(settings, source)
            self.pretrained = nn.Buffer(torch.from_numpy(lexicon.pretrained), persistent=False)
            self.unit = 0.4 / float(lexicon.pretrained[: lexicon.seen].std() + 1e-8)  # GloVe's spread
        learns_words = settings.fine_tune or self.project is None
        self.own_width = (self.width if learns_words else 0) + extra_columns
        self.own = zero_table(lexicon.seen + 1, self.own_width)  # The last row, for unseen words, stays 0.
        self.subwords = zero_table(settings.subwords, self.width + extra_columns)
        if self.project is None:
            nn.init.normal_(self.own.weight[:-1, : self.width], std=0.05)

    def forward(self, words: Words, tokens: Int32s) -> tuple[Tensor, Int64s]:
        """Return a vector for each distinct word, and for each token the index of its vector."""
        known = tokens >= 0
        distinct, known_places = np.unique(tokens[known], return_inverse=True)
        unknown = ~tokens[~known].astype(np.int64)
        _, firsts, unknown_places = np.unique(words.hashes[unknown], return_index=True, return_inverse=True)
        places = np.empty(len(tokens), np.int64)
        places[known], places[~known] = known_places, len(distinct) + unknown_places
        vectors = [self._known(distinct.astype(np.int64)), self._spelled(words, unknown[firsts])]
        return torch.cat(vectors), places

    def _known(self, rows: Int64s) -> Tensor:
        lexicon, width = self.lexicon, self.width + self.extra_columns
        vectors = self.subwords.weight.new_zeros(len(rows), width)
        if lexicon.pretrained is not None:
            vectors = vectors + self._projected(self.pretrained.index_select(0, on_device(self, rows)))
        if self.own_width:
            own = self.own(on_device(self, np.minimum(rows, lexicon.seen)))
            vectors = vectors + nn.functional.pad(own, (width - self.own_width, 0))
        if self.training:
            vectors = vectors * (torch.rand_like(vectors[:, :1]) >= self.word_dropout)
        return vectors if lexicon.pretrained_subwords is not None else vectors + self._spelled(lexicon, rows)

    def _spelled(self, words: Words | Lexicon, picks: Int64s) -> Tensor:
        given = self.lexicon.pretrained_subwords
        size = self.subwords.num_embeddings if given is None else len(given)
        buckets, firsts = subword_bags(words.letters, words.bounds, picks, self.lexicon.subword_sizes, size)
        if given is None:
            return bag(self.subwords, buckets, firsts, "mean")
        each = on_device(self, np.arange(len(buckets)))
        projected = self._projected(on_device(self, given[buckets]))
        return nn.functional.embedding_bag(each, projected, on_device(self, firsts))

    def _projected(self, pretrained: Tensor) -> Tensor:
        assert self.project is not None
        projected = self.project(pretrained * self.unit).float()
        return nn.functional.pad(projected, (0, self.extra_columns))

    def export(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Return the settings and the arrays that `comity.scorers.embedding.Embedding` reads."""
        lexicon = self.lexicon
        runs = np.array_split(np.arange(len(lexicon)), len(lexicon) // _EXPORTED_AT_ONCE + 1)
        given = lexicon.pretrained_subwords
        scale, (word_rows, subword_rows) = quantised(
            torch.cat([self._known(rows) for rows in runs]),
            self.subwords.weight if given is None else self._projected(on_device(self, given)),
        )
        shortest, longest = lexicon.subword_sizes
        arrays = {"vocabulary": lexicon.vocabulary, "word_rows": word_rows, "subword_rows": subword_rows}
        return {"shortest_subword": shortest, "longest_subword": longest}, {**arrays, "scale": scale}


def _projection(settings: Embedded, source: int) -> nn.Module:
    """No layer has a bias, so that a word with no vector gets nothing from it."""
    layers: list[nn.Module] = [nn.Dropout(settings.vector_dropout)]
    if settings.projection == "deep":
        layers += [nn.Linear(source, settings.projection_units, bias=False), nn.ReLU()]
        source = settings.projection_units
    if settings.projection != "none":
        layers.append(nn.Linear(source, settings.width, bias=False))
    return nn.Sequential(*layers)
