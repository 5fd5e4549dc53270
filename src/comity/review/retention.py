"""Erasing texts, by age or by author. Ids, verdicts and decisions stay, and with them the counts and feed."""

import sqlite3
import time
from pathlib import Path

from comity.review import store

_DAY = 86_400
_ROWS_AT_A_TIME = 2_000  # Few enough that the server's writes do not wait long.
_FORGET = """text = NULL, run_text = NULL, words = NULL, url = NULL, reply_to = NULL, reply_to_author = NULL,
    status = CASE status WHEN 'open' THEN 'expired' ELSE status END"""


def expire(path: Path, days: float, *, suggestions: bool = False) -> int:
    """Erase the texts of comments older than `days`, and if asked, such suggested scores. Return how many.

    A flood goes whole, with its oldest comment.
    """
    before, erased = max(0, time.time() - days * _DAY), 0
    old = "SELECT coalesce(copy_of, number) FROM item WHERE text IS NOT NULL AND received <= ?1 LIMIT ?2"
    forget = f"UPDATE item SET {_FORGET} WHERE number IN ({old}) OR copy_of IN ({old})"
    while True:
        with store.writing(path) as db:
            count = _noted(db, db.execute(forget, (before, _ROWS_AT_A_TIME)).rowcount)
        if not count:
            break
        erased += count
    if suggestions:
        with store.writing(path) as db:
            erased += _noted(db, _delete_suggestions(db, "received <= ?", store.timestamp(before)))
    _scrub(path)
    return erased


def erase_author(path: Path, author: str) -> int:
    """Erase an author's name, record and texts, also where others quote them. Return how many texts."""
    theirs = "(SELECT text FROM item WHERE author = ?1 AND text IS NOT NULL)"
    with store.writing(path) as db:
        [(erased,)] = db.execute(f"SELECT count(*) FROM {theirs}", (author,))
        erased += _delete_suggestions(db, f"text IN {theirs}", author)
        erased += db.execute(
            f"""UPDATE item SET reply_to = NULL, reply_to_author = NULL
            WHERE text IS NOT NULL AND author IS NOT ?1 AND (reply_to_author = ?1 OR reply_to IN {theirs})""",
            (author,),
        ).rowcount
        named = db.execute(f"UPDATE item SET {_FORGET}, author = NULL WHERE author = ?", (author,)).rowcount
        db.execute("DELETE FROM author WHERE name = ?", (author,))
        _noted(db, erased + named)
    _scrub(path)
    return int(erased)


def _delete_suggestions(db: sqlite3.Connection, condition: str, value: str) -> int:
    db.execute(
        f"DELETE FROM score WHERE suggestion IN (SELECT id FROM suggestion WHERE {condition})", (value,)
    )
    return db.execute(f"DELETE FROM suggestion WHERE {condition}", (value,)).rowcount


def _noted(db: sqlite3.Connection, erased: int) -> int:
    """Count what is to be scrubbed in the transaction that erased it, so that a crash only delays that."""
    if erased:
        store.set_setting(db, "erased", store.setting(db, "erased", 0) + erased)
    return erased


def _scrub(path: Path) -> None:
    with store.writing(path) as db:
        erased, scrubbed = store.setting(db, "erased", 0), store.setting(db, "scrubbed", 0)
    if scrubbed < erased:
        store.scrub(path)
        with store.writing(path) as db:
            store.set_setting(db, "scrubbed", erased)
