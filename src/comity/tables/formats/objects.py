"""What JSON and JSON Lines share: rows that are objects, which need not agree on their keys or types."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from comity.errors import InputError
from comity.tables.columns import find_text, quoted, text_candidates
from comity.tables.errors import NoCommentsError
from comity.tables.formats import JSON_FORMATS, Format
from comity.tables.formats.json import Chunk, Integer, Real, decode, parse_document
from comity.tables.formats.jsonl import parse_lines
from comity.tables.source import Source
from comity.tables.table import (
    CHUNK_ROWS,
    SAMPLE_ROWS,
    Dialect,
    Rows,
    Table,
    chunk_rows,
    string_columns,
    strings,
    text_schema,
    unit_of,
)
from comity.tables.values import as_json, distinct_names, each, joined

Path = tuple[str, ...]
"""The keys that lead to a value."""

_PUNCTUATION = re.compile(r"\s*[{:,]\s*")
_CLOSING = re.compile(r"\s*}")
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
    first, chunks = _first_rows(parse(chunk_rows(len(types), source.name)))
    path = _text_path(first, source) if comments and first else None

    columns: list[Path] = [(key,) for key in types]
    # In a spreadsheet, a comment inside the JSON text of its parent would be hard to read.
    if types and path and len(path) > 1 and not typed and ".".join(path) not in types:
        columns.insert(list(types).index(path[0]) + 1, path)
    names = text_schema([".".join(column) for column in columns]).names
    kinds = [types[column[0]] if len(column) == 1 else pa.string() for column in columns]
    reader = _Reader(source, format, path, columns, pa.schema(zip(names, kinds, strict=True)))
    text_index = columns.index(path) if path in columns else None
    text_name = path and ".".join(path)
    return Table(
        source,
        format,
        reader.schema,
        map(reader.rows, chunks),
        text_name or None,
        text_index,
        reader.rewrite,
        dialect,
        fields=[".".join(leaf) for leaf in _leaves(first[:SAMPLE_ROWS])],
    )


def spelled_keys(names: Sequence[str], format: Format) -> list[str]:
    """What goes before each column's value in an object."""
    return [f"{_json(name)}: " for name in distinct_names(names, format)]


def spelled_objects(keys: Sequence[str], rows: pa.RecordBatch) -> pa.Array:
    return joined(["{", _members(keys, rows), "}"])


def extended(objects: pa.Array, keys: Sequence[str], added: pa.RecordBatch) -> pa.Array:
    """Add members to the end of each object, and leave the rest as it was written."""
    opened = pc.ascii_rtrim_whitespace(pc.binary_replace_slice(objects, -1, 2**31 - 1, ""))
    return joined([opened, pc.if_else(pc.ends_with(opened, "{"), "", ", "), _members(keys, added), "}"])


def _members(keys: Sequence[str], rows: pa.RecordBatch) -> pa.Array:
    """Spell each row as `"a": 1, "b": 2`."""
    prefixes = strings([keys[0], *(f", {key}" for key in keys[1:])])
    return joined(list(chain.from_iterable(zip(prefixes, each(rows.columns, as_json), strict=True))))


