"""A network in training: an input, an encoder, a pooling and a head. All but word vectors export to ONNX."""

import numpy as np
import torch
from torch import Tensor, nn

from comity.scorers.scorer import Part
from comity.text.arrays import Int64s
from comity.text.batch import Batch
from comity.text.tokenising.characters import SPELLING_BYTES, gather_characters, gather_spellings
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.words import split_batch
from comity.text.windows import as_settings, window_of, windows
from comity.training.data.examples import Examples
from comity.training.data.lexicon import Lexicon
from comity.training.networks.embedding import WordEmbedding
from comity.training.networks.layers import Bidirectional, Convolution, Pooling, Vdcnn, head
from comity.training.networks.learner import Learner, on_device, pool_windows
from comity.training.networks.quantising import onnx_graph
from comity.training.settings import Neural

_GROUP = 80
_CHARACTER_WIDTH = 16
_OPSET = 17


class Spelling(nn.Module):
    """A word's vector from its bytes: (..., SPELLING_BYTES) to (..., width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(256, _CHARACTER_WIDTH, padding_idx=0)
        self.convolve = nn.Conv1d(_CHARACTER_WIDTH, width, 4, padding=1)

    def forward(self, spellings: Tensor) -> Tensor:
        x = self.characters(spellings.reshape(-1, SPELLING_BYTES)).transpose(1, 2)  # (words, C, bytes)
        vectors: Tensor = self.convolve(x).max(2).values
        return vectors.reshape(spellings.shape[0], spellings.shape[1], self.convolve.out_channels)


class Body(nn.Module):
    """From (B, T, width) vectors to (B, labels) logits."""

    def __init__(self, settings: Neural, width: int, prior: Tensor) -> None:
        super().__init__()
        self.dropout = (
            settings.dropout if settings.encoder != "none" and settings.reads != "characters" else 0
        )
        layers: list[Convolution | Bidirectional | Vdcnn] = []
        if settings.convolution:
            layers.append(Convolution(width, settings.convolution))
        for _ in range({"none": 0, "vdcnn": 1}.get(settings.encoder, settings.layers)):
            source = layers[-1].width if layers else width
            if settings.encoder == "vdcnn":
                layers.append(Vdcnn(source, settings.units, settings.depth, settings.shortcuts))
            else:
                layers.append(Bidirectional(settings.encoder, source, settings.units))
        self.encoder = nn.ModuleList(layers)
        self.pooling = Pooling(settings.pooling, layers[-1].width if layers else width)
        self.head = head(self.pooling.width, settings.dense, settings.dropout / 2, prior)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        if self.training:  # Drop whole channels: the next word would stand in for a single dropped value.
            x = x * nn.functional.dropout(torch.ones_like(x[:, :1]), self.dropout)
        for layer in self.encoder:
            x, lengths = layer(x, lengths)
        logits: Tensor = self.head(self.pooling(x, lengths))
        return logits


class _Graph(nn.Module):
    def __init__(self, embed: nn.Module, body: Body) -> None:
        super().__init__()
        self.embed, self.body = embed, body

    def forward(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        logits: Tensor = self.body(self.embed(inputs), lengths)
        return logits


class NetworkLearner(Learner):
    def __init__(self, settings: Neural, lexicon: Lexicon | None, prior: Tensor) -> None:
        super().__init__()
        # Batch norm would learn each length's own statistics, and then lack them when it scores.
        self.sorts = settings.encoder != "vdcnn"
        self.reads, self.window, self.width = settings.reads, settings.window, settings.width
        self.embedding: WordEmbedding | Spelling | nn.Embedding
        if lexicon is not None:
            self.embedding = WordEmbedding(settings, lexicon)
            self.width = self.embedding.width
        else:
            self.embedding = (
                Spelling(self.width) if self.reads == "spellings" else nn.Embedding(256, self.width)
            )
        self.body = Body(settings, self.width, prior)

    def lengths(self, examples: Examples) -> Int64s | None:
        return examples.word_counts() if self.sorts else None

    def forward(self, batch: Batch) -> Tensor:
        words, offsets = split_batch(batch)
        if self.reads == "characters":
            begins, lengths, firsts = windows(words.bounds[offsets].astype(np.int64), window_of(self.window))
            x = self.embedding(on_device(self, gather_characters(begins, lengths, words.letters)))
        else:
            if isinstance(self.embedding, WordEmbedding):
                tokens, offsets = tokens_of(self.embedding.lexicon.slots, *words, offsets)
                vectors, places = self.embedding(words, tokens)
            else:
                _, distinct, places = np.unique(words.hashes, return_index=True, return_inverse=True)
                spelled = gather_spellings(distinct, np.ones_like(distinct), words.letters, words.bounds)
                vectors = self.embedding(on_device(self, spelled))[:, 0]
            begins, lengths, firsts = windows(offsets, window_of(self.window))
            return pool_windows(self._by_length(vectors, places, begins, lengths), firsts)[None]
        return pool_windows(self.body(x, on_device(self, lengths)), firsts)[None]

    def _by_length(self, vectors: Tensor, places: Int64s, begins: Int64s, lengths: Int64s) -> Tensor:
        """Run windows in groups of like length: a batch's passages differ far more than its comments do.

        On a GPU, padding costs less than another call.
        """
        order, logits = np.argsort(lengths, kind="stable"), []
        for group in np.array_split(order, len(order) // _GROUP + 1 if self.sorts and vectors.is_cpu else 1):
            sizes = lengths[group]
            positions = begins[group, None] + np.minimum(np.arange(sizes.max()), sizes[:, None] - 1)
            x = vectors.index_select(0, on_device(self, places[positions].ravel())).view(*positions.shape, -1)
            logits.append(self.body(x, on_device(self, sizes)))
        return torch.cat(logits)[on_device(self, np.argsort(order))]

    def penalised(self) -> list[Tensor]:
        weights: list[Tensor] = [layer.weight for layer in self.body.head if isinstance(layer, nn.Linear)]
        return weights[:-1] or weights  # The ReLU layers, if there are any.

    def export(self) -> Part:
        settings, arrays = self.embedding.export() if isinstance(self.embedding, WordEmbedding) else ({}, {})
        inputs = {
            "words": torch.zeros(2, 9, self.width),
            "spellings": torch.ones(2, 9, SPELLING_BYTES, dtype=torch.int32),
            "characters": torch.ones(2, 9, dtype=torch.int32),
        }[self.reads]
        graph = onnx_graph(
            _Graph(nn.Identity() if self.reads == "words" else self.embedding, self.body),
            {"inputs": inputs, "lengths": torch.tensor([9, 5])},
            {"inputs": {0: "B", 1: "T"}, "lengths": {0: "B"}},
        )
        return Part(
            "network", {**settings, "reads": self.reads, **as_settings(window_of(self.window))}, arrays, graph
        )
