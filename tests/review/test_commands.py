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
from comity.review import feed, queue, search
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
    for top in ("", "", "Hello\n"):
        Path("a.txt").write_text(f"{top}{RUDE}\n{RUDE}\n")
        run("review", "import", "a.txt", "-m", "fast")
    assert [item.flagged for item in stored(database)] == [True, True, False]


def test_an_exports_messages_are_read_in_runs_by_their_dates(run, database):
    rows = ["3,cy,turnip,2025-01-02 10:00:30", "2,cy,a red,2025-01-02 10:00:00"]
    rows += ["4,di,a red,2025-01-02 10:00:00", "5,di,turnip,2025-01-02 11:00:00"]
    Path("a.csv").write_text("\n".join(["id,author,text,date", *rows]))
    Path("policy.toml").write_text('version = 1\nterms.blocked = ["red turnip"]')
    run("review", "import", "a.csv", "-m", "fast", "--policy", "policy.toml")
    flagged = [(item.id, item.run, item.received) for item in stored(database) if item.flagged]
    assert flagged == [("3", ["2"], "2025-01-02T10:00:30Z")]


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
    assert said.startswith("Of the comments that you would remove, the new model catches 100% (")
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


def test_random_decisions_on_abuse_teach_no_label_that_they_imply(run, database):
    insults = [
        f"you {a} {b}" for a in ("stupid", "dumb", "ugly", "fucking") for b in ("idiot", "moron", "loser")
    ]
    texts = [f"{text} {insults[n % 12]}" if n % 3 else text for n, text in enumerate(chat(120))]
    removed = set(random.sample(texts, 60))
    decide_all(run, database, texts, removed.__contains__, sample="1")
    assert "no model was written" in run("review", "learn")


def test_a_word_that_is_always_kept_stops_being_flagged_under_any_label(run, database):
    endings = ["you silly idiot", "you ugly moron", ""]
    texts = [f"{' '.join(random.sample(WORDS, 4))} {endings[n % 3]}" for n in range(150)]
    decide_all(run, database, texts, lambda text: "moron" in text, sample="1")
    run("review", "learn")
    probes = [f"good game {ending}" for ending in endings]
    assert "insult" in comity.load("fast").score(probes[0]).labels
    learned = comity.load(models.known(database)[1].source)
    assert [result.flagged for result in learned.stream(probes)] == [False, True, False]


def test_a_label_that_a_moderator_adds_is_learned_from_the_decisions_after_it(run, database):
    Path("chat.txt").write_text("\n".join(text.replace("turnip", "buy cheap coins") for text in chat(100)))
    run("review", "import", "chat.txt", "-m", "fast", "--review-sample", "1")
    models.start_with(database, "fast")
    for name in ("Insult", "<b>"):
        with pytest.raises(InputError, match="label"):
            fitting.add_label(database, name)
    earlier, *later = stored(database)
    queue.decide(database, earlier.id, Moderator("ana"), "keep")
    assert fitting.add_label(database, "spam") == fitting.add_label(database, "Spam") == ["spam"]
    for item in later:
        spam = "coins" in item.text
        queue.decide(database, item.id, Moderator("ana"), "remove" if spam else "keep", {"spam": spam})
    exported = csv.DictReader(io.StringIO(run("feedback", "export")))
    assert [row["spam"] for row in exported][:4] == ["", "0", "0", "1"]
    assert run("review", "learn").startswith("The label 'spam' catches 100% of such comments")
    results = comity.load(models.known(database)[1].source).stream(
        ["we went to buy cheap coins", "good game"]
    )
    assert [result.labels for result in results] == [("spam",), ()]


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


def test_an_appeal(run, database):
    Path("a.csv").write_text(f"id,author,text\n1,cy,{RUDE}\n2,di,{RUDE}\x1b[2J\n")
    run("review", "import", "a.csv", "-m", "fast")
    assert run("review", "search") == "Nothing was found.\n"
    queue.decide(database, "1", Moderator("ana"), "remove", None)
    assert run("review", "search").startswith("1: removed by ana")
    assert json.loads(run("review", "search", "idiot", "--author", "di", "--json"))["id"] == "2"
    assert "\\x1b[2J\nThere are more" in run("review", "search", "idiot", "--limit", "1")
    assert run("review", "decide", "1", "keep").startswith("1: kept by")
    assert [each.decision for each in feed.after(database, 0, 5)] == ["remove", "undo", "keep"]
    assert "may need help" in run("review", "move", "2", "support")


def test_erase_and_expire(run, database):
    Path("a.csv").write_text(f"author,text\ncy,{RUDE}\ndi,{RUDE}\n")
    run("review", "import", "a.csv", "-m", "fast")
    assert run("review", "erase", "cy") == "Texts erased: 1.\n"
    assert run("review", "expire", "--days", "1") == "Texts erased: 0.\n"
    assert run("review", "expire", "--days", "0") == "Texts erased: 1.\n"
