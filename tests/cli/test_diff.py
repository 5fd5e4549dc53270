import json
import tracemalloc

import pytest
from typer.testing import CliRunner

import comity
from comity.cli import app
from comity.errors import InputError
from comity.tables import table

GAINED, LOST = "Thanks for the grobble.", "You absolute idiot."
SPANISH = "Muchas gracias por el grobble que nos has enviado esta mañana."
SAME = "Thanks for your help."


@pytest.fixture
def diff(tmp_path):
    """The new policy blocks one harmless word and allows one insult."""
    policy = tmp_path / "new.toml"
    policy.write_text('version = 1\nterms.blocked = ["grobble"]\nterms.allowed = ["absolute idiot"]\n')

    def run(content, *options, status=0):
        (data := tmp_path / "data.csv").write_text(content, encoding="utf-8")
        command = ["diff", data, "-m", "fast", "--policy", "none", "--policy", policy, *options]
        result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in options else result.stdout

    return run


def ways(counts):
    return counts["newly_flagged"], counts["no_longer_flagged"]


def test_changes_are_counted_by_direction_label_language_and_group(diff):
    rows = f"{SAME},a,1\n{GAINED},a,0\n{GAINED},b,1\n{SPANISH},b,0\n{LOST},,0\n"
    found = diff(f"text,room,spoiler\n{rows}", "--by", "room", "--json")
    assert (found["rows"], found["changed_share"], found["newly_blocked"]) == (5, 0.8, 3)
    assert (ways(found), ways(found["labels"]["insult"])) == ((3, 1), (0, 1))
    assert {code: ways(each) for code, each in found["languages"].items()} == {"en": (2, 1), "es": (1, 0)}
    assert {name: (g["rows"], *ways(g)) for name, g in found["groups"].items()} == {
        "a": (2, 1, 0),
        "b": (2, 2, 0),
    }
    assert (found["right"], found["old"]["model_id"]) == (None, comity.load("fast").model_id)
    assert {(e["number"], e["text"]) for e in found["examples"]["newly_flagged"]} == {
        (2, GAINED),
        (4, SPANISH),
    }


def test_two_models_differ_as_their_own_verdicts_do(tmp_path, write_rows):
    texts = [f"{a} {b}" for a in ("You are not", "What", "I am") for b in ("an idiot.", "a scrub.", "gay.")]
    data = write_rows(tmp_path / "data.csv", ({"text": text} for text in texts))
    found = json.loads(CliRunner().invoke(app, ["diff", str(data), "-mfast", "-mbalanced", "--json"]).stdout)
    old, new = (comity.load(mode).verdicts(texts).flagged for mode in ("fast", "balanced"))
    assert ways(found) == (sum(new & ~old), sum(old & ~new))
    assert (found["old"]["flagged"], found["new"]["flagged"]) == (sum(old), sum(new))


@pytest.mark.parametrize(
    ("column", "yes", "no", "options"),
    [("toxic", 1, 0, []), ("removed", "yes", "no", []), ("kind", "rude", "fine", ["--clean-class", "fine"])],
)
def test_labels_say_which_changes_are_right_in_parts_of_any_size(diff, monkeypatch, column, yes, no, options):
    rows = [(SAME, no)] * 300 + [(GAINED, yes)] * 70 + [(GAINED, no), (GAINED, ""), (LOST, yes), (LOST, no)]
    content = f"text,{column}\n" + "".join(f"{text},{label}\n" for text, label in rows)
    whole = diff(content, "--json", *options)
    assert (whole["newly_flagged_right"], whole["newly_flagged_wrong"], whole["newly_flagged"]) == (70, 1, 72)
    assert (whole["right"], whole["wrong"], whole["labelled_rows"]) == (71, 2, 373)
    assert [(e["number"], e["right"]) for e in whole["examples"]["no_longer_flagged"]] == [
        (373, False),
        (374, True),
    ]
    monkeypatch.setattr(table, "CHUNK_ROWS", 64)
    assert diff(content, "--json", *options) == whole


@pytest.mark.parametrize(
    ("weight", "options", "status"),
    [
        (1, ["--max-changed", 0.5], 0),
        (1, ["--max-changed", 0.49], 1),
        (1, ["--no-worse"], 0),
        (2, ["--no-worse"], 1),
    ],
)
def test_limits_set_the_exit_status_and_the_json_is_still_printed(diff, weight, options, status):
    content = f"text,toxic,weight\n{SAME},0,2\n{GAINED},1,1\n{LOST},1,{weight}\n"
    assert len(diff(content, "--json", *options, status=status)["failures"]) == status


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (f"text\n{SAME}\n", ["--no-worse"], "no column of labels"),
        (f"text,toxic\n{SAME},\n", ["--no-worse"], "needs labels"),
        (f"text\n{SAME}\n", ["--max-changed", 5], "share from 0 to 1"),
        (f"text\n{SAME}\n", ["-m", "fast", "-m", "fast"], "Give two models"),
        (f"text\n{SAME}\n", ["--labels", "toxic"], "no column 'toxic'"),
        ("text\n", [], "no rows"),
    ],
)
def test_what_cannot_be_checked_does_not_pass(diff, content, options, message):
    with pytest.raises(InputError, match=message):
        diff(content, *options)


def test_comments_and_groups_stay_text_and_the_input_is_kept(diff, tmp_path):
    content, report = f"text,room\n<b>\x1b {GAINED},<i>\x1b\n", tmp_path / "report.html"
    shown = diff(content, "--by", "room", "--report", report)
    page = report.read_text(encoding="utf-8")
    assert "\x1b" not in shown + page
    assert f"&lt;b&gt;\\x1b {GAINED}" in page
    assert ('aria-label="By group"' in page, "<i>" in page) == (True, False)
    with pytest.raises(InputError, match="overwrite the input"):
        diff(content, "--report", tmp_path / "data.csv")


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 500)
    detector = comity.load("fast")
    monkeypatch.setattr("comity.cli.diff.load", lambda *args, **options: detector)
    monkeypatch.setattr("comity.cli.diff.labels_of_model", lambda name: ())

    def peak(rows):
        (data := tmp_path / "data.csv").write_text("text,toxic\n" + f"{SAME},0\n" * rows)
        tracemalloc.start()
        result = CliRunner().invoke(app, ["diff", str(data), "-mfast", "-mfast", "--json"])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert json.loads(result.stdout)["rows"] == rows
        return most

    peak(10)
    assert peak(40_000) < peak(10_000) + 500_000


def test_a_channels_settings_are_used_on_request_and_never_passed_over_in_silence(diff, tmp_path):
    (tmp_path / "new.toml").write_text('version = 1\nchannels.kids.terms.blocked = ["grobble"]\n')
    content = f"text,toxic\n{GAINED},1\n{SAME},0\n"
    plain = diff(content, "--json")
    assert (ways(plain), "channels kids are not used" in plain["notes"][-1]) == ((0, 0), True)
    assert ways(diff(content, "--json", "--channel", "kids")) == (1, 0)
    with pytest.raises(InputError, match="It has kids"):
        diff(content, "--channel", "kid")
    command = ["evaluate", tmp_path / "data.csv", "-mfast", "--policy", tmp_path / "new.toml", "--json"]
    measured = json.loads(CliRunner().invoke(app, [*map(str, command), "--channel", "kids"]).stdout)
    assert measured["models"][0]["toxic_or_clean"]["recall"]["value"] == 1
