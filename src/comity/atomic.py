"""Writing a file so that it is either whole or absent."""

import os
import re
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_NAME_CHARACTERS = 40
_PARTIAL = re.compile(r"\.(.+)\.[0-9a-f]{12}\.partial")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that takes the name `path` only if the block succeeds.

    Until then an earlier file of that name is untouched. Its permissions carry over, and a symbolic
    link to it stays a link.
    """
    if path.exists() and not path.is_file():
        # A pipe or a device must not be renamed over, and a folder fails here, before any work.
        with path.open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".{target.name[:_NAME_CHARACTERS]}.{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        if partial.exists():
            partial.unlink()


def remove_partials(paths: Iterable[Path]) -> None:
    """Remove what `replacing` left of these files in a process that was killed."""
    names = defaultdict(set)
    for path in paths:
        names[path.parent].add(path.name[:_NAME_CHARACTERS])
    for folder, wanted in names.items():
        with suppress(OSError):  # The folder may not be there yet, and writing to it reports any other fault.
            for file in folder.iterdir():
                if (match := _PARTIAL.fullmatch(file.name)) and match[1] in wanted:
                    file.unlink()
