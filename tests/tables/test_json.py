"""JSON documents, in the shapes that chat exports have."""

import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from comity import InputError
from comity.tables import source
from comity.tables.errors import OptionError
from comity.tables.formats import Format
from comity.tables.options import ReadOptions
from comity.tables.reader import read_table
from comity.tables.table import CHUNK_ROWS

RUDE, KIND = "you idiot", "thanks a lot"
ROWS = [{"id": 1, "text": RUDE}, {"id": 2, "text": KIND}]
EXPORTS = {
    "array": ROWS,
    "discord": {
        "guild": {"name": "A"},
        "messages": [{"content": text, "author": {"name": "Bo"}, "embeds": []} for text in (RUDE, KIND)],
        "messageCount": 2,
    },
    "telegram": {
        "name": "A",
        "messages": [{"text": ["you ", {"type": "bold", "text": "idiot"}]}, {"text": KIND}],
    },
    "telegram account": {
        "chats": {"list": [{"messages": ROWS[:1]}, {"messages": []}, {"messages": ROWS[1:]}]}
    },
    "twitch": {
        "video": {"title": "A", "chapters": [{"description": "B"}]},
        "comments": [{"message": {"body": text, "fragments": [{"text": text}]}} for text in (RUDE, KIND)],
        "embeddedData": None,
    },
    "youtube": {"title": "A", "description": "B", "formats": [{"url": "C"}], "comments": ROWS},
    "replies": {"data": [{"text": text, "comments": []} for text in (RUDE, KIND)]},
}


@pytest.mark.parametrize("name", ["in.json", None])
@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_export_is_read_with_no_option(scored, spotter, export, indent, name):
    rows = map(
        json.loads, scored(json.dumps(export, indent=indent), name, output_format=Format.JSONL).splitlines()
    )
    assert [row["flagged"] for row in rows] == [True, False]
    assert spotter.seen == [RUDE, KIND]


@pytest.mark.parametrize(
    ("export", "chats"),
    [
        (
            {"chats": {"list": [{"name": "A", "id": 7, "messages": ROWS}, {"name": None, "messages": ROWS}]}},
            [(1, "7", "A"), (2, None, None)],
        ),
        ({"guild": {"id": "1"}, "channel": {"id": "2", "name": "B"}, "messages": ROWS}, [(1, "2", "B")]),
    ],
)
def test_rows_know_their_chat(export, chats):
    with source.open_source(io.BytesIO(json.dumps(export).encode()), ReadOptions(), "in.json") as opened:
        assert [rows.chat for rows in read_table(opened) if rows.texts] == chats


def test_a_post_on_one_line_is_read_for_its_comments(scored, spotter):
    scored(json.dumps({"body": "A post", "comments": ROWS}), "in.json")
    assert spotter.seen == [RUDE, KIND]


def test_an_export_is_written_back_whole(scored):
    export = EXPORTS["discord"]
    scores = [{"toxic": 0.75, "flagged": True}, {"toxic": 0, "flagged": False}]
    messages = [row | new for row, new in zip(export["messages"], scores, strict=True)]
    assert json.loads(scored(json.dumps(export, indent=2), "in.json")) == export | {"messages": messages}


def test_a_filter_leaves_each_array_sound(scored):
    out = scored(json.dumps(EXPORTS["telegram account"]), "in.json", only="clean", unchanged=True)
    assert json.loads(out) == {
        "chats": {"list": [{"messages": []}, {"messages": []}, {"messages": ROWS[1:]}]}
    }


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('"\\[]{},: é\n\ud83d'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(VALUES, min_size=2, max_size=5), st.sampled_from([None, 1]), st.sampled_from([1, 5, 1 << 16]))
def test_a_document_comes_back_as_it_was_written(scored, monkeypatch, values, indent, block):
    monkeypatch.setattr(source, "_BLOCK_BYTES", block)
    rows = [{"text": "a", "more": value} for value in values[2:]]
    content = json.dumps({"a": values[0], "comments": rows, "z": values[1]}, indent=indent) + "\n"
    assert scored(content, "in.json", unchanged=True) == content


def test_a_long_array_is_read_a_chunk_at_a_time(score_bytes):
    rows = [{"text": "idiot" if number < CHUNK_ROWS else str(number)} for number in range(2 * CHUNK_ROWS + 1)]
    content = json.dumps({"emotes": ["x" * 1000] * 5000, "messages": rows, "badges": ["y" * 1000] * 5000})
    out = json.loads(score_bytes(content, "in.json", only="clean", unchanged=True).data)
    assert out == json.loads(content) | {"messages": rows[CHUNK_ROWS:]}


