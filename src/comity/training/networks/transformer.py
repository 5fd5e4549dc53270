"""The judge in training: a pretrained BERT-style encoder, fine-tuned on our own tokens."""

import numpy as np
import torch
from torch import Tensor, nn

from comity.scorers.scorer import Part
from comity.scorers.transformer import Tokeniser
from comity.text.batch import Batch
from comity.text.pieces import CLOSING, OPENING
from comity.text.windows import windows
from comity.training.data.examples import Examples
from comity.training.data.lexicon import Lexicon, spelled
from comity.training.networks.learner import Learner, floats, on_device, pool_windows
from comity.training.networks.pretrained import Encoder
from comity.training.networks.quantising import Int8Graph, input_ranges
from comity.training.settings import Judge

_CALIBRATION_COMMENTS = 400
_HEAD_GAIN = 4.0  # Lets the new output layer learn faster than the pretrained ones.


class Block(nn.Module):
    def __init__(self, width: int, inner: int, heads: int, epsilon: float) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, inner), nn.Linear(inner, width)
        self.mixed, self.done = nn.LayerNorm(width, epsilon), nn.LayerNorm(width, epsilon)

    def forward(self, x: Tensor, places: Tensor, mask: Tensor, last: bool) -> Tensor:
        """`x` is (pieces, width), with no padding. Attention alone sees it as (B, T), through `places`."""
        qkv = self.qkv(x).index_select(0, places.flatten()).view(*places.shape, 3, self.heads, -1)
        q, k, v = qkv.permute(2, 0, 3, 1, 4)  # each (B, heads, T, d)
        if last:  # Only the first position is read from here on.
            x, q = x[places[:, 0]], q[:, :, :1]
        # Written out: on a CPU, the backward pass of PyTorch's fused attention is many times slower.
        attention = (q @ k.mT / q.shape[-1] ** 0.5).masked_fill(~mask[:, None, None], -1e4).softmax(-1)
        mixed = (attention @ v).transpose(1, 2).flatten(0, 1).flatten(1)  # (B * T, width)
        x = self.mixed(x + self.mix(mixed if last else mixed.index_select(0, mask.flatten().nonzero()[:, 0])))
        output: Tensor = self.done(x + self.down(nn.functional.gelu(self.up(x))))
        return output

    def trace(self, graph: Int8Graph, x: str, last: bool) -> str:
        """The same for one window: (T, width) to (T, width)."""
        size = self.mix.in_features // self.heads
        qkv = graph.op("Reshape", graph.linear(self.qkv, x), [-1, 3, self.heads, size])
        qkv = graph.op("Transpose", qkv, perm=[1, 2, 0, 3])
        q, k, v = (graph.op("Gather", qkv, np.array(index)) for index in range(3))
        if last:
            x, q = graph.op("Slice", x, [0], [1], [0]), graph.op("Slice", q, [0], [1], [1])
        scores = graph.op("MatMul", q, graph.op("Transpose", k, perm=[0, 2, 1]))
        attention = graph.op("Softmax", graph.op("Mul", scores, np.array(size**-0.5, np.float32)))
        mixed = graph.op("Transpose", graph.op("MatMul", attention, v), perm=[1, 0, 2])
        mixed = graph.linear(self.mix, graph.op("Reshape", mixed, [-1, self.heads * size]))
        x = graph.norm(self.mixed, graph.op("Add", x, mixed))
        fed = graph.linear(self.down, graph.op("Gelu", graph.linear(self.up, x)))
        return graph.norm(self.done, graph.op("Add", x, fed))


class JudgeLearner(Learner):
    """The pieces' vectors stay as they were pretrained, so they are rounded to int8 from the start."""

    sorts = True

    def __init__(
        self, settings: Judge, encoder: Encoder, lexicon: Lexicon, train: Examples, prior: Tensor
    ) -> None:
        super().__init__()
        self.window, self.halved = min(settings.window, len(encoder.positions) - 2), settings.bfloat16
        scales = np.maximum(np.abs(encoder.vectors).max(axis=1, keepdims=True), 1e-8) / np.float32(127)
        self.arrays = {
            "vocabulary": lexicon.vocabulary,
            "pieces": spelled(encoder.pieces),
            "piece_rows": np.rint(encoder.vectors / scales).astype(np.int8),
            "piece_scales": scales,
            "positions": encoder.positions[: self.window + 2],
        }
        self.tokenise = Tokeniser(self.arrays["vocabulary"], self.arrays["pieces"])
        self.sample = train.batch.take(np.linspace(0, len(train) - 1, _CALIBRATION_COMMENTS).astype(np.intp))
        width = encoder.vectors.shape[1]
        self.norm = nn.LayerNorm(width, encoder.epsilon)
        self.blocks = nn.ModuleList(
            Block(width, encoder.inner, encoder.heads, encoder.epsilon) for _ in range(encoder.layers)
        )
        self.load_state_dict({name: torch.from_numpy(array) for name, array in encoder.weights.items()})
        self.output = nn.Linear(width, len(prior))
        nn.init.normal_(self.output.weight, std=0.005)
        self.output.bias = nn.Parameter(prior / _HEAD_GAIN)

    def forward(self, batch: Batch) -> Tensor:
        pieces, offsets = self.tokenise(batch)
        begins, lengths, firsts = windows(offsets, self.window)
        rows = np.full((len(begins), lengths.max() + 2), CLOSING)
        rows[:, 0] = OPENING
        for row, begin, length in zip(rows, begins, lengths, strict=True):
            row[1 : 1 + length] = pieces[begin : begin + length]
        mask = np.arange(rows.shape[1]) < lengths[:, None] + 2
        rows, positions = rows[mask], self.arrays["positions"][mask.nonzero()[1]]
        vectors = self.arrays["piece_rows"][rows] * self.arrays["piece_scales"][rows] + positions
        x, places = (
            self.norm(on_device(self, vectors)),
            on_device(self, mask.cumsum().reshape(mask.shape) - 1),
        )
        with torch.autocast("cpu", enabled=self.halved):
            for block in self.blocks:
                x = block(x, places, on_device(self, mask), last=block is self.blocks[-1])
        return pool_windows(_HEAD_GAIN * self.output(x.float()), firsts)[None]

    def penalised(self) -> list[Tensor]:
        return [self.output.weight]

    def export(self) -> Part:
        order = np.argsort(self.sample.ends - self.sample.starts)
        graph = Int8Graph(input_ranges(self, [self.sample.take(rows) for rows in np.array_split(order, 20)]))
        x = graph.norm(self.norm, "vectors")
        for block in self.blocks:
            assert isinstance(block, Block)
            x = block.trace(graph, x, last=block is self.blocks[-1])
        weight, bias = (floats(_HEAD_GAIN * tensor) for tensor in (self.output.weight.T, self.output.bias))
        logits = graph.op("Gemm", x, weight, bias)
        return Part("transformer", {"window": self.window}, self.arrays, graph.finish("vectors", logits))
