"""The pages are tested in a real browser, at a phone's size, behind a proxy with a path prefix."""

import shutil
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PREFIX = "/tools/comity"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs chromium on PATH (apt-get install chromium)")
    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[offline, "--disable-quic"])


def proxy_to(client):
    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path, headers = self.path.removeprefix(PREFIX), self.headers.items()
            with (
                suppress(OSError, RuntimeError, httpx.TransportError),  # Either end has left.
                client.stream(self.command, path, content=body, headers=headers) as reply,
            ):
                self.send_response(reply.status_code)
                for name in reply.headers.keys() - {"transfer-encoding"}:
                    self.send_header(name, reply.headers[name])
                self.end_headers()
                self.wfile.writelines(reply.iter_raw())

        do_GET = do_POST = forward

        def log_message(self, *arguments):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Proxy)


@pytest.fixture
def visit(browser):
    """Open a page of a client's server. It must fit the screen, throw no error and keep to the prefix."""
    pages, faults = [], []

    def visit(client, path="/"):
        proxy = stack.enter_context(proxy_to(client))
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(proxy.shutdown)
        root = f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        pages.append(page := stack.enter_context(browser.new_page(viewport={"width": 340, "height": 640})))
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith((root, "blob:")) or faults.append(request.url)
        )
        page.goto(root + path)
        return page

    with ExitStack() as stack:
        yield visit
        for page in pages:
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert page.locator("img").count() == 0
    assert not faults
