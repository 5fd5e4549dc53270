"""Any network exported to ONNX, such as the reader. Windows go through it in groups of like length."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comity.errors import ModelError
from comity.scorers.embedding import Embedding, gather_vectors
from comity.scorers.graph import Graph
from comity.scorers.scorer import Part
from comity.scorers.threads import each
from comity.text.arrays import Floats, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.characters import gather_characters, gather_spellings
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.splitting import Words
from comity.text.tokenising.words import split_batch
from comity.text.windows import pool_each, windows

LARGEST_WINDOW = 4096

# Enough to fill the matrix units, and little enough to stay in the cache.
_GROUP_POSITIONS = 1536
_MOST_PADDING = 12  # About what a call of its own costs. Small batches hold all lengths.


class Network:
    def __init__(self, part: Part, labels: int) -> None:
        self._reads = part.settings.get("reads")
        if self._reads not in ("words", "spellings", "characters"):
            raise ModelError("a network does not say what it reads")
        self._embedding = Embedding.of(part) if self._reads == "words" else None
        self._window = part.window(LARGEST_WINDOW)
        self._labels = labels
        self._graph = Graph(part)

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        gather, offsets = self._inputs(*split_batch(batch))
        begins, lengths, firsts = windows(offsets, self._window)
        by_window = np.empty((len(begins), self._labels), np.float32)

        def run(group: NDArray[np.intp]) -> None:
            inputs = gather(begins[group], lengths[group])
            by_window[group] = self._graph.run(inputs=inputs, lengths=lengths[group])

        each(run, list(_groups(lengths)), threads if lengths.sum() > _GROUP_POSITIONS else 1)
        return pool_each(by_window, firsts, self._window)

    def _inputs(
        self, words: Words, offsets: Int64s
    ) -> tuple[Callable[[Int64s, Int64s], NDArray[Any]], Int64s]:
        """Return what makes the inputs of some windows, and each comment's range in the windows' unit."""
        letters, bounds, _ = words
        if self._embedding is not None:
            tables = self._embedding[1:]
            tokens, offsets = tokens_of(self._embedding.slots, *words, offsets)
            return lambda *cut: gather_vectors(*cut, tokens, letters, bounds, *tables), offsets  # type: ignore[call-arg]
        if self._reads == "spellings":
            return lambda begins, lengths: gather_spellings(begins, lengths, letters, bounds), offsets
        return lambda begins, lengths: gather_characters(begins, lengths, letters), bounds[offsets].astype(
            np.int64
        )


def _groups(lengths: Int64s) -> Iterator[NDArray[np.intp]]:
    longest_first = np.argsort(-lengths, kind="stable")
    at = 0
    while at < len(lengths):
        longest = int(lengths[longest_first[at]])
        group = longest_first[at : at + max(1, _GROUP_POSITIONS // longest)]
        group = group[lengths[group] >= longest - _MOST_PADDING]
        yield group
        at += len(group)
