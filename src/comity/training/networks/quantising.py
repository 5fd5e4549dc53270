"""Writing an ONNX graph whose matrix products are int8, with activation scales that are fixed at export."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

from comity.text.arrays import Floats
from comity.text.batch import Batch
from comity.training.networks.learner import Learner, floats

# Seven bits: without VNNI, a CPU adds pairs of products in 16 bits, which full-range weights would overflow.
_LARGEST_WEIGHT = 63
_OPSETS = {"": 20, "com.microsoft": 1}
_IR_VERSION = 9

Ranges = dict[nn.Module, tuple[Floats, Floats]]


def input_ranges(learner: Learner, batches: Sequence[Batch]) -> Ranges:
    """Return the lowest and the highest value that each input of each linear layer takes."""
    ranges: Ranges = {}

    def observe(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        low, high = map(floats, torch.aminmax(inputs[0].flatten(0, -2), dim=0))
        lowest, highest = ranges.get(layer, (0, 0))
        ranges[layer] = np.minimum(lowest, low), np.maximum(highest, high)

    hooks = [m.register_forward_pre_hook(observe) for m in learner.modules() if isinstance(m, nn.Linear)]
    for batch in batches:
        learner(batch)
    for hook in hooks:
        hook.remove()
    return ranges


class Int8Graph:
    """Each method adds nodes, and returns the name of their output."""

    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | list[int] | NDArray[Any], **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(kind, names, [f"n{len(self._nodes)}"], **attributes))
        return str(self._nodes[-1].output[0])

    def norm(self, layer: nn.LayerNorm, x: str) -> str:
        return self.op("LayerNormalization", x, floats(layer.weight), floats(layer.bias), epsilon=layer.eps)

    def linear(self, layer: nn.Linear, x: str) -> str:
        """A few inputs are far larger than the rest. Half of that spread is moved into the weights."""
        (low, high), weight = self._ranges[layer], floats(layer.weight).T
        spread = np.sqrt((np.maximum(high, -low) + 1e-3) / (np.abs(weight).max(axis=1) + 1e-3))
        weight, lowest, highest = weight * spread[:, None], (low / spread).min(), (high / spread).max()
        scale = np.array((highest - lowest + 1e-6) / 255, np.float32)
        zero = np.array(np.rint(-lowest / scale), np.uint8)
        weight_scales = (np.abs(weight).max(axis=0) + 1e-8) / _LARGEST_WEIGHT
        rounded = self.op("QuantizeLinear", self.op("Mul", x, 1 / spread), scale, zero)
        inputs = (
            np.rint(weight / weight_scales).astype(np.int8),
            scale,
            weight_scales,
            zero,
            "",
            floats(layer.bias),
        )
        return self.op("MatMulIntegerToFloat", rounded, *inputs, domain="com.microsoft")

    def finish(self, source: str, result: str) -> bytes:
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])]
            for name in (source, result)
        ]
        graph = helper.make_graph(self._nodes, "judge", ends[0], ends[1], self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()
        )

    def _constant(self, value: list[int] | NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
        return str(self._constants[-1].name)
