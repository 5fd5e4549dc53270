"""Which model each of a server's workers is serving.

A worker holds the lock on a file beside the database. The system frees it however the worker dies.
"""

import secrets
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from comity.review import store


@contextmanager
def enlisted(path: Path) -> Iterator[Callable[[int], None]]:
    """Count as a worker while the block runs. Yield a function that notes the model that it serves."""
    id = secrets.token_hex(8)
    with FileLock(_lock_file(path, id), thread_local=False):
        yield partial(_note, path, id)
    with suppress(store.StoreError):
        forget_dead(path)


def serving(db: sqlite3.Connection, path: Path) -> Counter[int]:
    """Return how many live workers serve each model."""
    return Counter(model for id, model in db.execute("SELECT * FROM worker") if _is_alive(path, id))


def forget_dead(path: Path) -> None:
    with store.writing(path) as db:
        for (id,) in db.execute("SELECT id FROM worker").fetchall():
            if not _is_alive(path, id):
                db.execute("DELETE FROM worker WHERE id = ?", (id,))
                _lock_file(path, id).unlink(missing_ok=True)


def _note(path: Path, id: str, model: int) -> None:
    with store.writing(path) as db:
        db.execute("REPLACE INTO worker VALUES (?, ?)", (id, model))


def _is_alive(path: Path, id: str) -> bool:
    try:
        with FileLock(_lock_file(path, id), blocking=False):
            return False
    except Timeout:
        return True


def _lock_file(path: Path, id: str) -> Path:
    return Path(f"{path.resolve()}-worker-{id}")
