import csv
import encodings
import json
import pkgutil
import re
from dataclasses import asdict, fields

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from comity.corpus.options import ScoreOptions
from comity.corpus.scoring import score_file
from comity.model.labels import Label
from comity.server import limits
from comity.server.protocols.comity.schemas import FileOptions, ScoreResponse
from comity.tables.options import ReadOptions

TEXTS = ["You absolute idiot.", "Thanks for your help.", "", "What a silly, damn thing\0 to say 🙂"]
CSV = b'id,comment\n007,You absolute idiot.\nNA,"=1+1, thanks for your help."\n'


def test_scores_are_the_librarys(client, served_detector):
    response = client.post("/v1/score", json={"texts": TEXTS})
    for text, got in zip(TEXTS, ScoreResponse.model_validate_json(response.text).results, strict=True):
        wanted = served_detector.score(text)
        assert (got.flagged, tuple(got.labels), got.stage) == (wanted.flagged, wanted.labels, wanted.stage)
        assert got.scores == pytest.approx(wanted.scores, abs=1e-4)
        assert (got.action, got.rule, got.foreign_language) == (wanted.action, wanted.rule, None)
    assert "spans" not in response.text


def test_spans_are_the_librarys_and_count_code_points(client, served_detector):
    texts = ["Thanks for the edit.", "🙂🙂 &amp; you are a stupid idiot.", ""]
    clean, rude, empty = client.post("/v1/score", json={"texts": texts, "explain": True}).json()["results"]
    assert clean["spans"] == empty["spans"] == []
    assert rude["spans"] == [asdict(span) for span in served_detector.explain(texts[1])]
    assert any("idiot" in texts[1][span["start"] : span["end"]] for span in rude["spans"])


