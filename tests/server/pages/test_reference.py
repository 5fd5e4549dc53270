"""The API reference at /docs."""

import runpy
import subprocess
from pathlib import Path

from playwright.sync_api import expect

SAMPLES = runpy.run_path(str(Path(__file__).parents[3] / "scripts/sample_replies.py"))


def test_every_route_is_shown_and_its_sample_call_carries_the_key(visit, serve):
    client = serve(review=True, api_keys=["k1"])
    page = visit(client, "/docs")
    score = page.locator("section", has=page.get_by_role("heading", name="POST /v1/score", exact=True))
    expect(score.locator(".command")).to_contain_text("Bearer YOUR_KEY")
    expect(score.locator(".reply")).to_contain_text('"flagged": true')
    for path in client.get("/openapi.json").json()["paths"]:
        expect(page.get_by_role("heading", name=path).first).to_be_visible()
    expect(page.locator("#Verdict")).to_contain_text("unmeasured_language")
    expect(page.locator("#Item")).to_contain_text("The probability with which it was queued.")
    assert "undefined" not in page.inner_text("main")

    page.get_by_label("API key").fill("k1")
    page.keyboard.press("Enter")
    expect(score.locator(".command")).to_contain_text("Bearer k1")
    command = score.locator(".command").inner_text() + " --silent --noproxy '*'"
    assert '"flagged":true' in subprocess.run(command, shell=True, capture_output=True, text=True).stdout


def test_the_sample_replies_have_the_fields_of_real_ones(serve):
    def fields(value):
        if isinstance(value, dict):
            return {name: fields(each) for name, each in value.items()}
        return fields(value[0]) if isinstance(value, list) and value else None

    client = serve(review=True)
    samples = client.get("/samples.json").json()
    assert fields(samples) == fields(SAMPLES["record"](client)), "Run scripts/sample_replies.py."
    paths = client.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert routes - samples.keys() == {"GET /metrics", "GET /$discovery/rest", "POST /batch"}
