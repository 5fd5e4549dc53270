"""Linear layers whose pretrained weights stay frozen under a low-rank adapter (LoRA).

On an x86 CPU the frozen product runs in int8, forwards and backwards, which is twice as fast as float32.
"""

import platform
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

from comity.training.networks.quantising import LARGEST_WEIGHT

_GAIN = 2.0  # LoRA's alpha over its rank.
_ZERO = 128  # The byte that stands for an activation of 0.


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")


class Adapted(nn.Module):
    """One or more layers that read the same (tokens, inputs), with their outputs side by side.

    With a rank of 0 it only runs forwards, so nothing below it may learn.
    """

    def __init__(self, *layers: nn.Linear, rank: int) -> None:
        super().__init__()
        self.rank = rank
        # Not parameters, so that a checkpoint leaves them out.
        self.frozen = nn.Buffer(torch.cat([layer.weight.detach() for layer in layers]), persistent=False)
        self.bias = nn.Buffer(torch.cat([layer.bias.detach() for layer in layers]), persistent=False)
        outputs, inputs = self.frozen.shape
        # Each input's mean and largest deviation on a sample, which decide how it is rounded.
        self.centre, self.reach = nn.Buffer(torch.zeros(inputs)), nn.Buffer(torch.ones(inputs))
        self.down = nn.Parameter(torch.empty(inputs, rank).uniform_(-(inputs**-0.5), inputs**-0.5))
        self.up = nn.Parameter(torch.zeros(rank, outputs))
        self.forwards: _Int8Matrix | None = None
        self.backwards: _Int8Matrix | None = None

    def observe(self, inputs: Tensor) -> None:
        """Calibrate on a sample."""
        self.centre.copy_(inputs.mean(0))
        self.reach.copy_((inputs - self.centre).abs().amax(0))

    def to_int8(self, dtype: torch.dtype) -> None:
        """Half of the spread between the inputs' ranges moves into the weights, as in SmoothQuant."""
        reach = self.reach.clamp(min=self.reach.median() + 1e-6)
        self.forwards = _Int8Matrix(self.frozen, (reach / (self.frozen.abs().amax(0) + 1e-3)).sqrt(), dtype)
        self.backwards = _Int8Matrix(self.frozen.T, torch.ones(len(self.bias)), dtype) if self.rank else None
        self.bias.add_(self.frozen @ self.centre)
        self.frozen = nn.Buffer(torch.empty(0), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor
        if self.forwards is None:
            y = nn.functional.linear(x, self.frozen, self.bias)
        elif self.backwards is None:
            y = self.forwards(x - self.centre) + self.bias
        else:
            y = _Int8Product.apply(x - self.centre, self.forwards, self.backwards) + self.bias  # type: ignore[no-untyped-call]
        return y + _GAIN * (x @ self.down) @ self.up if self.rank else y


class _Int8Matrix(nn.Module):
    """Each token has a scale of its own, so that its result does not depend on the rest of its batch."""

    def __init__(self, weight: Tensor, spread: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype  # Of the product.
        weight = weight * spread
        self.smoothing = nn.Buffer(1 / spread, persistent=False)
        self.scales = nn.Buffer((weight.abs().amax(1) + 1e-8) / LARGEST_WEIGHT, persistent=False)
        self.zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = (weight / self.scales[:, None]).round().to(torch.int8).contiguous()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded, [256, weight.shape[1]])
        self.key = nn.Buffer(torch.tensor(next(_KEYS)), persistent=False)
        _MATRICES[int(self.key)] = self

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.smoothing
        steps = x.abs().amax(1, keepdim=True) / 127 + 1e-30
        rounded = (x * (1 / steps) + (_ZERO + 0.5)).to(torch.uint8)
        product: Tensor = _product(rounded, self.key, self.scales, self.dtype)
        return product * steps


# PyTorch's compiler cannot trace oneDNN's packed weights, so the product finds them by a key.
_MATRICES: WeakValueDictionary[int, _Int8Matrix] = WeakValueDictionary()
_KEYS = count()


@torch.library.custom_op("comity::int8_product", mutates_args=())
def _product(rounded: Tensor, key: Tensor, scales: Tensor, dtype: torch.dtype) -> Tensor:
    matrix = _MATRICES[int(key)]
    inputs = (rounded.contiguous(), 1.0, _ZERO, matrix.packed, scales, matrix.zeros, None)
    product: Tensor = torch.ops.onednn.qlinear_pointwise(*inputs, 1.0, 0, dtype, "none", [], "")
    return product


@_product.register_fake
def _(rounded: Tensor, key: Tensor, scales: Tensor, dtype: torch.dtype) -> Tensor:
    return scales.new_empty(rounded.shape[0], scales.shape[0], dtype=dtype)


class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, forwards: _Int8Matrix, backwards: _Int8Matrix) -> Any:
        context.backwards = backwards
        return forwards(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return context.backwards(gradients[0]), None, None
