"""Exporting a network to ONNX, with int8 matrix products whose activation scales are fixed at export.

ONNX Runtime's own quantisers do not serve: the dynamic one makes a score depend on its batch, and the static
one has no remedy for the few very large activations that transformers have.
"""

import io
import warnings
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from comity.text.arrays import Floats

# Seven bits: without VNNI, a CPU adds pairs of products in 16 bits, which full-range weights would overflow.
LARGEST_WEIGHT = 63
_OPSET = 20


def onnx_graph(network: nn.Module, inputs: dict[str, Tensor], axes: dict[str, dict[int, str]]) -> bytes:
    """Trace a network whose output is `logits`. `axes` names the inputs' axes that vary."""
    file = io.BytesIO()
    # The newer exporter fixes the length of a recurrent layer's input. This one warns that it is old.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["logits"],
            dynamic_axes=axes | {"logits": {0: "B"}},
            opset_version=_OPSET,
            dynamo=False,
        )
    return file.getvalue()


def quantise(network: nn.Module, part: nn.Module, samples: Iterable[Tensor]) -> None:
    """Replace the linear layers in `part` of a network with int8 ones, scaled for the network's samples."""
    layers = {name: layer for name, layer in part.named_modules() if isinstance(layer, nn.Linear)}
    ranges = {layer: (torch.zeros(1), torch.zeros(1)) for layer in layers.values()}

    def observe(layer: nn.Linear, inputs: tuple[Tensor]) -> None:
        low, high = torch.aminmax(inputs[0].flatten(0, -2), dim=0)
        ranges[layer] = torch.minimum(ranges[layer][0], low), torch.maximum(ranges[layer][1], high)

    for layer in layers.values():
        layer.register_forward_pre_hook(observe)
    for sample in samples:
        network(sample)
    for name, layer in layers.items():
        part.set_submodule(name, _Int8Linear(layer, *ranges[layer]))


def float_weights(graph: Any) -> dict[str, Floats]:
    """Undo `quantise`: return the weights in an encoder's ONNX graph, under their names in PyTorch."""
    from onnx.numpy_helper import to_array

    nodes = {node.output[0]: node for node in graph.node}
    weights = {tensor.name: to_array(tensor) for tensor in graph.initializer}

    def constant(name: str) -> Any:
        return to_array(nodes[name].attribute[0].t)

    for node in graph.node:
        if node.op_type == "MatMulIntegerToFloat":
            activations, rounded, _, scales, _, _, bias = node.input
            smoothing = constant(nodes[nodes[activations].input[0]].input[1])
            name = "encoder" + node.name.rpartition("/")[0].replace("/", ".")
            weights[f"{name}.weight"] = (constant(rounded) * constant(scales)).T * smoothing
            weights[f"{name}.bias"] = constant(bias)
    return weights


class _Int8Linear(nn.Module):
    """Half of the spread between its inputs' ranges is moved into the weights, as SmoothQuant does."""

    def __init__(self, layer: nn.Linear, low: Tensor, high: Tensor) -> None:
        super().__init__()
        weight = layer.weight.T  # (inputs, outputs)
        spread = ((torch.maximum(high, -low) + 1e-3) / (weight.abs().amax(1) + 1e-3)).sqrt()
        weight, lowest, highest = weight * spread[:, None], (low / spread).min(), (high / spread).max()
        scale, weight_scales = (
            (highest - lowest + 1e-6) / 255,
            (weight.abs().amax(0) + 1e-8) / LARGEST_WEIGHT,
        )
        rounded = (weight / weight_scales).round().to(torch.int8).contiguous()
        zero = (-lowest / scale).round().to(torch.uint8)
        self.constants = (1 / spread, scale, zero, rounded, weight_scales, layer.bias.detach())

    def forward(self, x: Tensor) -> Any:
        return _Int8Product.apply(x, *self.constants)  # type: ignore[no-untyped-call]


class _Int8Product(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor, *constants: Tensor) -> Tensor:
        """Tracing needs only the shape."""
        return x.new_zeros(*x.shape[:-1], len(constants[-1]))

    @staticmethod
    def symbolic(graph: Any, x: Any, *constants: Any) -> Any:
        smoothing, scale, zero, weight, weight_scales, bias = constants
        rounded = graph.op("QuantizeLinear", graph.op("Mul", x, smoothing), scale, zero)
        weight_zero = graph.op("Constant", value_t=torch.zeros((), dtype=torch.int8))
        inputs = (rounded, weight, scale, weight_scales, zero, weight_zero, bias)
        product = graph.op("com.microsoft::MatMulIntegerToFloat", *inputs)
        return product.setType(x.type().with_sizes([None, None, bias.type().sizes()[0]]))
