"""Multipart batches, and Google's own client."""

import email
import json

import httplib2
import pytest
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from hypothesis import given, settings
from hypothesis import strategies as st

from comity.server import limits
from comity.server.errors import APIError, json_response
from comity.server.protocols.perspective import multipart

MIXED = {"Content-Type": "multipart/mixed; boundary=b"}


def asking(text):
    return {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}}


def google(client, key="any"):
    return discovery.build(
        "commentanalyzer",
        "v1alpha1",
        developerKey=key,
        discoveryServiceUrl=str(client.base_url.join("/$discovery/rest?version=v1alpha1")),
        static_discovery=False,
        http=httplib2.Http(proxy_info=None),
    )


def execute(service, calls):
    answers = {}
    batch = service.new_batch_http_request(
        lambda name, answer, error: answers.update({name: error or answer})
    )
    for name, call in calls.items():
        batch.add(call, request_id=name)
    batch.execute()
    return answers


def test_googles_client_analyzes_and_suggests(client):
    comments = google(client).comments()
    answer = comments.analyze(body=asking("You absolute idiot."), prettyPrint=False).execute()
    assert answer["attributeScores"]["TOXICITY"]["summaryScore"]["value"] > 0.5
    body = {"comment": {"text": "Fine."}, "attributeScores": {"THREAT": {"summaryScore": {"value": 0}}}}
    assert comments.suggestscore(body=body | {"clientToken": "7"}).execute()["clientToken"] == "7"
    with pytest.raises(HttpError, match="Comment must be non-empty"):
        comments.analyze(body=asking("")).execute()