def test_a_policy_decides_verdicts_and_files_but_invents_no_score(serve, altered, policy):
    client = serve(altered(), policy=str(policy))
    texts = ["Thanks for the turnip.", "Thanks for the stupid idiot edit."]
    results = client.post("/v1/score", json={"texts": texts}).json()["results"]
    assert [(result["action"], result["rule"]) for result in results] == [
        ("block", "terms.blocked: <b>turnip</b>"),
        ("allow", "terms.allowed: stupid idiot"),
    ]
    assert client.get("/v1/model").json()["thresholds"]["threat"] is None
    assert client.post("/v1/score-file?name=a.txt", content=texts[0]).headers["comity-flagged"] == "1"
    for text in texts:
        body = {"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}, "THREAT": {}}}
        scores = client.post("/v1alpha1/comments:analyze", json=body).json()["attributeScores"]
        assert max(scores[name]["summaryScore"]["value"] for name in ("TOXICITY", "THREAT")) < 0.8


def test_one_text_and_no_texts_have_the_same_shape(client):
    [result] = client.post("/v1/score", json={"text": TEXTS[0]}).json()["results"]
    assert result["flagged"]
    assert client.post("/v1/score", json={"texts": []}).json() == {"results": []}


def test_another_language_is_marked_and_still_scored(client):
    text = "Muchas gracias por la respuesta, pero creo que este artículo necesita más fuentes."
    [result] = client.post("/v1/score", json={"text": text}).json()["results"]
    assert result["foreign_language"] == "es"
    assert len(result["scores"]) == 6


def test_a_language_that_the_model_was_not_measured_on_is_named(serve, altered):
    client = serve(altered(languages=("en", "es")))
    texts = [
        "Muchas gracias por la respuesta, pero creo que este artículo necesita más fuentes.",
        "Большое спасибо за ответ, теперь всё работает правильно и очень быстро.",
    ]
    results = client.post("/v1/score", json={"texts": texts}).json()["results"]
    assert [(r["foreign_language"], r["unmeasured_language"]) for r in results] == [
        ("es", None),
        ("ru", "ru"),
    ]
    assert client.get("/v1/model").json()["languages"] == ["en", "es"]


@pytest.mark.parametrize("of_server", [False, True])
@pytest.mark.parametrize("of_request", [None, False, True])
def test_optional_labels_come_with_all_labels_and_the_request_overrides_the_server(
    serve, altered, of_server, of_request
):
    client = serve(altered({"insult": Label("optional", 0.01, default=False)}), all_labels=of_server)
    option = {} if of_request is None else {"all_labels": of_request}
    [result] = client.post("/v1/score", json={"text": TEXTS[0]} | option).json()["results"]
    header = client.post("/v1/score-file", params=option, content=CSV).text.splitlines()[0]
    thresholds = client.get("/v1/model", params=option).json()["thresholds"]
    shown = {"optional" in names for names in (result["scores"], result["labels"], header, thresholds)}
    assert shown == {of_server if of_request is None else of_request}


def test_masks_are_the_librarys(client, served_detector):
    texts = ["Thanks for the edit.", "🙂 You are a stupid idiot.", "", "🙂 You are a stupid idiot."]
    results = client.post("/v1/score", json={"texts": texts, "mask": True, "explain": True}).json()["results"]
    assert [result["masked"] for result in results] == list(map(served_detector.mask, texts))
    assert "*****" in results[1]["masked"]
    assert results[1]["spans"]


def test_a_files_options_work(client):
    options = {"mask": True, "explain": True, "only": "flagged", "prefix": "c_", "quotes": False}
    response = client.post("/v1/score-file", params=options, content=b'text\n"You idiot.\nThanks.\n')
    [row] = csv.DictReader(response.text.splitlines())
    assert row["text"].startswith('"')
    assert "*****" in row["text"]
    assert json.loads(row["c_spans"])


def test_the_reply_says_what_was_read_and_an_error_which_option_would_help(client):
    content = "é 1,é 2\nYou absolute idiot.,Thanks for your help.\n".encode()
    [detail] = client.post("/v1/score-file?name=a.csv", content=content).json()["error"]["details"]
    assert (detail["option"], detail["choices"]) == ("text_column", ["é 1", "é 2"])
    options = {"name": "a.csv", "text_column": "é 2", "output_format": "jsonl", "unmeasured_language": True}
    response = client.post("/v1/score-file", params=options, content=content)
    assert (response.headers["comity-text-column"], response.headers["comity-flagged"]) == ("%C3%A9%202", "0")
    assert "unmeasured_language" in response.json()
    table = "id\ttext\n1\tThanks.\n2\tHello.\n3\tGood night.\n"
    assert client.post("/v1/score-file?name=a.txt", content=table).headers["comity-notices"]


def test_every_file_option_reaches_the_scoring_job():
    known = {field.name for kind in (ReadOptions, ScoreOptions) for field in fields(kind)}
    assert FileOptions.model_fields.keys() - known == {"name", "key", "all_labels", "progress"}


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/v1/score-file?kaggle=true", "no option 'kaggle'"),
        ("/v1/score-file?mask=perhaps", "Invalid value for 'mask'"),
        ("/v1/score?mask=true", "'mask' in the JSON body"),
        ("/v1/score?all_labels=true", "'all_labels' in the JSON body"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(client, path, cause):
    response = client.post(path, json={"text": TEXTS[0]})
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, 'either "text"'),
        (b'{"text": "a", "texts": ["b"]}', 400, 'either "text"'),
        (b'{"texts": "one"}', 400, "'texts'"),
        (b'{"texts": ["a", null]}', 400, "'texts.1'"),
        (b'{"comment": "a"}', 400, "'comment'"),
        (b'["a"]', 400, "the body"),
        (b'{"text": "a"', 400, "Invalid JSON"),
        (b'{"text": "caf\xe9"}', 400, "not UTF-8"),
        (b'{"text": ' + b"9" * 9000 + b"}", 400, "Invalid"),
        (b"[" * 100_000, 413, "nesting"),
        (b'{"a":' * 17 + b"1" + b"}" * 17, 413, "nesting"),
        (b"[" + b"[]," * 50_000 + b"0]", 413, "20,000 values"),
        (b"[" + b'"",' * 50_000 + b"0]", 413, "20,000 values"),
        (json.dumps({"texts": ["a"] * 1001}).encode(), 413, "1,000 texts"),
        (json.dumps({"text": "a" * 2_000_001}).encode(), 413, "2,000,000 bytes"),
    ],
    ids=range(15),
)
def test_bad_requests_name_their_cause(client, body, status, cause):
    response = client.post("/v1/score", content=body)
    assert response.status_code == response.json()["error"]["code"] == status
    assert cause in response.json()["error"]["message"]


