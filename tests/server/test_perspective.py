import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comity.model.labels import JIGSAW_LABELS, STANDARD, Label
from comity.server.protocols.perspective import spans
from comity.server.protocols.perspective.schemas import AnalyzeCommentResponse

ANALYZE = "/v1alpha1/comments:analyze"
TOXIC = "You are a stupid idiot, and I hate you."
SPANISH = "Muchas gracias por la respuesta, pero creo que este artículo necesita más fuentes."
GREEK = "Ευχαριστώ πολύ για την απάντηση, τώρα όλα λειτουργούν σωστά."
CORE = [STANDARD[label].perspective[0] for label in JIGSAW_LABELS]


def analyze(client, text=TOXIC, attributes=("TOXICITY",), **fields):
    body = {"comment": {"text": text}, "requestedAttributes": {name: {} for name in attributes}} | fields
    return client.post(ANALYZE, content=json.dumps(body)).json()


def summary(answer, attribute="TOXICITY"):
    return answer["attributeScores"][attribute]["summaryScore"]["value"]


def test_the_whole_response(client, served):
    value = served.curves["insult"](served.detector.score(TOXIC).scores["insult"])
    score = {"value": pytest.approx(value, abs=1e-4), "type": "PROBABILITY"}
    answer = analyze(client, attributes=["INSULT"], clientToken="post-17")
    assert answer == {
        "attributeScores": {
            "INSULT": {"spanScores": [{"begin": 0, "end": len(TOXIC), "score": score}], "summaryScore": score}
        },
        "languages": ["en"],
        "detectedLanguages": ["en"],
        "clientToken": "post-17",
    }
    assert AnalyzeCommentResponse.model_validate(answer).model_dump(by_alias=True) == answer


def test_variants_answer_under_the_name_that_was_sent(client):
    same = {f"{name}_EXPERIMENTAL": name for name in CORE}
    same |= {"TOXICITY_FAST": "TOXICITY", "TOXICITY@6": "TOXICITY", "IDENTITY_HATE": "IDENTITY_ATTACK"}
    answer = analyze(client, attributes=[*CORE, *same])
    assert all(summary(answer, variant) == summary(answer, name) for variant, name in same.items())
    assert "clientToken" not in answer


def test_attributes_are_those_of_the_models_labels_optional_ones_too(serve, altered):
    labels = {"obscene": replace(STANDARD["sexual"], threshold=0.5), "sexual": Label("other")}
    served = altered(labels, perspective_scale={})
    client = serve(served)
    value = served.curves["sexual"](served.detector.score(TOXIC).scores["sexual"])
    answer = analyze(client, attributes=["SEXUALLY_EXPLICIT"])
    assert summary(answer, "SEXUALLY_EXPLICIT") == pytest.approx(value, abs=1e-4)
    assert analyze(client, attributes=["PROFANITY"])["error"]["message"].endswith("attribute: PROFANITY")


def test_as_php_calls(client):
    fields = {"clientToken": 17, "sessionId": 5, "communityId": 2.5, "context": []}
    assert analyze(client, requestedAttributes={"TOXICITY": []}, **fields) == analyze(
        client, clientToken="17"
    )
    assert analyze(client, requestedAttributes=[])["error"]["message"] == "Missing requested_attributes"
    assert "TOXICITY" in analyze(client, requestedAttributes={"TOXICITY": [1]})["error"]["message"]


def test_as_coral_calls(client):
    fields = {"doNotStore": True, "languages": ["en"]}
    assert (
        summary(analyze(client, **fields)) > 0.8 > summary(analyze(client, "Thanks for your help.", **fields))
    )


def test_as_discourse_calls(client):
    post = ("Thanks for your help. " * 1000)[:20_480]
    attributes = {"SEVERE_TOXICITY": {"scoreType": "PROBABILITY"}}
    answer = analyze(client, post, requestedAttributes=attributes, doNotStore=True, sessionId="forum_12")
    assert summary(answer, "SEVERE_TOXICITY") < 0.85


@pytest.mark.parametrize(
    "body",
    [
        '{comment: {text: "a: fool"}, languages: ["en"], requestedAttributes: {TOXICITY:{}} }',
        '{"comment": {"text": "a: fool"}, "requested_attributes": {"TOXICITY": {"score_threshold": 0}},'
        ' "do_not_store": "true", "span_annotations": false, "languages": [], "something_new": 1,'
        ' "context": {"article_and_parent_comment": {"parent_comment": {"text": "b"}}}}',
        '\ufeff{"comment": {"text": "a: fool", "type": "PLAIN_TEXT"}, "languages": "en",'
        ' "requestedAttributes": {"TOXICITY": null}, "clientToken": null}',
    ],
)
def test_lenient_input(client, body):
    response = client.post(f"{ANALYZE}?key=any&alt=json&prettyPrint=false&unheard=1", content=body)
    assert response.json() == analyze(client, "a: fool")


