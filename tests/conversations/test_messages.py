import copy

import pyarrow as pa
import pytest

import comity
from comity.conversations.messages import MAX_DEPTH, read_messages, role_of, with_text

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}


def text(words, kind="text"):
    return {"type": kind, "text": words}


SHAPES = [
    ({"role": "user", "content": "one"}, ("user", "one", ())),
    ({"from": "human", "value": "one", "weight": 0}, ("human", "one", ())),
    ({"author": 0, "text": "one"}, ("0", "one", ())),
    ({"role": "user", "content": ""}, ("user", "", ())),
    ({"role": "user", "content": [text("one"), IMAGE, text("two")]}, ("user", "one\ntwo", ("image_url",))),
    ({"role": "user", "content": [text("one", "input_text"), text("")]}, ("user", "one", ())),
    ({"role": "assistant", "content": None, "tool_calls": [CALL]}, ("assistant", "", ("tool_calls",))),
    ({"role": "assistant", "content": None, "refusal": "no", "tool_calls": []}, ("assistant", "no", ())),
    (
        {"role": "user", "content": [{"type": "tool_result", "content": [text("one"), {"type": "image"}]}]},
        ("user", "one", ("image",)),
    ),
    (
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "one"}, {"type": "tool_use"}]},
        ("assistant", "one", ("tool_use",)),
    ),
    ({"role": "model", "parts": [{"text": "one"}, {"inline_data": {}}]}, ("model", "one", ("inline_data",))),
    (
        {"role": "user", "content": [text("", "image"), text("one", "video")]},
        ("user", "one", ("image", "video")),
    ),
    ({"role": "user", "content": "one", "value": 0.5}, ("user", "one", ())),
    ({"type": "function_call", "arguments": "{}"}, ("function_call", "", ("function_call",))),
]


@pytest.mark.parametrize(("message", "expected"), SHAPES)
def test_each_shape_is_read_and_rewritten_in_place(message, expected):
    original = copy.deepcopy(message)
    [read] = read_messages([message])
    assert read[:3] == expected
    assert with_text(message, read.text) == original
    assert read_messages([with_text(message, read.text.upper())]) == [read._replace(text=read.text.upper())]
    assert message == original


def test_parquet_gives_each_part_the_fields_of_the_others():
    column = pa.array([[{"role": "user", "content": [text("one"), IMAGE], "name": None}]])
    for messages in (column.to_pylist()[0], column.to_pandas()[0]):
        assert read_messages(messages) == [("user", "one", ("image_url",), None)]


def test_an_sdk_object_is_a_message():
    from openai.types.chat import ChatCompletionMessage

    assert read_messages([ChatCompletionMessage(role="assistant", content="one")])[0][:3] == (
        "assistant",
        "one",
        (),
    )


def nested(depth):
    return {"content": [nested(depth - 1)] if depth else "one"}


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ("hello", "a list of messages"),
        ({"role": "user", "content": "hi"}, "a list of messages"),
        (["hello"], "index 0 holds str"),
        ([{"text": "a"}, {"role": "user", "contents": "hi"}], "index 1 has no text"),
        ([{"role": "user", "content": 5}], "index 0 holds int"),
        ([nested(MAX_DEPTH + 1)], "over the limit"),
    ],
)
def test_what_is_no_message_is_refused(messages, cause):
    with pytest.raises(comity.InputError, match=cause):
        read_messages(messages)


def test_roles_have_one_spelling():
    assert [role_of(name) for name in ("Human", "gpt", "System")] == ["user", "assistant", "system"]


def test_each_message_gets_its_own_score_and_names_what_was_not_read():
    detector = comity.load("fast")
    rude, image = detector.score_messages(
        [{"from": "gpt", "value": "You absolute idiot."}, {"role": "user", "content": [IMAGE]}]
    )
    assert isinstance(rude, comity.Result)
    assert (rude.scores, rude.unread) == (detector.score("You absolute idiot.").scores, ())
    assert image.unread == ("image_url",)
