"""Erasing texts, by age or by author. Ids, verdicts and decisions stay, and with them the counts and feed."""

import sqlite3
import time
from pathlib import Path

from comity.review import store

_DAY = 86_400
_ROWS_AT_A_TIME = 2_000  # Few enough that the server's writes do not wait long.
_FORGET = """text = NULL, url = NULL, reply_to = NULL, reply_to_author = NULL,
    status = CASE status WHEN 'open' THEN 'expired' ELSE status END"""


def expire(path: Path, days: float, *, suggestions: bool = False) -> int:
    """Erase the texts of comments older than `days`, and if asked, such suggested scores. Return how many."""
    before, erased = max(0, time.time() - days * _DAY), 0
    old = "SELECT number FROM item WHERE text IS NOT NULL AND received <= ? LIMIT ?"
    while True:
        with store.writing(path) as db:
            count = db.execute(
                f"UPDATE item SET {_FORGET} WHERE number IN ({old})", (before, _ROWS_AT_A_TIME)
            )
            erased += count.rowcount
        if count.rowcount < _ROWS_AT_A_TIME:
            break
    if suggestions:
        with store.writing(path) as db:
            erased += _delete_suggestions(db, "received <= ?", store.timestamp(before))
    if erased:
        store.empty_log(path)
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
        db.execute(f"UPDATE item SET {_FORGET}, author = NULL WHERE author = ?", (author,))
        db.execute("DELETE FROM author WHERE name = ?", (author,))
    store.empty_log(path)
    return int(erased)


def _delete_suggestions(db: sqlite3.Connection, condition: str, value: str) -> int:
    db.execute(
        f"DELETE FROM score WHERE suggestion IN (SELECT id FROM suggestion WHERE {condition})", (value,)
    )
    return db.execute(f"DELETE FROM suggestion WHERE {condition}", (value,)).rowcount
