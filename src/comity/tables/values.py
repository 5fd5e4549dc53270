"""Spelling typed columns, such as Parquet's, as text or as JSON."""

from __future__ import annotations

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from json.encoder import encode_basestring
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from comity.errors import InputError
from comity.tables.columns import quoted


def as_text(column: pa.Array) -> pa.Array:
    """Spell each value as a CSV cell would: nothing for null, and JSON for a list or a record."""
    return _spelled(column).fill_null("")


def as_json(column: pa.Array) -> pa.Array:
    """Spell each value as JSON, which has no NaN or infinity and takes null for them."""
    column = _decoded(column)
    type, text = column.type, _spelled(column)
    if pa.types.is_floating(type):
        text = pc.if_else(pc.is_finite(column.cast(pa.float64())), text, None)
    elif not (is_number(type) or pa.types.is_boolean(type) or pa.types.is_nested(type)):
        escaped = [None if value is None else encode_basestring(value) for value in text.to_pylist()]
        text = pa.array(escaped, pa.string())
    return text.fill_null("null")


def each(columns: Sequence[pa.Array], spell: Callable[[pa.Array], pa.Array]) -> list[pa.Array]:
    """Spell every column. Those of one plain type are joined first, since a wide table has thousands."""
    groups = defaultdict(list)
    for index, column in enumerate(columns):
        type = column.type
        groups[type if pa.types.is_string(type) or is_number(type) else index].append(index)
    spelled = list(columns)
    for indices in groups.values():
        count = len(columns[0])
        whole = spell(pa.concat_arrays([columns[index] for index in indices]))
        for place, index in enumerate(indices):
            spelled[index] = whole.slice(place * count, count)
    return spelled


def joined(parts: Sequence[str | pa.Array], separator: str = "") -> pa.Array:
    """Join the parts of each row."""
    return pc.binary_join_element_wise(*parts, separator)


def end_to_end(lines: pa.Array, end: str) -> bytes:
    """Return the UTF-8 of all lines, each followed by `end`."""
    if not len(lines):
        return b""
    _, offsets, data = joined([lines, end]).buffers()
    return bytes(data[: np.frombuffer(offsets, np.int32)[len(lines)]].to_pybytes())


def distinct_names(names: Sequence[str], format: str) -> list[str]:
    """Name the columns for a format that needs each name once. Several blank ones get their numbers."""
    uses = Counter(names)
    names = [
        f"column{number}" if uses[name] > 1 and not name.strip() else name
        for number, name in enumerate(names, 1)
    ]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(
                f"{count} columns are called {quoted(name)}, which a {format} file cannot hold. "
                "Rename them, or write CSV."
            )
    return names


def is_number(type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type))


def _decoded(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _spelled(column: pa.Array) -> pa.Array:
    try:
        return _converted(_decoded(column))
    except pa.ArrowException as error:
        raise InputError(
            f"A column of {column.type} cannot be written as text ({error}). Write Parquet to keep it."
        ) from error


def _converted(column: pa.Array) -> pa.Array:
    type = column.type
    if pa.types.is_duration(type):
        return pc.binary_join_element_wise(column.cast(pa.string()), type.unit, " ")
    if pa.types.is_nested(type):
        values = column.cast(with_times_as_text(type)).to_pylist()
        cells = [None if value is None else json.dumps(_plain(value), ensure_ascii=False) for value in values]
    elif isinstance(type, pa.BaseExtensionType) or "binary" in str(type):
        cells = [None if value is None else str(_plain(value)) for value in column.to_pylist()]
    else:
        return column.cast(pa.string())
    return pa.array(cells, pa.string())


def with_times_as_text(type: pa.DataType) -> pa.DataType:
    """Python's own times cannot hold nanoseconds."""
    if pa.types.is_struct(type):
        return pa.struct([field.with_type(with_times_as_text(field.type)) for field in type])
    if pa.types.is_map(type):
        return pa.map_(with_times_as_text(type.key_type), with_times_as_text(type.item_type))
    if pa.types.is_nested(type):
        return pa.large_list(with_times_as_text(type.value_type))
    return pa.string() if pa.types.is_temporal(type) else type


def _plain(value: Any) -> Any:
    """Reduce a value to what JSON can hold."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return value if value is None or isinstance(value, int) else str(value)
