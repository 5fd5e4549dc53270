"""Rows with several texts: conversations, and several columns."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.tables.formats import Format
from comity.tables.labelled import read_texts

RUDE, KIND, MASKED = "🙂 you idiot", "thanks a lot", "🙂 you *****"
IMAGE = {"type": "image_url", "image_url": {"url": "a.png"}}
SHAPES = {
    "strings": ("messages", lambda role, text: {"role": role, "content": text}),
    "parts": (
        "messages",
        lambda role, text: {
            "role": role,
            "content": [{"type": "text", "text": part} for part in ("Hi", text)],
        },
    ),
    "sharegpt": (
        "conversations",
        lambda role, text: {"from": {"user": "human", "assistant": "gpt"}[role], "value": text},
    ),
    "authors": ("Messages", lambda role, text: {"author": role, "text": text}),
}


def chats(shape, rude=RUDE):
    name, message = SHAPES[shape]
    pairs = [(KIND, rude), (rude, KIND), (KIND, KIND)]
    rows = [{name: [message("user", asked), message("assistant", reply)]} for asked, reply in pairs]
    return [*rows, {name: []}, {name: None}]


def stored(rows, format, schema=None):
    if format is Format.PARQUET:
        file = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(rows, schema), file)
        return file.getvalue()
    return json.dumps(rows, indent=1) if format is Format.JSON else "\n".join(map(json.dumps, rows))


@pytest.fixture(params=[Format.JSONL, Format.JSON, Format.PARQUET])
def through(request, score_bytes):
    def run(rows, format=request.param, **options):
        data = score_bytes(stored(rows, format), f"in.{format}", output_format=format, **options).data
        if format is Format.PARQUET:
            return pq.read_table(io.BytesIO(data)).to_pylist()
        return json.loads(data) if format is Format.JSON else list(map(json.loads, data.splitlines()))

    return run


@pytest.mark.parametrize("shape", SHAPES)
def test_a_conversation_scores_as_its_worst_message(through, shape):
    rows, name = through(chats(shape)), SHAPES[shape][0]
    assert [(row["toxic"], row["flagged"]) for row in rows] == [(0.75, True)] * 2 + [(0, False)] * 3
    assert [row["worst_field"] for row in rows] == [f"{name}[1]", f"{name}[0]", f"{name}[0]", None, None]
    assert through(chats(shape), only="clean", unchanged=True) == chats(shape)[2:]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_role_limits_what_is_read_and_masked(through, shape):
    rows, name = through(chats(shape), roles=("Assistant",), mask=True), SHAPES[shape][0]
    assert [row["flagged"] for row in rows[:3]] == [True, False, False]
    assert [row[name] for row in rows] == [row[name] for row in chats(shape, MASKED)[:1] + chats(shape)[1:]]


def test_each_flagged_message_is_explained(through):
    messages = [{"role": "user", "content": text} for text in ("idiot", KIND, RUDE)]
    [row] = through([{"messages": messages}], explain=True, flagged_share=True)
    assert [(span["field"], span["start"]) for span in row["spans"]] == [
        ("messages[0]", 0),
        ("messages[2]", 6),
    ]
    assert row["flagged_share"] == pytest.approx(10 / len("idiot" + KIND + RUDE), abs=1e-6)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (
            chats("strings"),
            {"roles": ("asistant",)},
            "No message has the role 'asistant'.*'assistant', 'user'",
        ),
        ([{"text": RUDE}], {"roles": ("user",)}, "no column of messages for --role"),
        (chats("strings"), {"text_column": "messages", "more_columns": ("chosen",)}, "no column 'chosen'"),
        (
            [{"messages": [{"role": "user", "says": RUDE}]}],
            {},
            "(line|row) 1: 'messages' is not a list of mess",
        ),
    ],
)
def test_a_mistake_does_not_pass_every_row_as_clean(through, rows, options, message):
    with pytest.raises(InputError, match=message):
        through(rows, **options)


def test_several_columns_are_read_and_masked(through):
    def rows(rude):
        pairs = [(rude, KIND), (None, rude), (KIND, KIND)]
        return [
            {"prompt": prompt, "chosen": [{"role": "assistant", "content": text}]} for prompt, text in pairs
        ]

    scored = through(rows(RUDE), text_column="prompt", more_columns=("chosen",), mask=True)
    assert [(row["flagged"], row["worst_field"]) for row in scored] == [
        (True, "prompt"),
        (True, "chosen[0]"),
        (False, "prompt"),
    ]
    assert [{key: row[key] for key in ("prompt", "chosen")} for row in scored] == rows(MASKED)


def test_several_columns_of_csv_are_read_and_masked(scored_rows):
    content = f"a,b,c\n{KIND},{RUDE},{RUDE}\n"
    expected = [KIND, RUDE, MASKED, "0.750000", "true"]
    assert scored_rows(content, text_column="a", more_columns=("c",), mask=True)[1] == [*expected, "c"]
    assert (
        scored_rows(content, header=False, text_column="1", more_columns=("3",), mask=True)[2][:5] == expected
    )


def test_a_system_prompt_and_a_comment_beside_the_messages_are_read(through):
    quiet = {"system": KIND, "text": KIND, "comments": 3, "messages": [{"role": "user", "content": KIND}]}
    rows = through([quiet | {"system": RUDE}, quiet | {"text": RUDE}])
    assert [row["worst_field"] for row in rows] == ["system", "text"]


def test_parts_that_are_not_text_are_reported(score_bytes):
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    rows = [{"messages": [{"role": "user", "content": [IMAGE]}, call]}, *chats("strings")[:1]]
    result = score_bytes(stored(rows, Format.JSONL), "in.jsonl")
    assert [json.loads(line)["unread_parts"] for line in result.data.splitlines()] == [
        "image_url, tool_calls",
        None,
    ]
    assert result.summary.unread == 1


def test_masking_leaves_the_rest_of_the_line_as_it_was(scored):
    line = r'{"n": 1.10,"messages" : [ {"content":"\u00e9", "w": [ ]},{"content": "%s", "role": "a"} ]'
    assert scored(line % "idiot" + "}", "in.jsonl", mask=True).startswith(line % "*****")


MESSAGE = pa.struct({"role": pa.string(), "content": pa.large_string(), "at": pa.timestamp("ns")})


@pytest.mark.parametrize(
    "type",
    [pa.large_list(MESSAGE), pa.list_(MESSAGE, 2), pa.list_(pa.map_(pa.string(), pa.string()))],
    ids=str,
)
def test_masking_keeps_parquets_types(score_bytes, type):
    def table(rude):
        return pq.read_table(io.BytesIO(stored(chats("strings", rude)[:3], Format.PARQUET, schema)))

    schema = pa.schema({"messages": type})
    content = stored(chats("strings")[:3], Format.PARQUET, schema)
    data = score_bytes(content, "in.parquet", output_format=Format.PARQUET, mask=True).data
    assert pq.read_table(io.BytesIO(data))["messages"] == table(MASKED)["messages"]


def test_messages_that_a_table_holds_as_json_text_are_read(scored, scored_rows):
    table = scored(
        stored(chats("strings"), Format.JSONL), "in.jsonl", output_format=Format.CSV, prefix="old_"
    )
    header, first, second, *_ = scored_rows(table, mask=True, roles=("assistant",))
    assert [row[header.index("flagged")] for row in (first, second)] == ["true", "false"]
    assert json.loads(first[0]) == chats("strings", MASKED)[0]["messages"]
    assert second[0] == list(csv.reader(io.StringIO(table)))[2][0]


def test_bad_conversations_are_set_aside(score_bytes):
    good = chats("strings")[0]
    bad = [{"messages": [5.5, None]}, {"messages": {"a": 1}}, {"messages": [{"text": "a" * 2_000_001}]}]
    result = score_bytes(stored([good, *bad, good], Format.JSONL), "in.jsonl", skip_bad_rows=True)
    assert (result.summary.flagged, result.summary.rows) == (2, 2)
    assert sorted(row["line"] for row in result.rejects) == [2, 3, 4]


def test_a_late_row_of_another_shape_does_not_pass_as_clean(scored):
    rows = [{"messages": ["a" * 1_100_000]}] * 2 + chats("sharegpt")
    with pytest.raises(InputError, match="line 3: this row has 'conversations' where others have 'messages'"):
        scored(stored(rows, Format.JSONL), "in.jsonl")


def test_one_of_several_columns_under_another_spelling_does_not_pass_as_clean(scored):
    rows = [{"prompt": KIND, "chosen": KIND}, {"prompt": KIND}, {"prompt": KIND, "Chosen": RUDE}]
    with pytest.raises(InputError, match="line 3: this row has 'Chosen' where others have 'chosen'"):
        scored(stored(rows, Format.JSONL), "in.jsonl", text_column="prompt", more_columns=("chosen",))


def test_a_command_that_needs_one_text_in_a_row_says_so(tmp_path):
    (tmp_path / "in.jsonl").write_text(stored(chats("strings"), Format.JSONL))
    with pytest.raises(InputError, match="holds lists of messages"):
        read_texts(tmp_path / "in.jsonl")
