"""Comments as one block of UTF-8, which is what the kernels read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError

MAX_TEXT_BYTES = 2_000_000
"""The longest comment that is scored, in bytes of UTF-8."""

_BATCH_TEXTS = 16_384
_BATCH_CHARACTERS = 8_000_000


class Batch(NamedTuple):
    """Comment `i` is `data[starts[i]:ends[i]]`."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str], first: int = 0) -> Batch:
        """Encode `texts`. An error names a text by its index, counted from `first`."""
        encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
        sizes = list(map(len, encoded))
        if max(sizes, default=0) > MAX_TEXT_BYTES:
            raise _too_long(first + sizes.index(max(sizes)))
        offsets = np.fromiter(accumulate(sizes, initial=0), np.int64, len(sizes) + 1)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets[:-1], offsets[1:])

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, rows: NDArray[np.intp] | slice) -> Batch:
        """Select comments without copying their text."""
        return Batch(self.data, self.starts[rows], self.ends[rows])


def batches(texts: Iterable[str]) -> Iterator[Batch]:
    """Check a caller's texts and encode them, a bounded amount at a time."""
    # A mapping or a data frame would be iterated by its keys, and give scores for those.
    if isinstance(texts, str | bytes | Mapping) or getattr(texts, "ndim", 1) != 1 or not _iterable(texts):
        raise InputError(
            f"Expected a list of strings, not {type(texts).__name__}. "
            "For one comment, use score(text) or pass [text]."
        )
    return _batches(texts)


def _iterable(value: object) -> bool:
    return isinstance(value, Iterable) or hasattr(value, "__getitem__")


def _batches(texts: Iterable[str]) -> Iterator[Batch]:
    held: list[str] = []
    first = characters = 0
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise InputError(
                f"The comment at index {index} is {type(text).__name__}, not text. "
                'Pass strings, with "" for a missing comment.'
            )
        if len(text) > MAX_TEXT_BYTES:
            raise _too_long(index)
        held.append(text)
        characters += len(text)
        if len(held) == _BATCH_TEXTS or characters > _BATCH_CHARACTERS:
            yield Batch.of(held, first)
            held, first, characters = [], index + 1, 0
    if held:
        yield Batch.of(held, first)


def _too_long(index: int) -> InputError:
    return InputError(
        f"The comment at index {index} is over the limit of {MAX_TEXT_BYTES:,} bytes. Split it into parts."
    )
