"""JSON Lines: an object on each line."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from comity.tables.formats import Format
from comity.tables.formats.json import Chunk, decode
from comity.tables.pipes import PAUSE
from comity.tables.source import Source
from comity.tables.table import CHUNK_CHARACTERS, strings
from comity.tables.values import end_to_end


def parse_lines(source: Source, limit: int) -> Iterator[Chunk]:
    chunk, size, place = Chunk([], [], []), 0, 0
    for line in source.lines("\n"):
        if line is PAUSE:
            if chunk.places:
                yield chunk
                chunk, size = Chunk([], [], []), 0
            continue
        place += 1
        if type(line) is not str:
            source.reject_text(place, line)
            continue
        if not (bare := line.strip()):
            continue
        try:
            record, end = decode(bare)
        except json.JSONDecodeError as error:
            _reject(source, place, line, f"{error.msg.removesuffix(' at')} at character {error.pos + 1}")
            continue
        except RecursionError:
            _reject(source, place, line, "The values are nested too deeply")
            continue
        if type(record) is not dict or end < len(bare):
            _reject(source, place, line, "This is not one JSON object")
            continue
        chunk.originals.append(line)
        chunk.records.append(record)
        chunk.places.append(place)
        size += end
        if len(chunk.places) == limit or size > CHUNK_CHARACTERS:
            yield chunk
            chunk, size = Chunk([], [], []), 0
    if chunk.places:
        yield chunk


@contextmanager
def write_lines(out: IO[bytes]) -> Iterator[Callable[[pa.Array], None]]:
    def write(objects: pa.Array) -> None:
        out.write(end_to_end(objects, "\n"))

    yield write


def on_one_line(originals: Sequence[str], read_as: Format) -> pa.Array:
    """Take the line breaks and indents out of objects. A JSON string cannot hold a bare line break."""
    objects = strings([original.strip() for original in originals])
    return objects if read_as is Format.JSONL else pc.replace_substring_regex(objects, r"\s*[\r\n]\s*", " ")


def _reject(source: Source, place: int, line: str, cause: str) -> None:
    if line.lstrip().startswith("["):
        cause = "This is a JSON array, which --input-format json reads"
    source.reject(place, f'{cause}. JSON Lines has one object on each line, like {{"text": "Hi"}}.', line)
