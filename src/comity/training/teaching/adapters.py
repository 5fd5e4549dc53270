"""Linear layers whose pretrained weights stay frozen under a low-rank adapter (LoRA).

On an x86 CPU the frozen product runs in int8, forwards and backwards, which is twice as fast as float32.
"""

import platform
from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor, nn

from comity.text.arrays import Floats
from comity.training.networks.quantising import LARGEST_WEIGHT

_GAIN = 2.0  # LoRA's alpha over its rank.
_ZERO = 128  # The byte that stands for an activation of 0.


def has_int8(device: torch.device) -> bool:
    return device.type == "cpu" and platform.machine().lower() in ("x86_64", "amd64")


class Adapted(nn.Module):
    """With a rank of 0 the layer only runs forwards, so nothing below it may learn."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.rank = rank
        # Not parameters, so that a checkpoint leaves them out.
        self.frozen = nn.Buffer(layer.weight.detach(), persistent=False)  # (outputs, inputs)
        self.bias = nn.Buffer(layer.bias.detach(), persistent=False)
        # Each input's mean and largest deviation on a sample, which decide how it is rounded.
        self.centre = nn.Buffer(torch.zeros(layer.in_features))
        self.reach = nn.Buffer(torch.ones(layer.in_features))
        bound = layer.in_features**-0.5
        self.down = nn.Parameter(torch.empty(layer.in_features, rank).uniform_(-bound, bound))
        self.up = nn.Parameter(torch.zeros(rank, layer.out_features))
        self._int8: tuple[_Int8Matrix, _Int8Matrix | None] | None = None

    def observe(self, inputs: Tensor) -> None:
        """Calibrate on a (tokens, inputs) sample."""
        self.centre.copy_(inputs.mean(0))
        self.reach.copy_((inputs - self.centre).abs().amax(0))

    def to_int8(self) -> None:
        """Half of the spread between the inputs' ranges moves into the weights, as in SmoothQuant."""
        reach = self.reach.clamp(min=self.reach.median() + 1e-6)
        spread = (reach / (self.frozen.abs().amax(0) + 1e-3)).sqrt()
        forwards = _Int8Matrix(self.frozen, self.centre, spread)
        self.bias.add_(self.frozen @ self.centre)
        outputs = len(self.bias)
        backwards = (
            _Int8Matrix(self.frozen.T, torch.zeros(outputs), torch.ones(outputs)) if self.rank else None
        )
        self._int8, self.frozen = (forwards, backwards), nn.Buffer(torch.empty(0), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)  # (tokens, inputs)
        if self._int8 is None:
            y = nn.functional.linear(rows, self.frozen, self.bias)
        else:
            y = _Int8Product.apply(rows, self.bias, *self._int8)  # type: ignore[no-untyped-call]
        if self.rank:
            y = y.addmm_(_GAIN * (rows @ self.down), self.up.to(y.dtype))
        return y.unflatten(0, x.shape[:-1])  # type: ignore[no-any-return, no-untyped-call]


class _Int8Matrix:
    """Each token has a scale of its own, so that its result does not depend on the rest of its batch."""

    def __init__(self, weight: Tensor, centre: Tensor, spread: Tensor) -> None:
        weight = weight * spread
        self._centre, self._smoothing = centre.numpy(), (1 / spread).numpy()
        self._scales = (weight.abs().amax(1) + 1e-8) / LARGEST_WEIGHT
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = (weight / self._scales[:, None]).round().to(torch.int8).contiguous()
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, [256, weight.shape[1]])

    def times(self, x: Tensor, bias: Tensor) -> Tensor:
        """Return `(x - centre) @ weight.T + bias`."""
        rounded, steps = _round_rows(x.detach().contiguous().numpy(), self._centre, self._smoothing)
        inputs = (torch.from_numpy(rounded), 1.0, _ZERO, self._packed, self._scales, self._zeros, None)
        y: Tensor = torch.ops.onednn.qlinear_pointwise(*inputs, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(bias, y, torch.from_numpy(steps)[:, None], out=y)


class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, x: Tensor, bias: Tensor, forwards: _Int8Matrix, backwards: _Int8Matrix
    ) -> Tensor:
        context.backwards = backwards
        return forwards.times(x, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return context.backwards.times(gradients[0], torch.zeros(())), None, None, None


@njit(nogil=True, fastmath=True)  # type: ignore[untyped-decorator]
def _round_rows(x: Floats, centre: Floats, smoothing: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Return each row as bytes, and the size of its steps."""
    rounded, steps = np.empty(x.shape, np.uint8), np.empty(len(x), np.float32)
    row = np.empty(x.shape[1], np.float32)
    bits = row.view(np.int32)  # Sizes order as their bits do, and a maximum of integers is vectorised.
    largest = np.empty(1, np.int32)
    for i in range(len(x)):
        for j in range(len(row)):
            row[j] = (x[i, j] - centre[j]) * smoothing[j]
        top = np.int32(0)
        for j in range(len(row)):
            top = max(top, np.int32(bits[j] & 0x7FFFFFFF))
        largest[0] = top
        steps[i] = largest.view(np.float32)[0] / 127 + 1e-30
        factor = np.float32(1) / steps[i]
        for j in range(len(row)):
            rounded[i, j] = np.int32(row[j] * factor + np.float32(_ZERO + 0.5))
    return rounded, steps
