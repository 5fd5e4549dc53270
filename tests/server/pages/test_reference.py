"""The API reference at /docs."""

from playwright.sync_api import expect

KEY = "4f9c1e77d0"


def test_every_route_is_shown_and_can_be_tried_without_showing_the_key(visit, serve):
    client = serve(review=True, api_keys=[KEY])
    page = visit(client, "/docs")
    paths = client.get("/openapi.json").json()["paths"]
    for path, methods in paths.items():
        expect(page.locator(f'[data-path="{path}"]')).to_have_count(len(methods))
        parameters = [each["name"] for method in methods.values() for each in method["parameters"]]
        assert "key" not in parameters

    expect(page.get_by_label("API key")).to_have_attribute("type", "password")
    page.get_by_label("API key").fill(KEY)
    page.keyboard.press("Enter")
    page.locator('[data-path="/v1/score"]').click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"flagged": true')
    expect(page.locator(".curl")).to_contain_text("/tools/comity/v1/score")
    assert KEY not in page.content()
    assert page.get_by_role("button", name="authorize").count() == 0