@pytest.mark.parametrize("name", ["c4.json.gz", "RC_2005-12.gz"])
@pytest.mark.parametrize("count", [1, 2])
def test_lines_are_recognised_under_any_name(score_bytes, name, count):
    lines = "".join(json.dumps(row | {"comments": []}) + "\n" for row in ROWS[:count])
    result = score_bytes(gzip.compress(lines.encode()), name)
    assert (result.summary.format, len(result.data.splitlines())) == (Format.JSONL, count)


def test_an_array_is_recognised_under_the_name_of_lines(scored):
    assert [row["flagged"] for row in json.loads(scored(json.dumps(ROWS), "in.jsonl"))] == [True, False]


def test_other_formats_are_written_as_an_array(scored):
    assert json.loads(scored("text\nidiot\n", output_format=Format.JSON)) == [
        {"text": "idiot", "toxic": 0.75, "flagged": True}
    ]
    assert json.loads(scored('{"text": "a"}\n', "in.jsonl", output_format=Format.JSON, only="flagged")) == []


def test_a_table_shows_the_comment_as_text(scored_rows):
    header, first, _ = scored_rows(json.dumps(EXPORTS["twitch"]), "in.json", output_format=Format.CSV)
    assert (header[:2], first[1]) == (["message", "message.body"], RUDE)
    assert scored_rows(json.dumps(EXPORTS["telegram"]), "in.json", output_format=Format.CSV)[1][0] == RUDE


def test_a_nested_field_is_offered_and_can_be_masked(scored, scored_rows):
    content = '{"doc": {"n": 1.10, "text": "an idiot"}}\n{"doc": null}\n'
    with pytest.raises(OptionError) as caught:
        scored(content, "in.jsonl")
    assert caught.value.choices == ("doc.n", "doc.text")
    options = {"text_column": "doc.text", "mask": True}
    assert scored(content, "in.jsonl", **options).startswith(
        '{"doc": {"n": 1.10, "text": "an *****"}, "toxic"'
    )
    assert "idiot" not in str(scored_rows(content, "in.jsonl", output_format=Format.CSV, **options))


def test_a_number_is_a_comment(scored, spotter):
    assert scored('{"by": "Bob Smith", "text": 42}\n{"text": 1.50}\n{"text": true}', "in.jsonl").startswith(
        '{"by": "Bob Smith", "text": 42, "toxic"'
    )
    assert spotter.seen == ["42", "1.50", "true"]


@pytest.mark.parametrize("output", [None, Format.CSV])
@pytest.mark.parametrize("name", ["in.json", "in.jsonl"])
def test_bad_rows_are_set_aside_once(score_bytes, spotter, name, output):
    rows = [b'{"text": "a"}', b"5", b'{"text": "caf\xe9"}', b'{"text": {"a": 1}}', b'{"text": "b"}']
    rows.insert(4, b'{"text": "%s"}' % (b"x" * 2_000_001))
    content = b"[%s]" % b",".join(rows) if name == "in.json" else b"\n".join(rows)
    result = score_bytes(content, name, skip_bad_rows=True, output_format=output)
    assert spotter.seen == ["a", "b"]
    assert sorted(row["row" if name == "in.json" else "line"] for row in result.rejects) == [2, 3, 4, 5]


def test_lines_are_still_lines_when_the_first_is_broken(score_bytes, spotter):
    result = score_bytes('{"text": "cut\n{"text": "a"}\n', "in.json", skip_bad_rows=True)
    assert (spotter.seen, result.rejects[0]["content"]) == (["a"], '{"text": "cut\n')


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('[\n{"text": "a"},\n{"text": "b', "line 3, after row 1: Unterminated string"),
        ('{"messages": [{"text": "a"}]', "cut short"),
        ('[{"text": "a"} {"text": "b"}]', "Expecting ','"),
        ('[{"text": "a"}]\n[{"text": "b"}]', "More follows"),
        ('{\n"name": "A"\n}', "no array of comments"),
        ("[" * 100_000, "nested too deeply"),
        ('{\n"a":' * 100_000, "nested too deeply"),
        ('[{"text": "' + "a" * 21_000_000, "over the limit"),
        ('[{"text": "a"}]'.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_document_is_reported(scored, content, message):
    with pytest.raises(InputError, match=message):
        scored(content, "in.json", skip_bad_rows=True)
