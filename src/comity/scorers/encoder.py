"""The judge: a transformer encoder with its own tokenizer, int8 weights and fixed activation scales."""

import threading
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from comity.errors import ModelError
from comity.scorers.graph import Graph
from comity.scorers.scorer import Part
from comity.scorers.threads import each
from comity.text.arrays import Floats, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.respelling import Respeller
from comity.text.windows import pool_each, windows

_GROUP_TOKENS = 256  # Enough to share the cost of reading the weights, and few enough to stay in the cache.


class Pieces:
    """A `tokenizer.json` that gives token ids without CLS and SEP, so that they can be cut to windows."""

    def __init__(self, description: str) -> None:
        from tokenizers import Tokenizer

        try:
            tokenizer: Any = Tokenizer.from_str(description)
            # A user's "</s>" is text. `transformers` holds back version 1, which is three times as fast.
            if hasattr(tokenizer, "compile"):
                tokenizer = tokenizer.compile()
                self._encode = partial(tokenizer.encode, encode_special_tokens=True)
            else:
                tokenizer.encode_special_tokens = True
                self._encode = partial(tokenizer.encode)
        except Exception as error:  # It raises nothing narrower.
            raise ModelError(f"The model's tokenizer cannot be read: {error}") from error
        self.size: int = tokenizer.get_vocab_size()
        cls, sep = self._encode("").ids
        self._cls, self._sep = np.array([cls], np.int32), np.array([sep], np.int32)

    def __call__(self, texts: list[str]) -> tuple[Int32s, Int64s]:
        """Return the ids of all texts, and where each one's begin and end."""
        # One at a time: `encode_batch` starts threads of its own, whatever the caller's limit.
        ids = [self._encode(text, add_special_tokens=False).ids for text in texts]
        return np.fromiter(chain.from_iterable(ids), np.int32), np.cumsum([0, *map(len, ids)])

    def framed(self, ids: Int32s) -> Int32s:
        return np.concatenate([self._cls, ids, self._sep])


class Encoder:
    def __init__(self, part: Part, labels: int) -> None:
        self._window = part.window(4096)
        self._rows = part.array("token_rows", np.int8, None, part.number("width", 1, 8192))
        self._scales = part.array("token_scales", np.float32, len(self._rows), 1)
        self._description = part.array("tokenizer", np.uint8, None)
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
                pieces = Pieces(str(self._description.data, "utf-8", "replace"))
                if pieces.size > len(self._rows):
                    raise ModelError("The model's tokenizer has more tokens than its encoder.")
                self._opened = Respeller(self._vocabulary), pieces
        return self._opened


def _groups(lengths: Int64s) -> Iterator[NDArray[np.intp]]:
    """Only windows of equal length share a call.

    Padding would change a sum's last bits, and int8 rounding magnifies those.
    """
    for length in np.unique(lengths).tolist():
        equal = np.flatnonzero(lengths == length)
        yield from np.array_split(equal, min(len(equal), len(equal) * length // _GROUP_TOKENS + 1))
