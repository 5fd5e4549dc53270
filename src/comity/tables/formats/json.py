"""A JSON document: an array of objects, or an export that holds such arrays, read a row at a time.

Python's decoder parses every value, and this module only steps over the brackets and commas around the rows.
A streaming parser such as ijson gives values but not their text, so it could not write an export back as it
came, with its numbers' digits and its lone surrogates.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import pyarrow as pa

from comity.errors import InputError
from comity.tables.columns import text_candidates
from comity.tables.errors import NoCommentsError
from comity.tables.formats import Format, format_of
from comity.tables.source import MAX_LINE_CHARACTERS, Source, is_decoded
from comity.tables.table import CHUNK_CHARACTERS, Chat, encodable

_HOLDERS = ("messages", "comments")
"""The keys of the arrays of rows, at any depth."""
_TOP_HOLDERS = (*_HOLDERS, "data", "items", "orderedItems", "records", "results", "rows")
_SPACE = re.compile(r"[ \t\r\n]*")
_ARRAY_OF_STRINGS = re.compile(r'\[\s*"')
_MAX_DEPTH = 100
_MAX_CHARACTERS_BEFORE_ROWS = 64_000_000


class Integer(str):
    """A number as it was written, so that no digit of it is lost."""

    __slots__ = ()


class Real(str):
    __slots__ = ()


# NaN is not JSON, but Python writes it for a missing value.
decode = json.JSONDecoder(
    parse_int=Integer, parse_float=Real, parse_constant=lambda word: None if word == "NaN" else Real(word)
).raw_decode


class Chunk(NamedTuple):
    """Objects as they were written and as parsed, and the rest of the document that comes before them."""

    originals: list[str]
    records: list[dict[str, Any]]
    places: list[int]
    before: str = ""
    chat: Chat | None = None


def is_document(source: Source) -> bool:
    """Whether JSON is one document. Otherwise it is JSON Lines, as C4's `.json.gz` files are."""
    start = source.peek_text(1 << 16).lstrip()
    if not start.startswith("{"):
        return start.startswith("[") or not re.search(r"^\{.*\}\s*$", start, re.MULTILINE)
    if not start.partition("\n")[2].strip():
        if source.paused and _is_row(start, source):  # The second line may be long in coming.
            return False
        start = source.peek_text(MAX_LINE_CHARACTERS, lines=2).lstrip()
    first, _, rest = start.partition("\n")
    if rest := rest.lstrip():
        whole_lines = first.rstrip().endswith("}") or not first.rstrip().endswith(("[", ",", ":", "{"))
        return not (rest.startswith("{") and whole_lines)
    return not _is_row(first, source)


def _is_row(line: str, source: Source) -> bool:
    """Whether an object on one line, with no other after it, is a row and not a document of rows."""
    options = source.options
    with suppress(json.JSONDecodeError, RecursionError):
        record, _ = decode(line)
        holders = {key: record[key] for key in _TOP_HOLDERS if type(record.get(key)) is list and record[key]}
        if options.roles or options.text_column in holders:
            return True
        if record.get("kind") == "Listing":
            return False
        # A `.json` file may be a post with its comments. Elsewhere a text or a chatbot's messages make a row.
        if not (holders and (options.format or format_of(source.name)) is Format.JSON):
            first = holders.get("messages", [None])[0]
            has_text = text_candidates([key for key in record if type(record[key]) is str], None)
            if has_text or (type(first) is dict and "role" in first):
                return True
    return "}" in line[-9:] and not re.search(rf'"({"|".join(_TOP_HOLDERS)})"\s*:\s*\[', line)


def parse_document(source: Source, limit: int) -> Iterator[Chunk]:
    """Yield the rows, and after them a chunk that has only the end of the document."""
    return _Document(source, limit).chunks()


