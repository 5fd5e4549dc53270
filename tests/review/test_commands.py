"""`comity review`, with the bundled model's first stage."""

import csv
import io
import json
import random
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import ComityError, InputError
from comity.review import queue, search, store
from comity.review.learning import feedback, fitting, models
from comity.review.queue import Moderator

RUDE = "You are a stupid idiot."
WORDS = "the map was good and we went to mid lane with our team after this game".split()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random.seed(0)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False).output


@pytest.fixture
def database(tmp_path):
    return tmp_path / "comity-feedback.sqlite"


def stored(database):
    return search.page(database, search.Query("all"), None, 1000)[0]


def test_an_export_is_queued_once(run, database):
    Path("a.csv").write_text(
        f"Comment ID;User;Channel;Link;Message\n007;cy;games;x:1;{RUDE}\n8;di;;;Thanks!\n9;di;;;\n"
    )
    said = run("review", "import", "a.csv", "-m", "fast", "--review-sample", "0")
    assert "text from 'Message', id from 'Comment ID', author from 'User'" in said
    assert "New comments: 2. Queued: 1 flagged, and 0 picked" in said
    assert "Left out 2" in run("review", "import", "a.csv", "-m", "fast")
    assert [(i.id, i.author, i.channel, i.url, i.text) for i in stored(database)] == [
        ("007", "cy", "games", "x:1", RUDE),
        ("8", "di", None, None, None),
    ]
    assert "New comments: 2" in run("review", "import", "a.csv", "-m", "fast", "--id-prefix", "b-")


def test_rows_with_no_id_get_one_that_stays_the_same(run, database):
    Path("a.txt").write_text(f"{RUDE}\n{RUDE}\n")
    for _ in range(2):
        run("review", "import", "a.txt", "-m", "fast")
    assert len(stored(database)) == 2


@pytest.mark.parametrize(("option", "author"), [((), "cy"), (("--author-column", "author.id"), "81")])
def test_a_zip_of_chat_exports(run, database, option, author):
    message = {"id": 1190000000000000001, "content": RUDE, "author": {"id": "81", "name": "cy"}}
    with zipfile.ZipFile("chat.zip", "w") as archive:
        archive.writestr("general.json", json.dumps({"messages": [message]}))
        archive.writestr("users.json", json.dumps([{"id": "81", "name": "cy"}]))
    run("review", "import", "chat.zip", "-m", "fast", *option)
    assert [(item.id, item.author) for item in stored(database)] == [("1190000000000000001", author)]


def test_a_file_that_cannot_be_read_leaves_no_database(run, database):
    Path("a.csv").write_text(f"id,text\n..,{RUDE}\n")
    with pytest.raises(InputError, match="no column 'who'"):
        run("review", "import", "a.csv", "--author-column", "who")
    with pytest.raises(InputError, match=r"a\.csv, line 2: '\.\.' cannot be an id"):
        run("review", "import", "a.csv")
    assert not database.exists()


def chat(count):
    """Here "turnip" is an insult."""
    for number in range(count):
        yield " ".join([*random.sample(WORDS, 4), *["turnip"] * (number % 3 == 0), str(number)])


def decide_all(run, database, texts, removes, sample="0.5"):
    Path("chat.txt").write_text("\n".join(texts))
    run("review", "import", "chat.txt", "-m", "fast", "--review-sample", sample)
    models.start_with(database, "fast")
    for item in search.page(database, search.Query("open"), None, 1000)[0]:
        queue.decide(database, item.id, Moderator("ana"), "remove" if removes(item.text) else "keep", None)


def test_decisions_teach_a_model_that_is_used_once_it_is_switched_to(run, database):
    decide_all(run, database, chat(240), lambda text: "turnip" in text)
    said = run("review", "learn")
    assert "Before" in said
    assert "After" in said
    original, learned = models.known(database)
    assert (original.source, original.active, learned.active) == ("fast", True, False)
    assert f"comity review switch {learned.number}" in said
    assert [r.flagged for r in comity.load(learned.source).stream(["we went turnip", "we went mid"])] == [
        True,
        False,
    ]

    run("review", "switch", str(learned.number))
    assert run("review", "models").splitlines()[1].endswith("(in use)")
    assert "command line" in models.switches(database)[0].administrator
    models.start_with(database, "fast")
    assert models.active(database).number == learned.number
    models.start_with(database, "balanced")
    assert models.active(database).source == "balanced"

    (Path(learned.source) / "model.json").write_text("{")
    for number in (learned.number, 99):
        with pytest.raises(ComityError):
            run("review", "switch", str(number))
    assert models.active(database).source == "balanced"


@pytest.mark.parametrize("count", [0, 8, 120])
def test_decisions_that_support_no_change_write_nothing(run, database, count):
    texts = ["", *chat(count)]
    removed = {
        text for text in texts if random.random() < 0.5
    }  # Not in the queue's order, which is unseeded.
    decide_all(run, database, texts, removed.__contains__, sample="1")
    assert "no model was written" in run("review", "learn")
    assert not models.folder(database).exists()
    assert len(models.known(database)) == 1


def test_learning_and_the_export_weigh_each_comment_by_its_chance(run, database, monkeypatch):
    decide_all(run, database, [RUDE, *["Thanks!"] * 30], lambda text: text == RUDE, sample="0.25")
    feedback.add(database, [feedback.Suggestion("Suggested", [feedback.SuggestedScore("toxic", 0.5)])])
    expected = {(RUDE, 1, 1), ("Thanks!", 0, 4), ("Suggested", 0.5, 1)}
    exported = csv.DictReader(io.StringIO(run("feedback", "export").rpartition("Wrote")[0]))
    assert {(row["text"], float(row["toxic"]), float(row["weight"])) for row in exported} == expected

    def adapt(model, data, **options):
        assert (
            set(zip(data.texts, data.targets[:, data.labels.index("toxic")], data.weights, strict=True))
            == expected
        )
        raise InputError("Checked.")

    monkeypatch.setattr(fitting.validation, "adapt", adapt)
    assert "Checked." in run("review", "learn")


def test_old_learned_models_are_deleted_but_not_those_to_switch_back_to(database, monkeypatch):
    store.prepare(database)
    monkeypatch.setattr(models.storage, "read", lambda folder: None)
    monkeypatch.setattr(models, "checksum", lambda model: "0")
    for name in "abcdef":
        (models.folder(database) / name).mkdir(parents=True)
        number = models.add_learned(database, name, "ana", {}, "balanced")
        if name == "a":
            models.switch(database, number, "ana")
    assert sorted(each.name for each in models.folder(database).iterdir()) == [*"adef"]
    assert [Path(model.source).name for model in models.known(database)] == ["balanced", *"adef"]


def test_erase_and_expire(run, database):
    Path("a.csv").write_text(f"author,text\ncy,{RUDE}\ndi,{RUDE}\n")
    run("review", "import", "a.csv", "-m", "fast")
    assert run("review", "erase", "cy") == "Texts erased: 1.\n"
    assert run("review", "expire", "--days", "1") == "Texts erased: 0.\n"
    assert run("review", "expire", "--days", "0") == "Texts erased: 1.\n"
