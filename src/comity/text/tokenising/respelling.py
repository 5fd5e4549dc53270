"""Cleaned text with its disguised rude words spelled plainly, for a scorer with a tokenizer of its own."""

from difflib import SequenceMatcher

import numpy as np

from comity.errors import ModelError
from comity.text.arrays import Bytes
from comity.text.batch import Batch
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.vocabulary import ALIAS, index
from comity.text.tokenising.words import split_batch, split_with_spans

_LONGEST_RESPELLED = 400  # In words. Aligning takes quadratic time.


class Respeller:
    """Only repairs that give a word with aliases are made, so that no name or foreign word is rewritten."""

    def __init__(self, vocabulary: Bytes) -> None:
        if vocabulary[-1] != ord(" "):
            raise ModelError("The model's vocabulary is cut short.")
        self._vocabulary = vocabulary
        self._slots, count = index(vocabulary)
        self._starts = np.concatenate([[0], np.flatnonzero(vocabulary == ord(" ")) + 1])
        self._watched = np.zeros(count + 1, bool)  # The last stands for unknown words.
        self._watched[np.searchsorted(self._starts, np.flatnonzero(vocabulary == ALIAS), "right") - 1] = True

    def texts(self, batch: Batch) -> list[str]:
        texts = batch.texts()
        words, word_offsets = split_batch(batch)
        tokens, offsets = tokens_of(self._slots, *words, word_offsets)
        places = np.flatnonzero(self._watched[np.maximum(tokens, -1)])
        for row in np.unique(np.searchsorted(offsets, places, "right") - 1).tolist():
            first, end = word_offsets[row : row + 2]
            if end - first <= _LONGEST_RESPELLED:
                written = words.letters[words.bounds[first] : words.bounds[end]].tobytes().split()
                read = [
                    self._spelling(token) if token >= 0 else written[~token - first]
                    for token in tokens[offsets[row] : offsets[row + 1]].tolist()
                ]
                if read != written:
                    watched = self._watched[np.maximum(tokens[offsets[row] : offsets[row + 1]], -1)]
                    text = batch.data[batch.starts[row] : batch.ends[row]]
                    texts[row] = _rewritten(text, written, read, watched.tolist())
        return texts

    def _spelling(self, row: int) -> bytes:
        return self._vocabulary[self._starts[row] : self._starts[row + 1]].tobytes().split(maxsplit=1)[0]


def _rewritten(text: Bytes, written: list[bytes], read: list[bytes], watched: list[bool]) -> str:
    _, _, spans = split_with_spans(text)
    pieces, done = [], 0
    for change, first, end, new_first, new_end in SequenceMatcher(None, written, read, False).get_opcodes():
        if change == "replace" and any(watched[new_first:new_end]):
            pieces += [text[done : spans[first, 0]].tobytes(), b" ".join(read[new_first:new_end])]
            done = spans[end - 1, 1]
    return b"".join([*pieces, text[done:].tobytes()]).decode(errors="ignore")
