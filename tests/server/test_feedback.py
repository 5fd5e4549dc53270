import csv
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from typer.testing import CliRunner

from comity.cli import app
from comity.errors import InputError
from comity.model.labels import STANDARD
from comity.review import store
from comity.review.learning import feedback
from comity.tables.labelled import read_labelled

SUGGEST = "/v1alpha1/comments:suggestscore"


def suggest(client, text, scores, **fields):
    scores = {
        name: s if isinstance(s, dict) else {"summaryScore": {"value": s}} for name, s in scores.items()
    }
    return client.post(SUGGEST, json={"comment": {"text": text}, "attributeScores": scores} | fields)


def export(feedback_db, *arguments):
    arguments = ["feedback", "export", "--feedback-db", str(feedback_db), *map(str, arguments)]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_as_coral_calls_and_only_the_suggestion_is_stored(serve, feedback_db):
    client = serve()
    client.post(
        "/v1alpha1/comments:analyze",
        json={"comment": {"text": "private"}, "requestedAttributes": {"TOXICITY": {}}, "doNotStore": False},
    )
    assert not feedback_db.exists()
    response = suggest(
        client,
        "Go away'); DROP TABLE score; --",
        {"TOXICITY": 1},
        context={"entries": [{"text": json.dumps({"url": "private"})}]},
        languages=["en"],
        communityId="Coral:https://example.org",
        clientToken="comment:1",
    )
    assert response.json() == {
        "clientToken": "comment:1",
        "detectedLanguages": ["en"],
        "requestedLanguages": ["en"],
    }
    assert export(feedback_db) == 'text,toxic\n"Go away\'); DROP TABLE score; --",1\n'
    assert b"private" not in feedback_db.read_bytes()
    assert feedback_db.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("extension", ["csv", "tsv", "jsonl", "parquet"])
def test_training_reads_the_export(serve, feedback_db, tmp_path, extension):
    client = serve()
    suggest(client, 'A "first"\nline', {"TOXICITY": 1, "INSULT": 0.75})
    suggest(client, 'A "first"\nline', {"TOXICITY@6": {"summary_score": {}}})
    suggest(
        client,
        "Hi 🙂. Zero wits.",
        {"INSULT": {"spanScores": [{"begin": 7, "end": 17, "score": {"value": 1}}]}},
    )
    export(feedback_db, "-o", tmp_path / f"out.{extension}")
    data = read_labelled(tmp_path / f"out.{extension}", known=STANDARD)
    assert (data.texts, data.labels) == (['A "first"\nline', "Zero wits."], ("toxic", "insult"))
    np.testing.assert_array_equal(data.targets, [[0, 0.75], [np.nan, 1]])


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("@bob you fool", "@bob you fool"),
        ("=1+1", "'=1+1"),
        ("-1 from me", "'-1 from me"),
        ("+1", "'+1"),
        ("@SUM(1)", "'@SUM(1)"),
        ("'tis true", "'tis true"),
    ],
)
def test_an_exported_comment_is_no_formula_and_reaches_training_as_it_was(feedback_db, tmp_path, text, cell):
    feedback.add(feedback_db, [feedback.Suggestion(text, [feedback.SuggestedScore("toxic", 0)])])
    assert export(feedback_db) == f"text,toxic\n{cell},0\n"
    for extension in ("csv", "tsv", "jsonl", "xlsx"):
        export(feedback_db, "-o", tmp_path / f"out.{extension}")
        assert read_labelled(tmp_path / f"out.{extension}").texts == [text]


def test_the_export_does_not_overwrite_the_database(tmp_path):
    feedback.add(
        database := tmp_path / "db.csv", [feedback.Suggestion("Hi", [feedback.SuggestedScore("toxic", 0)])]
    )
    (tmp_path / "link.csv").symlink_to(database)
    before = database.read_bytes()
    for name in ("db.csv", "link.csv"):
        with pytest.raises(InputError, match="would overwrite the database"):
            export(database, "-o", tmp_path / name)
    assert database.read_bytes() == before


