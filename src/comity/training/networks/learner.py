"""What the training loop needs of a scorer, and the pieces that all of them share."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from comity.scorers.scorer import Part
from comity.text.arrays import Floats, Int8s, Int64s
from comity.text.batch import Batch
from comity.text.windows import SHARPNESS
from comity.training.data.examples import Examples


class Learner(nn.Module):
    """The trainable twin of a run-time scorer."""

    def lengths(self, examples: Examples) -> Int64s | None:
        """Each comment's length, if a batch should hold comments of like length to save padding."""
        return None

    def stepping(self) -> AbstractContextManager[None]:
        """Surrounds the forward and backward passes of one step, or of one evaluation."""
        return nullcontext()

    def forward(self, batch: Batch) -> Tensor:
        """Return (heads, comments, labels) logits. Each head learns alone; the scorer gives their mean."""
        raise NotImplementedError

    def begin_last_round(self) -> None:
        """Prepare to learn that a short comment keeps its verdict among clean ones."""

    def penalised(self) -> list[Tensor]:
        """The weights that the `l2` setting applies to."""
        raise NotImplementedError

    def export(self) -> Part:
        raise NotImplementedError


def on_device(module: nn.Module, array: NDArray[Any]) -> Tensor:
    return _sent(array, next(module.parameters()).device)


def _sent(array: NDArray[Any], device: torch.device) -> Tensor:
    """CUDA takes its copy at once, so the CPU can go on with the next texts while the GPU works."""
    return torch.from_numpy(array).to(device, non_blocking=device.type == "cuda")


def zero_table(rows: int, width: int) -> nn.Embedding:
    """A table with sparse gradients, of which a step updates only the rows that it read."""
    return nn.Embedding(rows, width, sparse=True, _weight=torch.zeros(rows, width))


def bag(table: nn.Embedding, rows: NDArray[Any], firsts: Int64s, mode: str) -> Tensor:
    """Pool runs of a table's rows. Reading each row once keeps the sparse gradient small."""
    distinct, places = np.unique(rows, return_inverse=True)
    read = table(on_device(table, distinct.astype(np.int64)))
    return nn.functional.embedding_bag(on_device(table, places), read, on_device(table, firsts), mode=mode)


def pool_windows(
    logits: Tensor, firsts: Int64s, sharpness: float = SHARPNESS, to_maximum: bool = False
) -> Tensor:
    """(..., windows, labels) to (..., comments, labels), as `comity.text.windows.pool` does it.

    With `to_maximum` the value is the maximum, and only the gradient is that of the soft one.
    """
    sizes = np.diff(firsts)
    counts, steps = _sent(sizes, logits.device), torch.arange(sizes.max(), device=logits.device)
    places = (counts.cumsum(0) - counts)[:, None] + steps  # (comments, most windows)
    spread = logits[..., places.clamp(max=logits.shape[-2] - 1), :].float()
    spread = spread.masked_fill((steps >= counts[:, None])[..., None], -torch.inf)
    soft = ((sharpness * spread).logsumexp(-2) - counts.log()[:, None]) / sharpness
    return soft + (spread.amax(-2) - soft).detach() if to_maximum else soft


def floats(tensor: Tensor) -> Floats:
    return tensor.detach().float().cpu().numpy()


def quantised(*tables: Tensor) -> tuple[Floats, list[Int8s]]:
    """Round tables to int8, with one scale for each column."""
    largest = torch.stack([table.abs().amax(0) for table in tables]).amax(0)
    scale = largest.clamp(min=1e-8) / 127
    return floats(scale), [floats((table / scale).round()).astype(np.int8) for table in tables]