class ArrayWriter:
    """Writes rows between the pieces of the document that they came from."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._needs_comma = False

    def write(self, objects: Sequence[str], before: str = "") -> None:
        comma = "," if self._needs_comma and objects and not before else ""
        self._write(before + comma + ",".join(objects))
        self._needs_comma = bool(objects) or (self._needs_comma and not before)


@contextmanager
def write_array(out: IO[bytes]) -> Iterator[Callable[[pa.Array], None]]:
    array = ArrayWriter(lambda text: out.write(text.encode()))
    array.write([], "[")
    yield lambda objects: array.write([f"\n{each}" for each in objects.to_pylist()])
    array.write([], "\n]\n")


class _Document:
    def __init__(self, source: Source, limit: int) -> None:
        self._source, self._limit = source, limit
        self._blocks = source.text()
        self._text = ""
        self._at = 0  # The next character to parse.
        self._taken = 0  # The text before this has been handed on.
        self._lines = 0  # How many have been dropped from the start of the text.
        self._around: list[str] = []  # What has been passed since the last row.
        self._around_size = 0
        self._rows = 0
        self._arrays = 0

    def chunks(self) -> Iterator[Chunk]:
        if not self._next():
            raise NoCommentsError(f"{self._source.name} is empty: it has no rows.")
        yield from self._walk(holds_rows=True, depth=0, names={})
        if self._next():
            raise self._broken("More follows the end of the document")
        if not self._arrays:
            raise self._no_rows()
        yield Chunk([], [], [], self._passed())

    def _walk(self, holds_rows: bool, depth: int, names: dict[str, str]) -> Iterator[Chunk]:
        """Pass one value. If it is an array and `holds_rows`, yield them.

        `names` has the id and the name of the chat that the array is in. An object puts its own there.
        """
        if depth > _MAX_DEPTH:
            raise self._broken("The values are nested too deeply")
        opening = self._next()
        if opening == "[" and holds_rows:
            yield from self._array_of_rows(names)
        elif opening == "[":
            for _ in self._items("]"):
                yield from self._walk(False, depth + 1, {})
        elif opening == "{":
            for _ in self._items("}"):
                if self._next() != '"':
                    raise self._broken("Expecting a key in double quotes")
                key = self._value()
                self._expect(":")
                if key in ("id", "name") and self._next() not in ("[", "{"):
                    if isinstance(value := self._value(), str):
                        names[key] = encodable(value)
                    continue
                holder = key in (_HOLDERS if depth else _TOP_HOLDERS)
                holder |= key == "children" and depth == 1 and holds_rows  # A listing of Reddit's API.
                # Beside Mastodon's posts, its likes and bookmarks are links under the same key.
                if key == "orderedItems" and self._next() == "[":
                    holder &= not _ARRAY_OF_STRINGS.match(self._text, self._at)
                # Telegram names a chat beside its messages, and Discord in an object of its own.
                yield from self._walk(holder, depth + 1, names if holder or key == "channel" else {})
        else:
            self._value()
        if self._at - self._taken > CHUNK_CHARACTERS:
            self._hold_passed()
            if self._rows:
                yield Chunk([], [], [], self._passed())
            elif self._around_size > _MAX_CHARACTERS_BEFORE_ROWS:
                raise self._no_rows()

    def _array_of_rows(self, names: dict[str, str]) -> Iterator[Chunk]:
        self._arrays += 1
        chat = Chat(self._arrays, **names)
        self._at += 1
        chunk, size = Chunk([], [], [], self._passed(), chat), 0
        more = self._next() != "]"
        while more:
            record = self._value()
            original, self._taken = self._text[self._taken : self._at], self._at
            self._rows += 1
            if not is_decoded(original):
                self._source.reject_text(self._rows, original, "row")
            elif type(record) is not dict:
                reason = 'this is not a JSON object, like {"text": "Hi"}.'
                self._source.reject(self._rows, reason, original, unit="row")
            else:
                chunk.originals.append(original)
                chunk.records.append(record)
                chunk.places.append(self._rows)
                size += len(original)
            if len(chunk.places) == self._limit or size > CHUNK_CHARACTERS:
                yield chunk
                chunk, size = Chunk([], [], [], "", chat), 0
            if more := self._next() != "]":
                self._expect(",")
                self._taken = self._at
        self._at += 1
        yield chunk

    def _items(self, closing: str) -> Iterator[None]:
        """Pass an opening bracket, stop before each item, and pass the closing one."""
        self._at += 1
        if self._next() != closing:
            yield
            while self._next() != closing:
                self._expect(",")
                yield
        self._at += 1

    def _next(self) -> str:
        """Pass white space, and return the character after it, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _expect(self, character: str) -> None:
        if self._next() != character:
            raise self._broken(f"Expecting {character!r}" if self._next() else "The file is cut short")
        self._at += 1

    def _value(self) -> Any:
        self._next()
        while True:
            try:
                value, end = decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # A value that runs past the text in hand fails near its end, or inside a string.
                cut = error.pos > len(self._text) - 20 or error.msg.startswith("Unterminated")
                if cut and self._read_more():
                    continue
                self._at = error.pos
                raise self._broken(error.msg.removesuffix(" at").removesuffix(" starting")) from error
            except RecursionError as error:
                raise self._broken("The values are nested too deeply") from error
            # A number at the end of the text may go on.
            if end < len(self._text) - 2 or not self._read_more():
                self._at = end
                return value

    def _read_more(self) -> bool:
        """Drop the text that has been handed on, and at least double the rest."""
        held = len(self._text) - self._taken
        if held > MAX_LINE_CHARACTERS + CHUNK_CHARACTERS:
            raise self._broken(f"A value is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        blocks, size = [], 0
        for block in self._blocks:
            blocks.append(block)
            size += len(block)
            if size > min(held, MAX_LINE_CHARACTERS + CHUNK_CHARACTERS - held):
                break
        if blocks:
            self._lines += self._text.count("\n", 0, self._taken)
            self._text = "".join([self._text[self._taken :], *blocks])
            self._at, self._taken = self._at - self._taken, 0
        return bool(blocks)

    def _hold_passed(self) -> None:
        text, self._taken = self._text[self._taken : self._at], self._at
        if not is_decoded(text):
            raise self._source.not_text_error()
        self._around.append(text)
        self._around_size += len(text)

    def _passed(self) -> str:
        """Take what has been passed since the last row."""
        self._hold_passed()
        text, self._around = "".join(self._around), []
        return text

    def _no_rows(self) -> InputError:
        return NoCommentsError(
            f"{self._source.name} holds no array of comments. "
            "It should be an array of objects, or have one under the key 'messages' or 'comments'."
        )

    def _broken(self, cause: str) -> InputError:
        if not is_decoded(self._text[self._at : self._at + 1]):
            return self._source.not_text_error()
        line = self._lines + self._text.count("\n", 0, self._at) + 1
        after = f", after row {self._rows:,}" if self._rows else ""
        return InputError(f"{self._source.name}, line {line}{after}: {cause}. This is not valid JSON.")
