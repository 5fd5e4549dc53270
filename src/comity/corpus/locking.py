"""Keeping two jobs from writing the same file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from comity.atomic import hidden_beside, is_special

_WAIT_SECONDS = 0.1


@contextmanager
def locked(outputs: Iterable[Path], when_taken: Callable[[Path], None]) -> Iterator[None]:
    """Hold each output's lock, which ends with the process. Unless `when_taken` raises, wait for it."""
    with ExitStack() as stack:
        # Jobs that take their locks in one order cannot wait for each other.
        for output in sorted(outputs, key=hidden_beside):
            # Where the folder is missing, writing the output says so.
            if not is_special(output) and output.parent.is_dir():
                stack.enter_context(_lock(output, when_taken))
        yield


@contextmanager
def _lock(output: Path, when_taken: Callable[[Path], None]) -> Iterator[None]:
    file = hidden_beside(output, ".lock")
    lock = FileLock(file, _WAIT_SECONDS)
    while not lock.is_locked:
        try:
            lock.acquire()
        except Timeout:
            when_taken(output)
        except OSError as error:
            error.filename = str(output)
            raise
    try:
        yield
    finally:
        with suppress(OSError):  # A job that waits on the removed file notices, and makes a new one.
            file.unlink()
        lock.release()
