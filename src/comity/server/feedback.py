"""Suggested scores, kept in SQLite. This is the only place where the server stores a comment."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from comity.errors import ComityError

SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"cmty")
_SCHEMA = (
    """CREATE TABLE suggestion (
        id INTEGER PRIMARY KEY,
        received TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        text TEXT NOT NULL,
        community_id TEXT,
        client_token TEXT
    )""",
    """CREATE TABLE score (
        suggestion INTEGER NOT NULL REFERENCES suggestion ON DELETE CASCADE,
        label TEXT NOT NULL,
        value REAL NOT NULL,
        span_start INTEGER,  -- In code points. Both are null for the whole text.
        span_end INTEGER
    )""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
_LOCK_SECONDS = 10


class FeedbackError(ComityError):
    """The feedback file cannot be read or written. `cause` says why without naming the file."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"The feedback file {path} cannot be used: {cause}.")
        self.cause = cause


class SuggestedScore(NamedTuple):
    label: str
    value: float
    span_start: int | None = None
    span_end: int | None = None


class Suggestion(NamedTuple):
    text: str
    scores: Sequence[SuggestedScore]
    community_id: str | None = None
    client_token: str | None = None
    language: str | None = None


def check(path: Path) -> None:
    """Fail now for a file that could never be written, and create none."""
    if not path.parent.is_dir():
        raise FeedbackError(path, "its folder does not exist")
    if path.exists():
        with _opened(path) as db:
            _has_schema(db, path)


def add(path: Path, suggestions: Sequence[Suggestion]) -> None:
    """Store all of `suggestions` or none. They are on the disk when this returns."""
    with _opened(path, create=True) as db:
        db.execute("PRAGMA synchronous = EXTRA")
        db.execute("BEGIN IMMEDIATE")
        if not _has_schema(db, path):
            for statement in _SCHEMA:
                db.execute(statement)
        for text, scores, community_id, client_token, _ in suggestions:
            row = db.execute(
                "INSERT INTO suggestion (text, community_id, client_token) VALUES (?, ?, ?)",
                (text, community_id, client_token),
            ).lastrowid
            db.executemany("INSERT INTO score VALUES (?, ?, ?, ?, ?)", [(row, *score) for score in scores])
        db.execute("COMMIT")


@contextmanager
def labelled(path: Path) -> Iterator[tuple[list[str], Iterator[tuple[str, dict[str, float]]]]]:
    """Yield the labels in use, and each distinct comment or span with the latest value of its labels."""
    if not path.is_file():
        raise FeedbackError(path, "it does not exist. The server creates it on the first suggestscore call")
    # A temporary copy, so that the server's writes wait for the copying only.
    with _opened(path) as db, closing(sqlite3.connect("")) as copy:
        if not _has_schema(db, path):
            raise FeedbackError(path, "it holds no feedback yet")
        db.backup(copy)
        copy.create_function("span", 3, lambda text, start, end: text[start:end])
        labels = [
            label for (label,) in copy.execute("SELECT label FROM score GROUP BY 1 ORDER BY min(rowid)")
        ]
        rows = copy.execute("""
            SELECT span(text, span_start, span_end), label, value
            FROM score JOIN suggestion ON id = suggestion
            ORDER BY 1, id, span_start IS NULL
        """)
        by_text = groupby(rows, itemgetter(0))
        yield labels, ((text, {label: value for _, label, value in group}) for text, group in by_text)


@contextmanager
def _opened(path: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    try:
        if create and not path.exists():
            path.touch(0o600)
    except OSError as error:
        raise FeedbackError(path, str(error.strerror).lower()) from error
    try:
        with closing(sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)) as db:
            yield db
    except sqlite3.Error as error:
        raise FeedbackError(path, str(error)) from error


def _has_schema(db: sqlite3.Connection, path: Path) -> bool:
    """Return False for an empty database, and raise for one that is not ours to read."""
    [(application, version, tables)] = db.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    )
    if application != _APPLICATION_ID and tables:
        raise FeedbackError(path, "it is another program's database")
    if version > SCHEMA_VERSION:
        raise FeedbackError(path, f"its format ({version}) is newer than this version reads. Upgrade Comity")
    return bool(tables)
