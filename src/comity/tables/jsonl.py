"""Reading JSON Lines, whose rows need not agree on their keys or types."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from comity.errors import InputError
from comity.tables.columns import find_text, quoted, text_candidates
from comity.tables.formats import Format
from comity.tables.source import Source
from comity.tables.table import (
    CHUNK_CHARACTERS,
    CHUNK_ROWS,
    OBJECTS,
    Rows,
    Table,
    chunk_rows,
    strings,
    text_schema,
)


class _Integer(str):
    """A number as it was written, so that no digit of it is lost."""

    __slots__ = ()


class _Real(str):
    __slots__ = ()


# NaN is not JSON, but Python writes it for a missing value.
_decode = json.JSONDecoder(
    parse_int=_Integer, parse_float=_Real, parse_constant=lambda word: None if word == "NaN" else _Real(word)
).raw_decode
_PUNCTUATION = re.compile(r"\s*[{:,]\s*")
_CLOSING = re.compile(r"\s*}")


class _Chunk(NamedTuple):
    lines: list[str]
    records: list[dict[str, Any]]
    places: list[int]

    def names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.records)))


def read_objects(source: Source, text_column: str | None) -> Table:
    """Read in one pass, keeping each object as it was written."""
    schema = pa.schema([OBJECTS])

    def chunks() -> Iterator[Rows]:
        key = None
        for chunk in _parsed(source, CHUNK_ROWS):
            keys = chunk.names()
            if key is None:
                key = keys[find_text(keys, text_column, source.name)]
            texts = _texts(chunk, key, text_column, source.name)
            cells = pa.record_batch([strings(chunk.lines)], schema=schema)
            yield Rows(cells, texts, chunk.places, source.share_read(), keys, key)

    return Table(source.name, Format.JSONL, schema, None, chunks())


def read_cells(source: Source, text_column: str | None, comments: bool, typed: bool) -> Table:
    """Read as columns. That takes two passes, since the last row may bring a new key or type.

    Values are text, unless `typed` is set and one type holds every value of a key exactly.
    """
    source.seekable()
    kinds: dict[str, set[str]] = {}
    for chunk in _parsed(source, CHUNK_ROWS):
        for key in chunk.names():
            kinds.setdefault(key, set())
        chunk_rows(len(kinds), source.name)
        if typed:
            for record in chunk.records:
                for key, value in record.items():
                    kinds[key].add(_kind(value))
    if not kinds:
        raise InputError(f"{source.name} is empty: it has no rows.")
    keys = list(kinds)
    text_index = find_text(keys, text_column, source.name) if comments else None
    schema = pa.schema(zip(text_schema(keys).names, map(_type, kinds.values()), strict=True))
    source.rewind()

    def chunks() -> Iterator[Rows]:
        for chunk in _parsed(source, chunk_rows(len(keys), source.name)):
            texts = [] if text_index is None else _texts(chunk, keys[text_index], text_column, source.name)
            columns = [_column(chunk, key, source.name) for key in keys]
            cells = [column.cast(type) for column, type in zip(columns, schema.types, strict=True)]
            yield Rows(pa.record_batch(cells, schema=schema), texts, chunk.places, source.share_read())

    return Table(source.name, Format.JSONL, schema, text_index, chunks())


def with_value(line: str, key: str, value: str) -> str:
    """Replace one value of a sound JSON object, and leave the rest as it was written."""

    def following(at: int) -> tuple[Any, int, int]:
        gap = _PUNCTUATION.match(line, at)
        start = gap.end() if gap else at
        item, end = _decode(line, start)
        return item, start, end

    pieces, done, end = [], 0, 0
    while not _CLOSING.match(line, end):
        name, _, end = following(end)
        _, start, end = following(end)
        if name == key:
            pieces += [line[done:start], _json(value)]
            done = end
    return "".join([*pieces, line[done:]])


def _parsed(source: Source, limit: int) -> Iterator[_Chunk]:
    chunk, size = _Chunk([], [], []), 0
    for number, line in enumerate(source.lines("\n"), 1):
        if not (line := line.strip()):
            continue
        try:
            record, end = _decode(line)
        except json.JSONDecodeError as error:
            raise _broken(
                source.name, number, line, f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            ) from error
        except RecursionError as error:
            raise _broken(source.name, number, line, "The values are nested too deeply") from error
        if type(record) is not dict or end < len(line):
            raise _broken(source.name, number, line, "This is not one JSON object")
        chunk.lines.append(line)
        chunk.records.append(record)
        chunk.places.append(number)
        size += end
        if len(chunk.lines) == limit or size > CHUNK_CHARACTERS:
            yield chunk
            chunk, size = _Chunk([], [], []), 0
    if chunk.lines:
        yield chunk


def _broken(file: str, number: int, line: str, cause: str) -> InputError:
    if line.startswith("["):
        cause = "This is a JSON array, which `jq -c '.[]'` can convert"
    return InputError(
        f'{file}, line {number}: {cause}. JSON Lines has one object on each line, like {{"text": "Hi"}}.'
    )


def _texts(chunk: _Chunk, key: str, text_column: str | None, file: str) -> list[str]:
    texts: list[Any] = [record.get(key) for record in chunk.records]
    for index in [index for index, text in enumerate(texts) if type(text) is not str]:
        record, place = chunk.records[index], f"{file}, line {chunk.places[index]}"
        if texts[index] is not None:
            raise InputError(
                f"{place}: the value of {key!r} is not text. A comment is a JSON string, or null."
            )
        # Some writers leave out an empty value, but a comment under another key must not pass as clean.
        if key not in record and (others := text_candidates(list(record), text_column)):
            raise InputError(
                f"{place}: this row has {quoted(list(record)[others[0]])} where others have {key!r}. "
                "Use one key for the comment throughout."
            )
        texts[index] = ""
    return texts


def _column(chunk: _Chunk, key: str, file: str) -> pa.Array:
    values = [record.get(key) for record in chunk.records]
    try:
        return strings(
            [value if value is None or isinstance(value, str) else _json(value) for value in values]
        )
    except RecursionError as error:
        raise InputError(f"{file}: a value of {quoted(key)} is nested too deeply for a table.") from error


def _json(value: Any) -> str:
    if isinstance(value, _Integer | _Real):
        return value
    if isinstance(value, list):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json(key)}: {_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def _kind(value: Any) -> str:
    if type(value) is _Integer:
        if len(value) <= 15:
            return "small integer"
        return "integer" if len(value) <= 20 and -(2**63) <= int(value) < 2**63 else "text"
    if type(value) is _Real:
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
