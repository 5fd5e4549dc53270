"""OpenAI's moderation protocol, through OpenAI's own client."""

import openai
import pytest

from comity import Result
from comity.model.labels import JIGSAW_LABELS, STANDARD, Label
from comity.server.protocols.openai.categories import CATEGORIES, Categories

RUDE, POLITE = "You are a stupid idiot.", "Thanks for your help."
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def moderations(client, key="any"):
    return openai.OpenAI(
        base_url=str(client.base_url.join("/v1")),
        api_key=key,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    ).moderations


def test_a_string_gets_one_result_with_every_category(client, served):
    raw = moderations(client).with_raw_response.create(input=RUDE, model="text-moderation-latest")
    answer = raw.parse()
    assert answer.id.startswith("modr-")
    assert raw.headers["x-request-id"]
    [result] = answer.to_dict()["results"]
    for field in ("categories", "category_scores", "category_applied_input_types"):
        assert sorted(result[field]) == sorted(CATEGORIES)
    assert result["flagged"] is result["categories"]["harassment"] is True
    hate = served.detector.score(RUDE).scores["identity_hate"]
    assert result["category_scores"]["hate"] == pytest.approx(hate, abs=1e-4)
    undetected = raw.headers["comity-undetected-categories"].split(", ")
    assert "sexual/minors" in undetected
    assert {(result["categories"][name], result["category_scores"][name]) for name in undetected} == {
        (False, 0)
    }


@pytest.mark.parametrize(
    ("given", "flagged"),
    [
        ("", [False]),
        ([], []),
        ([POLITE, RUDE, ""], [False, True, False]),
        ([{"type": "text", "text": POLITE}], [False]),
        ([{"type": "text", "text": "Hello."}, {"type": "text", "text": RUDE}], [True]),
    ],
)
def test_each_string_gets_a_result_and_parts_get_one_together(client, given, flagged):
    assert [result.flagged for result in moderations(client).create(input=given).results] == flagged


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([IMAGE], "has an image"),
        ([{"type": "text", "text": POLITE}, IMAGE], "has an image"),
        ([{"type": "input_audio"}], "not text"),
        ([{"type": "text"}], "needs a 'text'"),
        ([POLITE, IMAGE], "valid string"),
        (None, "a string, a list of strings or"),
        (7, "a string, a list of strings or"),
    ],
)
def test_what_is_not_text_is_a_bad_request_and_never_clean(client, given, cause):
    with pytest.raises(openai.BadRequestError, match=cause) as raised:
        moderations(client).create(input=given)
    assert (raised.value.type, raised.value.param) == ("invalid_request_error", "input")


def test_keys_and_the_rate_limit_raise_the_clients_own_errors(serve):
    client = serve(api_keys=["right"], rate_limit=1)
    with pytest.raises(openai.AuthenticationError) as raised:
        moderations(client, "wrong").create(input=POLITE)
    assert raised.value.code == "invalid_api_key"
    moderations(client, "right").create(input=POLITE)
    with pytest.raises(openai.RateLimitError) as raised:
        moderations(client, "right").create(input=POLITE)
    assert raised.value.code == "rate_limit_exceeded"
    assert int(raised.value.response.headers["retry-after"]) > 0


def test_every_error_is_in_openais_envelope(serve, hooked):
    client = serve(hooked(lambda texts: 1 / 0))
    responses = [
        client.post("/v1/moderations", content=b"{"),
        client.post("/v1/moderations", json={}),
        client.post("/v1/moderations", json={"input": "a"}, headers={"Sec-Fetch-Site": "cross-site"}),
        client.get("/v1/moderations"),
        client.post("/v1/moderations", json={"input": ["a"] * 1001}),
        client.post("/v1/moderations", json={"input": "a"}),
    ]
    assert [response.status_code for response in responses] == [400, 400, 403, 405, 413, 500]
    assert {tuple(response.json()["error"]) for response in responses} == {
        ("message", "type", "param", "code")
    }


def test_an_unmeasured_language_is_named_in_a_header(client):
    texts = [POLITE, "Ευχαριστώ πολύ για την απάντηση, τώρα όλα λειτουργούν σωστά."]
    assert (
        client.post("/v1/moderations", json={"input": texts}).headers["comity-unmeasured-languages"] == "el"
    )
    assert "comity-unmeasured-languages" not in client.post("/v1/moderations", json={"input": POLITE}).headers


def test_a_blocked_term_is_flagged_with_a_true_category(serve, altered, policy):
    [result] = (
        moderations(serve(altered(), policy=str(policy))).create(input="Thanks for the turnip.").results
    )
    assert result.flagged is result.categories.harassment is True


def test_optional_labels_count_with_no_option(serve, altered):
    labels = {"insult": Label("optional", 0.01, default=False, openai=("illicit",))}
    [result] = moderations(serve(altered(labels))).create(input=RUDE).results
    assert result.categories.illicit


def result_with(labels, names=STANDARD, off=()):
    scores = {name: 0.9 if name in (*labels, *off) else 0.1 for name in names}
    return Result(bool(labels), tuple(labels), scores, "judge", "review" if labels else "allow", None)


@pytest.mark.parametrize(
    ("labels", "categories"),
    [
        ("", ""),
        ("toxic", "harassment"),
        ("toxic obscene", ""),
        ("toxic obscene insult", "harassment"),
        ("toxic identity_hate", "harassment hate"),
        ("toxic threat", "harassment harassment/threatening violence"),
        ("toxic threat identity_hate", "harassment harassment/threatening hate hate/threatening violence"),
        ("sexual", "sexual"),
        ("toxic obscene sexual", "harassment sexual"),
        ("self_harm", "self-harm self-harm/intent"),
        ("toxic obscene self_harm", "self-harm self-harm/intent"),
        ("toxic insult self_harm", "harassment self-harm self-harm/instructions"),
    ],
)
def test_which_categories_the_labels_set(labels, categories):
    mapping, result = Categories(list(STANDARD.values())), result_with(labels.split())
    assert [name for name, true in mapping.verdicts(result).items() if true] == categories.split()
    assert [
        name for name, score in mapping.scores(result.scores).items() if score > 0.5
    ] == categories.split()


def test_swearing_is_not_harassment_when_a_policy_turns_its_label_off():
    assert not any(
        Categories(list(STANDARD.values())).verdicts(result_with(["toxic"], off=["obscene"])).values()
    )


def test_what_a_model_does_not_detect_follows_from_its_labels():
    never = ("illicit", "illicit/violent", "sexual/minors", "violence/graphic")
    assert Categories(list(STANDARD.values())).undetected == never
    six = Categories([STANDARD[name] for name in JIGSAW_LABELS])
    assert set(six.undetected) == {
        *never,
        "sexual",
        "self-harm",
        "self-harm/intent",
        "self-harm/instructions",
    }
    assert Categories([Label("rude")]).verdicts(result_with(["rude"], ["rude"]))["harassment"]
