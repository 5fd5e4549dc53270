"""Writing a file so that it is either whole or absent."""

import errno
import hashlib
import io
import os
import re
import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

_NAME_CHARACTERS = 40
_PARTIAL = re.compile(r"(\..+)\.[0-9a-f]{12}\.partial")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the name `path` only if the block succeeds.

    Until then an earlier file of that name is untouched. Its permissions carry over, and a symbolic
    link to it stays a link.
    """
    if is_special(path):
        # A pipe or a device must not be renamed over, and a folder fails here, before any work.
        with io.BufferedWriter(_NamedFile(str(path), "wb", path)) as stream:
            yield stream
        return
    partial = hidden_beside(path, f".{secrets.token_hex(6)}.partial")
    try:
        with io.BufferedWriter(_NamedFile(str(partial), "xb", path)) as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            with naming_full_disk(path):
                os.fsync(file.fileno())
        partial.replace(os.path.realpath(path))
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        if partial.exists():
            partial.unlink()


@contextmanager
def temporary_file() -> Iterator[IO[bytes]]:
    """Yield a file with no name, whose errors name the folder that it fills."""
    with tempfile.TemporaryFile(buffering=0) as raw:
        named = _NamedFile(os.dup(raw.fileno()), "r+b", tempfile.gettempdir())
    with io.BufferedRandom(named) as file:
        yield file


def is_special(path: Path) -> bool:
    return path.exists() and not path.is_file()


def hidden_beside(path: Path, suffix: str = "") -> Path:
    """A hidden name that belongs to `path` alone, and is short enough for any file system."""
    target = Path(os.path.realpath(path))
    name = target.name
    if len(name) > _NAME_CHARACTERS:
        name = f"{name[:_NAME_CHARACTERS]}~{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}"
    return target.with_name(f".{name}{suffix}")


def find_partials(paths: Iterable[Path]) -> dict[Path, list[Path]]:
    """List what `replacing` has begun of each file, in a process that is still at work or was killed."""
    owners = {hidden_beside(path): path for path in paths}
    found = defaultdict(list)
    for folder in {name.parent for name in owners}:
        with suppress(OSError):  # The folder may not be there yet, and writing to it reports any other fault.
            for file in folder.iterdir():
                if (match := _PARTIAL.fullmatch(file.name)) and (owner := owners.get(folder / match[1])):
                    found[owner].append(file)
    return dict(found)


@contextmanager
def naming_full_disk(place: str | Path) -> Iterator[None]:
    """Say where there was no room, which the error of a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM and error.filename is None:
            error.filename = os.fspath(place)
        raise


class _NamedFile(io.FileIO):
    """Several files may be written in one block, so each names itself in its own errors."""

    def __init__(self, file: str | int, mode: str, shown_as: str | Path) -> None:
        super().__init__(file, mode)
        self._shown_as = shown_as

    def write(self, data: Any) -> int:
        with naming_full_disk(self._shown_as):
            return super().write(data)
