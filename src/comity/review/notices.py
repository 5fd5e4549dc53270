"""What is wrong with the server now, such as a broken edit of its policy. The overview shows it."""

import sqlite3
from pathlib import Path

from comity.review import store


def put(path: Path, name: str, text: str | None) -> None:
    """Set the notice of this name, or with None, take it down."""
    with store.writing(path) as db:
        db.execute("DELETE FROM notice WHERE name = ?", (name,))
        if text is not None:
            db.execute("INSERT INTO notice VALUES (?, ?)", (name, text))


def current(db: sqlite3.Connection) -> list[str]:
    return [text for (text,) in db.execute("SELECT text FROM notice")]