@dataclass(frozen=True)
class _Reader:
    source: Source
    format: Format
    text_path: Path | None
    columns: list[Path]
    schema: pa.Schema

    def rows(self, chunk: Chunk) -> Rows:
        originals, records, places, before, chat = chunk
        texts: list[Any] = []
        if self.text_path is not None:
            texts = _values(records, self.text_path)
            for index in [index for index, text in enumerate(texts) if type(text) is not str]:
                texts[index] = self._odd_text(chunk, index, texts[index])
            if None in texts:
                sound = [text is not None for text in texts]
                originals, records = list(compress(originals, sound)), list(compress(records, sound))
                places, texts = list(compress(places, sound)), list(compress(texts, sound))
        keys = list(dict.fromkeys(chain.from_iterable(records)))
        cells, share = self._cells(records), self.source.share_read()
        return Rows(cells, texts, places, share, originals, before, keys, chat)

    def rewrite(self, rows: Rows, texts: Mapping[int, str]) -> Rows:
        originals = list(rows.originals)
        for index, text in texts.items():
            originals[index] = _with_value(originals[index], self.text_path or (), text)
        records = [decode(original.strip())[0] for original in originals] if self.columns else []
        return replace(rows, originals=originals, cells=self._cells(records))

    def _odd_text(self, chunk: Chunk, index: int, value: Any) -> str | None:
        """Read a comment that is not a string. Reject its row, and return None, if it is no comment."""
        path, record = self.text_path or (), chunk.records[index]
        name, text = ".".join(path), _as_text(value)
        reason = f"the value of {name!r} is not text. A comment is a JSON string, or null."
        if value is None and len(path) > 1 and not isinstance(record.get(path[0]), dict | None):
            text, reason = None, f"the value of {path[0]!r} is not an object that holds {path[1]!r}."
        elif value is None and path[0] not in record:
            # Some writers leave out an empty value, but a comment under another key must not pass as clean.
            keys = [key for key, other in record.items() if type(other) is str]
            if others := text_candidates(keys, self.source.options.text_column):
                text = None
                reason = (
                    f"this row has {quoted(keys[others[0]])} where others have {name!r}. "
                    "Use one key for the comment throughout."
                )
        if text is None:
            self.source.reject(chunk.places[index], reason, chunk.originals[index], unit=unit_of(self.format))
        return text

    def _cells(self, records: list[dict[str, Any]]) -> pa.RecordBatch:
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
            cells = [value if value is None or isinstance(value, str) else _json(value) for value in values]
        except RecursionError as error:
            raise InputError(f"{self.source.name}: a value is nested too deeply for a table.") from error
        columns = zip(string_columns(cells, width), self.schema.types, strict=True)
        typed = [column if type == column.type else column.cast(type) for column, type in columns]
        return pa.record_batch(typed, schema=self.schema)


def _first_rows(chunks: Iterator[Chunk]) -> tuple[list[dict[str, Any]], Iterator[Chunk]]:
    """Return the first records, and all chunks again."""
    ahead = []
    for chunk in chunks:
        ahead.append(chunk)
        if chunk.records:
            return chunk.records, chain(ahead, chunks)
    return [], iter(ahead)


def _text_path(records: list[dict[str, Any]], source: Source) -> Path:
    wanted = source.options.text_column
    paths = _leaves(records[:SAMPLE_ROWS])
    if not text_candidates([".".join(path) for path in paths], wanted):
        paths = _leaves(records)

    def sample(index: int) -> list[str]:
        # A list of replies counts as a number does: it is no comment.
        values = _values(records[:SAMPLE_ROWS], paths[index])
        return ["0" if value == [] or (text := _as_text(value)) is None else text for value in values]

    return paths[find_text([".".join(path) for path in paths], wanted, source.name, sample)]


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


def _values(records: Sequence[dict[str, Any]], path: Path) -> list[Any]:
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
    return "" if value is None else str(value) if isinstance(value, str) else _json(value)


def _with_value(written: str, path: Path, value: str) -> str:
    """Replace one value of a sound JSON object, and leave the rest as it was written."""

    def following(at: int) -> tuple[Any, int, int]:
        gap = _PUNCTUATION.match(written, at)
        start = gap.end() if gap else at
        item, end = decode(written, start)
        return item, start, end

    pieces, done, end = [], 0, 0
    while not _CLOSING.match(written, end):
        name, _, end = following(end)
        old, start, end = following(end)
        if name == path[0] and (len(path) == 1 or (type(old) is dict and old)):
            new = _json(value) if len(path) == 1 else _with_value(written[start:end], path[1:], value)
            pieces += [written[done:start], new]
            done = end
    return "".join([*pieces, written[done:]])


def _json(value: Any) -> str:
    if isinstance(value, Integer | Real):
        return value
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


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
