"""The judge: a transformer encoder with its own tokenizer, int8 weights and fixed activation scales."""

import threading
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from comity import memory
from comity.errors import ModelError
from comity.scorers.graph import Graph
from comity.scorers.scorer import Part
from comity.scorers.threads import each
from comity.scorers.tokenizer import Pieces
from comity.text.arrays import Floats, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.respelling import Respeller
from comity.text.windows import pool_each, windows

_GROUP_TOKENS = 640  # Enough to share the cost of reading the weights, and few enough to stay in the cache.


class Encoder:
    def __init__(self, part: Part, labels: int) -> None:
        self._window = part.window(4096)
        self._rows = part.array("token_rows", np.int8, None, part.number("width", 1, 8192))
        self._scales = part.array("token_scales", np.float32, len(self._rows), 1)
        self._description = part.array("tokenizer", np.uint8, None)
        self._sentencepiece = bool(part.settings.get("sentencepiece"))  # Not in format 2.
        self._vocabulary = part.array("vocabulary", np.uint8, None)
        self._graph, self._labels = Graph(part), labels
        self._opening = threading.Lock()
        self._opened: tuple[Respeller, Pieces] | None = None

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        respeller, pieces = self._opened or self._open()
        ids, offsets = pieces(respeller.texts(batch))
        begins, lengths, firsts = windows(offsets, self._window)
        by_window = np.empty((len(begins), self._labels), np.float32)

        def run(group: NDArray[np.intp]) -> None:
            ranges = zip(begins[group], lengths[group], strict=True)
            tokens = np.stack([pieces.framed(ids[begin : begin + length]) for begin, length in ranges])
            by_window[group] = self._graph.run(vectors=self._rows[tokens] * self._scales[tokens])

        each(run, sorted(_groups(lengths), key=lambda group: -lengths[group].sum()), threads)
        return pool_each(by_window, firsts, self._window)

    def _open(self) -> tuple[Respeller, Pieces]:
        """Like the graph, these cost nothing until a comment reaches the judge."""
        with self._opening:
            if self._opened is None:
                pieces = Pieces(str(self._description.data, "utf-8", "replace"), self._sentencepiece)
                if pieces.size > len(self._rows):
                    raise ModelError("The model's tokenizer has more tokens than its encoder.")
                self._opened = Respeller(self._vocabulary), pieces
                memory.trim()
        return self._opened


def _groups(lengths: Int64s) -> Iterator[NDArray[np.intp]]:
    """Only windows of equal length share a call.

    Padding would change a sum's last bits, and int8 rounding magnifies those.
    """
    for length in np.unique(lengths).tolist():
        equal = np.flatnonzero(lengths == length)
        yield from np.array_split(equal, min(len(equal), len(equal) * length // _GROUP_TOKENS + 1))
