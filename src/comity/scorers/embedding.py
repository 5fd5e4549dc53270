"""Words as int8 vectors: a row for each known word, and the mean of its n-grams' rows for any other."""

from typing import NamedTuple, Self

import numpy as np

from comity.compiling.kernels import kernel
from comity.scorers.scorer import Part
from comity.text.arrays import Bytes, Floats, Hashes, Int8s, Int32s, Int64s
from comity.text.extent import extent
from comity.text.tokenising.subwords import LONGEST_SUBWORD, MOST_SUBWORDS, sum_subwords
from comity.text.tokenising.vocabulary import index


class Embedding(NamedTuple):
    slots: Hashes
    word_rows: Int8s  # (words, width)
    subword_rows: Int8s  # (buckets, width)
    subword_sizes: tuple[int, int]
    scale: Floats  # (width,)

    @classmethod
    def of(cls, part: Part) -> Self:
        slots, words = index(part.array("vocabulary", np.uint8, None))
        scale = part.array("scale", np.float32, None)
        return cls(
            slots,
            part.array("word_rows", np.int8, words, len(scale)),
            part.array("subword_rows", np.int8, None, len(scale)),
            (
                part.number("shortest_subword", 1, LONGEST_SUBWORD),
                part.number("longest_subword", 1, LONGEST_SUBWORD),
            ),
            scale,
        )


@kernel
def gather_vectors(
    begins: Int64s,
    lengths: Int64s,
    tokens: Int32s,
    letters: Bytes,
    bounds: Int32s,
    word_rows: Int8s,
    subword_rows: Int8s,
    subword_sizes: tuple[int, int],
    scale: Floats,
) -> Floats:
    """Return the (windows, longest, width) vectors of some windows, padded with zeros."""
    _, longest = extent(begins, begins + lengths)
    vectors = np.zeros((len(begins), longest, len(scale)), np.float32)
    scratch, total = np.empty(MOST_SUBWORDS, np.int32), np.empty(len(scale), np.int32)
    for window in range(len(begins)):
        for position in range(lengths[window]):
            token = tokens[begins[window] + position]
            if token >= 0:
                for column in range(len(scale)):
                    vectors[window, position, column] = word_rows[token, column] * scale[column]
                continue
            word = letters[bounds[~token] : bounds[~token + 1] - 1]
            count = max(1, sum_subwords(word, subword_sizes, subword_rows, scratch, total))
            for column in range(len(scale)):
                vectors[window, position, column] = total[column] * scale[column] / count
    return vectors
