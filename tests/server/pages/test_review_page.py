import random

from playwright.sync_api import expect

from comity.results import Result
from comity.review.intake import storing

MARKUP = "<img src=x onerror=alert(1)>"
RUDE = "You are a stupid idiot."
KEYS = ["site:caller:c", "ana:moderator:m", "bo:moderator:n", "root:admin:a"]


def send(client, *comments):
    client.post("/v1/review/items?key=c", json={"items": comments}).raise_for_status()


def feed(client):
    decisions = client.get("/v1/review/decisions?key=c").json()["decisions"]
    return [(each["id"], each["decision"], each["moderator"], each["labels"]) for each in decisions]


def sign_in(page, key):
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Enter")
    return page


def press(page, key, shows):
    expect(page.locator("#keep")).to_be_enabled()
    page.keyboard.press(key)
    expect(page.locator("#text")).to_contain_text(shows)


def test_two_moderators_decide_by_keyboard(visit, serve):
    client = serve(review=True, review_sample=1, named_keys=KEYS)
    context = {"author": MARKUP, "channel": MARKUP, "reply_to": MARKUP, "url": "javascript:alert(1)"}
    long = "Thanks for the sources, which I have read with care. " * 60 + RUDE
    send(client, {"id": "a/1?", "text": long} | context, *({"id": id, "text": f"Hello {id}"} for id in "bcd"))

    ana = sign_in(visit(client, "/review"), "c")
    expect(ana.get_by_role("alert").first).to_have_text("That key may not review. Use a moderator's.")
    sign_in(ana, "m")
    expect(ana.locator("mark").first).to_be_in_viewport()
    expect(ana.get_by_role("button", name="Remove")).to_be_in_viewport()
    expect(ana.locator("#origin")).to_contain_text(f"By {MARKUP} · In {MARKUP}")
    expect(ana.locator("#reply-to")).to_have_text(MARKUP)
    expect(ana.locator("#url")).to_have_text("javascript:alert(1)")
    expect(ana.locator("#record")).to_have_text("This is the author's first comment.")
    assert ana.locator("#item a").count() == 0

    bo = sign_in(visit(client, "/review"), "n")
    expect(bo.locator("#text")).to_have_text("Hello b")
    expect(bo.locator("#verdict")).to_have_text("Spot check.")
    bo.reload()
    expect(bo.locator("#text")).to_have_text("Hello b")

    press(ana, "k", shows="Hello c")
    press(ana, "s", shows="Hello d")
    press(ana, "u", shows="Hello c")
    press(ana, "u", shows=RUDE)
    press(ana, "k", shows="Hello c")
    ana.keyboard.press("4")
    expect(ana.get_by_role("checkbox", name="Threat")).to_be_checked()
    press(ana, "r", shows="Hello d")
    press(ana, "s", shows="")
    expect(ana.locator("#empty-text")).to_have_text("You skipped 1 comment. Other moderators have the rest.")
    assert feed(client) == [
        ("a/1?", "keep", "ana", []),
        ("a/1?", "undo", "ana", []),
        ("a/1?", "keep", "ana", []),
        ("c", "remove", "ana", ["toxic", "threat"]),
    ]

    ana.get_by_role("link", name="Overview").click()
    expect(ana.locator("#overview")).to_contain_text("4 comments, 1 flagged. You removed 1 and kept 1.")
    expect(ana.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    expect(ana.get_by_role("button", name="Erase")).to_be_hidden()


def test_self_harm_is_apart_and_text_can_be_blurred(visit, serve, feedback_db):
    client = serve(review=True)
    result = Result(True, ("self_harm",), {"toxic": 0.1, "self_harm": 0.9}, "screen", "review", None, "el")
    storing.add(
        feedback_db, [storing.Judged(storing.Submission("sad", "I cannot go on.", "cy"), result, "el", 1)], 0
    )
    page = visit(client, "/review")
    expect(page.locator("#empty-text")).to_have_text("Nothing is waiting for you.")
    page.keyboard.press("b")
    page.reload()
    page.get_by_role("link", name="May need help 1").press("Enter")
    expect(page.locator("#verdict")).to_have_text("This person may need help.")
    expect(page.locator("#language")).to_contain_text("Greek")
    expect(page.locator("#record")).to_be_empty()
    expect(page.locator("#text")).not_to_have_css("filter", "none")
    page.keyboard.press("v")
    expect(page.locator("#text")).to_have_css("filter", "none")


def test_an_administrator_learns_switches_and_erases(visit, serve, altered):
    client = serve(altered(), review=True, review_sample=1, model="fast")
    words, chance = "the map was good and we went to mid lane with our team".split(), random.Random(0)
    for number in range(90):
        text = " ".join([*chance.sample(words, 4), *["turnip"] * (number % 3 == 0)])
        send(client, {"id": number, "text": text, "author": f"user {number % 2}"})
        client.post(
            f"/v1/review/items/{number}/decision", json={"decision": "keep" if number % 3 else "remove"}
        )

    def flagged():
        return client.post("/v1/score", json={"text": "we went turnip"}).json()["results"][0]["flagged"]

    page = visit(client, "/review#learning")
    page.get_by_role("button", name="Learn from the decisions").press("Enter")
    expect(page.locator("#learned")).to_contain_text(
        "the new model catches 100% (0% before)", timeout=300_000
    )
    expect(page.get_by_role("columnheader", name="After")).to_be_hidden()
    for model in (2, 1):
        assert flagged() == (model == 1)
        page.get_by_role("button", name=f"Switch to model {model}").press("Enter")
        expect(page.locator("#learned")).to_have_text(f"Switched to model {model}.")
    assert not flagged()

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("rowheader", name="user 1")).to_be_visible()
    page.get_by_label("Author, as").fill("user 1")
    page.keyboard.press("Enter")
    expect(page.locator("#erased")).to_have_text("Erased 45 texts.")
    expect(page.get_by_role("rowheader", name="user 1")).to_be_hidden()
