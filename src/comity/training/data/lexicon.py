"""Choosing the words that a model knows, and finding their pretrained vectors."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from comity.compiling.kernels import kernel
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.subwords import LONGEST_SUBWORD, MOST_SUBWORDS, subwords
from comity.text.tokenising.vocabulary import index
from comity.text.tokenising.words import spellings, split_batch
from comity.training.data.aliases import aliases
from comity.training.data.examples import Examples
from comity.training.data.vectors import Vectors

_PLAIN = re.compile(r"[a-z]{1,24}")
_MAYBE_DISGUISED = re.compile(r"[\d$@!*#%]|(.)\1\1")
_SEEN_OFTEN = 20


@dataclass(frozen=True)
class Lexicon:
    """Word `i` is `letters[bounds[i]:bounds[i + 1] - 1]`. The first `seen` occur in the training data."""

    letters: Bytes
    bounds: Int32s
    vocabulary: Bytes  # As a model stores it, with aliases.
    slots: Hashes
    seen: int
    pretrained: Floats | None  # (words, width), with zeros for a word that has no vector
    subword_sizes: tuple[int, int] = (3, 5)
    pretrained_subwords: Floats | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def words(self) -> list[str]:
        return self.letters.tobytes().decode().split(" ")[:-1]

    def with_vectors(self, table: Floats) -> Lexicon:
        """Put further columns, brought to the same spread, beside the pretrained ones."""
        if self.pretrained is None:
            return replace(self, pretrained=table)
        table = table * (self.pretrained[self.pretrained.any(axis=1)].std() / table.std())
        given = self.pretrained_subwords
        subwords = None if given is None else np.pad(given, ((0, 0), (0, table.shape[1])))
        return replace(self, pretrained=np.hstack([self.pretrained, table]), pretrained_subwords=subwords)


def build_lexicon(examples: Examples, vectors: Vectors | None, most: int) -> Lexicon:
    """List the training words from the most common down, then the commonest others that have a vector.

    A word that occurs once and has no vector stays unknown, and so teaches the model about unknown words.
    """
    counts = _count_words(examples)
    in_toxic = _count_words(examples.take(np.flatnonzero((examples.targets >= 0.5).any(axis=1))))
    places = _places(vectors) if vectors else {}
    seen = [word for word, count in counts.most_common() if count > 1 or word in places] or list(counts)
    others = [word for word in places if word not in counts and _PLAIN.fullmatch(word)]
    words, vocabulary = _with_aliases((seen + others)[:most], counts, in_toxic)

    letters = spelled(words)
    bounds = np.concatenate([[0], np.flatnonzero(letters == ord(" ")) + 1]).astype(np.int32)
    common = (letters, bounds, vocabulary, index(vocabulary)[0], sum(word in counts for word in words))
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


def _count_words(examples: Examples) -> Counter[str]:
    counts: Counter[str] = Counter()
    for _, batch in examples.pieces():
        split, offsets = split_batch(batch)
        counts.update(spellings(split, offsets[-1]))
    return counts


def _with_aliases(words: list[str], counts: Counter[str], in_toxic: Counter[str]) -> tuple[list[str], Bytes]:
    """Return the words and their vocabulary.

    Rare spellings such as `stuuupid`, `1diot` or `m*ron` are dropped, to be read as the words they stand for.
    """
    suspects = [word for word in words if counts[word] < _SEEN_OFTEN and _MAYBE_DISGUISED.search(word)]
    trusted = set(words) - set(suspects)
    found = aliases(counts, in_toxic, trusted)

    def vocabulary(listed: list[str]) -> Bytes:
        return spelled(["\t".join([word, *found.get(word, ())]) for word in listed])

    slots, _ = index(vocabulary([word for word in words if word in trusted]))
    split, offsets = split_batch(Batch.of(suspects)._replace(normaliser=2))
    tokens, offsets = tokens_of(slots, *split, offsets)
    readings = zip(suspects, offsets[:-1], offsets[1:], strict=True)
    dropped = {word for word, begin, end in readings if end == begin + 1 and tokens[begin] >= 0}
    words = [word for word in words if word not in dropped]
    return words, vocabulary(words)


def spelled(words: list[str]) -> Bytes:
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
