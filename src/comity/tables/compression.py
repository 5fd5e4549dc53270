"""Compressed files and zip archives, and the limits on what they may unpack to."""

from __future__ import annotations

import bz2
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import PureWindowsPath
from typing import IO, Any, NamedTuple

from comity.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# With zlib, gzip takes longer than the scoring. ISA-L is five times as quick, but lacks Windows on ARM.
if sys.platform == "win32":
    from gzip import GzipFile
    from zlib import error as gzip_error
else:
    from isal.igzip import IGzipFile as GzipFile
    from isal.isal_zlib import error as gzip_error

MAX_RATIO = 500
"""How many times its own size a file may unpack to, beyond `FREE_BYTES`. Comments reach 5 to 50."""
FREE_BYTES = 64_000_000
MAX_MEMBERS = 200_000
ZIP_STARTS = (b"PK\x03\x04", b"PK\x05\x06")
_BLOCK_BYTES = 1 << 16

DAMAGE: tuple[Any, ...] = (  # Classes of exception, though ISA-L's stub calls its own an instance.
    EOFError,
    OSError,
    gzip_error,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)
"""What reading a damaged stream raises."""

# Reddit's dumps are made with `zstd --long=31`, the largest window there is.
_LONG_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}


class Codec(NamedTuple):
    name: str
    magic: bytes
    """A pattern for the first bytes."""
    reader: Callable[[IO[bytes]], Any]
    writer: Callable[[IO[bytes]], Any]


class _Streams(io.RawIOBase):
    """Unpacks streams that lie end to end, with any zeros between them.

    The standard library's readers end quietly at a later stream that is damaged near its start, and at zeros.
    """

    def __init__(
        self, new: Callable[[], bz2.BZ2Decompressor | lzma.LZMADecompressor], file: IO[bytes]
    ) -> None:
        self._new, self._file = new, file
        self._stream = new()

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = b""
            if self._stream.eof:
                blocks = chain([self._stream.unused_data], iter(partial(self._file.read, _BLOCK_BYTES), b""))
                if not (packed := next(filter(None, (block.lstrip(b"\0") for block in blocks)), b"")):
                    return 0
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._file.read(_BLOCK_BYTES)):
                raise EOFError("the file ends inside a stream")
            data = self._stream.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)


# Output is compressed at the quickest levels: the defaults take several times as long as the scoring.
CODECS = {
    ".gz": Codec(
        "gzip", rb"\x1f\x8b", partial(GzipFile, "", "rb", 1), lambda out: GzipFile("", "wb", 1, out, mtime=0)
    ),
    ".zst": Codec(
        "zstd",
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        lambda file: zstd.ZstdFile(file, options=_LONG_WINDOW),
        lambda out: zstd.ZstdFile(out, "wb", options={zstd.CompressionParameter.checksum_flag: 1}),
    ),
    ".bz2": Codec(
        "bzip2",
        rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
        partial(_Streams, bz2.BZ2Decompressor),
        partial(bz2.BZ2File, mode="wb"),
    ),
    ".xz": Codec(
        "xz",
        rb"\xfd7zXZ\x00",
        partial(_Streams, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)),
        partial(lzma.LZMAFile, mode="wb", preset=0),
    ),
}
CODECS[".zstd"] = CODECS[".zst"]


def codec_of(start: bytes) -> Codec | None:
    """The codec of a file that begins with these bytes."""
    return next((codec for codec in CODECS.values() if re.match(codec.magic, start)), None)


def split_suffix(name: str) -> tuple[str, str]:
    """Part a name from the extension of its compression, which is "" if it has none."""
    stem, dot, extension = name.rpartition(".")
    return (stem, dot + extension) if (dot + extension).lower() in CODECS else (name, "")


def check_unpacked(name: str, unpacked: int, packed: int, max_bytes: int | None) -> None:
    if unpacked > FREE_BYTES + MAX_RATIO * packed:
        raise InputError(
            f"{name} is over the limit for compressed files: it unpacks to more than {MAX_RATIO} times its "
            "size. If you trust it, unpack it yourself and score the result."
        )
    if max_bytes is not None and unpacked > max_bytes:
        raise InputError(
            f"{name} is over the limit of {max_bytes:,} bytes once unpacked. "
            "Score it by itself with `comity score`."
        )


def open_zip(file: str | IO[bytes], name: str, max_bytes: int | None) -> zipfile.ZipFile:
    """Open an archive whose members are within the limits, and have names that stay inside a folder."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(
            f"{name} is a zip or a workbook that is cut short or damaged ({error}). Get a whole copy."
        ) from error
    members = archive.infolist()
    if len(members) > MAX_MEMBERS:
        raise InputError(
            f"{name} is over the limit of {MAX_MEMBERS:,} files. Unzip it, and score the folder."
        )
    # `zipfile` reads no more than the size that a member declares. Members can overlap, so their packed sizes
    # may add up to more than the archive's.
    packed = min(sum(member.compress_size for member in members), archive.start_dir)
    check_unpacked(name, sum(member.file_size for member in members), packed, max_bytes)
    for member in members:
        path = PureWindowsPath(member.filename)  # It knows both kinds of slash, and drives.
        if not member.is_dir() and (path.anchor or ".." in path.parts):
            raise InputError(f"{name} holds {member.filename!r}, a name that leads outside the archive.")
        if member.flag_bits & 1:
            raise InputError(f"{name} needs a password. Unzip it, and score the folder.")
        # `zipfile` unpacks a block of the other methods whole, however large it gets.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{name} is not compressed with Deflate. Unzip it, and score the folder.")
    return archive
