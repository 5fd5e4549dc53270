"""A label that was added to a trained model: a linear model on four blocks of a comment's features.

| Block | Read from | Features |
| --- | --- | --- |
| Letters | The cleaned text | Hashed n-grams of 2 to 5 bytes |
| Words | The text as written | Hashed words, numbers and single symbols, also those in links and tags |
| Shapes | The text as written | Hashed n-grams of 1 to 4 bytes, with every letter `A` or `a` and digit `0` |
| Tokens | The cleaned text | The longest matches in an encoder's vocabulary |

A feature is `(1 + log(count)) * scale`, and each block is scaled to unit length.
"""

from string import ascii_lowercase, ascii_uppercase, digits, whitespace

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.errors import ModelError
from comity.scorers.linear import tally
from comity.scorers.scorer import Part
from comity.scorers.threads import in_pieces
from comity.text.arrays import Bytes, Floats, Hashes, Int32s, Int64s
from comity.text.batch import Batch
from comity.text.hashing import SEED, bucket, extend
from comity.text.normalising.cleaning import clean
from comity.text.tokenising.vocabulary import find, index
from comity.text.windows import Window, pool_each, windows

WORD_START = 1
"""The byte before a token that begins a word."""

LARGEST_WINDOW = 8192  # In bytes.
_LONGEST_TOKEN = 24
_SPACE, _CAPITAL, _SMALL, _DIGIT = b" Aa0"
_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_SHAPED = (ascii_uppercase + ascii_lowercase + digits + whitespace).encode()
_SHAPE = np.frombuffer(bytes.maketrans(_SHAPED, b"A" * 26 + b"a" * 26 + b"0" * 10 + b" " * 6), np.uint8)
# Bytes of the same kind, other than 0, make one word.
_KIND = np.where((_SHAPE == _CAPITAL) | (_SHAPE == _SMALL) | (_SHAPE > 127), 1, 2 * (_SHAPE == _DIGIT))


class Features:
    def __init__(self, tokens: Bytes, buckets: tuple[int, int, int], window: Window) -> None:
        """`tokens` is a vocabulary as `comity.text.tokenising.vocabulary` reads it."""
        self.window, (self._slots, count) = window, index(tokens)
        self.edges = np.cumsum([0, *buckets, count])
        """Block `i` has the columns from `edges[i]` to `edges[i + 1]`."""

    def windows(self, comments: Batch) -> tuple[Batch, Int64s]:
        """Cut comments between characters. An empty one has no window."""
        offsets = np.r_[0, np.cumsum(comments.ends - comments.starts)]
        begins, lengths, firsts = windows(offsets, self.window)
        begins += np.repeat(comments.starts - offsets[:-1], np.diff(firsts))
        cuts, limits = np.stack([begins, begins + lengths]), np.repeat(comments.ends, np.diff(firsts))
        for _ in range(3):
            cuts += (cuts < limits) & (comments.data[np.minimum(cuts, limits - 1)] & 0xC0 == 0x80)
        return Batch(comments.data, cuts[0], cuts[1]), firsts

    def counts(self, texts: Batch) -> list[tuple[Int32s, Floats]]:
        """Return each text's distinct columns, and `1 + log(count)` for each."""
        pairs = zip(_each(texts), _each(clean(texts)), strict=True)
        return [count_features(written, cleaned, self._slots, self.edges) for written, cleaned in pairs]

    def sums(self, texts: Batch, rows: Floats) -> Floats:
        """Return each text's features times the weights in `rows`; NaN for a blank text."""
        return _sums(*texts[:3], *clean(texts)[:3], self._slots, self.edges, rows)


class AddedLabel:
    def __init__(self, part: Part) -> None:
        tokens = part.array("tokens", np.uint8, None)
        if tokens[-1] != _SPACE:
            raise ModelError("an added label's vocabulary is cut short")
        letters, words, shapes = (part.number(name, 1, 2**26) for name in ("letters", "words", "shapes"))
        self._features = Features(tokens, (letters, words, shapes), part.window(LARGEST_WINDOW))
        self._rows = part.array("rows", np.float32, int(self._features.edges[-1]), 2)  # A scale and a weight.
        self._bias = part.array("bias", np.float32, 1)

    def logits(self, batch: Batch, threads: int = 1) -> Floats:
        texts, firsts = self._features.windows(batch)
        sums = in_pieces(lambda piece: self._features.sums(piece, self._rows), texts, threads) + self._bias
        # A blank window among others counts as plainly without the label.
        return pool_each(np.nan_to_num(sums, nan=-100), firsts, self._features.window)