def test_as_helm_calls_with_each_comment_as_its_id(client):
    texts = [f"Comment {n}. You idiot." for n in range(100)]
    texts += ["a + b\r\nX-Header: <1>\n\n--é🙂 %41", "Thanks for your help. " * 900, "From here"]
    too_long = "é" * 11_000
    service = google(client)
    comments, extra = service.comments(), {"spanAnnotations": True, "languages": ["en"]}
    answers = execute(
        service, {text: comments.analyze(body=asking(text) | extra) for text in [too_long, *texts]}
    )
    assert "too many bytes" in answers.pop(too_long).reason
    ends = [answers[text]["attributeScores"]["TOXICITY"]["spanScores"][-1]["end"] for text in texts]
    assert ends == [len(text.encode("utf-16-le")) // 2 for text in texts]


def test_each_part_needs_a_key_and_counts_towards_its_limit(serve):
    client = serve(api_keys=["right"], rate_limit=2)
    right, wrong = google(client, "right"), google(client, "wrong")
    services = {"a": right, "b": wrong, "c": right, "d": right}
    answers = execute(right, {n: s.comments().analyze(body=asking("Hello.")) for n, s in services.items()})
    assert [getattr(answers[name], "status_code", 200) for name in "abcd"] == [200, 400, 200, 429]
    assert answers["b"].error_details[0]["reason"] == "API_KEY_INVALID"


def part(line="POST /v1alpha1/comments:analyze HTTP/1.1", content_id="<1>", header="Accept: */*"):
    head = f"--b\r\nContent-Type: application/http\r\nContent-ID: {content_id}"
    return f"{head}\r\n\r\n{line}\r\n{header}\r\n\r\n{json.dumps(asking('Hello.'))}\r\n"


def replies(client, *parts, path="/batch"):
    response = client.post(path, content=f"preamble\r\n{''.join(parts)}--b--\r\nepilogue", headers=MIXED)
    message = email.message_from_string(
        f"Content-Type: {response.headers['content-type']}\n\n{response.text}"
    )
    assert not message.defects
    return message.get_payload()


def statuses(parts):
    return [int(part.get_payload().split()[1]) for part in parts]


def test_a_bad_part_fails_alone(client):
    parts = [
        part(),
        part("POST /batch HTTP/1.1"),
        part("GET /v1alpha1/comments:analyze HTTP/1.1"),
        part("nonsense"),
        "--b\r\n",
        part("POST /prefix/v1alpha1/comments%3Aanalyze?alt=json"),
    ]
    assert statuses(replies(client, *parts)) == [200, 404, 404, 400, 400, 200]


def test_a_key_may_be_in_a_parts_headers_or_on_the_whole_batch(serve):
    client = serve(api_keys=["right"])
    assert statuses(replies(client, part(), part(header="X-Goog-Api-Key: right"))) == [403, 200]
    assert statuses(replies(client, part(), path="/batch?key=right")) == [200]


def upload(start):
    """The start of a large batch."""
    head = "POST /batch HTTP/1.1\r\nContent-Type: multipart/mixed; boundary=b\r\nContent-Length: 15000000\r\n"
    return f"{head}Expect: 100-continue\r\n\r\n{start}".encode()


def test_stalled_batches_without_a_key_take_no_room_from_callers_with_one(serve, raw, monkeypatch):
    monkeypatch.setattr(limits, "REQUESTS_IN_FLIGHT", 2)
    monkeypatch.setattr(limits, "BYTES_IN_FLIGHT", 500_000)
    client = serve(api_keys=["right"])
    for size in (0, 100, 200_000, 200_000, 200_000):
        assert raw(client, upload(part() + " " * size)).recv(12) == b"HTTP/1.1 100"
    assert client.post("/v1/score?key=right", json={"text": " " * 400_000}).status_code == 200
    service = google(client, "right")
    calls = {str(n): service.comments().analyze(body=asking("Thanks. " * 2500)) for n in range(20)}
    assert all("attributeScores" in answer for answer in execute(service, calls).values())


@pytest.mark.parametrize(("header", "status"), [("Accept: */*", 403), ("X-Goog-Api-Key: wrong", 400)])
def test_a_batch_without_a_valid_key_is_refused_part_by_part_or_once_it_proves_large(
    serve, raw, header, status
):
    client = serve(api_keys=["right"])
    assert statuses(replies(client, part(header=header))) == [status]
    answer = raw(client, upload(part(header=header) + " " * limits.BYTES_BEFORE_KEY)).makefile("rb")
    assert [answer.readline()[9:12] for _ in range(3)] == [b"100", b"", b"%d" % status]


@pytest.mark.parametrize("size", [200_000, 400_000])
def test_a_batch_with_its_key_in_a_part_counts_as_in_flight(serve, monkeypatch, size):
    monkeypatch.setattr(limits, "BYTES_IN_FLIGHT", size - 1000)
    body = part(header="X-Goog-Api-Key: right") + " " * size + "\r\n--b--"
    assert serve(api_keys=["right"]).post("/batch", content=body, headers=MIXED).status_code == 503


def test_an_id_stays_within_its_header(client):
    [reply] = replies(client, part(content_id="<a +\r\n b\rX-Added: 1\0é\x85>"))
    assert reply.items() == [
        ("Content-Type", "application/http"),
        ("Content-ID", "<response-a + b%0DX-Added: 1%00%C3%A9%C2%85>"),
    ]


def test_the_most_parts_are_all_answered(client):
    assert statuses(replies(client, *[part()] * 1000)) == [200] * 1000


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({}, part() + "--b--", 400),
        ({"Content-Type": "multipart/mixed"}, part() + "--b--", 400),
        (MIXED, part(), 400),
        (MIXED, "--b--", 400),
        (MIXED, part() * 1001 + "--b--", 413),
    ],
    ids=["no type", "no boundary", "cut short", "no parts", "too many"],
)
def test_a_bad_batch_is_refused_whole(client, headers, body, status):
    assert client.post("/batch", content=body, headers=headers).json()["error"]["code"] == status


PIECES = [
    b"\n--b\n",
    b"\r\n--b\r\n",
    b"--b",
    b"\r",
    b"\n",
    b"\n\n",
    b" ",
    b"\xff",
    b"\0",
    b"<",
    b">",
    b"%",
    b"?",
]
PIECES += [b"Content-ID:", b"POST /a", b" HTTP/1.1", b"Authorization:", b"{}"]


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join))
def test_any_part_is_read_or_refused_and_gets_one_clean_reply(content):
    for piece in multipart.split("multipart/mixed; boundary=b", b"--b\n" + content + b"\n--b--"):
        try:
            response = json_response(multipart.read_call(piece).method)
        except APIError as error:
            response = error.response()
        head = multipart.reply("out", piece, response).decode("ascii").partition("\r\n\r\n")[0]
        assert [line.split(":")[0] for line in head.splitlines()[2:]] in ([], ["Content-ID"])