def test_feedback_keeps_its_language(serve, altered, feedback_db):
    client = serve(altered(languages=("en", "es")))
    suggest(client, "Muchas gracias por la respuesta, ahora todo funciona bien.", {"TOXICITY": 0})
    suggest(client, "Tonto", {"TOXICITY": 1}, languages=["es-MX"])
    assert [line.rpartition(",")[2] for line in export(feedback_db).splitlines()] == ["language", "es", "es"]


def test_malformed_suggestions_store_nothing(serve, feedback_db):
    client = serve()
    score = {"value": 1}
    for text, scores in [
        ("", {"TOXICITY": 1}),
        ("Hi", {}),
        ("Hi", {"SPAM": 1}),
        ("Hi", {"TOXICITY": 1.5}),
        ("Hi", {"INSULT": 1, "TOXICITY": {}}),
        ("Hi", {"TOXICITY": {"summaryScore": {"value": 1, "type": "RAW"}}}),
        ("Hi", {"TOXICITY": {"spanScores": [{"score": score}]}}),
        ("Hi", {"TOXICITY": {"spanScores": [{"begin": 0, "end": 2}]}}),
        ("Hi", {"TOXICITY": {"spanScores": [{"begin": 0, "end": 3, "score": score}]}}),
        ("🙂", {"TOXICITY": {"spanScores": [{"begin": 0, "end": 1, "score": score}]}}),
        ("Ευχαριστώ πολύ για την απάντηση, τώρα όλα λειτουργούν σωστά.", {"TOXICITY": 0}),
    ]:
        assert suggest(client, text, scores).json()["error"]["status"] == "INVALID_ARGUMENT"
    assert not feedback_db.exists()


def test_a_full_disk_is_reported_and_loses_nothing(serve, feedback_db, monkeypatch):
    client, connect = serve(), sqlite3.connect
    suggest(client, "Before", {"TOXICITY": 0})

    def connect_without_room(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_without_room)
        response = suggest(client, "Too much. " * 2000, {"TOXICITY": 0})
    assert response.status_code == 507
    assert response.json()["error"]["message"] == "The suggestion was not stored: database or disk is full."
    suggest(client, "Later", {"TOXICITY": 1})
    assert export(feedback_db) == "text,toxic\nBefore,0\nLater,1\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [(f"user_version = {store.FORMAT + 1}", "newer"), ("application_id = 5", "another program")],
)
def test_a_database_that_is_not_ours_is_left_alone(feedback_db, change, cause):
    feedback.add(feedback_db, [])
    with closing(sqlite3.connect(feedback_db)) as db:
        db.execute(f"PRAGMA {change}")
    before = feedback_db.read_bytes()
    for use in (store.check, export, lambda path: feedback.add(path, [])):
        with pytest.raises(store.StoreError, match=cause):
            use(feedback_db)
    assert feedback_db.read_bytes() == before


def test_a_missing_or_damaged_file_leaves_an_earlier_export(feedback_db, tmp_path):
    (out := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(store.StoreError, match="does not exist"):
        export(feedback_db, "-o", out)
    feedback_db.write_text("not SQLite " * 20)
    with pytest.raises(store.StoreError, match="not a database"):
        export(feedback_db, "-o", out)
    assert out.read_text() == "earlier"


def test_a_suggestion_keeps_the_language_that_was_named_or_else_detected(serve, altered, feedback_db):
    client = serve(altered(languages=("en", "es", "pt", "hi", "hi-Latn")))
    suggest(client, "Muchas gracias por la respuesta, pero creo que necesita más fuentes.", {"TOXICITY": 0})
    suggest(client, "Obrigado", {"TOXICITY": 0}, languages=["pt_BR"])
    suggest(client, "Shukriya", {"TOXICITY": 0}, languages=["hi-latn"])
    rows = csv.DictReader(export(feedback_db).splitlines())
    assert [row["language"] for row in rows] == ["es", "pt", "hi-Latn"]