def _each(texts: Batch) -> list[Bytes]:
    return [texts.data[start:end] for start, end in zip(texts.starts, texts.ends, strict=True)]


@step
def _list_ngrams(text: Bytes, shortest: int, longest: int, edges: Int64s, out: Int32s, count: int) -> int:
    for first in range(len(text)):
        state = SEED
        for at in range(first, min(first + longest, len(text))):
            state = extend(state, text[at])
            out[count] = edges[0] + bucket(state, edges[1] - edges[0])
            count += at - first + 1 >= shortest
    return count


@step
def _spaced(cleaned: Bytes, out: Bytes) -> int:
    """Write the text with a space on each side of every word, number and symbol."""
    out[0], size, kind = _SPACE, 1, 0
    for byte in cleaned:
        if (_KIND[byte] != kind or not kind) and out[size - 1] != _SPACE:
            out[size], size = _SPACE, size + 1
        out[size], size, kind = byte, size + (byte != _SPACE), _KIND[byte]
    out[size] = _SPACE
    return size + int(out[size - 1] != _SPACE)


@step
def _shapes(written: Bytes, out: Bytes) -> int:
    """Write the text's shapes between two marks, with no run of over two."""
    out[0], out[1], size = 0, 0, 2
    for byte in written:
        out[size] = _SHAPE[byte]
        size += out[size] != out[size - 1] or (out[size] != out[size - 2] and out[size] != _SPACE)
    out[size] = 0
    return size + 1


@step
def _list_words(written: Bytes, edges: Int64s, out: Int32s, count: int) -> int:
    state = SEED
    for at in range(len(written)):
        byte = written[at]
        if byte > _SPACE:
            state = extend(state, _LOWER[byte])
            if not _KIND[byte] or at + 1 == len(written) or _KIND[written[at + 1]] != _KIND[byte]:
                out[count], count, state = edges[0] + bucket(state, edges[1] - edges[0]), count + 1, SEED
    return count


@step
def _list_tokens(cleaned: Bytes, slots: Hashes, first: int, out: Int32s, count: int) -> int:
    begin, starts_word = 0, True
    while begin < len(cleaned):
        state, token, end = SEED, -1, begin + 1
        if starts_word:
            state = extend(state, WORD_START)
        for at in range(begin, min(begin + _LONGEST_TOKEN, len(cleaned))):
            if cleaned[at] == _SPACE:
                break
            state = extend(state, cleaned[at])
            found = find(slots, state)
            if found >= 0:
                token, end = found, at + 1
        if token >= 0:
            out[count], count = first + token, count + 1
        if token < 0 and starts_word:
            starts_word = False  # Try again, among the tokens that stand inside words.
        else:
            begin, starts_word = end, cleaned[begin] == _SPACE
    return count


@kernel
def count_features(written: Bytes, cleaned: Bytes, slots: Hashes, edges: Int64s) -> tuple[Int32s, Floats]:
    scratch = np.empty(max(2 * len(cleaned), len(written)) + 4, np.uint8)
    columns = np.empty(9 * len(cleaned) + 5 * len(written) + 32, np.int32)
    count = _list_ngrams(scratch[: _spaced(cleaned, scratch)], 2, 5, edges, columns, 0)
    count = _list_words(written, edges[1:], columns, count)
    if count:
        count = _list_ngrams(scratch[1 : _shapes(written, scratch)], 1, 4, edges[2:], columns, count)
    return tally(columns[: _list_tokens(cleaned, slots, edges[3], columns, count)])


@kernel
def _sums(
    data: Bytes,
    starts: Int64s,
    ends: Int64s,
    cleaned: Bytes,
    cleaned_starts: Int64s,
    cleaned_ends: Int64s,
    slots: Hashes,
    edges: Int64s,
    rows: Floats,
) -> Floats:
    sums = np.empty((len(starts), 1), np.float32)
    for text in range(len(starts)):
        written, plain = data[starts[text] : ends[text]], cleaned[cleaned_starts[text] : cleaned_ends[text]]
        columns, counts = count_features(written, plain, slots, edges)
        total, at = 0.0 if len(columns) else np.nan, 0
        for edge in edges[1:]:  # The columns come block by block.
            product = squares = 0.0
            while at < len(columns) and columns[at] < edge:
                value = counts[at] * rows[columns[at], 0]
                product, squares, at = product + value * rows[columns[at], 1], squares + value * value, at + 1
            total += product / np.sqrt(squares) if squares else 0.0
        sums[text, 0] = total
    return sums
