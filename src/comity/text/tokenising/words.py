"""The normaliser as Python calls it: for a batch, or for one text with offsets."""

from typing import NamedTuple

import numpy as np

from comity.compiling.kernels import kernel
from comity.text.arrays import Bytes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.extent import extent
from comity.text.normalising.cleaning import clean_with_sources
from comity.text.normalising.folding import fold
from comity.text.normalising.spacing import spaced_runs
from comity.text.tokenising.splitting import Words, normalise, room_for, split
from comity.text.unicode import MAX_GROWTH


class Word(NamedTuple):
    """A normalised word, and the code points of the original text that it came from."""

    text: str
    start: int
    end: int


def words_of(text: str, join_spaced: bool = False) -> list[Word]:
    """Return the words of a text, as the current normaliser reads them.

    With `join_spaced`, the letters of "m o r o n" are one word.
    """
    batch = Batch.of([text])
    cleaned, sources = clean_with_sources(batch)
    words, count, spans = split_with_spans(cleaned.data)
    ranges = np.column_stack([sources[spans[:count, 0], 0], sources[spans[:count, 1] - 1, 1]])
    offsets = batch.in_code_points(ranges).tolist()
    apart = [Word(word, *span) for word, span in zip(spellings(words, count), offsets, strict=True)]
    if not join_spaced:
        return apart
    joined, done = [], 0
    for first, after in spaced_runs(words, count).tolist():
        letters = "".join(word.text for word in apart[first:after])
        joined += [*apart[done:first], Word(letters, apart[first].start, apart[after - 1].end)]
        done = after
    return joined + apart[done:]


def split_batch(batch: Batch) -> tuple[Words, Int64s]:
    """Return the words of all comments. Comment `i` has those from `offsets[i]` to `offsets[i + 1]`."""
    letters, bounds, hashes, offsets = _split_batch(*batch)
    return Words(letters, bounds, hashes), offsets


def spellings(words: Words, count: int) -> list[str]:
    return words.letters[: words.bounds[count]].tobytes().decode().split(" ")[:-1]


@kernel
def _split_batch(
    data: Bytes, starts: Int64s, ends: Int64s, normaliser: int
) -> tuple[Bytes, Int32s, np.ndarray, Int64s]:
    total, longest = extent(starts, ends)
    words = room_for(total)
    folded, untracked = np.empty(MAX_GROWTH * longest, np.uint8), np.empty((0, 2), np.int32)
    offsets = np.zeros(len(starts) + 1, np.int64)
    for i in range(len(starts)):
        offsets[i + 1] = normalise(
            data[starts[i] : ends[i]], normaliser, words, offsets[i], folded, untracked
        )
    count = offsets[-1]
    return words.letters[: words.bounds[count]], words.bounds[: count + 1], words.hashes[:count], offsets


@kernel
def split_with_spans(text: Bytes) -> tuple[Words, int, Int32s]:
    """Return the words of one cleaned text, their number, and the range of bytes of each."""
    words, most = room_for(len(text)), MAX_GROWTH * len(text) + 1
    folded, sources, spans = (
        np.empty(most, np.uint8),
        np.empty((most, 2), np.int32),
        np.empty((most, 2), np.int32),
    )
    count = split(folded[: fold(text, 2, folded, sources)], words, 0, spans)
    for i in range(count):
        spans[i, 0], spans[i, 1] = sources[spans[i, 0], 0], sources[spans[i, 1] - 1, 1]
    return words, count, spans
