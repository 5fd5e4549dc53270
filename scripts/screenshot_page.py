"""Take the pictures of the server's two pages that the docs show.

    python scripts/screenshot_page.py

Needs chromium on PATH. Run it whenever a page or the weights change.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

DOCS = Path(__file__).parents[1] / "docs"
COMMENT = "Thanks for the sources, but only a complete idiot would cite that stupid blog."
QUESTION = "Here is where I found the figures for the second paragraph."
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def front_page(page: Page, url: str) -> None:
    page.goto(url)
    page.fill("#comment", COMMENT)
    page.wait_for_selector("mark")
    page.locator("#comment").blur()
    page.screenshot(path=DOCS / "page.png", full_page=True)


def review_page(page: Page, url: str) -> None:
    origin = {"author": "user-42", "channel": "history", "reply_to": QUESTION, "reply_to_author": "user-7"}
    comments = [
        {"id": id, "text": text} | origin for id, text in enumerate(["Good point.", "Agreed.", COMMENT])
    ]
    page.request.post(f"{url}/v1/review/items", data={"items": comments})
    page.set_viewport_size({"width": 780, "height": 900})  # So that the buttons cover nothing.
    page.goto(f"{url}/review")
    page.wait_for_selector("mark")
    page.screenshot(path=DOCS / "review.png", clip=page.locator("body").bounding_box(), full_page=True)


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("Install chromium, and put it on PATH.")
    command = [sys.executable, "-m", "comity", "serve", "--review", "--host", "127.0.0.1", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            url = next(line.split()[-1] for line in server.stderr or () if line.startswith("Serving on"))
            browser = driver.chromium.launch(executable_path=chromium, args=[LOOPBACK_ONLY, "--disable-quic"])
            for take in (front_page, review_page):
                take(browser.new_page(viewport={"width": 780, "height": 700}, device_scale_factor=1.5), url)
        finally:
            server.terminate()
    print(f"Wrote page.png and review.png in {DOCS}")


if __name__ == "__main__":
    main()
