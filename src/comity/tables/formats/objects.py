"""What JSON and JSON Lines share: rows that are objects, which need not agree on their keys or types."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from comity.errors import InputError
from comity.tables.columns import quoted, text_candidates
from comity.tables.errors import NoCommentsError
from comity.tables.fields import Field, Path, choose_fields, is_chat_name, nests, other_fields
from comity.tables.formats import JSON_FORMATS, Format, meta
from comity.tables.formats.json import Chunk, Integer, Real, decode, parse_document
from comity.tables.formats.json_text import spelled, with_values
from comity.tables.formats.jsonl import parse_lines
from comity.tables.nested import Edits
from comity.tables.source import Source
from comity.tables.table import (
    CHUNK_ROWS,
    SAMPLE_ROWS,
    Dialect,
    Rows,
    Table,
    chunk_rows,
    string_columns,
    text_schema,
    unit_of,
    with_nested,
)

_SEARCHED_DEPTH = 8


def read_objects(source: Source, format: Format, comments: bool, bound_for: Collection[Format]) -> Table:
    """Read in one pass, with no cells, unless they are needed. The last row may bring a new key or type.

    Cells are text, unless they are bound for Parquet and one type holds every value of a key exactly.
    """
    parse = partial(parse_document if format is Format.JSON else parse_lines, source)
    dialect, typed = Dialect(source.encoding()), Format.PARQUET in bound_for
    types: dict[str, pa.DataType] = {}
    if not bound_for or not (JSON_FORMATS | {Format.TEXT}).issuperset(bound_for):
        with source.rehearsal():
            types = _types(parse(CHUNK_ROWS), typed, source)
    fields, first, chunks = _first_rows(parse(chunk_rows(len(types), source.name)), source, comments)
    path = fields[0].path if fields and not fields[0].holds_messages else None

    columns: list[Path] = [(key,) for key in types]
    # In a spreadsheet, a comment inside the JSON text of its parent would be hard to read.
    if types and path and len(path) > 1 and not typed and fields[0].name not in types:
        columns.insert(columns.index(path[:1]) + 1, path)
    names = text_schema([Field(column).name for column in columns]).names
    kinds = [types[str(column[0])] if len(column) == 1 else pa.string() for column in columns]
    reader = _Reader(source, format, fields, path, columns, pa.schema(zip(names, kinds, strict=True)))
    return Table(
        source,
        format,
        reader.schema,
        map(reader.rows, chunks),
        fields,
        columns.index(path) if path in columns else None,
        reader.rewrite,
        dialect,
        fields=[Field(leaf).name for leaf in _leaves(first[:SAMPLE_ROWS])],
    )


@dataclass(frozen=True)
class _Reader:
    source: Source
    format: Format
    fields: list[Field]
    text_path: Path | None
    columns: list[Path]
    schema: pa.Schema

    def rows(self, chunk: Chunk) -> Rows:
        originals, records, places, before, chat = chunk
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        if meta.is_export(keys):
            records = self._decoded(records)
        faults: dict[int, str] = {}
        columns = {field: self._texts(records, field, faults) for field in self.fields}
        texts = columns[self.fields[0]] if self.text_path else [""] * len(records) * bool(self.fields)
        others = list(
            zip(*(zip(repeat(field), columns[field]) for field in other_fields(self.fields)), strict=True)
        )
        cells, share, unit = self._cells(records), self.source.share_read(), unit_of(self.format)
        rows = Rows(cells, texts, places, share, originals, before, keys, chat, others)
        if faults:
            for index, reason in sorted(faults.items()):
                self.source.reject(places[index], reason, originals[index], unit=unit)
            rows = rows.kept(~np.isin(range(len(records)), list(faults)))
            records = [record for index, record in enumerate(records) if index not in faults]
        found = {nest: _values(records, nest) for nest in nests(self.fields) if nest[0] in keys}
        return with_nested(rows, found, self.fields, self.source, unit)

    def rewrite(self, rows: Rows, edits: Edits) -> Rows:
        originals = list(rows.originals)
        for index, texts in edits.items():
            in_bytes = meta.is_export(rows.keys) and meta.is_export(decode(originals[index].strip())[0])
            spell = meta.spelled if in_bytes else spelled
            originals[index] = with_values(
                originals[index], {path: spell(text) for path, text in texts.items()}
            )
        records = [decode(original.strip())[0] for original in originals] if self.columns else []
        return replace(rows, originals=originals, cells=self._cells(self._decoded(records)))

    def _decoded(self, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
        try:
            return [meta.decoded(record) if meta.is_export(record) else record for record in records]
        except RecursionError as error:
            raise InputError(f"{self.source.name}: a value is nested too deeply.") from error

    def _texts(self, records: list[dict[str, Any]], field: Field, faults: dict[int, str]) -> list[Any]:
        """Read a field of each record. Where it is not what it should be, put the reason in `faults`."""
        values, usual = _values(records, field.path), list if field.holds_messages else str
        for index in [index for index, value in enumerate(values) if type(value) is not usual]:
            value = values[index]
            values[index] = _as_text(value)
            if value is None and (reason := self._why_missing(records[index], field)):
                faults[index] = reason
            elif values[index] is None:
                kind = "a list of messages" if field.holds_messages else "a JSON string"
                faults[index] = f"the value of {field.name!r} is not text. It should be {kind}, or null."
        return values

    def _why_missing(self, record: dict[str, Any], field: Field) -> str | None:
        """Some writers leave out an empty value, but a comment under another key must not pass as clean."""
        key, *within = field.path
        # A boost on Mastodon has a link in place of the post.
        if within and not isinstance(record.get(str(key)), dict | None) and record.get("type") != "Announce":
            return f"the value of {key!r} is not an object that holds {within[0]!r}."
        if key in record:
            return None
        wanted = self.source.options.text_column and field.name
        read = {other.path[0] for other in self.fields}
        unread = {name: value for name, value in record.items() if name not in read}
        keys = [
            name for name, value in unread.items() if type(value) is str or (wanted and type(value) is list)
        ]
        others = [keys[index] for index in text_candidates(keys, wanted)]
        others += [name for name, value in unread.items() if not wanted and _are_messages(name, value)]
        if others:
            return (
                f"this row has {quoted(others[0])} where others have {field.name!r}. "
                "Use one key for the comment throughout."
            )
        return None

    def _cells(self, records: list[dict[Any, Any]]) -> pa.RecordBatch:
        if not self.columns:
            return pa.record_batch([], schema=self.schema)
        width = len(self.columns)
        keys = [path[0] for path in self.columns]
        values: list[Any] = [record.get(key) for record in records for key in keys]
        if self.text_path is not None and self.text_path in self.columns:
            texts = _values(records, self.text_path)
            flat = [_as_text(text) if type(text) is list else text for text in texts]
            values[self.columns.index(self.text_path) :: width] = flat
        try:
            cells = [value if value is None or isinstance(value, str) else spelled(value) for value in values]
        except RecursionError as error:
            raise InputError(f"{self.source.name}: a value is nested too deeply for a table.") from error
        columns = zip(string_columns(cells, width), self.schema.types, strict=True)
        typed = [column if type == column.type else column.cast(type) for column, type in columns]
        return pa.record_batch(typed, schema=self.schema)


def _first_rows(
    chunks: Iterator[Chunk], source: Source, comments: bool
) -> tuple[list[Field], list[dict[str, Any]], Iterator[Chunk]]:
    """Return the fields of text, the first records, and all chunks again."""
    ahead, records, refusal = [], [], None
    for chunk in chunks:
        ahead.append(chunk)
        records += chunk.records
        try:
            if records:
                return _text_fields(records, source) if comments else [], records, chain(ahead, chunks)
        except NoCommentsError as error:
            refusal = error
            if not source.paused or len(records) >= SAMPLE_ROWS:  # A pipe's first few may lack their text.
                break
    if refusal is not None:
        raise refusal
    return [], [], iter(ahead)


def _text_fields(records: list[dict[str, Any]], source: Source) -> list[Field]:
    options, paths = source.options, _leaves(records[:SAMPLE_ROWS])
    names = [Field(path).name for path in paths]
    if not all(text_candidates(names, wanted) for wanted in (options.text_column, *options.more_columns)):
        paths = _leaves(records)

    def sample(index: int) -> list[str]:
        # A list of replies counts as a number does: it is no comment.
        values = _values(records[:SAMPLE_ROWS], paths[index])
        return ["0" if value == [] or (text := _as_text(value)) is None else text for value in values]

    def is_list(index: int) -> bool:
        lists = [value for value in _values(records, paths[index]) if type(value) is list]
        if is_chat_name(Field(paths[index]).name):
            return bool(lists)
        return options.text_column is not None and any(_as_text(value) is None for value in lists)

    return choose_fields(paths, options, source.name, sample, is_list)


def _are_messages(key: str, value: Any) -> bool:
    return type(value) is list and bool(value) and is_chat_name(key)


def _leaves(records: Sequence[dict[str, Any]]) -> list[Path]:
    """The paths of the values that are not objects, leaving out any that is null where others are objects."""
    filled: dict[Path, bool] = {}
    parents = set()

    def visit(record: dict[str, Any], parent: Path) -> None:
        for key, value in record.items():
            path = (*parent, key)
            if type(value) is dict and value and len(path) < _SEARCHED_DEPTH:
                parents.add(path)
                visit(value, path)
            else:
                filled[path] = filled.get(path, False) or value not in (None, {})

    for record in records:
        visit(record, ())
    return [path for path, has_value in filled.items() if has_value or path not in parents]


def _values(records: Sequence[dict[Any, Any]], path: Path) -> list[Any]:
    values = [record.get(path[0]) for record in records]
    for key in path[1:]:
        values = [value.get(key) if type(value) is dict else None for value in values]
    return values


def _as_text(value: Any) -> str | None:
    """Read a value as a comment. Telegram's is a list of strings, and of objects for links and bold words."""
    if type(value) is list:
        pieces: list[Any] = [
            piece.get("text") if type(piece) is dict and "type" in piece else piece for piece in value
        ]
        return "".join(pieces) if all(type(piece) is str for piece in pieces) else None
    if type(value) is dict:
        return None
    return "" if value is None else str(value) if isinstance(value, str) else spelled(value)


