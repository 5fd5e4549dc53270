"""A transformer layer of the BERT family, rebuilt around adapted linear layers."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from comity.training.teaching.adapters import Adapted


class Layer(nn.Module):
    def __init__(self, pretrained: Any, rank: int) -> None:
        super().__init__()
        self.dtype = torch.float32  # Of attention.
        attention, output = pretrained.attention.self, pretrained.attention.output
        self.heads: int = attention.num_attention_heads
        self.project = Adapted(attention.query, attention.key, attention.value, rank=rank)
        self.merge, self.first_norm = Adapted(output.dense, rank=rank), output.LayerNorm
        self.widen = Adapted(pretrained.intermediate.dense, rank=rank)
        self.activation = pretrained.intermediate.intermediate_act_fn
        self.narrow, self.last_norm = Adapted(pretrained.output.dense, rank=rank), pretrained.output.LayerNorm
        self._projected: Callable[[Layer, Tensor], Tensor] = _projected
        self._finished: Callable[[Layer, Tensor, Tensor], Tensor] = _finished

    def to_int8(self, dtype: torch.dtype) -> None:
        """`dtype` is that of all else that is multiplied."""
        self.dtype = dtype
        for each in (self.project, self.merge, self.widen, self.narrow):
            each.to_int8(dtype)

    def fuse(self) -> None:
        """Compile the work on each token, so that all that lies between two products is one loop."""
        self._projected, self._finished = torch.compile(_projected), torch.compile(_finished)

    def forward(self, x: Tensor, present: Tensor) -> Tensor:
        """`x` is (texts * tokens, width), and `present` is (texts, tokens)."""
        torch._dynamo.maybe_mark_dynamic(x, 0)
        projected = self._projected(self, x).view(*present.shape, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4).contiguous()  # (texts, heads, tokens, size)
        # On a CPU, the backward pass of fused attention takes up to five times as long as this.
        scores = (query @ key.mT * key.shape[-1] ** -0.5).masked_fill(~present[:, None, None], -torch.inf)
        heard = (scores.softmax(-1) @ value).transpose(1, 2).reshape(x.shape)
        torch._dynamo.maybe_mark_dynamic(heard, 0)
        return self._finished(self, x, heard)


def _projected(layer: Layer, x: Tensor) -> Any:
    return layer.project(x).to(layer.dtype)


def _finished(layer: Layer, x: Tensor, heard: Tensor) -> Any:
    x = layer.first_norm(x + layer.merge(heard))
    return layer.last_norm(x + layer.narrow(layer.activation(layer.widen(x))))
