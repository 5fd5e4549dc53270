"""Opening the database, in its current format.

Each piece of work has a connection and a transaction of its own, so threads and processes can share the file.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from comity.errors import ComityError, InputError
from comity.review.words import search_words

FORMAT = 3
_APPLICATION_ID = int.from_bytes(b"cmty")
_MIGRATIONS = Path(__file__).with_name("migrations")
LOCK_SECONDS = 30


class StoreError(ComityError):
    """The database cannot be read or written. `cause` says why without naming the file."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"The feedback file {path} cannot be used: {cause}.")
        self.cause = cause


class NotFoundError(InputError):
    """No comment has that id, or no model that number."""


class ConflictError(InputError):
    """What was asked for does not fit what has happened since, such as another moderator's decision."""


def check(path: Path) -> None:
    """Fail now for a file that could never be written, and create none."""
    if not path.parent.is_dir():
        raise StoreError(path, "its folder does not exist")
    if path.exists():
        with _connected(path) as db:
            _format_of(db, path)


def prepare(path: Path) -> None:
    """Create or migrate the file, and turn on the write-ahead log, with which readers never block a write."""
    with writing(path, create=True):
        pass
    with _connected(path) as db:
        db.execute("PRAGMA journal_mode = WAL")


@contextmanager
def kept_open(path: Path) -> Iterator[None]:
    """Keep SQLite from folding the log into the file, as it does whenever the last connection closes."""
    with _connected(path) as db:
        _format_of(db, path)
        yield


@contextmanager
def writing(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a transaction. All of it is on the disk when the block ends, or none if the block raises."""
    with _connected(path, create) as db:
        db.execute("PRAGMA synchronous = EXTRA")
        db.execute("PRAGMA secure_delete = ON")
        db.execute("BEGIN IMMEDIATE")
        _migrate(db, _format_of(db, path))
        yield db
        db.execute("COMMIT")


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield the database as it is now. The file is not changed, and writers do not wait for the block."""
    with _connected(path) as db:
        format = _format_of(db, path)
        if format == FORMAT and db.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
            db.execute("BEGIN")
            yield db
            return
        with closing(sqlite3.connect("", isolation_level=None)) as copy:
            copy.row_factory = sqlite3.Row
            db.backup(copy)
            _migrate(copy, _format_of(copy, path))
            yield copy


def scrub(path: Path) -> None:
    """Remove every trace of what was erased from the file and its log. This rewrites the whole file.

    The search index keeps erased words until it is merged, and SQLite leaves old copies of rows in the unused
    parts of its pages, even with `secure_delete`.
    """
    with writing(path) as db:
        db.execute("INSERT INTO search (search) VALUES ('optimize')")
    with _connected(path) as db:
        db.execute("VACUUM")
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()["busy"]:
            raise StoreError(path, "a long read keeps erased texts in its log. Try again")


def setting(db: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM setting WHERE name = ?", (name,)).fetchone()
    return default if row is None else row["value"]


def set_setting(db: sqlite3.Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO setting VALUES (?, ?)", (name, value))


def timestamp(seconds: float) -> str:
    """Spell a stored time as RFC 3339 does, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@contextmanager
def _connected(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    try:
        if not path.exists():
            if not create:
                raise StoreError(
                    path, "it does not exist. `comity serve` creates it, in the folder it runs in"
                )
            path.touch(0o600)
    except OSError as error:
        raise StoreError(path, str(error.strerror).lower()) from error
    try:
        with closing(sqlite3.connect(path, LOCK_SECONDS, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            yield db
    except sqlite3.Error as error:
        raise StoreError(path, str(error)) from error


def _format_of(db: sqlite3.Connection, path: Path) -> int:
    """Return 0 for an empty database, and raise for one that is not ours to read."""
    [(application, format, tables)] = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    )
    if application != _APPLICATION_ID and tables:
        raise StoreError(path, "it is another program's database")
    if format > FORMAT:
        raise StoreError(path, f"its format ({format}) is newer than this version reads. Upgrade Comity")
    return int(format) if tables else 0


def _migrate(db: sqlite3.Connection, format: int) -> None:
    db.create_function("search_words", 1, lambda text: text and search_words(text))
    for step in range(format + 1, FORMAT + 1):
        # One statement at a time, since `executescript` would commit the caller's transaction.
        statement = ""
        for line in (_MIGRATIONS / f"{step}.sql").read_text(encoding="utf-8").splitlines(keepends=True):
            statement += line
            if sqlite3.complete_statement(statement):
                db.execute(statement)
                statement = ""
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {step}")
