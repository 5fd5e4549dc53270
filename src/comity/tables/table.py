"""What every reader returns: a header, then rows a bounded number at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from comity.errors import InputError
from comity.tables.errors import Notice
from comity.tables.fields import MAX_DEPTH, Field, Path, nested_texts, other_fields
from comity.tables.formats import Format
from comity.tables.nested import Edits, column_at, edited_cells, values_of
from comity.tables.source import Source
from comity.text.batch import MAX_TEXT_BYTES

CHUNK_ROWS = 8192
CHUNK_CHARACTERS = 2_000_000
CHUNK_CELLS = 400_000
MAX_COLUMNS = 16_384
SAMPLE_ROWS = 200
"""How many rows are looked at to find the header and the column of comments."""

# Each chunk costs something for each column, so with fewer rows time would grow as the square of the width.
_FEWEST_CHUNK_ROWS = 64


Others = Sequence[Sequence[tuple[Field, Any]]]
"""Each row's texts beside its comment: strings, or lists of messages. Empty if no row has any."""


class Chat(NamedTuple):
    """What an export says of an array of messages, ahead of it. A Telegram account has many."""

    number: int
    """Which array of the file it is, from 1."""
    id: str | None = None
    name: str | None = None


@dataclass(frozen=True)
class Rows:
    """Consecutive rows of a file."""

    cells: pa.RecordBatch
    texts: list[str]
    """The comments, with "" for a missing one."""
    places: Sequence[int]
    """The line on which each row starts, or its number if the format has no lines. Counted from 1."""
    share_read: float | None
    originals: Sequence[str] = ()
    """Each row as it was written, in a format that is text."""
    before: str = ""
    """What is written ahead of these rows and is not a row: a header, or the JSON around an array."""
    keys: Sequence[str] = ()
    """Every key of these rows, in JSON."""
    chat: Chat | None = None
    """The chat that all these rows are in, in a JSON document."""
    others: Others = ()

    def kept(self, wanted: NDArray[np.bool_]) -> Rows:
        if wanted.all():
            return self
        flags = wanted.tolist()
        return replace(
            self,
            cells=filtered(self.cells, wanted),
            texts=list(compress(self.texts, flags)),
            places=list(compress(self.places, flags)),
            originals=list(compress(self.originals, flags)),
            others=list(compress(self.others, flags)),
        )


@dataclass(frozen=True)
class Dialect:
    """How a file spells its rows, where its format allows several ways."""

    encoding: str = "utf-8"
    separator: str | None = None
    line_end: str = "\n"
    separator_line: bool = False
    """Whether the file begins with Excel's `sep=;`."""
    int96: bool = False
    """Whether Parquet's times are stored as INT96, as Spark and Hive store them."""


@dataclass(frozen=True)
class Table:
    source: Source
    format: Format
    schema: pa.Schema
    chunks: Iterator[Rows]
    text_fields: Sequence[Field]
    """The columns or nested fields of text. The first has the comments, unless it holds messages."""
    text_index: int | None
    """The first one's place in `schema`, if it is a column there."""
    rewrite: Callable[[Rows, Edits], Rows] | None = None
    """Does the work of `with_texts`, in a format where that takes more than changing the cells."""
    dialect: Dialect = field(default_factory=Dialect)
    title_lines: int = 0
    """How many lines above the header were passed over."""
    sheet: str | None = None
    notices: list[Notice] = field(default_factory=list)
    """Complete once all rows are read."""
    fields: Sequence[str] | None = None
    """What could be chosen for the comments, where that is not the columns of `schema`."""

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def text_name(self) -> str | None:
        """None in a file of labels."""
        return self.text_fields[0].name if self.text_fields else None

    def place(self, number: int) -> str:
        return f"{self.name}, {unit_of(self.format)} {number}"

    def with_texts(self, rows: Rows, edits: Edits) -> Rows:
        """Return `rows` with some texts replaced. Nothing else changes."""
        if not edits:
            return rows
        if self.rewrite is not None:
            rows = self.rewrite(rows, edits)
        else:
            rows = replace(rows, cells=edited_cells(rows.cells, edits), originals=())
        comment = self.text_fields[0].path
        return replace(
            rows, texts=[edits.get(row, {}).get(comment, old) for row, old in enumerate(rows.texts)]
        )

    def __iter__(self) -> Iterator[Rows]:
        for rows in self.chunks:
            # No character takes over four bytes, so few comments need to be encoded to be measured.
            long = max(map(len, rows.texts), default=0) > MAX_TEXT_BYTES // 4
            yield self._within_limit(rows) if long else rows

    def _within_limit(self, rows: Rows) -> Rows:
        fits = np.array([len(text.encode("utf-8", "surrogatepass")) <= MAX_TEXT_BYTES for text in rows.texts])
        reason = f"the comment is over the limit of {MAX_TEXT_BYTES:,} bytes. Split it into parts."
        for row in np.flatnonzero(~fits).tolist():
            content = (rows.originals or rows.texts)[row]
            self.source.reject(rows.places[row], reason, content, unit=unit_of(self.format))
        return rows.kept(fits)


