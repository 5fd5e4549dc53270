"""Choosing the words that a model knows, and finding their pretrained vectors."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from comity.compiling import kernel
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.subwords import LONGEST_SUBWORD, MOST_SUBWORDS, subwords
from comity.text.vocabulary import UNKNOWN, index, rows_of
from comity.text.words import spellings, split_batch
from comity.training.examples import Examples
from comity.training.vectors import Vectors

_PLAIN = re.compile(r"[a-z]{1,24}")
_MAYBE_DISGUISED = re.compile(r"[\d$@!]|(.)\1\1")
_SEEN_OFTEN = 20


@dataclass(frozen=True)
class Lexicon:
    """Word `i` is `letters[bounds[i]:bounds[i + 1] - 1]`. The first `seen` occur in the training data."""

    letters: Bytes
    bounds: Int32s
    slots: Hashes
    seen: int
    pretrained: Floats | None  # (words, width), with zeros for a word that has no vector
    subword_sizes: tuple[int, int] = (3, 5)
    pretrained_subwords: Floats | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1


def build_lexicon(examples: Examples, vectors: Vectors | None, most: int) -> Lexicon:
    """List the training words from the most common down, then the commonest others that have a vector.

    A word that occurs once and has no vector stays unknown, and so teaches the model about unknown words.
    """
    counts: Counter[str] = Counter()
    for _, batch in examples.pieces():
        split, offsets = split_batch(batch)
        counts.update(spellings(split, offsets[-1]))
    places = _places(vectors) if vectors else {}
    seen = [word for word, count in counts.most_common() if count > 1 or word in places] or list(counts)
    others = [word for word in places if word not in counts and _PLAIN.fullmatch(word)]
    words = _without_disguises((seen + others)[:most], counts)

    letters = _spelled(words)
    bounds = np.concatenate([[0], np.flatnonzero(letters == ord(" ")) + 1]).astype(np.int32)
    common = (letters, bounds, index(letters)[0], sum(word in counts for word in words))
    if vectors is None:
        return Lexicon(*common, None)
    rows = np.array([places.get(word, -1) for word in words])
    table = vectors.table[rows] * (rows >= 0)[:, None]
    if vectors.subwords is None:
        return Lexicon(*common, table)
    sizes = (max(vectors.subwords.min_n, 1), min(vectors.subwords.max_n, LONGEST_SUBWORD))
    missing = np.flatnonzero(rows < 0)
    buckets, firsts = subword_bags(letters, bounds, missing, sizes, len(vectors.subwords.table))
    for row, bag in zip(missing, np.split(buckets, firsts[1:]), strict=False):
        table[row] = vectors.subwords.table[bag].sum(axis=0) / max(len(bag), 1)
    return Lexicon(*common, table, sizes, vectors.subwords.table)


def _places(vectors: Vectors) -> dict[str, int]:
    """Map lower-case words to rows: that of the lower-case spelling if there is one, else the commonest."""
    places: dict[str, int] = {}
    for row, word in enumerate(vectors.words):
        if (lower := word.lower()) == word or lower not in places:
            places[lower] = row
    return places


def _without_disguises(words: list[str], counts: Counter[str]) -> list[str]:
    """Drop rare spellings such as `stuuupid` or `1diot`, so that they are read as the words they stand for."""
    suspects = [word for word in words if counts[word] < _SEEN_OFTEN and _MAYBE_DISGUISED.search(word)]
    doubted = set(suspects)
    slots, _ = index(_spelled([word for word in words if word not in doubted]))
    split, offsets = split_batch(Batch.of(suspects))
    rows = rows_of(slots, *split)
    readings = zip(suspects, offsets[:-1], offsets[1:], strict=True)
    dropped = {word for word, begin, end in readings if end == begin + 1 and rows[begin] != UNKNOWN}
    return [word for word in words if word not in dropped]


def _spelled(words: list[str]) -> Bytes:
    return np.frombuffer(bytearray("".join(f"{word} " for word in words), "utf-8"), np.uint8)


@kernel
def subword_bags(
    letters: Bytes, bounds: Int32s, picks: Int64s, sizes: tuple[int, int], buckets: int
) -> tuple[Int32s, Int64s]:
    """Return the n-gram buckets of the picked words in one array, and where each word's begin."""
    most = MOST_SUBWORDS
    for word in picks:
        most += (bounds[word + 1] - bounds[word] + 1) * (sizes[1] - sizes[0] + 1)
    out, firsts, count = np.empty(most, np.int32), np.empty(len(picks), np.int64), 0
    for i, word in enumerate(picks):
        firsts[i] = count
        count += subwords(
            letters[bounds[word] : bounds[word + 1] - 1], sizes[0], sizes[1], buckets, out[count:]
        )
    return out[:count], firsts
