"""Spelling JSON objects, and changing them without touching the rest of what was written."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from comity.tables.fields import Path
from comity.tables.formats import Format
from comity.tables.formats.json import Integer, Real, decode
from comity.tables.table import strings
from comity.tables.values import as_json, distinct_names, each, joined

_PUNCTUATION = re.compile(r"\s*[\[{:,]\s*")
_CLOSING = re.compile(r"(\s*[\[{])?\s*[\]}]")


def spelled_keys(names: Sequence[str], format: Format) -> list[str]:
    """What goes before each column's value in an object."""
    return [f"{spelled(name)}: " for name in distinct_names(names, format)]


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


def with_values(written: str, values: Mapping[Path, str]) -> str:
    """Replace values within a sound JSON object or array. The new ones are given as JSON."""
    if () in values:
        return values[()]
    by_step: dict[str | int, dict[Path, str]] = defaultdict(dict)
    for path, value in values.items():
        by_step[path[0]][path[1:]] = value

    def following(at: int) -> tuple[Any, int, int]:
        gap = _PUNCTUATION.match(written, at)
        start = gap.end() if gap else at
        item, end = decode(written, start)
        return item, start, end

    pieces, done, end = [], 0, 0
    opening, indices = written.lstrip()[0], count()
    while opening in "[{" and not _CLOSING.match(written, end):
        step, _, end = following(end) if opening == "{" else (next(indices), end, end)
        _, start, end = following(end)
        if step in by_step:
            pieces += [written[done:start], with_values(written[start:end], by_step[step])]
            done = end
    return "".join([*pieces, written[done:]])


def spelled(value: Any) -> str:
    if isinstance(value, Integer | Real):
        return value
    if isinstance(value, list):
        return "[" + ", ".join(map(spelled, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spelled(key)}: {spelled(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
