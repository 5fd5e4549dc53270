"""Any network exported to ONNX, such as the reader. Windows go through it in groups of like length."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comity.errors import ModelError
from comity.stages.embedding import Embedding, gather_vectors
from comity.stages.scorer import Part
from comity.text.arrays import Floats, Int64s
from comity.text.batch import Batch
from comity.text.characters import gather_characters, gather_spellings
from comity.text.splitting import Words
from comity.text.vocabulary import rows_of
from comity.text.windows import pool_each, windows
from comity.text.words import split_batch

LARGEST_WINDOW = 4096

# Enough to fill the matrix units, and little enough to stay in the cache.
_GROUP_POSITIONS = 1536
_opening = threading.Lock()


class Network:
    grain = 12_000

    def __init__(self, part: Part, labels: int) -> None:
        self._reads = part.settings.get("reads")
        if self._reads not in ("words", "spellings", "characters") or not part.graph:
            raise ModelError("a network lacks its graph, or does not say what it reads")
        self._embedding = Embedding.of(part) if self._reads == "words" else None
        self._window = part.number("window", 1, LARGEST_WINDOW)
        self._labels = labels
        self._graph = part.graph
        self._session: Any = None

    def logits(self, batch: Batch) -> Floats:
        words, offsets = split_batch(batch)
        if self._reads == "characters":
            offsets = words.bounds[offsets].astype(np.int64)
        begins, lengths, firsts = windows(offsets, self._window)
        gather = self._gatherer(words)
        by_window = np.empty((len(begins), self._labels), np.float32)
        for group in _groups(lengths):
            feed = {"inputs": gather(begins[group], lengths[group]), "lengths": lengths[group]}
            by_window[group] = (self._session or self._open()).run(None, feed)[0]
        return pool_each(by_window, firsts)

    def _gatherer(self, words: Words) -> Callable[[Int64s, Int64s], NDArray[Any]]:
        if self._embedding is not None:
            slots, *tables = self._embedding
            rows = rows_of(slots, *words)
            return lambda begins, lengths: gather_vectors(begins, lengths, rows, *words[:2], *tables)  # type: ignore[arg-type]
        if self._reads == "spellings":
            return lambda begins, lengths: gather_spellings(begins, lengths, words.letters, words.bounds)
        return lambda begins, lengths: gather_characters(begins, lengths, words.letters)

    def _open(self) -> Any:
        """Start ONNX Runtime on first use: a short run that the screen answers alone never pays for it."""
        import onnxruntime

        with _opening:
            if self._session is None:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = 1  # The cascade spreads comments over threads itself.
                options.enable_mem_pattern = False  # It would keep a plan for every shape that it meets.
                options.log_severity_level = 3
                try:
                    self._session = onnxruntime.InferenceSession(
                        self._graph, options, ["CPUExecutionProvider"]
                    )
                except Exception as error:  # Its errors share no narrower base.
                    raise ModelError(f"ONNX Runtime cannot load this model's network: {error}") from error
        return self._session


def _groups(lengths: Int64s) -> Iterator[NDArray[np.intp]]:
    longest_first = np.argsort(-lengths, kind="stable")
    at = 0
    while at < len(lengths):
        size = max(1, _GROUP_POSITIONS // int(lengths[longest_first[at]]))
        yield longest_first[at : at + size]
        at += size
