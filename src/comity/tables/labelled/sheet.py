"""A file in memory, whole or a part at a time, as its comments and its other columns."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from comity.errors import InputError
from comity.tables.columns import find, matching, quoted
from comity.tables.compression import open_zip
from comity.tables.formats import Format
from comity.tables.formats.delimited import unguarded
from comity.tables.labelled.values import INVALID
from comity.tables.options import ReadOptions
from comity.tables.reader import is_archive, read_table
from comity.tables.source import Source, open_member, open_source
from comity.tables.table import Rows, Table
from comity.text.arrays import Doubles, Int64s


@dataclass(frozen=True)
class Sheet:
    table: Table
    texts: list[str]
    columns: list[pa.Array | None]
    """As text, with None for the comments and for any column that cannot be text."""
    places: Int64s

    @classmethod
    def read(cls, path: str | os.PathLike[str], options: ReadOptions, comments: bool = True) -> Self:
        return cls.joined(list(cls.parts(path, options, comments)))

    @classmethod
    def parts(
        cls, path: str | os.PathLike[str], options: ReadOptions, comments: bool = True
    ) -> Iterator[Self]:
        """Yield a bounded number of rows at a time. A file with none is refused."""
        part = None
        with open_one(path, options) as source:
            table = read_table(source, comments=comments)
            for rows in table:
                if len(rows.places):
                    yield (part := cls._of(table, rows))
        if part is None:
            raise InputError(f"{path} has a header but no rows.")

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = [
            None if any(piece is None for piece in pieces) else pa.concat_arrays(pieces)
            for pieces in zip(*(part.columns for part in parts), strict=True)
        ]
        texts = [text for part in parts for text in part.texts]
        return cls(parts[0].table, texts, columns, np.concatenate([part.places for part in parts]))

    @classmethod
    def _of(cls, table: Table, rows: Rows) -> Self:
        texts = list(map(unguarded, rows.texts)) if table.format in (Format.CSV, Format.TSV) else rows.texts
        columns = [
            None if index == table.text_index else _as_text(rows.cells.column(index))
            for index in range(len(table.schema))
        ]
        return cls(table, texts, columns, np.array(rows.places, np.int64))

    @property
    def names(self) -> list[str]:
        return list(self.table.schema.names)

    def find(self, name: str) -> int:
        return find(self.names, name, self.table.name)

    def column(self, index: int, holding: str = "numbers") -> pa.Array:
        if (column := self.columns[index]) is None:
            raise InputError(f"{self.table.name}: the column {self.names[index]!r} does not hold {holding}.")
        return column

    def parsed(self, index: int, parse: Callable[[str], float]) -> Doubles:
        encoded = self.column(index).dictionary_encode()
        values = np.array([parse(value) for value in encoded.dictionary.to_pylist()], np.float64)
        return values[np.asarray(encoded.indices, np.intp)]

    def numbers(self, index: int, parse: Callable[[str], float], advice: str) -> Doubles:
        values = self.parsed(index, parse)
        if len(wrong := np.flatnonzero(values == INVALID)):
            raise InputError(
                f"{self.table.place(self.places[wrong[0]])}: the column {self.names[index]!r} holds "
                f"{quoted(self.column(index)[wrong[0]].as_py())}. {advice}"
            )
        return values

    def in_order_of(self, comments: Self) -> Self:
        """Match this file's rows to those of `comments` by their `id`."""
        wanted, offered = (sheet.column(sheet.find("id")) for sheet in (comments, self))
        first = np.asarray(pc.index_in(offered, offered))
        if len(repeats := np.flatnonzero(first != np.arange(len(offered)))):
            raise InputError(
                f"{self.table.place(self.places[repeats[0]])}: the id {quoted(offered[repeats[0]].as_py())} "
                "has been used before. Keep one row for each id."
            )
        order = np.asarray(pc.index_in(wanted, offered).fill_null(-1))
        if len(missing := np.flatnonzero(order < 0)):
            row = missing[0]
            raise InputError(
                f"{comments.table.place(comments.places[row])}: the id {quoted(wanted[row].as_py())} "
                f"is not in {self.table.name}. Check that the two files belong together."
            )
        columns = [None if column is None else column.take(order) for column in self.columns]
        return replace(self, columns=columns, places=self.places[order])


@contextmanager
def open_one(path: str | os.PathLike[str], options: ReadOptions) -> Iterator[Source]:
    """Open a file, or the only one in a zip, as Kaggle's `train.csv.zip` is."""
    with open_source(path, options) as source:
        if not is_archive(source):
            yield source
            return
        with open_zip(source.seekable(), source.name, options.max_bytes) as archive:
            names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
            if len(names) != 1:
                raise InputError(f"{source.name} is a zip of {len(names):,} files. Unpack it, and name one.")
            name = f"{source.name}/{names[0]}"
            with open_member(archive, names[0], name) as file, open_source(file, options, name) as member:
                yield member


def holder(name: str, sheets: Sequence[Sheet]) -> tuple[Sheet, int]:
    """Return the first of the sheets that has a column of this name, and its index there."""
    sheet = next((sheet for sheet in sheets if matching(sheet.names, name)), sheets[-1])
    return sheet, sheet.find(name)


def _as_text(column: pa.Array) -> pa.Array | None:
    try:
        text = column.cast(pa.large_string())
    except pa.ArrowException:
        return None
    return pc.utf8_trim_whitespace(text.fill_null(""))
