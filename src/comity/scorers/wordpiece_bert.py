"""The judge of format 1: a BERT on the WordPiece tokens of repaired words. `encoder` replaces it."""

import numpy as np

from comity.errors import ModelError
from comity.scorers.graph import Graph
from comity.scorers.scorer import Part
from comity.scorers.threads import each
from comity.text.arrays import Bytes, Floats, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.pieces import CLS, SEP, pieces_of, word_starts
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.vocabulary import index
from comity.text.tokenising.words import split_batch
from comity.text.windows import pool_each, windows


class Tokeniser:
    def __init__(self, words: Bytes, pieces: Bytes) -> None:
        if words[-1] != ord(" "):
            raise ModelError("a transformer's vocabulary is cut short")
        self._word_slots, _ = index(words)
        slots, self.size = index(pieces)
        self._tables = (slots, words, word_starts(words))

    def __call__(self, batch: Batch) -> tuple[Int32s, Int64s]:
        words, offsets = split_batch(batch)
        tokens, offsets = tokens_of(self._word_slots, *words, offsets)
        return pieces_of(*self._tables, tokens, offsets, words.letters, words.bounds)


class Transformer:
    def __init__(self, part: Part, labels: int) -> None:
        self._tokenise = Tokeniser(
            part.array("vocabulary", np.uint8, None), part.array("pieces", np.uint8, None)
        )
        self._window = part.window(4096)
        self._positions = part.array("positions", np.float32, self._window[0] + 2, None)
        self._rows = part.array("piece_rows", np.int8, self._tokenise.size, self._positions.shape[1])
        self._scales = part.array("piece_scales", np.float32, self._tokenise.size, 1)
        self._graph, self._labels = Graph(part), labels

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        pieces, offsets = self._tokenise(batch)
        begins, lengths, firsts = windows(offsets, self._window)
        by_window = np.empty((len(begins), self._labels), np.float32)

        # One window at a time: padding would change a sum's last bits, and int8 rounding magnifies those.
        def run(window: int) -> None:
            rows = np.concatenate([[CLS], pieces[begins[window] :][: lengths[window]], [SEP]])
            vectors = self._rows[rows] * self._scales[rows] + self._positions[: len(rows)]
            by_window[window] = self._graph.run(vectors=vectors)

        each(run, range(len(begins)), threads)
        return pool_each(by_window, firsts, self._window)
