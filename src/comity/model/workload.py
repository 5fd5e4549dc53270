"""A forecast of the time that comments will take, from the first stage and the routers alone."""

import numpy as np
from numpy.typing import NDArray

from comity.model.model import Model
from comity.model.routing import route
from comity.text.batch import Batch

# For each byte of text. A network's time goes with the size of its graph, in float32 or in int8 alike.
_KERNEL_SECONDS = 2e-8
_SECONDS_PER_GRAPH_BYTE = 2.5e-12


class Workload:
    """Its seconds are those of a typical core, and right to within a factor of two or three."""

    def __init__(self, model: Model, mode: str) -> None:
        self._first, links = model.cascade(mode, stages=1), model.modes[mode]
        self._gates = [link.gate(len(model.stages[0].bias)) for link in links]
        paces = np.cumsum(
            [_KERNEL_SECONDS + _SECONDS_PER_GRAPH_BYTE * part.graph_size for part in model.parts]
        )
        self._paces = paces[np.cumsum([stage.scorers for stage in model.stages[: len(links) + 1]]) - 1]

    def most_seconds(self, batch: Batch) -> float:
        """The time if all of the text went to the last stage."""
        return float(self._paces[-1] * (batch.ends - batch.starts).sum())

    def seconds(self, batch: Batch) -> NDArray[np.float64]:
        """Each comment's time, if every later stage agreed with the first."""
        texts, offsets = self._first.reading.texts(batch)
        scores, _ = self._first.route(1, texts)
        _, reached = route(texts, lambda _, rows: scores[rows], self._gates)
        return np.add.reduceat(self._paces[reached] * (texts.ends - texts.starts), offsets[:-1])
