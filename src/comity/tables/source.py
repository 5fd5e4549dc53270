"""An input as bytes or lines, whether it is a file or a pipe, gzipped or not."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import IO, Any

from comity.errors import InputError
from comity.tables.errors import RowError
from comity.tables.formats import Format, format_of
from comity.tables.options import ReadOptions

MAX_LINE_CHARACTERS = 16_000_000
"""Room for the longest comment, even with every character written as a six-character JSON escape."""

_BUFFER_BYTES = 1 << 16


class Source:
    """Reads `file` without closing it. Any temporary copy lasts as long as `cleanup`."""

    def __init__(self, file: IO[bytes], name: str, options: ReadOptions, cleanup: ExitStack) -> None:
        self.name = name
        self.options = options
        self._encoding = _text_encoding(options.encoding)
        self._cleanup = cleanup
        self._file = file
        self._size = 0
        if file.seekable() and file.tell() == 0:
            self._size = file.seek(0, io.SEEK_END)
            file.seek(0)
        self._open()

    def format(self) -> Format:
        """Go by the extension, and where that says nothing, by the first bytes."""
        if self.options.format:
            return self.options.format
        start = self._stream.peek()
        if start.startswith(b"PK\x03\x04"):
            raise InputError(
                f"{self.name} is a workbook or a zip archive. Save it as CSV UTF-8, or unzip it."
            )
        if named := format_of(self.name):
            return named
        if start.startswith(b"PAR1"):
            return Format.PARQUET
        text = "".join(start[:1024].decode(self._encoding, "ignore").split())
        return Format.JSONL if text.startswith(("{", "[{")) else Format.CSV

    def lines(self, newline: str = "") -> Iterator[str]:
        """Yield each line with its line end. `newline` is what ends a line, as for `open`."""
        return chain.from_iterable(self._blocks(newline))

    def _blocks(self, newline: str) -> Iterator[list[str]]:
        """Split a block of lines at a time: reading them one by one would take as long as scoring them."""
        count = size = 0
        unfinished: list[str] = []
        try:
            for text in codecs.iterdecode(
                iter(partial(self._stream.read, _BUFFER_BYTES), b""), self._encoding
            ):
                # A carriage return at the very end may be half of a CRLF.
                end = 1 + max(text.rfind("\n"), -1 if newline else text.rfind("\r", 0, -1))
                if size + (end or len(text)) > MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{self.name}, line {count + 1}: the line is over the limit of "
                        f"{MAX_LINE_CHARACTERS:,} characters. Split it into parts."
                    )
                if end:
                    lines = io.StringIO("".join(unfinished) + text[:end], newline).readlines()
                    count, size, unfinished = count + len(lines), 0, []
                    yield lines
                unfinished.append(text[end:])
                size += len(text) - end
            yield io.StringIO("".join(unfinished), newline).readlines()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                count += error.object.count(b"\n", 0, error.start)
            raise RowError(
                f"{self.name}, line {count + 1}: this is not {self._encoding.removesuffix('-sig').upper()} "
                "text. Save the file as UTF-8, or name its encoding with --encoding. "
                "Windows programs often write cp1252 or utf-16.",
                "encoding",
                ["cp1252", "utf-16"],
            ) from error

    def seekable(self) -> IO[bytes]:
        """Return the content as a plain file, copying a pipe or a gzip stream to disk. Call it first."""
        if self._gzipped or not self._size:
            copy = self._cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._stream, copy)
            self._file, self._size = copy, copy.tell()
            self.rewind()
        return self._file

    def rewind(self) -> None:
        """Start again. This needs an earlier call of `seekable`."""
        self._file.seek(0)
        self._open()

    def is_same_file(self, other: str | os.PathLike[str] | IO[bytes]) -> bool:
        """Whether `other` is this very file on disk, under any name."""
        try:
            own = os.fstat(self._file.fileno())
            theirs = os.stat(other if isinstance(other, str | os.PathLike) else other.fileno())  # noqa: PTH116
        except OSError:
            return False
        return stat.S_ISREG(own.st_mode) and os.path.samestat(own, theirs)

    def share_read(self) -> float | None:
        """How much of the input has been read, from 0 to 1, where its size is known."""
        return self._file.tell() / self._size if self._size else None

    def _open(self) -> None:
        self._stream = io.BufferedReader(_Borrowed(self._file, self.name), _BUFFER_BYTES)
        self._gzipped = self._stream.peek().startswith(b"\x1f\x8b")
        if self._gzipped:
            unpacked = gzip.GzipFile(fileobj=self._stream, mode="rb")
            self._stream = io.BufferedReader(_Borrowed(unpacked, self.name), _BUFFER_BYTES)


class _Borrowed(io.RawIOBase):
    """A view of a stream that leaves it open, and words gzip's errors for the user."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, name: str) -> None:
        self._file = file
        self._name = name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(
                f"{self._name} is a gzip file that is cut short or damaged ({error}). Get a whole copy."
            ) from error
        buffer[: len(data)] = data
        return len(data)


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise InputError(f"{name!r} is not a text encoding. Try utf-8, cp1252 or utf-16.") from None
    name = codecs.lookup(name).name
    return "utf-8-sig" if name == "utf-8" else name
