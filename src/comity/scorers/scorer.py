"""What a scorer is, at run time and as stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from comity.errors import ModelError
from comity.text.arrays import Floats
from comity.text.batch import Batch
from comity.text.windows import HALVED_FROM, SHARPNESS, Window


class Scorer(Protocol):
    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        """Return (comments, labels) logits; NaN for a comment with no words."""


@dataclass(frozen=True)
class Part:
    """One trained scorer, as a model folder holds it.

    Kernels do not check bounds, so scorers take every size and array through `number` and `array`.
    """

    kind: str
    settings: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    graph: bytes | Path = b""  # ONNX. That of the bundled model stays in its file until it is run.

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (self.kind, self.settings, self.arrays, self.graph_bytes())

    @property
    def graph_size(self) -> int:
        return self.graph.stat().st_size if isinstance(self.graph, Path) else len(self.graph)

    def graph_bytes(self) -> bytes:
        return self.graph.read_bytes() if isinstance(self.graph, Path) else self.graph

    def number(self, name: str, lowest: int, highest: int) -> int:
        value = self.settings.get(name)
        if not isinstance(value, int) or not lowest <= value <= highest:
            raise ModelError(f"the {self.kind} setting '{name}' is not from {lowest} to {highest}")
        return value

    def window(self, largest: int) -> Window:
        sharpness = self.settings.get("sharpness", SHARPNESS)
        if not isinstance(sharpness, int | float) or not 0.01 <= sharpness <= 100:
            raise ModelError(f"the {self.kind} setting 'sharpness' is not from 0.01 to 100")
        halved_from = self.number("halved_from", 1, 2**24) if "halved_from" in self.settings else HALVED_FROM
        return self.number("window", 1, largest), halved_from, float(sharpness)

    def array(self, name: str, dtype: DTypeLike, *shape: int | None) -> NDArray[Any]:
        """Return an array of this type and shape, where None stands for any length but 0."""
        array = self.arrays.get(name)
        if (
            array is None
            or array.dtype != np.dtype(dtype)
            or array.ndim != len(shape)
            or any(
                size == 0 if wanted is None else size != wanted
                for size, wanted in zip(array.shape, shape, strict=True)
            )
        ):
            raise ModelError(f"the {self.kind} array '{name}' is missing or has the wrong shape")
        return np.require(array, requirements=("C", "A", "W"))
