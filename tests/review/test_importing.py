"""Reading an export's ids, authors, dates and replies."""

import json

import pytest

from comity.errors import InputError
from comity.review.intake.importing import Export
from comity.review.store import timestamp


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        export = Export([str(tmp_path / name)], **options)
        return [comment for chunk in export for comment in chunk], export.warnings

    return read


@pytest.mark.parametrize(
    "date",
    [
        "2025-03-14T09:30:00Z",
        "2025-03-14 10:30:00+01:00",
        "2025/03/14 09:30",
        "14/03/2025 09:30",
        "3/14/25 9:30 AM",
        "14.03.2025 09:30",
        "March 14, 2025 9:30",
        "Fri Mar 14 09:30:00 +0000 2025",
        "45730.395833",
        "1741944600",
        "1741944600.0",
        "1741944600000",
    ],
)
def test_dates_are_read_however_they_are_spelled(read, date):
    [comment], warnings = read(f'Date,text\n"{date}",Hello there\n')
    assert (timestamp(comment.time), warnings) == ("2025-03-14T09:30:00Z", [])


def test_the_order_of_day_and_month_is_never_guessed(read):
    def first(content, **options):
        return timestamp(read(content, **options)[0][0].time)[:10]

    content = "date,text\n01/02/2025,Hello there\n"
    with pytest.raises(InputError, match=r"line 2: The date '01/02/2025' .* --day-first"):
        read(content)
    assert first(content, day_first=False) == "2025-01-02"
    assert first(content + "25/02/2025,Good night\n") == "2025-02-01"


@pytest.mark.parametrize("date", ["2 days ago", "12:30", "5", "0001-01-01"])
def test_what_is_no_date_is_said_to_be_none(read, date):
    [comment], [warning] = read(f"date,text\n{date},Hello there\n")
    assert (comment.time, "dates that cannot be read" in warning) == (None, True)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1", ("Hello there", "cy")),
        ("1.0", ("Hello there", "cy")),
        ("99", (None, None)),
        ("Hi all", ("Hi all", None)),
    ],
)
def test_a_reply_may_name_its_parent_by_id(read, cell, expected):
    (reply, _), _ = read(f"id,author,reply_to,text\n2,di,{cell},Go away\n1,cy,,Hello there\n")
    assert (reply.reply_to, reply.reply_to_author) == expected


def test_a_telegram_account_has_ids_by_chat_and_authors_by_id(read):
    def chat(id, name):
        message = {"type": "message", "date": "2025-03-14T10:30:00", "date_unixtime": "1741944600"}
        message |= {"from": "Sam", "from_id": f"user{id}"}
        first, second = {"id": 1, "text": f"Hello {name}"}, {"id": 2, "reply_to_message_id": 1, "text": "Yes"}
        return {
            "name": name,
            "type": "private_group",
            "id": id,
            "messages": [message | first, message | second],
        }

    comments, _ = read(json.dumps({"chats": {"list": [chat(7, "Games"), chat(8, "Help")]}}), "result.json")
    assert [(each.id, each.author, each.channel, each.reply_to) for each in comments] == [
        ("7:1", "user7", "Games", None),
        ("7:2", "user7", "Games", "Hello Games"),
        ("8:1", "user8", "Help", None),
        ("8:2", "user8", "Help", "Hello Help"),
    ]
    assert timestamp(comments[0].time) == "2025-03-14T09:30:00Z"


def test_texts_nested_in_a_row_are_read_and_replies_are_not_its_authors(read):
    forward = {"id": 1, "author": "cy", "content": "", "forwardedMessage": {"content": "Passed on"}}
    thread = {"id": 2, "author": "cy", "content": "Hello there", "replies": [{"content": "Go away"}]}
    comments, _ = read(json.dumps([forward, thread]), "a.json")
    assert [(each.id[:2], each.text, each.author, each.reply_to) for each in comments] == [
        ("1", "Passed on", "cy", None),
        ("2", "Hello there", "cy", None),
        ("2:", "Go away", None, "Hello there"),
    ]
