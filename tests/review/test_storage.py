"""Migrating, expiring and erasing."""

import io
import json
import random
import re
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from comity.review import feed, overview, queue, retention, search, store
from comity.review.intake import storing
from comity.review.learning import feedback, models
from comity.review.learning.export import export
from comity.review.queue import Moderator
from comity.tables.formats import Format

FORMAT_1 = Path(__file__).parents[1] / "formats/feedback-1/feedback.sqlite"
FORMAT_2 = Path(__file__).parents[1] / "formats/feedback-2"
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


def picked(found, expected):
    """Leave out of `found` the fields that were added since `expected` was written."""
    if isinstance(expected, dict):
        return {name: picked(found[name], each) for name, each in expected.items()}
    if isinstance(expected, list):
        return [picked(*pair) for pair in zip(found, expected, strict=True)]
    return found


@pytest.mark.parametrize("migrated", [False, True])
def test_format_2_opens_whole(tmp_path, migrated):
    path = Path(shutil.copy(FORMAT_2 / "feedback.sqlite", tmp_path))
    if migrated:
        store.prepare(path)
    found = {
        "items": list(map(asdict, search.page(path, search.Query("all"))[0])),
        "feed": list(map(asdict, feed.after(path, 0, 99))),
        "overview": asdict(overview.summarise(path)),
        "models": [asdict(model) | {"source": Path(model.source).name} for model in models.known(path)],
        "switches": list(map(asdict, models.switches(path))),
    }
    expected = json.loads((FORMAT_2 / "contents.json").read_bytes())
    assert picked(found, expected) == expected
    export(path, out := io.BytesIO(), Format.CSV)
    assert out.getvalue() == (FORMAT_2 / "export.csv").read_bytes()
    assert rows(path, "PRAGMA user_version") == [(store.FORMAT if migrated else 2,)]


def test_work_goes_on_in_a_database_of_format_2(tmp_path):
    path = Path(shutil.copy(FORMAT_2 / "feedback.sqlite", tmp_path))
    assert queue.take(path, Moderator("ana", "tab"), "moderation").item.id == "held"
    assert queue.decide(path, "held", ANA, "remove", None).cursor == 9
    assert queue.take(path, Moderator("ana", "tab"), "moderation").skipped == 1
    assert queue.undo(path, "removed", ANA).status == "open"
    for query, ids in [
        (search.Query(words="笨蛋"), ["changed"]),
        (search.Query("removed", author="user-2"), ["held", "changed"]),
    ]:
        assert [item.id for item in search.page(path, query)[0]] == ids
    assert overview.summarise(path).authors[0] == overview.Author("user-2", 3, 3, 0, 2)
    assert rows(path, "SELECT number, base FROM model") == [(1, None), (2, 1)]
    assert rows(path, "PRAGMA integrity_check") == [("ok",)]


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
    assert [item.status for item in search.page(database, search.Query("all"), None, 5)[0]] == [
        "removed",
        "expired",
        "expired",
    ]
    assert feed.after(database, 0, 5) == [decision]
    assert queue.take(database, ANA, "moderation").waiting["moderation"] == 0
    assert send("b", TOXIC).duplicate
    with pytest.raises(store.ConflictError, match="Its decision stands"):
        queue.undo(database, "a", ANA)
    assert queue.decide(database, "a", ANA, "keep", None, replaces=decision.cursor).decision == "keep"


def test_an_authors_texts_are_erased_wherever_they_are(database, send):
    with store.kept_open(database):
        send("a", TOXIC, author="Cyrano", text="secret one " * 2000)
        send("b", TOXIC, author="Cyrano", text="secret two")
        send("c", author="Cyrano")
        send("d", TOXIC, author="di", text="Yes", reply_to="secret two")
        send("e", TOXIC, author="di", text="No", reply_to="secret three", reply_to_author="Cyrano")
        feedback.add(database, [feedback.Suggestion("secret two", [feedback.SuggestedScore("toxic", 1)])])
        queue.decide(database, "a", ANA, "remove", None)
        assert retention.erase_author(database, "Cyrano") == 5
        assert b"secret" not in on_disk(database)
        assert b"Cyrano" not in on_disk(database)
    assert [item.text for item in search.page(database, search.Query("open"), None, 5)[0]] == ["Yes", "No"]
    found = overview.summarise(database)
    assert (found.comments, found.removed, found.authors) == (5, 1, [])
    assert retention.erase_author(database, "nobody") == 0


def test_nothing_of_erased_comments_is_left_in_a_busy_file(database, judged):
    def comment(number):
        gone = "gone" if number % 10 == 0 else "here"
        text = f"{gone}text{number} 笨 " + "word " * random.randrange(60)
        return judged(str(number), TOXIC, text=text, author=f"{gone}name", channel=str(number))

    def traces(word):
        return re.findall(f"{word}|{word.encode().hex()}".encode(), on_disk(database))

    with store.kept_open(database):
        for start in range(0, 3000, 100):
            storing.add(database, list(map(comment, range(start, start + 100))), 0)
        assert retention.erase_author(database, "gonename") == 300
        assert traces("gone") == []
        assert [item.id for item in search.page(database, search.Query(words="heretext11"))[0]] == ["11"]
        assert retention.expire(database, 0) == 2700
        assert traces("heretext") == traces("笨") == []


def test_an_erasure_that_was_cut_short_is_finished_by_the_next(database, send, monkeypatch):
    send("a", TOXIC, author="cy", text="secret")
    with monkeypatch.context() as patch:
        patch.setattr(store, "scrub", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            retention.erase_author(database, "cy")
    assert b"secret" in on_disk(database)
    assert retention.expire(database, 30) == 0
    assert b"secret" not in on_disk(database)
