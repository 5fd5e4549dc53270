"""Reading a pipe that stays open, such as that of `tail -f`, so that each line is answered as it comes."""

import os
import select
import stat
import sys
import time
from typing import IO, Any

# How long to gather lines. The first ones also show the format and the columns.
_FIRST_SECONDS, _SECONDS = 0.3, 0.03


class _Pause(str):
    __slots__ = ()


PAUSE = _Pause()
"""Stands among lines where the writer has paused, so that those before it should be answered now."""


def is_pipe(file: IO[bytes]) -> bool:
    """Whether this is a pipe that can be asked if it has more, as those of Windows cannot."""
    try:
        mode = os.fstat(file.fileno()).st_mode
    except OSError:
        return False
    return sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))


class Pipe:
    def __init__(self, file: Any) -> None:
        self._file = file
        self._seconds = _FIRST_SECONDS
        self.paused = False
        """Whether nothing more had come by the end of the last read."""

    def read(self, size: int) -> bytes:
        """Wait for a whole line, and a moment for more. A busy pipe is thus still scored in large batches."""
        data = bytearray()
        deadline, self.paused = None, False
        while len(data) < size and not self.paused and (block := self._file.read1(size - len(data))):
            data += block
            if deadline is None and (b"\n" in block or len(data) == size):
                deadline, self._seconds = time.monotonic() + self._seconds, _SECONDS
            if deadline is not None:
                self.paused = not select.select([self._file], [], [], max(0, deadline - time.monotonic()))[0]
        return bytes(data)
