"""The rules of particular platforms' exports."""

import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from comity import InputError
from comity.tables.formats import Format

RUDE, KIND = "you idiot", "thanks a lot"


def youtube(text):
    def comment(text):
        return {"id": "a", "snippet": {"authorDisplayName": "idiot", "textOriginal": text}}

    replies = {"comments": [comment(KIND), comment(text)]}
    return {"snippet": {"topLevelComment": comment(KIND), "totalReplyCount": 2}, "replies": replies}


ROWS = {
    "replies.comments[1].snippet.textOriginal": youtube,
    "forwardedMessage.content": lambda text: {"content": "", "forwardedMessage": {"content": text}},
    "embeds[0].description": lambda text: {"content": KIND, "embeds": [{"description": text}]},
    "replies[0].replies[0].body": lambda text: {"body": KIND, "replies": [{"replies": [{"body": text}]}]},
    "title": lambda text: {"title": text, "selftext": "", "num_comments": 1},
    "selftext": lambda text: {"title": KIND, "selftext": text},
    "object.summary": lambda text: {"type": "Create", "object": {"summary": text, "content": KIND}},
}


@pytest.mark.parametrize("field", ROWS)
@pytest.mark.parametrize("format", [Format.JSON, Format.PARQUET])
def test_every_text_of_a_row_is_scored_and_masked(score_bytes, field, format):
    rows, file = [ROWS[field](KIND), ROWS[field](RUDE)], io.BytesIO()
    if format is Format.PARQUET:
        pq.write_table(pa.Table.from_pylist(rows), file)
    content = file.getvalue() or json.dumps({"items": rows})
    out = score_bytes(content, f"in.{format}", output_format=Format.JSONL, mask=True).data
    kind, rude = map(json.loads, out.splitlines())
    assert not kind["flagged"]
    assert rude == ROWS[field]("you *****") | {"toxic": 0.75, "flagged": True, "worst_field": field}


def test_replies_are_read_when_the_column_is_named_and_when_they_come_late(scored):
    plain = {"snippet": youtube(KIND)["snippet"]}
    content = json.dumps({"items": [plain] * 20_000 + [youtube(RUDE)]})
    column = "snippet.topLevelComment.snippet.textOriginal"
    assert len(json.loads(scored(content, "in.json", text_column=column, only="flagged"))["items"]) == 1


def test_replies_that_are_nested_too_deeply_are_refused(scored):
    with pytest.raises(InputError, match=r"line 1: .* 100 levels"):
        scored('{"text": "a", "replies": [' * 60 + "]}" * 60, "in.jsonl")


def test_reddits_posts_and_comments_are_read_from_one_table(scored_rows):
    rows = scored_rows(f"title,selftext,body\n{KIND},{RUDE},\n,,{RUDE}\n{RUDE},,\n{KIND},{KIND},\n")
    assert [row[-2] for row in rows[1:]] == ["true", "true", "true", "false"]


@pytest.mark.parametrize("post", [{"title": KIND, "selftext": RUDE}, {"body": RUDE, "replies": ""}])
def test_a_listing_of_reddits_api_is_read(score_bytes, post):
    listing = {"kind": "Listing", "data": {"after": None, "children": [{"kind": "t3", "data": post}]}}
    assert score_bytes(json.dumps(listing), "in.json").summary.flagged == 1


def test_mastodons_archive_is_read(score_bytes, spotter):
    posts = [
        {"type": "Announce", "object": "https://example.org/1"},
        {"type": "Create", "object": {"summary": None, "content": f"<p>{RUDE}</p>"}},
    ]
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("outbox.json", json.dumps({"totalItems": 2, "orderedItems": posts}))
        archive.writestr("likes.json", json.dumps({"orderedItems": ["https://example.org/2"]}))
    summary = score_bytes(file.getvalue(), "archive.zip").summary
    assert (spotter.seen, summary.passed_over) == (["", f"<p>{RUDE}</p>"], ["archive.zip/likes.json"])


def in_bytes(text):
    return text.encode().decode("latin-1")


def messenger(*texts):
    messages = [{"sender_name": in_bytes("Zoë"), "timestamp_ms": 1, "content": text} for text in texts]
    return {"participants": [], "messages": messages}


def test_messengers_bytes_are_read_as_utf_8(scored, scored_rows, spotter):
    content = json.dumps(messenger(in_bytes("ты idiot 🙂"), "café"))
    assert scored_rows(content, "in.json", output_format=Format.CSV, mask=True)[1][:3] == [
        "Zoë",
        "1",
        "ты ***** 🙂",
    ]
    assert spotter.seen == ["ты idiot 🙂", "café"]
    assert json.loads(scored(content, "in.json", mask=True))["messages"][0]["content"] == in_bytes(
        "ты ***** 🙂"
    )


def test_only_those_exports_are_read_that_way(scored, spotter):
    scored(json.dumps([{"string_map_data": {"Comment": {"value": in_bytes("é")}}}]), "in.json")
    scored(json.dumps([{"content": in_bytes("é")}]), "in.json")
    assert spotter.seen == ["é", in_bytes("é")]
