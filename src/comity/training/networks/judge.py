"""The judge in training: an encoder that `transformers` loads, mean-pooled, under one linear layer."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from comity.scorers.encoder import Pieces
from comity.scorers.scorer import Part
from comity.text.arrays import Bytes, Int64s
from comity.text.batch import Batch
from comity.text.windows import as_settings, window_of, windows
from comity.training.data.examples import Examples
from comity.training.networks.learner import Learner, on_device, pool_windows
from comity.training.networks.pretrained import Pretrained
from comity.training.networks.quantising import onnx_graph, quantise
from comity.training.settings import Judge

_HEAD_GAIN = 6.0  # Lets the new output layer learn faster than the pretrained ones.
_CALIBRATION_COMMENTS = 400
_PAD_TO = 2  # Fewer shapes, for each of which a CPU's matrix library prepares a routine.


class JudgeLearner(Learner):
    """The token embeddings stay as they were pretrained, so they are rounded to int8 from the start."""

    def __init__(
        self, settings: Judge, pretrained: Pretrained, vocabulary: Bytes, corpus: Examples, prior: Tensor
    ) -> None:
        """`vocabulary` tells disguises from rare words. `corpus` decides the exported tokens and scales."""
        super().__init__()
        self.vocabulary, self.corpus, self.most_tokens = (
            vocabulary,
            corpus.cut(settings.length),
            settings.tokens,
        )
        self.pretrained, self.window = pretrained, min(settings.window, pretrained.longest)
        self.pieces = Pieces(pretrained.tokenizer)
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
        vectors = on_device(self, self.pretrained.rows[padded] * self.pretrained.scales[padded])
        encoder = self._halved[0] if self._halved else self.encoder
        present = on_device(self, mask)
        states = encoder.eval()(inputs_embeds=vectors.to(encoder.dtype), attention_mask=present)[0].float()
        mean = (states * present[..., None]).sum(1) / present.sum(1, keepdim=True)  # (windows, width)
        return pool_windows(_HEAD_GAIN * self.output(mean), firsts)[None]

    def penalised(self) -> list[Tensor]:
        return [self.output.weight]

    def export(self) -> Part:
        rows, scales = self.pretrained.rows, self.pretrained.scales
        graph = _Graph(copy.deepcopy(self.encoder), self.output)
        sample = self.corpus.batch.take(
            np.linspace(0, len(self.corpus) - 1, _CALIBRATION_COMMENTS).astype(np.intp)
        )
        ids, offsets = self.pieces(sample.texts())
        framed = [self.pieces.framed(each[: self.window]) for each in np.split(ids, offsets[1:-1])]
        inputs = [torch.from_numpy(rows[each] * scales[each])[None] for each in framed]
        quantise(graph, graph.encoder, inputs)
        counts = np.zeros(len(rows), np.int64)
        for _, batch in self.corpus.pieces():
            counts += np.bincount(self.pieces(batch.texts())[0], minlength=len(rows))
        pruned = self.pretrained.pruned(counts, self.most_tokens)
        arrays: dict[str, Any] = {
            "vocabulary": self.vocabulary,
            "tokenizer": np.frombuffer(pruned.tokenizer.encode(), np.uint8),
            "token_rows": pruned.rows,
            "token_scales": pruned.scales,
        }
        traced = onnx_graph(graph, {"vectors": inputs[0].repeat(2, 1, 1)}, {"vectors": {0: "B", 1: "T"}})
        return Part(
            "encoder", {**as_settings(window_of(self.window)), "width": rows.shape[1]}, arrays, traced
        )


class _Graph(nn.Module):
    """From (B, T, width) token embeddings, with no padding, to (B, labels) logits."""

    def __init__(self, encoder: nn.Module, output: nn.Linear) -> None:
        super().__init__()
        self.encoder, self.output = encoder.eval(), output

    def forward(self, vectors: Tensor) -> Tensor:
        states = self.encoder.encoder(self.encoder.embeddings(inputs_embeds=vectors))[0]  # type: ignore[operator]
        logits: Tensor = _HEAD_GAIN * self.output(states.mean(1))
        return logits