def unit_of(format: Format) -> str:
    """What the places of a format's rows count."""
    return "row" if format in (Format.PARQUET, Format.XLSX, Format.JSON) else "line"


def chunk_rows(columns: int, file: str) -> int:
    """The most rows to hold at once from a table this wide."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{file} is over the limit of {MAX_COLUMNS:,} columns. Remove some.")
    return min(CHUNK_ROWS, max(_FEWEST_CHUNK_ROWS, CHUNK_CELLS // max(columns, 1)))


def filtered(cells: pa.RecordBatch, wanted: NDArray[np.bool_]) -> pa.RecordBatch:
    if not cells.num_columns:
        return cells
    try:
        return cells.filter(wanted)
    except pa.ArrowNotImplementedError:  # Arrow cannot filter string views, but it can slice anything.
        return pa.concat_batches([cells[:0], *(cells.slice(row, 1) for row in np.flatnonzero(wanted))])


def other_columns(cells: pa.RecordBatch, fields: Sequence[Field]) -> Others:
    """Read `Rows.others` from the cells."""
    columns = [zip(repeat(field), values_of(column_at(cells, field.path))) for field in other_fields(fields)]
    return list(zip(*columns, strict=True))


def with_nested(
    rows: Rows, nests: Mapping[Path, Sequence[Any]], fields: Sequence[Field], source: Source, unit: str
) -> Rows:
    """Add to `rows.others` the texts within each row's value in each nest."""
    if not any(map(any, nests.values())):
        return rows
    others = [list(own) for own in rows.others or [()] * len(rows.places)]
    sound = np.ones(len(others), np.bool_)
    for row, own in enumerate(others):
        try:
            own += (
                text for nest, values in nests.items() for text in nested_texts(values[row], nest, fields[0])
            )
        except RecursionError:
            sound[row], reason = False, f"its replies are nested over the limit of {MAX_DEPTH} levels deep."
            source.reject(rows.places[row], reason, (rows.originals or rows.texts)[row], unit=unit)
    return replace(rows, others=others if any(others) else ()).kept(sound)


def strings(values: Sequence[str | None]) -> pa.Array:
    """Make a column of text. UTF-8 cannot hold a lone surrogate, so one is written as its escape."""
    try:
        return pa.array(values, pa.string())
    except UnicodeEncodeError:
        return pa.array([value and encodable(value) for value in values], pa.string())


def string_columns(values: Sequence[str | None], width: int) -> list[pa.Array]:
    """Make columns of text from rows laid end to end, with one conversion however many columns there are."""
    count = len(values) // width
    whole = strings(values).take(np.arange(len(values)).reshape(count, width).T.ravel())
    return [whole.slice(column * count, count) for column in range(width)]


def encodable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def text_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in strings(names).to_pylist()])
