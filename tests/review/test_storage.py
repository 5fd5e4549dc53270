"""Migrating, expiring and erasing."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from comity.review import feed, feedback, items, overview, queue, retention, store
from comity.review.queue import Moderator

FORMAT_1 = Path(__file__).parents[1] / "formats/feedback-1/feedback.sqlite"
ANA = Moderator("ana")
TOXIC = {"toxic": 0.9}


@pytest.fixture
def released(tmp_path):
    return Path(shutil.copy(FORMAT_1, tmp_path))


def rows(path, query):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(query).fetchall()


def on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


def later(monkeypatch, days):
    monkeypatch.setattr(retention, "time", SimpleNamespace(time=lambda: time.time() + days * 86_400))


def test_format_1_migrates_whole(released):
    queries = ("SELECT id, received, text, community_id, client_token FROM suggestion", "SELECT * FROM score")
    before = [rows(released, query) for query in queries]
    store.prepare(released)
    assert rows(released, "PRAGMA user_version") == [(store.FORMAT,)]
    assert [rows(released, query) for query in queries] == before


def test_reading_format_1_leaves_the_file_as_it_was(released):
    with store.reading(released) as db:
        assert len(list(feedback.suggested(db))) == 3
    assert released.read_bytes() == FORMAT_1.read_bytes()


def test_a_write_that_fails_takes_the_migration_back_too(released):
    with pytest.raises(store.StoreError, match="no such table"), store.writing(released) as db:
        db.execute("DELETE FROM absent")
    assert rows(released, "PRAGMA user_version") == [(1,)]
    assert len(rows(released, "SELECT * FROM sqlite_master")) == 2


def test_feedback_expires_only_when_asked(released, monkeypatch):
    later(monkeypatch, 36_500)
    assert retention.expire(released, 1) == 0
    assert retention.expire(released, 1, suggestions=True) == 4
    assert rows(released, "SELECT * FROM score") == []


def test_old_texts_expire_and_their_decisions_stay(database, send, monkeypatch):
    monkeypatch.setattr(retention, "_ROWS_AT_A_TIME", 2)
    with store.kept_open(database):
        for id in "abc":
            send(id, TOXIC, text="a secret", reply_to="a secret too", url="https://a.example/secret")
        decision = queue.decide(database, "a", ANA, "remove", None)
        assert retention.expire(database, 30) == 0
        later(monkeypatch, 31)
        assert retention.expire(database, 30) == 3
        assert b"secret" not in on_disk(database)
    assert [item.status for item in items.page(database, "all", None, 5)[0]] == [
        "removed",
        "expired",
        "expired",
    ]
    assert feed.after(database, 0, 5) == [decision]
    assert queue.take(database, ANA, "moderation").waiting["moderation"] == 0
    assert send("b", TOXIC).duplicate
    assert queue.undo(database, "a", ANA).status == "expired"


def test_an_authors_texts_are_erased_wherever_they_are(database, send):
    with store.kept_open(database):
        send("a", TOXIC, author="Cyrano", text="secret one " * 2000)
        send("b", TOXIC, author="Cyrano", text="secret two")
        send("c", author="Cyrano")
        send("d", TOXIC, author="di", reply_to="secret two")
        send("e", TOXIC, author="di", reply_to="secret three", reply_to_author="Cyrano")
        feedback.add(database, [feedback.Suggestion("secret two", [feedback.SuggestedScore("toxic", 1)])])
        queue.decide(database, "a", ANA, "remove", None)
        assert retention.erase_author(database, "Cyrano") == 5
        assert b"secret" not in on_disk(database)
        assert b"Cyrano" not in on_disk(database)
    assert [item.text for item in items.page(database, "open", None, 5)[0]] == ["Text of d", "Text of e"]
    found = overview.summarise(database)
    assert (found.comments, found.removed, found.authors) == (5, 1, [])
    assert retention.erase_author(database, "nobody") == 0
