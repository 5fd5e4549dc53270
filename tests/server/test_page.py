"""The page, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from comity.server.loading import load_served

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH (apt-get install chromium)")
expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[offline, "--disable-quic"])


@pytest.fixture
def page(browser):
    """A phone-sized page that must throw no error, break no policy and ask no other host."""
    faults = []
    with browser.new_page(viewport={"width": 340, "height": 700}) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: "//127.0.0.1:" in request.url or faults.append(request.url))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults


def test_scores_appear_as_you_type(page, client, served_detector):
    page.goto(str(client.base_url))
    expect(page.get_by_label("Comment", exact=True)).to_be_focused()
    page.keyboard.type("You absolute idiot.")
    result = served_detector.score("You absolute idiot.")
    expect(page.locator("#scores th")).to_have_text(list(result.scores))
    expect(page.locator("#scores .value")).to_have_text([f"{score:.3f}" for score in result.scores.values()])
    expect(page.locator("#verdict")).to_have_text(f"Flagged: {', '.join(result.labels)}.")
    expect(page.locator("#detail")).to_have_text(f"Answered by the {result.stage}.")

    page.fill("#comment", "Thanks for your help.")
    expect(page.locator("#verdict")).to_have_text("Not flagged.")
    page.fill("#comment", "Большое спасибо, теперь всё работает правильно.")
    expect(page.locator("#detail")).to_contain_text("reads as Russian")


def test_the_words_at_fault_are_marked_and_the_comment_stays_text(page, client, served_detector):
    text = f"🙂🙂 You are a stupid idiot. {MARKUP}"
    page.goto(str(client.base_url))
    page.fill("#comment", text)
    spans = served_detector.explain(text)
    assert spans
    expect(page.locator("mark")).to_have_text([text[span.start : span.end] for span in spans])
    expect(page.locator("#explanation")).to_have_text(text)
    assert page.locator("img").count() == 0
    page.fill("#comment", "Thanks for the edit.")
    expect(page.locator("#explanation")).to_be_hidden()


def test_a_policys_action_and_rule_are_shown(page, serve, policy):
    page.goto(str(serve(load_served("balanced", policy)).base_url))
    page.fill("#comment", "Thanks for the turnip.")
    expect(page.locator("#action")).to_have_text("Action: block, by the rule terms.blocked: <b>turnip</b>")
    expect(page.locator("mark")).to_have_text(["turnip"])
    expect(page.get_by_role("rowheader", name="threat (off)")).to_be_visible()


def test_a_dropped_file_is_downloaded_scored(page, client):
    page.goto(str(client.base_url))
    content = "id,text\n007,You absolute idiot.\n008,Thanks for your help.\n"
    files = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'café.csv')); return d; }",
        content,
    )
    expect(page.locator("#scores tr")).to_have_count(6)
    with page.expect_download() as download:
        page.dispatch_event("#drop", "drop", {"dataTransfer": files})
    assert download.value.suggested_filename == "café.scored.csv"
    assert Path(download.value.path()).read_text() == client.post("/v1/score-file", content=content).text
    expect(page.locator("#file-status")).to_have_text("1 of 2 flagged.")


def test_a_file_by_keyboard_and_its_text_stays_text(page, client):
    page.on("filechooser", lambda chooser: None)  # Listening starts late, and would miss a quick key.
    page.goto(str(client.base_url))
    expect(page.locator("#scores tr")).to_have_count(6)
    page.keyboard.press("Tab")
    expect(page.get_by_label("File of comments")).to_be_focused()
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    content = f"{MARKUP},b\nHello,there\n".encode()
    chooser.value.set_files({"name": "odd.csv", "mimeType": "text/csv", "buffer": content})
    expect(page.locator("#file-status")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0

    page.keyboard.press("Tab")
    page.keyboard.type("b")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert download.value.suggested_filename == "odd.scored.csv"


def test_it_asks_for_a_key_when_the_server_has_one(page, serve):
    page.goto(str(serve(api_keys=["k1"]).base_url))
    page.fill("#comment", "You absolute idiot.")
    expect(page.locator("#detail")).to_have_text("Enter an API key above.")
    page.get_by_label("API key").fill("k1")
    expect(page.locator("#verdict")).to_contain_text("Flagged")


def test_the_api_reference_shows_every_route(page, client):
    page.goto(str(client.base_url.join("/docs")))
    for path in client.get("/openapi.json").json()["paths"]:
        expect(page.get_by_role("heading", name=path).first).to_be_visible()
    expect(page.locator("#Verdict")).to_contain_text("foreign_language")
    assert "undefined" not in page.inner_text("main")
