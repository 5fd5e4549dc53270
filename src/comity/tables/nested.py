"""Reading and replacing the text within Arrow's records, lists and maps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from comity.tables.fields import Path
from comity.tables.values import with_times_as_text

Edits = Mapping[int, Mapping[Path, str]]
"""New texts, by their row and their path in it."""

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.null())


def leaves(struct: pa.DataType, parent: Path = ()) -> Iterator[tuple[Path, pa.DataType]]:
    """Yield each field that is not a record, at any depth."""
    for field in struct:
        if pa.types.is_struct(field.type):
            yield from leaves(field.type, (*parent, field.name))
        else:
            yield (*parent, field.name), field.type


def is_text(type: pa.DataType) -> bool:
    return (type.value_type if pa.types.is_dictionary(type) else type) in _TEXT_TYPES


def is_list(type: pa.DataType) -> bool:
    """Whether this is a list that could hold messages."""
    listed = pa.types.is_nested(type) and not (pa.types.is_struct(type) or pa.types.is_map(type))
    return listed and (is_text(type.value_type) or pa.types.is_nested(type.value_type))


def column_at(cells: pa.RecordBatch, path: Path) -> pa.Array:
    column = cells.column(path[0])
    return pc.struct_field(column, list(path[1:])) if path[1:] else column


def texts_of(column: pa.Array) -> list[str]:
    """Read a column of text, with a lone surrogate for each byte that is not UTF-8."""
    try:
        return list(column.cast(pa.large_string()).fill_null("").to_pylist())
    except (pa.ArrowInvalid, UnicodeDecodeError):
        values = column.cast(pa.large_binary()).fill_null(b"").to_pylist()
        return [value.decode("utf-8", "surrogateescape") for value in values]


def values_of(column: pa.Array) -> list[Any]:
    """Read a column as strings, or as the lists and dicts that JSON would give."""
    if is_text(column.type):
        return texts_of(column)
    column = column.cast(with_times_as_text(column.type))
    return list(column.to_pylist(maps_as_pydicts="lossy" if "map<" in str(column.type) else None))


def edited_cells(cells: pa.RecordBatch, edits: Edits) -> pa.RecordBatch:
    """Replace some texts, and keep every type, null and other value."""
    for name, own in _by_first_step(edits).items():
        index = cells.schema.get_field_index(name)
        cells = cells.set_column(index, cells.schema.field(index), _edited(cells.column(index), own))
    return cells


def _edited(column: pa.Array, edits: Edits) -> pa.Array:
    type = column.type
    if pa.types.is_struct(type):
        fields = [column.field(index) for index in range(type.num_fields)]
        for name, own in _by_first_step(edits).items():
            fields[type.get_field_index(name)] = _edited(column.field(name), own)
        return pa.StructArray.from_arrays(fields, fields=list(type), mask=column.is_null())
    if pa.types.is_nested(type):
        items = _edited(column.values, _by_item(column, edits))
        buffers = column.buffers()[: type.num_buffers]
        return pa.Array.from_buffers(type, len(column), buffers, offset=column.offset, children=[items])
    values = column.cast(pa.large_binary()).to_pylist()
    for row, texts in edits.items():
        values[row] = texts[()].encode("utf-8", "backslashreplace")
    return pa.array(values, pa.large_binary()).view(pa.large_string()).cast(type)


def _by_first_step(edits: Edits) -> dict[str | int, Edits]:
    steps: dict[str | int, Any] = defaultdict(lambda: defaultdict(dict))
    for row, texts in edits.items():
        for path, text in texts.items():
            steps[path[0]][row][path[1:]] = text
    return steps


def _by_item(column: pa.Array, edits: Edits) -> Edits:
    """Turn edits of lists or maps into edits of their items, which Arrow keeps end to end."""
    type, items = column.type, defaultdict[int, dict[Path, str]](dict)
    for row, texts in edits.items():
        fixed = pa.types.is_fixed_size_list(type)
        start = (column.offset + row) * type.list_size if fixed else column.offsets[row].as_py()
        for (step, *rest), text in texts.items():
            if pa.types.is_map(type):
                index = column[row].values.field(0).to_pylist().index(step)
                items[start + index][type.item_field.name, *rest] = text
            else:
                items[start + step][tuple(rest)] = text
    return items
