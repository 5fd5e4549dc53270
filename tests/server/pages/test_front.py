"""The page at /, tried as a moderator would."""

import csv
import gzip
import io
import json
import re
import shutil
import subprocess
import threading
import time
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from comity.server import limits
from comity.server.loading import load_served

MARKUP = "<img src=x onerror=alert(1)>"
RUDE, POLITE = "You are a stupid idiot.", "Thanks for your help."
GREEK = "Ευχαριστώ πολύ για την απάντηση, τώρα όλα λειτουργούν σωστά."
CSV = f"id,text\n007,{RUDE}\n008,{POLITE}\n"


def give(page, name, content):
    buffer = content if isinstance(content, bytes) else content.encode()
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": buffer})


def scored(page, name, content):
    with page.expect_download() as download:
        give(page, name, content)
    return download.value


def drop(page, files):
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
            return transfer;
        }""",
        files,
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})


def says(page, message):
    expect(page.locator("#file-status")).to_contain_text(message)
    expect(page.locator("#file-status")).to_be_in_viewport()
    assert "--" not in page.inner_text("#drop")


def test_scores_and_marks_appear_as_you_type_in_a_moderators_words(visit, client, served_detector):
    page = visit(client)
    expect(page.get_by_label("Comment", exact=True)).to_be_focused()
    page.keyboard.insert_text(text := f"🙂🙂 {RUDE} {MARKUP}")
    scores = served_detector.score(text).scores.values()
    expect(page.locator("#scores .value")).to_have_text([f"{score:.0%}" for score in scores])
    expect(page.locator("#verdict")).to_contain_text("Flagged for review: toxic")
    expect(page.locator("mark")).to_have_text([text[s.start : s.end] for s in served_detector.explain(text)])
    expect(page.locator("#explanation")).to_have_text(text)
    assert not re.search(r"screen|judge|reader|labels\.|_", page.inner_text("main"))

    page.fill("#comment", "Thanks for the sources, which I have read with care. " * 60 + RUDE)
    expect(page.locator("mark").last).to_be_in_viewport()
    page.fill("#comment", POLITE)
    expect(page.locator("#verdict")).to_have_text("Not flagged.")
    expect(page.locator("#explanation")).to_be_hidden()
    page.fill("#comment", GREEK)
    expect(page.locator("#language")).to_contain_text("Greek, which Comity has not been tested on")
    expect(page.locator("#verdict")).not_to_have_class("clean")


def test_a_policys_decision_is_explained(visit, serve, policy):
    page = visit(serve(load_served("fast"), policy=str(policy)))
    page.fill("#comment", "Thanks for the turnip.")
    expect(page.locator("#verdict")).to_contain_text("Blocked")
    expect(page.locator("#detail")).to_have_text("“<b>turnip</b>” is on your list of blocked terms.")
    expect(page.locator("mark")).to_have_text(["turnip"])
    expect(page.get_by_role("rowheader", name="Threat (off)")).to_be_visible()


def test_the_old_verdict_is_stale_until_a_slow_reply_comes(visit, serve, hooked):
    released = threading.Event()
    page = visit(serve(hooked(lambda texts: RUDE in texts and released.wait(60))))
    page.fill("#comment", POLITE)
    expect(page.locator("#verdict")).to_have_text("Not flagged.")
    page.fill("#comment", RUDE)
    expect(page.locator("#verdict")).to_have_text("Checking…")
    expect(page.locator("#result")).to_have_attribute("aria-busy", "true")
    released.set()
    expect(page.locator("#verdict")).to_contain_text("Flagged")


def test_typing_slowly_under_a_rate_limit_ends_in_a_verdict(visit, serve):
    client = serve(rate_limit=60)
    page = visit(client)
    expect(page.locator("#detail")).to_have_text("The scores appear as you type.")
    calls = []
    page.on("request", lambda request: calls.append(request))
    page.keyboard.type(RUDE, delay=150)
    expect(page.locator("mark").first).to_be_visible()
    assert len(calls) < len(RUDE) / 2

    while client.post("/v1/score", json={"text": ""}).status_code != 429:
        pass
    page.fill("#comment", POLITE)
    expect(page.locator("#verdict")).to_have_text("Not flagged.")


def test_the_key_is_asked_for_first_and_once(visit, serve):
    page = visit(serve(api_keys=["k1"]))
    expect(page.get_by_label("API key")).to_be_focused()
    for key in ("wrong", "k1"):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text("That key is not valid.")).to_be_visible(visible=key == "wrong")
    page.reload()
    page.fill("#comment", RUDE)
    expect(page.locator("#verdict")).to_contain_text("Flagged")
    page.get_by_role("link", name="API reference").click()
    page.locator('[data-path="/v1/score"]').click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"flagged": true')


def test_the_column_is_named_and_can_be_picked_by_keyboard(visit, client):
    page = visit(client)
    page.on("filechooser", lambda chooser: None)  # Listening starts late, and would miss a quick key.
    expect(page.locator("#detail")).to_have_text("The scores appear as you type.")
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    content = f"text,{MARKUP}\n{POLITE},{RUDE}\n".encode()
    chooser.value.set_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content})
    says(page, "0 of 1 comment in the column “text” flagged.")
    expect(page.locator("#download")).to_be_visible()
    page.evaluate("download.addEventListener('click', () => (window.downloaded = true))")
    for key in ("Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    says(page, f"1 of 1 comment in the column “{MARKUP}” flagged.")
    expect(page.locator("#download")).to_be_visible()
    assert not page.evaluate("window.downloaded")


def test_the_sheet_and_the_files_passed_over_are_named(visit, client):
    def workbook(other):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for title, rows in (("Survey", ["Feedback", RUDE]), ("Notes", [other, POLITE])):
            sheet = book.create_sheet(title)
            for cell in rows:
                sheet.append([cell])
        book.save(file)
        return file.getvalue()

    def zipped(**members):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, content in members.items():
                archive.writestr(name.replace("_", "."), content)
        return file.getvalue()

    page = visit(client)
    for other, first in (("Comment", "in the column “Comment” of the sheet “Notes”"), ("Other", "no column")):
        give(page, "a.xlsx", workbook(other))
        says(page, first)
        page.get_by_role("combobox", name="Sheet").select_option("Survey")
        says(page, "Its columns are 'Feedback'. Pick the column")
        page.get_by_label("Column of comments").select_option("Feedback")
        says(page, "1 of 1 comment in the column “Feedback” of the sheet “Survey” flagged.")
    scored(page, "b.zip", zipped(a_csv=CSV, notes_docx=""))
    expect(page.locator("#file-notes")).to_contain_text(
        "Passed over 1 file with no comments: b.zip/notes.docx."
    )
    give(page, "c.zip", zipped(a_csv=CSV, b_csv="body\nHi\n"))
    says(page, "Score them one at a time.")
    assert "FOLDER" not in page.inner_text("#drop")


def test_every_format_is_taken(visit, client):
    rows = [{"id": 1, "doc": {"text": RUDE}}, {"id": 2, "doc": {"text": POLITE}}]
    workbook, parquet, archive, book = io.BytesIO(), io.BytesIO(), io.BytesIO(), openpyxl.Workbook()
    for row in csv.reader(io.StringIO(CSV)):
        book.active.append(row)
    book.save(workbook)
    pq.write_table(pa.Table.from_pylist(rows), parquet)
    with zipfile.ZipFile(archive, "w") as members:
        for row in rows:
            members.writestr(f"{row['id']}.json", json.dumps([row]))
    page = visit(client)
    for name, content, column, download in [
        ("a.xlsx", workbook.getvalue(), "text", "a.scored.xlsx"),
        ("b.json", json.dumps({"messages": rows}), "doc.text", "b.scored.json"),
        ("c.csv.gz", gzip.compress(CSV.encode()), "text", "c.scored.csv"),
        ("d.parquet", parquet.getvalue(), "doc.text", "d.scored.parquet"),
        ("e.zip", archive.getvalue(), "doc.text", "e.scored.csv"),
    ]:
        with page.expect_download() as downloading:
            give(page, name, content)
            if column != "text":
                says(page, "Pick the column of comments below.")
                page.get_by_label("Column of comments").select_option(column)
        assert downloading.value.suggested_filename == download
        says(page, f"1 of 2 comments in the column “{column}” flagged.")
    with page.expect_download() as download:
        drop(page, {"café.csv": CSV})
    assert download.value.suggested_filename == "café.scored.csv"
    assert Path(download.value.path()).read_text() == client.post("/v1/score-file", content=CSV).text


def test_faults_in_a_file_are_handled_on_the_page(visit, client):
    page = visit(client)
    download = scored(page, "a.csv", f'Flagged;text\nno;"{RUDE}\nno;{GREEK}\n')
    assert "score_flagged" in Path(download.path()).read_text(encoding="utf-8")
    says(page, "of 2 comments")
    expect(page.locator("#file-notes p")).to_contain_text(["begin with “score_”", "ordinary text", "Greek"])

    give(page, "mixed.csv", f'id,text\n1,"{GREEK}"\n2,"Stray\n3,{RUDE}\n')
    says(page, "line 3: a quote is opened")
    page.get_by_label("Broken rows").select_option("true")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#file-notes")).to_contain_text("Left out 1 broken row.")

    give(page, "b.csv", f"a,b\n1,{RUDE}\n")
    says(page, "Pick the column of comments below.")
    page.get_by_label("Column of comments").select_option("b")
    says(page, "1 of 1 comment")

    give(page, "c.csv", "text\nMerci très bien.\n".encode("cp1252"))
    says(page, "not UTF-8 text. Choose its characters below")
    page.get_by_label("Characters").select_option("cp1252")
    page.get_by_role("button", name="Try again").click()
    says(page, "0 of 1 comment")


def test_a_file_that_was_mended_is_asked_for_again(visit, client, tmp_path):
    page, file = visit(client), tmp_path / "a.csv"
    file.write_text("a,b\n1,2\n")
    page.set_input_files("#file", file)
    says(page, "no column")
    file.write_text(CSV)
    page.get_by_role("button", name="Try again").click()
    says(page, "a.csv has changed, or cannot be opened. Choose it again.")
    page.set_input_files("#file", file)
    says(page, "1 of 2 comments")


def test_what_cannot_be_scored_gets_a_message_in_view_and_no_download(visit, client, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 1_000_000)
    page, downloads = visit(client), []
    page.on("download", lambda download: downloads.append(download))
    for files, message in [
        ({"a.txt": ""}, "a.txt is empty."),
        ({"b.txt": "\n\n"}, "b.txt has no comments."),
        ({"c.csv": CSV, "d.csv": CSV}, "That is 2 files."),
        ({"e.txt": "a" * 1_000_001}, "over the limit of 1 MB"),
    ]:
        page.evaluate("scrollTo(0, 0)")
        drop(page, files)
        says(page, message)
    assert not downloads


def test_a_second_file_cancels_the_first_which_shows_progress(visit, serve, hooked):
    slow = []

    def dawdle(texts):
        if "Slow" in texts:
            slow.extend(texts)
            time.sleep(1)

    page = visit(serve(hooked(dawdle, only="verdicts")))
    give(page, "slow.txt", "Slow\n" * 50_000)
    says(page, "comments so far")
    expect(page.get_by_role("progressbar")).to_be_visible()
    assert scored(page, "quick.csv", CSV).suggested_filename == "quick.scored.csv"
    assert len(slow) < 8_000


@pytest.mark.skipif(
    not shutil.which("soffice"), reason="needs LibreOffice (apt-get install libreoffice-calc)"
)
def test_downloads_open_whole_in_libreoffice(visit, client, tmp_path):
    texts = [
        RUDE,
        "=1+1",
        'A "quote"; a comma, and\na second line',
        "Très bien 🙂",
        *map(str, range(10, 300)),
    ]
    with (tmp_path / "given").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["id", "text"], *enumerate(texts)])
    page = visit(client)
    scored(page, "a.csv", (tmp_path / "given").read_bytes()).save_as(tmp_path / "a.csv")
    page.get_by_label("Download as").select_option("xlsx")
    with page.expect_download() as download:
        page.get_by_role("button", name="Score again").click()
    download.value.save_as(tmp_path / "b.xlsx")

    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    # The filter's numbers are the semicolon, the quotation mark and UTF-8.
    for name, options, formula in [("a.csv", ["--infilter=CSV:59,34,76"], "'=1+1"), ("b.xlsx", [], "=1+1")]:
        command = [
            *office,
            *options,
            "--convert-to",
            "xlsx",
            "--outdir",
            tmp_path / "opened",
            tmp_path / name,
        ]
        subprocess.run(command, check=True, capture_output=True)
        header, *rows = openpyxl.load_workbook(tmp_path / "opened" / f"{name[0]}.xlsx").active.iter_rows()
        assert (header[1].value, header[-1].value) == ("text", "flagged")
        assert [str(row[1].value) for row in rows] == [texts[0], formula, *texts[2:]]
        assert rows[1][1].data_type == "s"
        assert all(0 <= row[2].value <= 1 for row in rows)