def test_brackets_and_commas_inside_a_comment_are_not_structure(client):
    assert client.post("/v1/score", json={"text": '\\"[{,' * 25_000}).status_code == 200


def test_half_an_emoji_scores_as_in_the_library(client, served_detector):
    text = "You absolute idiot \ud83d"
    [result] = client.post("/v1/score", content=json.dumps({"text": text})).json()["results"]
    assert result["scores"] == pytest.approx(served_detector.score(text).scores, abs=1e-4)


PIECES = [b"{", b"}", b"[", b"]", b'"', b"\\", b":", b",", b" ", b"\xff", b"\0", b"\\ud800", b"1e999", b"NaN"]
PIECES += [b"text", b'"texts"', b'{"comment":', b'"requestedAttributes":', b"TOXICITY", b"null", b'"a"']
PIECES += [b'{"input":', b'{"type":']


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join))
def test_malformed_json_is_never_the_servers_fault(client, body):
    for path in ("/v1/score", "/v1alpha1/comments:analyze", "/v1/moderations"):
        assert client.post(path, content=body).status_code in (200, 400, 413)


def test_a_file_comes_back_as_comity_score_writes_it(client, served_detector, tmp_path):
    (tmp_path / "in.csv").write_bytes(CSV)
    score_file(served_detector, tmp_path / "in.csv", tmp_path / "out.csv")
    response = client.post("/v1/score-file", params={"name": '../é"\r\nX: 1.csv'}, content=CSV)
    assert response.content == (tmp_path / "out.csv").read_bytes()
    assert (response.headers["comity-rows"], response.headers["comity-flagged"]) == ("2", "1")
    assert response.headers["content-disposition"].endswith("''%C3%A9%22%0D%0AX%3A%201.scored.csv")