@pytest.mark.parametrize(
    ("fields", "kind", "message"),
    [
        ({"text": ""}, "COMMENT_EMPTY", "Comment must be non-empty."),
        ({"comment": None}, "COMMENT_EMPTY", "Comment must be non-empty."),
        (
            {"text": "é" * 10_241},
            "COMMENT_TOO_LONG",
            "Comment text was too many bytes. Value (20482) exceeded limit (20480).",
        ),
        ({"attributes": []}, "NO_REQUESTED_ATTRIBUTES", "Missing requested_attributes"),
        ({"attributes": ["TOXICITY", "SPAM"]}, "INVALID_REQUEST", "Unknown requested attribute: SPAM"),
        ({"attributes": ["toxicity"]}, "INVALID_REQUEST", "Unknown requested attribute: toxicity"),
        (
            {"requestedAttributes": {"INSULT": {"scoreType": "RAW"}}},
            "INVALID_REQUEST",
            "Requested score type RAW is not supported by attribute INSULT",
        ),
        (
            {"comment": {"text": "a", "type": "HTML"}},
            "INVALID_REQUEST",
            "Currently, only 'PLAIN_TEXT' comments are supported",
        ),
        ({"comment": {"text": "a", "type": "PDF"}}, "INVALID_REQUEST", "Unknown text type"),
        (
            {"context": {"entries": [{"text": "a"}], "articleAndParentComment": {"article": {"text": "b"}}}},
            "INVALID_REQUEST",
            "Context can have either entries or article_and_parent_comment, but both fields were populated.",
        ),
        (
            {"languages": ["en", "cy"]},
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            "Attribute TOXICITY does not support request languages: cy",
        ),
    ],
    ids=range(11),
)
def test_errors_are_worded_as_perspectives(client, fields, kind, message):
    error = analyze(client, **fields)["error"]
    assert (error["code"], error["status"], error["message"]) == (400, "INVALID_ARGUMENT", message)
    assert error["details"][0]["errorType"] == kind


def test_the_empty_post_that_pyperspective_opens_with(client):
    assert "reason" not in client.post(f"{ANALYZE}?key=any").json()["error"]["details"][0]


def test_unknown_attributes_can_be_left_out(serve):
    client = serve(omit_unknown_attributes=True)
    assert list(analyze(client, attributes=["SPAM", "TOXICITY"])["attributeScores"]) == ["TOXICITY"]
    assert analyze(client, attributes=["SPAM"]) == {"languages": ["en"], "detectedLanguages": ["en"]}


def test_a_threshold_removes_only_lower_scores(client):
    value = summary(analyze(client))
    assert summary(analyze(client, requestedAttributes={"TOXICITY": {"scoreThreshold": value}})) == value
    answer = analyze(client, requestedAttributes={"TOXICITY": {"scoreThreshold": value + 1e-6}})
    assert answer == {"languages": ["en"], "detectedLanguages": ["en"]}


@pytest.mark.parametrize("languages", [[], ["es"], ["ES-419"], ["pt_BR", "hi-Latn"]])
def test_the_models_languages_are_served(serve, altered, languages):
    client = serve(altered(languages=("en", "es", "pt", "hi", "hi-Latn")))
    answer = analyze(client, SPANISH, languages=languages)
    assert (answer["languages"], answer["detectedLanguages"]) == (languages or ["es"], ["es"])
    assert 0 <= summary(answer) <= 1
    assert analyze(client, "123", languages=languages)["detectedLanguages"] == (languages or ["en"])[:1]


def test_another_language_is_refused_unless_the_caller_says_otherwise(client):
    assert analyze(client, GREEK)["error"]["details"] == [
        {
            "@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error",
            "errorType": "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
            "languageNotSupportedByAttributeError": {"detectedLanguages": ["el"], "attribute": "TOXICITY"},
        }
    ]
    named = analyze(client, GREEK, languages=["en-GB"])
    assert (named["languages"], named["detectedLanguages"]) == (["en-GB"], ["el"])
    assert 0 <= summary(named) <= 1
    dropped = analyze(client, GREEK, dropUnsupportedAttributes=True)
    assert dropped == {"languages": ["el"], "detectedLanguages": ["el"]}


def test_spans_are_sentences_in_utf16_units(client):
    text = f"Thanks for your help 🙂. {TOXIC}"
    answer = analyze(client, text, spanAnnotations=True)
    first, second = answer["attributeScores"]["TOXICITY"]["spanScores"]
    assert (first["begin"], first["end"], second["begin"], second["end"]) == (0, 25, 25, len(text) + 1)
    assert (
        first["score"]["value"]
        < second["score"]["value"]
        == pytest.approx(summary(analyze(client)), abs=1e-4)
    )
    assert summary(answer) == pytest.approx(summary(analyze(client, text)), abs=1e-4)


def test_half_an_emoji_keeps_its_one_unit(client):
    assert analyze(client, "ab\ud83d")["attributeScores"]["TOXICITY"]["spanScores"][0]["end"] == 3


def test_where_sentences_end():
    """As for the model, a full stop inside a quotation ends none."""
    pieces = ['\nAsk Dr. Lee, e.g. about 3.5 "now." Why?! ', "A line\n\n", "好。", "End. "]
    assert spans.sentences("".join(pieces)) == pieces


@settings(derandomize=True, deadline=None)
@given(st.text("a. !\n”🙂", min_size=1), st.sampled_from([1, 199, 200, 201, 1000]))
def test_sentences_cover_the_text_and_are_bounded(unit, repeats):
    pieces = spans.sentences(unit * repeats)
    assert "".join(pieces) == unit * repeats
    assert all(pieces)
    assert len(pieces) <= spans.MOST_SENTENCES


def test_discovery_points_at_this_server(client, serve):
    def root(client, **headers):
        return client.get("/$discovery/rest?version=v1alpha1&key=any", headers=headers).json().get("rootUrl")

    assert root(client) == f"http://127.0.0.1:{client.base_url.port}/"
    assert root(client, host="a@b/c") is None
    assert root(serve(public_url="https://example.org/comity")) == "https://example.org/comity/"
    assert client.get("/$discovery/rest?version=v2").status_code == 404


def test_discovery_has_perspectives_schemas(client):
    schemas = client.get("/$discovery/rest").json()["schemas"]
    assert len(schemas) == 11
    fields = schemas["AnalyzeCommentRequest"]["properties"]
    assert fields["comment"] == {"$ref": "TextEntry"}
    assert fields["requestedAttributes"]["additionalProperties"] == {"$ref": "AttributeParameters"}
    assert fields["languages"]["items"] == {"type": "string"}
