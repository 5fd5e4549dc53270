"""The judge in training: an encoder that `transformers` loads, mean-pooled, under one linear layer."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from comity.scorers.scorer import Part
from comity.scorers.tokenizer import Pieces
from comity.text.arrays import Bytes, Int64s
from comity.text.batch import Batch
from comity.text.windows import as_settings, window_of, windows
from comity.training.data.examples import Examples
from comity.training.networks.learner import Learner, floats, on_device, pool_windows, zero_table
from comity.training.networks.pretrained import Pretrained, rounded_rows
from comity.training.networks.quantising import onnx_graph, quantise
from comity.training.settings import Judge

_HEAD_GAIN = 6.0  # Lets the new output layer learn faster than the pretrained ones.
_CALIBRATION_COMMENTS = 400
_PAD_TO = 2  # Fewer shapes, for each of which a CPU's matrix library prepares a routine.


class JudgeLearner(Learner):
    """The vocabulary is pruned first, so that it learns to read words in the tokens that it will get."""

    def __init__(
        self, settings: Judge, pretrained: Pretrained, vocabulary: Bytes, corpus: Examples, prior: Tensor
    ) -> None:
        """`vocabulary` tells disguises from rare words. `corpus` decides the exported tokens and scales."""
        super().__init__()
        self.vocabulary, self.corpus = vocabulary, corpus.cut(settings.length)
        pretrained = pretrained.pruned((batch.texts() for _, batch in self.corpus.pieces()), settings.tokens)
        self.pretrained, self.window = pretrained, min(settings.window, pretrained.longest)
        self.pieces = Pieces(pretrained.tokenizer)
        self.table = nn.Buffer(torch.from_numpy(pretrained.rows * pretrained.scales), persistent=False)
        self.changes = zero_table(*pretrained.rows.shape) if settings.fine_tune else None
        self.encoder: Any = copy.deepcopy(pretrained.encoder)
        if settings.frozen_layers:
            self.encoder.embeddings.requires_grad_(False)
            self.encoder.encoder.layer[: settings.frozen_layers].requires_grad_(False)
        self.output = nn.Linear(pretrained.rows.shape[1], len(prior))
        nn.init.normal_(self.output.weight, std=0.005)
        self.output.bias = nn.Parameter(prior / _HEAD_GAIN)
        # A quarter faster than autocast, which converts every activation. In a list, so that it is not saved.
        self._halved = [copy.deepcopy(self.encoder).bfloat16()] if settings.bfloat16 else []

    def lengths(self, examples: Examples) -> Int64s:
        return np.concatenate([np.diff(self.pieces(batch.texts())[1]) for _, batch in examples.pieces()])

    @contextmanager
    def stepping(self) -> Iterator[None]:
        """Give the bfloat16 copy the current weights, and take its gradients afterwards."""
        pairs = [pair for half in self._halved for pair in zip(self.encoder.parameters(), half.parameters())]  # noqa: B905
        for full, half in pairs:
            half.data, half.grad = full.data.bfloat16(), None
        yield
        for full, half in pairs:
            full.grad = None if half.grad is None else half.grad.float()

    def forward(self, batch: Batch) -> Tensor:
        ids, offsets = self.pieces(batch.texts())
        begins, lengths, firsts = windows(offsets, window_of(self.window))
        framed = [self.pieces.framed(ids[at : at + size]) for at, size in zip(begins, lengths, strict=True)]
        sizes = np.array(list(map(len, framed)))
        mask = np.arange(-(-sizes.max() // _PAD_TO) * _PAD_TO) < sizes[:, None]  # (windows, tokens)
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate(framed)
        distinct, places = np.unique(padded, return_inverse=True)
        vectors = nn.functional.embedding(on_device(self, places), self._embedded(distinct))
        encoder = self._halved[0] if self._halved else self.encoder
        present = on_device(self, mask)
        states = encoder.eval()(inputs_embeds=vectors.to(encoder.dtype), attention_mask=present)[0].float()
        mean = (states * present[..., None]).sum(1) / present.sum(1, keepdim=True)  # (windows, width)
        return pool_windows(_HEAD_GAIN * self.output(mean), firsts)[None]

    def _embedded(self, ids: Int64s) -> Tensor:
        rows = on_device(self, ids)
        return self.table[rows] + (0 if self.changes is None else self.changes(rows))

    def penalised(self) -> list[Tensor]:
        return [self.output.weight]

    def export(self) -> Part:
        rows, scales = rounded_rows(floats(self._embedded(np.arange(len(self.table)))))
        graph = _Graph(copy.deepcopy(self.encoder), self.output)
        sample = self.corpus.batch.take(
            np.linspace(0, len(self.corpus) - 1, _CALIBRATION_COMMENTS).astype(np.intp)
        )
        ids, offsets = self.pieces(sample.texts())
        framed = [self.pieces.framed(each[: self.window]) for each in np.split(ids, offsets[1:-1])]
        inputs = [torch.from_numpy(rows[each] * scales[each])[None] for each in framed]
        quantise(graph, graph.encoder, inputs)
        arrays: dict[str, Any] = {
            "vocabulary": self.vocabulary,
            "tokenizer": np.frombuffer(self.pretrained.tokenizer.encode(), np.uint8),
            "token_rows": rows,
            "token_scales": scales,
        }
        traced = onnx_graph(graph, {"vectors": inputs[0].repeat(2, 1, 1)}, {"vectors": {0: "B", 1: "T"}})
        settings = {**as_settings(window_of(self.window)), "width": rows.shape[1], "sentencepiece": True}
        return Part("encoder", settings, arrays, traced)


class _Graph(nn.Module):
    """From (B, T, width) token embeddings, with no padding, to (B, labels) logits."""

    def __init__(self, encoder: nn.Module, output: nn.Linear) -> None:
        super().__init__()
        self.encoder, self.output = encoder.eval(), output

    def forward(self, vectors: Tensor) -> Tensor:
        states = self.encoder.encoder(self.encoder.embeddings(inputs_embeds=vectors))[0]  # type: ignore[operator]
        logits: Tensor = _HEAD_GAIN * self.output(states.mean(1))
        return logits
