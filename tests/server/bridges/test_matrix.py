"""The callbacks of synapse-http-antispam."""

import itertools
import json

import pytest

from comity.review import store
from comity.review.intake import storing

NUMBERS = itertools.count()
THREAT = "I know where you live and I am going to kill you."


def check(client, content, secret="secret", **more):
    event = {"type": "m.room.message", "sender": "@ana:example.org", "room_id": "!a:example.org"}
    event |= {"event_id": f"${next(NUMBERS)}", "content": content} | more
    headers = {"Authorization": f"Bearer {secret}"}
    return client.post("/v1/bridges/matrix/check_event_for_spam", json={"event": event}, headers=headers)


def test_with_no_policy_only_near_certain_threats_are_rejected_and_only_with_act(watch, queued):
    assert check(watch(policy=None, matrix_secret="secret"), {"body": THREAT}).status_code == 200
    client = watch(policy=None, matrix_secret="secret", act=True)
    rejection = check(client, {"body": THREAT})
    assert (rejection.status_code, rejection.json()["errcode"]) == (403, "M_FORBIDDEN")
    for text in ("Good morning!", "You absolute idiot.", "I am going to kill myself tonight."):
        assert check(client, {"body": text}).json() == {}
    assert [item["action"] for item in queued(client)] == ["review", "block", "allow", "review", "review"]


def test_a_repeat_gets_the_same_answer_and_a_run_is_read_together(watch, queued):
    client = watch(matrix_secret="secret", act=True)
    statuses = [
        check(client, {"body": word}, event_id=f"${word}").status_code for word in ("big", "swede") * 2
    ]
    assert statuses == [200, 403, 200, 403]
    assert len(queued(client)) == 2


def test_no_shape_of_content_hides_its_text(watch):
    client = watch(matrix_secret="secret", act=True)
    for content in [
        {"body": "Hello", "formatted_body": "<b>tur</b>nip"},
        {"body": "turnip", "formatted_body": 5, "m.new_content": [], "m.relates_to": "none"},
        {"body": "* Hello", "m.new_content": {"body": "turnip"}},
        {"body": "turnip", "padding": json.loads("[" * 100 + "]" * 100)},
        {"body": "> turnip\n\nHello"},
        {"topic": "turnip"},
    ]:
        assert check(client, content).status_code == 403, content


def test_a_reply_is_read_once_and_without_what_it_quotes(watch, queued):
    client = watch(matrix_secret="secret", act=True)
    reply = {
        "body": "> <@bo:example.org> turnip\n\nPlease **stop**",
        "formatted_body": "<mx-reply><blockquote>turnip</blockquote></mx-reply>Please <b>stop</b>",
        "m.relates_to": {"m.in_reply_to": {"event_id": "$a"}},
    }
    assert check(client, reply).status_code == 200
    assert check(client, {"ciphertext": "AwgA"}, type="m.room.encrypted").status_code == 200
    assert [item["text"] for item in queued(client)] == ["Please **stop**"]


def test_other_callbacks_pass(watch):
    client = watch(matrix_secret="secret", act=True)
    client.headers["Authorization"] = "Bearer secret"
    assert client.post("/v1/bridges/matrix/ping", json={"id": "a"}).json() == {"id": "a", "status": "ok"}
    assert client.post("/v1/bridges/matrix/user_may_join_room", json={"user": "@a:b"}).json() == {}


def test_errors_are_not_json_since_synapse_would_reject_every_event(watch, queued, monkeypatch):
    def full_disk(path, *arguments, **options):
        raise store.StoreError(path, "the disk is full")

    client = watch(matrix_secret="secret", act=True)
    replies = [check(client, {"body": "Hi"}, secret="wrong"), check(client, {"body": "Hi"}, sender=None)]
    assert queued(client) == []
    monkeypatch.setattr(storing, "add", full_disk)
    replies.append(check(client, {"body": "Hi"}))
    assert [reply.status_code for reply in replies] == [401, 400, 507]
    for reply in replies:
        with pytest.raises(json.JSONDecodeError):
            reply.json()
