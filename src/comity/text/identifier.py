"""py3langid's model of languages, run in a kernel: naive Bayes on the n-grams that an automaton finds.

The package's own code takes several times as long, and its loader unpacks 68 MB into a temporary file, for
which a read-only container has no room.
"""

import itertools
import lzma
import struct
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from comity import memory
from comity.compiling.kernels import kernel
from comity.text.arrays import Bytes, Doubles, Floats, Int32s

_ZIP_MEMBER = struct.Struct("<26xHH")  # Its header ends with the sizes of its name and its extra field.
_BLOCK = 16
_ROWS_AT_ONCE = 4096


class Identifier:
    def __init__(self, model: dict[str, NDArray[Any]]) -> None:
        # A language with two scripts has two of the model's classes.
        languages, self._language_of = np.unique(model["classes"], return_inverse=True)
        self.languages: list[str] = languages.tolist()
        # Numba has no float16, so a weight's bits index a table.
        values = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
        automaton = model["moves"], model["blocks"], model["nextmove_row"], model["out_feat"]
        weights = model["floors"], model["firsts"], model["columns"], model["weights"]
        self._tables = *automaton, *weights, values, model["pc"]

    @classmethod
    def load(cls) -> Self:
        from py3langid.langid import MODEL_DIR, MODEL_FILE

        return cls(_unpacked(MODEL_DIR / MODEL_FILE))

    def probabilities(self, text: str) -> Doubles:
        """Return one for each of `languages`."""
        plain = unicodedata.normalize("NFC", text.lower() if text.isupper() else text)
        data = np.frombuffer(plain.encode(errors="surrogatepass"), np.uint8)
        return np.asarray(np.bincount(self._language_of, _posterior(data, *self._tables)), float)


def _unpacked(path: Path) -> dict[str, NDArray[Any]]:
    """Read the arrays of an `.npz.xz` file in one pass. NumPy would need a second copy of them all."""
    arrays = {}
    with lzma.open(path) as stream:
        while (header := stream.read(_ZIP_MEMBER.size)).startswith(b"PK\x03\x04"):
            name, _ = map(stream.read, _ZIP_MEMBER.unpack(header))
            if name == b"nextmove.npy":
                arrays["moves"], arrays["blocks"] = _distinct_blocks(stream)
            elif name == b"ptc.npy":
                arrays |= _sparse_weights(stream)
            else:
                arrays[name.decode().removesuffix(".npy")] = np.lib.format.read_array(stream)
            memory.trim()
    return arrays


def _sparse_weights(stream: IO[bytes]) -> dict[str, NDArray[Any]]:
    """Four in five weights are their class's floor, which it gives to all n-grams that it never had.

    Read the others as compressed sparse rows, with a row for each n-gram.
    """
    np.lib.format.read_magic(stream)
    (rows, classes), _, dtype = np.lib.format.read_array_header_1_0(stream)
    counts, columns, weights = [np.zeros(1, np.int32)], [], []
    for run in _runs(stream, rows, classes * dtype.itemsize):
        bits = np.frombuffer(run, np.uint16).reshape(-1, classes)
        if len(counts) == 1:  # Any value would give the same scores, so the first rows will do.
            floors = bits.view(dtype).min(axis=0)
        kept = bits != floors.view(np.uint16)
        counts.append(kept.sum(axis=1, dtype=np.int32))
        columns.append(kept.nonzero()[1].astype(np.min_scalar_type(classes)))
        weights.append(bits[kept])
    return {
        "floors": floors.astype(np.float32),
        "firsts": np.cumsum(np.concatenate(counts), dtype=np.int32),
        "columns": np.concatenate(columns),
        "weights": np.concatenate(weights),
    }


def _distinct_blocks(stream: IO[bytes]) -> tuple[NDArray[Any], Int32s]:
    """Read the automaton's moves as their distinct blocks, a sixth of the whole, and where each stands."""
    np.lib.format.read_magic(stream)
    (size,), _, dtype = np.lib.format.read_array_header_1_0(stream)
    block = np.dtype((np.void, _BLOCK * dtype.itemsize))
    numbers: dict[bytes, int] = defaultdict(itertools.count().__next__)
    runs = (np.frombuffer(run, block).tolist() for run in _runs(stream, size // _BLOCK, block.itemsize))
    places = np.fromiter(map(numbers.__getitem__, itertools.chain.from_iterable(runs)), np.int32)
    return np.fromiter(numbers, block).view(dtype), places


def _runs(stream: IO[bytes], rows: int, row_bytes: int) -> Iterator[bytes]:
    for first in range(0, rows, _ROWS_AT_ONCE):
        yield stream.read(min(_ROWS_AT_ONCE, rows - first) * row_bytes)


@kernel
def _posterior(
    text: Bytes,
    moves: NDArray[np.uint32],
    blocks: Int32s,
    rows: NDArray[np.uint16],
    ngrams: Int32s,
    floors: Floats,
    firsts: Int32s,
    columns: Bytes,
    weights: NDArray[np.uint16],
    values: Floats,
    priors: Floats,
) -> Doubles:
    """An n-gram counts by the logarithm of its count. With none, all classes are as likely."""
    found, count, state = np.empty(len(text), np.int32), 0, 0
    for byte in text:
        move = 256 * rows[state] + byte
        state = moves[_BLOCK * blocks[move // _BLOCK] + move % _BLOCK]
        found[count] = ngrams[state]
        count += found[count] >= 0
    scores, posterior = np.zeros(len(priors)), np.empty(len(priors))
    mass = 0.0
    for at in range(count):
        ngram, earlier, times = found[at], 0, 0
        for other in range(count):  # Texts are short, and this vectorises.
            same = found[other] == ngram
            earlier, times = earlier + (same & (other < at)), times + same
        if earlier:
            continue
        weight = np.log(1 + times)
        mass += weight
        for entry in range(np.uint64(firsts[ngram]), np.uint64(firsts[ngram + 1])):
            scores[columns[entry]] += weight * (values[weights[entry]] - floors[columns[entry]])
    highest, total = -np.inf, 0.0
    for column in range(len(scores)):
        score = scores[column] + mass * floors[column] + priors[column]
        posterior[column] = score / np.sqrt(len(text)) if count else 0
        highest = max(highest, posterior[column])
    for column in range(len(scores)):
        posterior[column] = np.exp(posterior[column] - highest)
        total += posterior[column]
    for column in range(len(scores)):
        posterior[column] /= total
    return posterior