def _types(chunks: Iterator[Chunk], typed: bool, source: Source) -> dict[str, pa.DataType]:
    kinds: dict[str, set[str]] = {}
    for chunk in chunks:
        for key in dict.fromkeys(chain.from_iterable(chunk.records)):
            kinds.setdefault(key, set())
        chunk_rows(len(kinds), source.name)
        for record in chunk.records if typed else ():
            for key, value in record.items():
                kinds[key].add(_kind(value))
    if not kinds:
        source.check_none_set_aside()
        raise NoCommentsError(f"{source.name} is empty: it has no rows.")
    return {key: _type(found) for key, found in kinds.items()}


def _kind(value: Any) -> str:
    if type(value) is Integer:
        if len(value) <= 15:
            return "small integer"
        return "integer" if len(value) <= 20 and -(2**63) <= int(value) < 2**63 else "text"
    if type(value) is Real:
        return "real" if len(value) <= 15 or repr(float(value)) == value else "text"
    return "null" if value is None else "boolean" if type(value) is bool else "text"


def _type(kinds: set[str]) -> pa.DataType:
    if kinds := kinds - {"null"}:
        if kinds == {"boolean"}:
            return pa.bool_()
        if kinds <= {"small integer", "integer"}:
            return pa.int64()
        if kinds <= {"small integer", "real"}:
            return pa.float64()
    return pa.string()