@pytest.mark.parametrize(
    ("params", "body", "cause"),
    [
        ({}, b"a,b\n1,2\n", "'a'"),
        ({}, b"text\ncaf\xe9\n", "UTF-8"),
        ({"encoding": "zip"}, CSV, "not a text encoding"),
        ({}, b"\x1f\x8b\x08", "gzip"),
        ({"name": "a.parquet"}, CSV, "Parquet"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(client, params, body, cause):
    response = client.post("/v1/score-file", params=params, content=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


def test_any_codec_reads_a_file_or_is_refused(client):
    codecs = [module.name for module in pkgutil.iter_modules(encodings.__path__)] + ["", "\0", "é"]
    bodies = (CSV, b"text\nxn--\xff\\u12 +A\n")
    failed = [
        codec
        for codec in codecs
        for body in bodies
        if client.post("/v1/score-file", params={"encoding": codec}, content=body).status_code
        not in (200, 400)
    ]
    assert failed == []


def test_a_scored_file_has_a_limit_too(client, monkeypatch):
    monkeypatch.setattr(limits, "SCORED_FILE_BYTES", 1000)
    assert client.post("/v1/score-file?name=a.txt", content=b"a\n" * 100).status_code == 413


def test_metrics_give_latency_and_each_stages_share(serve, served_detector):
    client = serve()
    stages = [r["stage"] for r in client.post("/v1/score", json={"texts": TEXTS}).json()["results"]]
    client.get("/some/comment")
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["comity_request_seconds_count", "/v1/score", "200"] == 1
    assert values["comity_request_seconds_count", "other", "404"] == 1
    for stage in served_detector.stages:
        assert values["comity_comments_total", stage] == stages.count(stage)
        assert values["comity_stage_share", stage] == stages.count(stage) / len(TEXTS)


def test_openapi_is_whole_and_its_examples_work(client):
    document = client.get("/openapi.json")
    schemas, paths = document.json()["components"]["schemas"], document.json()["paths"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', document.text)) <= schemas.keys()
    for path in ("/v1/score", "/v1alpha1/comments:analyze", "/v1/moderations"):
        name = paths[path]["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[
            -1
        ]
        assert client.post(path, json=schemas[name]["examples"][0]).status_code == 200


def test_health_and_unknown_routes(client):
    assert client.get("/healthz").json() == {"status": "ok"}
    assert client.head("/healthz").status_code == client.head("/").status_code == 200
    assert client.get("/nothing").json()["error"]["status"] == "NOT_FOUND"
    assert client.get("/v1/score").headers["allow"] == "POST"


def test_every_reply_names_the_model(client, served_detector):
    assert client.get("/v1/model").json()["id"] == served_detector.model_id
    for path, body in {"/v1/score": {"text": "Hi"}, "/v1/moderations": {"input": "Hi"}, "/none": {}}.items():
        assert client.post(path, json=body).headers["Comity-Model"] == served_detector.model_id


def test_messages_get_the_librarys_verdicts(client, served_detector):
    picture = [{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": "a.png"}}]
    messages = [{"role": "user", "content": picture}, {"from": "gpt", "value": "You absolute idiot."}]
    for word in "I will find and kill you".split() * 4:  # Longer than one turn in the server's queue.
        messages += [{"author": "bob", "text": word}, {"author": "ana", "text": "Thanks."}]
    results = client.post("/v1/score", json={"messages": messages, "mask": True}).json()["results"]
    for got, expected in zip(results, served_detector.score_messages(messages), strict=True):
        assert got["scores"] == pytest.approx(expected.scores, abs=1e-4)
        assert (got["flagged"], got["run_text"]) == (expected.flagged, expected.run_text)
        assert (tuple(got["run"]), tuple(got["unread"])) == (expected.run, expected.unread)
    assert results[0]["unread"] == ["image_url"]
    assert results[1]["masked"] == served_detector.mask("You absolute idiot.")
    assert any(result["run"] for result in results)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"messages": [{"role": "user", "content": "Hi"}, {"role": "user"}]}, 400, "index 1 has no text"),
        ({"messages": ["Hi"]}, 400, "messages.0"),
        ({"messages": [], "text": "Hi"}, 400, "Send either"),
        ({"messages": [{"text": "Hi"}] * 1001}, 413, "1,000"),
        ({"messages": [{"content": ["a" * 1_100_000] * 2}]}, 413, "index 0"),
    ],
)
def test_bad_messages_are_refused(client, body, status, cause):
    response = client.post("/v1/score", json=body)
    assert (response.status_code, cause in response.text) == (status, True)


NO_SELF_HARM = pytest.mark.xfail(reason="Beside an insult, the model leaves out self_harm.", strict=True)


@pytest.mark.parametrize(
    "urging", [pytest.param("Go kill yourself, you idiot.", marks=NO_SELF_HARM), "Go kill yourself."]
)
def test_self_harm_says_whether_the_writer_needs_support(client, urging):
    texts = ["I want to kill myself.", urging, "Thanks."]
    results = client.post("/v1/score", json={"texts": texts, "all_labels": True}).json()["results"]
    assert [result.get("needs_support") for result in results] == [True, False, None]


def test_a_file_of_chats_is_read_for_some_roles(client):
    chat = {"messages": [{"role": "user", "content": TEXTS[0]}, {"role": "assistant", "content": "Sorry."}]}
    for role, flagged in {"user": "1", "assistant": "0"}.items():
        reply = client.post("/v1/score-file", params={"name": "a.jsonl", "roles": role}, json=chat)
        assert reply.headers["Comity-Flagged"] == flagged
