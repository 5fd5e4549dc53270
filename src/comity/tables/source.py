"""An input as bytes, text or lines, whether it is a file or a pipe, compressed or not."""

from __future__ import annotations

import codecs
import io
import os
import re
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from comity.atomic import temporary_file
from comity.errors import InputError
from comity.tables.compression import DAMAGE, check_unpacked, codec_of
from comity.tables.errors import OptionError, RowError
from comity.tables.options import ReadOptions
from comity.tables.pipes import PAUSE, Pipe, is_pipe

MAX_LINE_CHARACTERS = 16_000_000
"""Room for the longest comment, even with every character written as a six-character JSON escape."""

_BLOCK_BYTES = 1 << 16
_TRIAL_BYTES = 300_000
_FILLED_LINE = re.compile(rb"^[^\S\n]*\S.*\n", re.MULTILINE)
_ENCODINGS = ("utf-8", "cp1252", "utf-16")

File = str | os.PathLike[str] | IO[bytes]


class BadRow(NamedTuple):
    file: str
    unit: str
    """What `place` counts: "line" or "row"."""
    place: int
    reason: str
    content: str


class Undecodable(str):
    """A line in which each byte that could not be decoded is a lone surrogate."""

    __slots__ = ()


class Oversized(str):
    """The start of a line that is over the limit."""

    __slots__ = ()


def _as_surrogates(error: Any) -> tuple[str, int]:
    """As `surrogateescape`, which refuses the bytes below 128 that a broken UTF-16 character can have."""
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error("comity.surrogates", _as_surrogates)


@contextmanager
def open_source(
    file: File,
    options: ReadOptions,
    name: str | None = None,
    set_aside: Callable[[BadRow], None] | None = None,
    live: bool = False,
) -> Iterator[Source]:
    """Open a path, or borrow an open file. `name` stands for it in messages, and may give its format.

    A row that cannot be read is an error, unless there is a `set_aside` to take it. With `live`, the rows
    of a pipe are handed on whenever its writer pauses.
    """
    with ExitStack() as cleanup:
        if isinstance(file, str | os.PathLike):
            name = name or os.fspath(file)
            file = cleanup.enter_context(Path(file).open("rb"))
        source = Source(file, name or "The input", options, set_aside, cleanup, live)
        try:
            yield source
        except OptionError as error:
            error.sheets = error.sheets or source.sheets
            raise


@contextmanager
def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo | str, name: str) -> Iterator[IO[bytes]]:
    try:
        file = archive.open(member)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(f"{name} is damaged ({error}). Get a whole copy of the zip.") from error
    with file:
        yield cast(IO[bytes], Borrowed(file, name))


