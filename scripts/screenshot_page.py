"""Take the picture of the server's page that the docs show.

    python scripts/screenshot_page.py

Needs chromium on PATH. Run it whenever the page or the weights change.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

OUT = Path(__file__).parents[1] / "docs" / "page.png"
COMMENT = "Thanks for the sources, but only a complete idiot would cite that stupid blog."
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def main() -> None:
    chromium = shutil.which("chromium") or sys.exit("Install chromium, and put it on PATH.")
    command = [sys.executable, "-m", "comity", "serve", "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            url = next(line.split()[-1] for line in server.stderr or () if line.startswith("Serving on"))
            browser = driver.chromium.launch(executable_path=chromium, args=[LOOPBACK_ONLY, "--disable-quic"])
            page = browser.new_page(viewport={"width": 780, "height": 400}, device_scale_factor=1.5)
            page.goto(url)
            page.fill("#comment", COMMENT)
            page.wait_for_selector("mark")
            page.locator("#comment").blur()
            page.screenshot(path=OUT, full_page=True)
        finally:
            server.terminate()
    print(f"Wrote {OUT}")


if __name__ == "__main__":
    main()
