import random

import pytest
from playwright.sync_api import expect

import comity
from comity.results import Result
from comity.review import notices, outbox, store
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
    expect(page.locator("#skip")).to_be_enabled()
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
    texts = [" ".join([*chance.sample(words, 4), *["turnip"] * (number % 3 == 0)]) for number in range(90)]
    before = comity.load("fast").verdicts(texts[::3]).flagged.mean()
    for number, text in enumerate(texts):
        send(client, {"id": number, "text": text, "author": f"user {number % 2}"})
        client.post(
            f"/v1/review/items/{number}/decision", json={"decision": "keep" if number % 3 else "remove"}
        )

    def flagged():
        return client.post("/v1/score", json={"text": "we went turnip"}).json()["results"][0]["flagged"]

    page = visit(client, "/review#learning")
    page.get_by_role("button", name="Learn from the decisions").press("Enter")
    expect(page.locator("#learned")).to_contain_text(
        f"the new model catches 100% ({before:.0%} before)", timeout=300_000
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


@pytest.fixture
def site(serve, altered):
    """A server with no keys, which queues every comment. The first three are A, B and C."""
    client = serve(altered(), review=True, review_sample=1, model="fast")
    send(client, *({"id": id, "text": f"Hello {id}", "author": f"user {id}"} for id in "ABC"))
    return client


def choices(client):
    return [each[:2] for each in feed(client)]


def showing(page, text):
    expect(page.locator("#text")).to_contain_text(text)
    expect(page.locator("#skip")).to_be_enabled()
    return page


def test_undo_withdraws_only_the_step_that_it_follows(visit, site):
    page = showing(visit(site, "/review"), "Hello A")
    press(page, "s", shows="Hello B")
    site.post("/v1/review/items/A/decision", json={"decision": "remove"})
    press(page, "u", shows="Hello B")
    expect(page.locator("#outcome")).to_contain_text("Nothing was undone. anonymous has removed")

    press(page, "k", shows="Hello C")
    page.route("**/decision", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "r", shows="Hello C")
    expect(page.locator("#outcome")).to_contain_text("may not have been recorded")
    press(page, "u", shows="Hello C")
    expect(page.locator("#outcome")).to_have_text("Undone.")
    page.reload()
    press(page, "u", shows="Hello B")
    assert choices(site) == [("A", "remove"), ("B", "keep"), ("C", "remove"), ("C", "undo"), ("B", "undo")]

    press(page, "r", shows="Hello C")
    site.post("/v1/review/erase", json={"author": "user B"})
    press(page, "u", shows="Hello C")
    expect(page.locator("#outcome")).to_contain_text("Its decision stands")
    assert choices(site)[-1] == ("B", "remove")


def test_a_second_tap_does_not_decide_the_comment_that_has_just_come(visit, site):
    page = showing(visit(site, "/review"), "Hello A")
    page.evaluate("""() => {
        const tap = () => document.getElementById("remove").click();
        const soonAfterAChange = new MutationObserver(() => setTimeout(tap, 100));
        soonAfterAChange.observe(document.getElementById("text"), {childList: true});
        tap();
    }""")
    showing(page, "Hello B")
    assert choices(site) == [("A", "remove")]


def test_polling_and_the_tabs_outlast_a_failure_and_counts_stay_fresh(visit, serve, altered):
    client = serve(altered(), review=True, review_sample=1, model="fast")
    page = visit(client, "/review")
    page.clock.install()
    page.reload()

    def after_a_poll(locator, text):
        for _ in range(100):
            if text in page.inner_text(locator):
                break
            page.clock.run_for(5_000)
        expect(page.locator(locator)).to_contain_text(text)

    expect(page.locator("#empty-text")).to_have_text("Nothing is waiting for you.")
    page.route("**/next", lambda route: route.abort(), times=1)
    page.clock.run_for(5_000)
    expect(page.locator("#empty-text")).to_contain_text("The server cannot be reached.")
    send(client, {"id": "A", "text": "Hello A"})
    after_a_poll("#item", "Hello A")
    page.get_by_role("link", name="May need help").click()
    expect(page.locator("#empty-text")).to_have_text("Nothing is waiting for you.")
    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#overview")).to_contain_text("1 comment")
    client.post("/v1/review/items/A/move", json={"queue": "support"}).raise_for_status()
    after_a_poll("#support-size", "1")


def test_a_closed_tab_lets_its_comment_go(visit, site):
    page = showing(visit(site, "/review"), "Hello A")
    page.goto(page.url.replace("review", "healthz"))
    showing(visit(site, "/review"), "Hello A")


def test_labels_are_corrected_and_added(visit, site):
    page = showing(visit(site, "/review"), "Hello A")
    page.get_by_role("checkbox", name="Insult").check()
    send(site, {"id": "rude", "text": RUDE})
    press(page, "r", shows=RUDE)
    page.get_by_role("checkbox", name="Insult").uncheck()
    press(page, "k", shows="Hello B")
    page.get_by_text("Add a label").press("Enter")
    page.get_by_label("Its name").press_sequentially("spam\n")
    expect(page.get_by_role("checkbox", name="spam")).to_be_checked()
    press(page, "r", shows="Hello C")
    expect(page.get_by_role("checkbox", name="spam")).not_to_be_checked()
    assert [labels for *_, labels in feed(site)] == [["toxic", "insult"], [], ["spam"]]


def test_a_comment_is_moved_to_support_and_its_author_is_reached(visit, site):
    page = showing(visit(site, "/review"), "Hello A")
    press(page, "m", shows="Hello B")
    press(page, "u", shows="Hello A")
    press(page, "m", shows="Hello B")
    press(page, "m", shows="Hello C")
    page.get_by_role("link", name="May need help 2").click()
    showing(page, "Hello A")
    expect(page.get_by_role("button", name="Remove")).to_be_hidden()
    page.get_by_role("button", name="Reached out").click()
    showing(page, "Hello B").get_by_role("button", name="No concern").click()
    expect(page.locator("#support-size")).to_have_text("0")
    assert [(choice, labels) for _, choice, _, labels in feed(site)] == [
        ("keep", ["self_harm"]),
        ("keep", []),
    ]


def test_an_appeal_and_an_alerts_link(visit, site, feedback_db):
    send(site, *({"id": f"a+b {n}", "text": f"{MARKUP} turnips {n}", "author": MARKUP} for n in range(3)))
    notices.put(feedback_db, "policy", "The policy is broken.")
    with store.writing(feedback_db) as db:
        outbox.add(db, "discord", "A")
        outbox.record(db, outbox.due(db, "discord", 1), "Missing permissions.")
    page = visit(site, "/review#item=a%2Bb%200")
    expect(page.locator("#results")).to_contain_text("The author sent 3 messages like this.")
    page.get_by_role("button", name="Remove").press("Enter")
    expect(page.locator("#results")).to_contain_text("Removed by anonymous")

    page.get_by_role("link", name="Overview").click()
    expect(page.locator("#overview")).to_contain_text("The policy is broken.")
    expect(page.locator("#overview")).to_contain_text("for A: Missing permissions.")
    page.get_by_role("link", name=MARKUP).click()
    page.get_by_role("button", name="Change to “Keep”").press("Enter")
    expect(page.locator("#results")).to_contain_text("Kept by anonymous")
    assert [choice for _, choice in choices(site)] == ["remove"] * 3 + ["undo"] * 3 + ["keep"] * 3

    page.get_by_role("link", name="History").click()
    expect(page.locator("#found")).to_have_text("The latest decisions.")
    page.get_by_label("Words").press_sequentially("hello b\n")
    expect(page.locator("#results .comment")).to_have_text(["Hello B"])


@pytest.mark.parametrize(("path", "box"), [("/review", "#text"), ("/", "#explanation")])
def test_marks_that_are_out_of_sight_are_offered(visit, serve, altered, path, box):
    client = serve(altered(), review=True, model="fast")
    text = f"{RUDE} " + "Thanks for the sources, which I have read with care. " * 60 + "I will kill you."
    send(client, {"id": 1, "text": text})
    page = visit(client, path)
    if path == "/":
        page.get_by_label("Comment", exact=True).fill(text)
    expect(page.locator(f"{box} mark").first).to_be_in_viewport()
    last = page.locator(f"{box} mark").last
    expect(last).to_contain_text("kill")
    expect(last).not_to_be_in_viewport()
    expect(more := page.get_by_role("button", name="below")).to_be_in_viewport()
    more.press("Enter")
    expect(last).to_be_in_viewport()