class Source:
    """Reads `file` without closing it. Any temporary copy lasts as long as `cleanup`."""

    def __init__(
        self,
        file: IO[bytes],
        name: str,
        options: ReadOptions,
        set_aside: Callable[[BadRow], None] | None,
        cleanup: ExitStack,
        live: bool,
    ) -> None:
        self.name, self.options, self.set_aside, self.cleanup = name, options, set_aside, cleanup
        self._encoding = _text_encoding(options.encoding)
        self._file = file
        self._size = 0
        self.sheets: list[str] = []
        """Those of a workbook, once it is open."""
        self._first_bad_row: RowError | None = None
        if file.seekable() and file.tell() == 0:
            self._size = file.seek(0, io.SEEK_END)
            file.seek(0)
        self._pipe = Pipe(file) if live and is_pipe(file) else None
        self._open()
        if self._codec and self._size:
            # Unpacking alone is quick, so a bomb is refused before millions of its rows are scored.
            while self._packed.count < _TRIAL_BYTES and self._read(1 << 20):
                pass
            file.seek(0)
            self._open()

    @property
    def is_live(self) -> bool:
        return self._pipe is not None

    @property
    def paused(self) -> bool:
        """Whether this is a live pipe whose writer has sent no more than has been read."""
        return self._pipe is not None and self._pipe.paused and self._codec is None

    def peek(self, size: int, lines: int = 1) -> bytes:
        """Return the first bytes of the unpacked content, and leave them to be read.

        At a pause, return fewer, if they have that many `lines`.
        """
        while len(self._ahead) < size:
            if self.paused and len(_FILLED_LINE.findall(self._ahead)) >= lines:
                break
            if not (block := self._read(max(size - len(self._ahead), _BLOCK_BYTES))):
                break
            self._ahead += block
        return self._ahead[:size]

    def peek_text(self, size: int, lines: int = 1) -> str:
        return self.peek(size, lines).decode(self._encoding, "ignore")

    def encoding(self) -> str:
        """The encoding that writes text as this file has it. Call it before reading."""
        unmarked = self._encoding == "utf-8-sig" and self.peek(3) != codecs.BOM_UTF8
        return "utf-8" if unmarked else self._encoding

    def text(self) -> Iterator[str]:
        """Yield the content in blocks, with a lone surrogate for each byte that cannot be decoded."""
        try:
            yield from codecs.iterdecode(self._blocks(), self._encoding, "comity.surrogates")
        except UnicodeError as error:
            raise self.not_text_error() from error

    def lines(self, newline: str = "") -> Iterator[str]:
        """Yield each line with its line end. `newline` is what ends a line, as for `open`.

        Where bad rows are set aside, a line may be `Undecodable` or `Oversized`. Pass it to `reject_text`.
        A live pipe also yields `PAUSE`, which is no line, before it waits for more.
        """
        return chain.from_iterable(self._checked(self._split(newline), newline))

    def reject(
        self, place: int, reason: str, content: str, option: str | None = None, unit: str = "line"
    ) -> None:
        """Set a row aside, or raise the error that says why it cannot be read."""
        choices = _ENCODINGS if option == "encoding" else ()
        error = RowError(f"{self.name}, {unit} {place}: {reason}", option, choices)
        if self.set_aside is None:
            raise error
        self._first_bad_row = self._first_bad_row or error
        self.set_aside(BadRow(self.name, unit, place, reason, content))

    def check_none_set_aside(self) -> None:
        """Call this when no row was read. If all were bad, the fault is the whole file's."""
        if (first := self._first_bad_row) is not None:
            raise OptionError(f"No row could be read. {first}", first.option, first.choices)

    def reject_text(self, place: int, content: str, unit: str = "line") -> None:
        """Reject a row that is `Oversized`, or else undecodable."""
        if isinstance(content, Oversized):
            reason = f"the line is over the limit of {MAX_LINE_CHARACTERS:,} characters. Split it into parts."
            self.reject(place, reason, content)
        else:
            self.reject(place, self._not_text(), content, "encoding", unit)

    def not_text_error(self) -> OptionError:
        """The error for bytes that cannot be decoded and are in no row."""
        return OptionError(f"{self.name}: {self._not_text()}", "encoding", _ENCODINGS)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Let the block read the whole input, and then start again. It sets no row aside."""
        if not self._size:
            self.seekable()
        set_aside, self.set_aside = self.set_aside, self.set_aside and (lambda row: None)
        yield
        self.set_aside = set_aside
        self._file.seek(0)
        self._open()

    def seekable(self) -> IO[bytes]:
        """Return the content as a plain file, copying a pipe or a compressed one to disk."""
        if self._codec or not self._size:
            copy = self.cleanup.enter_context(temporary_file())
            copy.writelines(self._blocks())
            self._file, self._size, self._pipe = copy, copy.tell(), None
            copy.seek(0)
            self._open()
        self.peek(1)  # The caller will move about in the file, and its start must still be at hand.
        return self._file

    def is_same_file(self, other: File) -> bool:
        """Whether `other` is this very file on disk, under any name."""
        try:
            own = os.fstat(self._file.fileno())
            theirs = os.stat(other if isinstance(other, str | os.PathLike) else other.fileno())  # noqa: PTH116
        except OSError:
            return False
        return stat.S_ISREG(own.st_mode) and os.path.samestat(own, theirs)

    def share_read(self) -> float | None:
        """How much of the input has been read, from 0 to 1, where its size is known."""
        return self._packed.count / self._size if self._size else None

    def _open(self) -> None:
        self._packed = Borrowed(self._pipe or self._file, self.name)
        packed = io.BufferedReader(self._packed, 1 << 16)
        self._codec = codec_of(packed.peek())
        self._stream = self._codec.reader(packed) if self._codec else packed
        self._ahead, self._unpacked = b"", 0

    def _read(self, size: int) -> bytes:
        if self._codec is None:
            return bytes(self._stream.read1(size) if self._pipe else self._stream.read(size))
        try:
            block: bytes = self._stream.read(size)
        except DAMAGE as error:
            raise InputError(
                f"{self.name} is compressed with {self._codec.name}, and cannot be unpacked ({error}). "
                "If it is cut short or damaged, get a whole copy."
            ) from error
        self._unpacked += len(block)
        check_unpacked(self.name, self._unpacked, self._packed.count, self.options.max_bytes)
        return block

    def _blocks(self) -> Iterator[bytes]:
        ahead, self._ahead = self._ahead, b""
        for start in range(0, len(ahead), _BLOCK_BYTES):
            yield ahead[start : start + _BLOCK_BYTES]
        while block := self._read(_BLOCK_BYTES):
            yield block

    def _split(self, newline: str) -> Iterator[str]:
        """Yield blocks of whole lines: reading them one by one would take as long as scoring them."""
        line_end = re.compile(newline or r"\r\n|\n|\r(?!\Z)")
        unfinished: list[str] = []
        size = 0
        for text in self.text():
            first = line_end.search(text)
            before, size = size, size + (first.end() if first else len(text))
            if size > MAX_LINE_CHARACTERS:
                if before <= MAX_LINE_CHARACTERS:
                    yield Oversized("".join(unfinished[:2])[:1000])
                if first is None:
                    continue
                unfinished, text = [], text[first.end() :]
            # A carriage return at the very end may be half of a CRLF.
            end = 1 + max(text.rfind("\n"), -1 if newline else text.rfind("\r", 0, -1))
            if first:
                yield "".join([*unfinished, text[:end]])
                unfinished, size = [], len(text) - end
            unfinished.append(text[end:])
            if self.paused:
                yield PAUSE
        if size <= MAX_LINE_CHARACTERS:
            yield "".join(unfinished)

    def _checked(self, blocks: Iterator[str], newline: str) -> Iterator[list[str]]:
        count = 0
        for block in blocks:
            if block is PAUSE:
                yield [PAUSE]
                continue
            lines: list[str] = (
                [block] if isinstance(block, Oversized) else io.StringIO(block, newline).readlines()
            )
            if isinstance(block, Oversized) or not is_decoded(block):
                lines = [
                    line if type(line) is Oversized or is_decoded(line) else Undecodable(line)
                    for line in lines
                ]
                if self.set_aside is None:
                    bad = next(index for index, line in enumerate(lines) if type(line) is not str)
                    self.reject_text(count + bad + 1, lines[bad])
            count += len(lines)
            yield lines

    def _not_text(self) -> str:
        return (
            f"this is not {self._encoding.removesuffix('-sig').upper()} text. Save the file as UTF-8, or "
            "name its encoding with --encoding. Windows programs often write cp1252 or utf-16."
        )


class Borrowed(io.RawIOBase):
    """A view of a file or a zip's member that leaves it open, cannot seek, and counts what it reads."""

    def __init__(self, file: IO[bytes] | Pipe, name: str) -> None:
        self._file, self._name = file, name
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read(len(buffer))
        except DAMAGE as error:
            raise InputError(f"{self._name} is damaged or cannot be read ({error}).") from error
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def is_decoded(text: str) -> bool:
    """Whether `text` has no lone surrogate. Encoding it is quicker than searching it."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def _text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        message = f"{name!r} is not a text encoding. Try utf-8, cp1252 or utf-16."
        raise OptionError(message, "encoding", _ENCODINGS) from None
    name = codecs.lookup(name).name
    return "utf-8-sig" if name == "utf-8" else name
