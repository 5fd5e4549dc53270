"""Judging comments by their channel's policy: alone, and with their author's last few in the channel."""

import json
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from comity.conversations.runs import MAX_SECONDS, History, Line
from comity.detector import Detector
from comity.results import Result
from comity.review import store
from comity.review.intake.storing import Judged, Submission
from comity.text.language import language_of


def by_policy(detector: Detector, comments: Sequence[Submission]) -> dict[Detector, list[int]]:
    """Return the places of the comments that each channel's detector is to judge."""
    places = defaultdict(list)
    for place, comment in enumerate(comments):
        places[detector.for_channel(comment.channel)].append(place)
    return places


def judge_alone(detector: Detector, model: int, comments: Sequence[Submission]) -> list[Judged]:
    results: dict[int, Result] = {}
    for reader, places in by_policy(detector, comments).items():
        results.update(zip(places, reader.stream(comments[place].text for place in places), strict=True))
    return [
        Judged(each, results[place], language_of(each.text), model) for place, each in enumerate(comments)
    ]


class Runs:
    """Remembers messages for `MAX_SECONDS`. Workers that are given the same `shared` folder share them.

    They are not kept in the queue's database, which never holds the text of an allowed comment.
    """

    def __init__(self, path: Path, shared: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        file = ":memory:" if shared is None else shared / "runs.sqlite"
        self._db = sqlite3.connect(file, store.LOCK_SECONDS, check_same_thread=False)
        self._db.executescript("""
            PRAGMA synchronous = OFF;
            PRAGMA journal_mode = MEMORY;
            PRAGMA secure_delete = ON;
            CREATE TABLE IF NOT EXISTS line (id TEXT UNIQUE, text TEXT, author TEXT, time REAL, stored REAL);
            CREATE INDEX IF NOT EXISTS line_by_author ON line (author);
            CREATE INDEX IF NOT EXISTS line_by_age ON line (stored);
        """)

    def read(self, detector: Detector, judged: Sequence[Judged]) -> list[Judged]:
        """Take comments that were judged alone, and give the verdict of its run to each that ends one."""
        judged, comments = list(judged), [each.comment for each in judged]
        new = dict(self._new_lines(comments))
        for reader, places in by_policy(detector, comments).items():
            lines = {place: new[place] for place in places if place in new}
            history = self._recall(list(lines.values()))
            before = _lines_of(history)
            alone = [judged[place].result for place in lines]
            results = reader.conversation(history).extend(list(lines.values()), alone)
            self._remember(before, _lines_of(history))
            for place, result in zip(lines, results, strict=True):
                if result.run:
                    earlier = list(map(str, result.run[:-1]))
                    judged[place] = judged[place]._replace(
                        result=result, run=earlier, run_text=result.run_text
                    )
        return judged

    def forget_old(self) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM line WHERE stored < ?", (time.time() - MAX_SECONDS,))

    def forget_author(self, author: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM line WHERE json_extract(author, '$[1]') = ?", (author,))

    def _new_lines(self, sent: Sequence[Submission]) -> Iterator[tuple[int, Line]]:
        """A comment that is sent again is no new message."""
        comments = {place: each for place, each in enumerate(sent) if each.author}
        if not comments:
            return
        with store.reading(self._path) as db:
            ids = json.dumps([comment.id for comment in comments.values()])
            known = db.execute("SELECT value FROM json_each(?) CROSS JOIN item ON item.id = value", (ids,))
            seen = {id for (id,) in known}
        for place, comment in comments.items():
            if comment.id not in seen and not comment.edited:
                seen.add(comment.id)
                author = json.dumps([comment.channel or None, comment.author])
                written = time.time() if comment.time is None else comment.time
                yield place, Line(comment.id, comment.text, author, written)

    def _recall(self, lines: Sequence[Line]) -> History:
        """The lines themselves may be there too, from a call that failed before they were stored."""
        query = "SELECT id, text, author, time FROM line WHERE author = ? ORDER BY rowid"
        new = {line.id for line in lines}
        with self._transaction() as db:
            return {
                author: [Line(*row) for row in db.execute(query, (author,)) if row[0] not in new]
                for author in {line.author for line in lines}
            }

    def _remember(self, before: list[Line], after: list[Line]) -> None:
        """Write only what changed, so that lines which another worker has added meanwhile stay."""
        old, now = set(before), time.time()
        with self._transaction() as db:
            db.executemany("DELETE FROM line WHERE id = ?", [(line.id,) for line in old.difference(after)])
            new = [(*line, now) for line in after if line not in old]
            db.executemany("REPLACE INTO line VALUES (?, ?, ?, ?, ?)", new)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise store.StoreError(
                self._path, f"its authors' last messages cannot be kept ({error})"
            ) from error


def _lines_of(history: History) -> list[Line]:
    return [line for lines in history.values() for line in lines]
