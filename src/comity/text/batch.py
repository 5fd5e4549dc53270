"""Comments as one block of UTF-8, which is what the kernels read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import accumulate, pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

MAX_TEXT_BYTES = 2_000_000
"""The longest comment that is scored, in bytes of UTF-8."""

_BATCH_TEXTS = 16_384
_BATCH_CHARACTERS = 8_000_000


class Batch(NamedTuple):
    """Comment `i` is `data[starts[i]:ends[i]]`."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    normaliser: int = 1
    """The version of the normaliser that is to split it into words: 2 once it is cleaned."""

    @classmethod
    def of(cls, texts: Sequence[str], first: int = 0) -> Batch:
        """Encode `texts`. An error names a text by its index, counted from `first`."""
        data = BytesIO()
        sizes = list(map(data.write, map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass"))))
        if max(sizes, default=0) > MAX_TEXT_BYTES:
            raise _too_long(first + sizes.index(max(sizes)))
        offsets = np.fromiter(accumulate(sizes, initial=0), np.int64, len(sizes) + 1)
        return cls(np.frombuffer(data.getvalue(), np.uint8), offsets[:-1], offsets[1:])

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, rows: NDArray[np.intp] | slice) -> Batch:
        """Select comments without copying their text."""
        return Batch(self.data, self.starts[rows], self.ends[rows], self.normaliser)

    def in_code_points(self, offsets: NDArray[np.int32]) -> NDArray[np.int64]:
        """Convert offsets in bytes, in a batch of one comment."""
        comment = self.data[self.starts[0] : self.ends[0]]
        return np.concatenate([[0], np.cumsum(comment & 0xC0 != 0x80)])[offsets]

    def texts(self) -> list[str]:
        """Decode the comments. A character that was cut in two is left out."""
        view, ranges = self.data.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [str(view[start:end], "utf-8", "ignore") for start, end in ranges]


def batches(texts: Iterable[str]) -> Iterator[Batch]:
    """Check a caller's texts and encode them, a bounded amount at a time."""
    # A mapping or a data frame would be iterated by its keys, and give scores for those.
    flat = len(getattr(texts, "shape", [0])) == 1 and not isinstance(texts, str | bytes | Mapping)
    if not flat or not (isinstance(texts, Iterable) or hasattr(texts, "__getitem__")):
        raise InputError(
            f"Expected a list of strings, or one column of them, not {type(texts).__name__}. "
            "For one comment, use score(text) or pass [text]."
        )
    if isinstance(texts, list | tuple) and set(map(type, texts)) == {str}:
        return _listed_batches(texts)
    column = _as_arrow(texts)
    return _batches(texts) if column is None else _arrow_batches(column)


def _as_arrow(texts: Any) -> pa.ChunkedArray | None:
    """Return a column of pandas, Polars or Arrow, in the memory that it already has if possible."""
    streams = hasattr(texts, "__arrow_c_stream__")
    if streams or hasattr(texts, "__arrow_c_array__"):
        import pyarrow as pa

        # Python objects that Arrow cannot hold, such as lone surrogates, are read one by one instead.
        with suppress(pa.ArrowException, UnicodeError, OverflowError):
            return pa.chunked_array(texts if streams else [pa.array(texts)])
    return None


def _arrow_batches(column: pa.ChunkedArray) -> Iterator[Batch]:
    first = 0
    for chunk in column.chunks:
        for at in range(0, len(chunk), _BATCH_TEXTS):
            batch = _viewed(chunk.slice(at, _BATCH_TEXTS), first + at)
            cuts = np.flatnonzero(np.diff(batch.starts // _BATCH_CHARACTERS)) + 1
            yield from (batch.take(slice(*rows)) for rows in pairwise([0, *cuts.tolist(), batch.size]))
        first += len(chunk)


def _viewed(strings: pa.Array, first: int) -> Batch:
    """Point at the bytes of an Arrow array. A null is an empty comment."""
    import pyarrow as pa

    if strings.null_count == len(strings):  # pandas reads a column of blanks as numbers.
        return Batch.of([""] * len(strings))
    if pa.types.is_dictionary(strings.type):
        if strings.type.value_type == pa.string_view():  # Polars's categories, which Arrow cannot decode.
            strings = strings.cast(pa.dictionary(strings.type.index_type, pa.large_string()))
        strings = strings.dictionary_decode()
    if strings.type not in (pa.string(), pa.large_string(), pa.string_view()):
        raise InputError(f"The column holds {strings.type}, not text. Pass one column of strings.")
    try:
        strings.validate(full=True)  # The kernels trust the offsets and the UTF-8.
    except pa.ArrowInvalid as error:
        raise InputError(f"The column is damaged at or after index {first}: {error}.") from error
    if strings.type == pa.string_view():
        strings = strings.cast(pa.large_string())

    _, bounds, content = strings.buffers()
    offsets = np.frombuffer(bounds, np.int32 if strings.type == pa.string() else np.int64)
    offsets = offsets[strings.offset :][: len(strings) + 1].astype(np.int64)
    data = np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]]
    data.flags.writeable = False  # As other batches are, or Numba would compile every kernel again.
    starts, sizes = offsets[:-1] - offsets[0], np.diff(offsets)
    if strings.null_count:
        sizes *= strings.is_valid().to_numpy(zero_copy_only=False)
    if sizes.max() > MAX_TEXT_BYTES:
        raise _too_long(first + int(sizes.argmax()))
    return Batch(data, starts, starts + sizes)


def _listed_batches(texts: Sequence[str]) -> Iterator[Batch]:
    """As `_batches`, with no step of Python for each text, which would cost a tenth of the screen's time."""
    for at in range(0, len(texts), _BATCH_TEXTS):
        some = texts[at : at + _BATCH_TEXTS]
        yield from [Batch.of(some, at)] if sum(map(len, some)) <= _BATCH_CHARACTERS else _batches(some, at)


def _batches(texts: Iterable[str], first: int = 0) -> Iterator[Batch]:
    held: list[str] = []
    characters = 0
    for index, text in enumerate(texts, first):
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
