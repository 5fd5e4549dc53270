"""A policy file that is edited while the server runs."""

from dataclasses import replace

import pytest

from comity.errors import InputError
from comity.server.policies import ServerPolicy
from comity.server.settings import Settings

BLOCKING = 'version = 1\nterms.blocked = ["{}"]'


def blocked(client, text):
    return client.post("/v1/score", json={"text": text}).json()["results"][0]["action"] == "block"


def test_an_edit_applies_and_a_broken_one_leaves_the_last_good_policy(serve, tmp_path, until, caplog):
    def notices():
        return client.get("/v1/review/overview").json()["notices"]

    (file := tmp_path / "policy.toml").write_text(BLOCKING.format("turnip"))
    client = serve(review=True, policy=str(file))
    assert (blocked(client, "turnip"), blocked(client, "swede")) == (True, False)

    file.write_text(BLOCKING.format("swede") + '\n[channels.kitchen]\nterms.blocked = ["leek"]')
    until(lambda: blocked(client, "swede"))
    assert not blocked(client, "turnip")
    items = [{"id": channel, "text": "leek", "channel": channel} for channel in ("kitchen", "garden")]
    receipts = client.post("/v1/review/items", json={"items": items}).json()["items"]
    assert [receipt["action"] == "block" for receipt in receipts] == [True, False]

    file.write_text("version = 1\nlabels.threat.block = 2")
    [notice] = until(notices)
    assert "labels.threat.block" in notice
    assert "last good policy" in notice
    assert notice in caplog.text
    file.unlink()
    until(lambda: "No such file" in notices()[0])
    assert blocked(client, "swede")

    file.write_text(BLOCKING.format("turnip"))
    until(lambda: not notices())
    assert (blocked(client, "turnip"), blocked(client, "swede")) == (True, False)


def test_a_worker_that_starts_while_the_file_is_broken_takes_the_last_good_one(served, tmp_path):
    (file := tmp_path / "policy.toml").write_text(BLOCKING.format("turnip"))
    settings = Settings(policy=str(file))
    assert ServerPolicy(settings, tmp_path).apply(replace(served)) is None
    file.write_text("[")
    assert "not valid TOML" in str(ServerPolicy(settings, tmp_path).apply(late := replace(served)))
    assert late.detector.score("turnip").action == "block"
    with pytest.raises(InputError, match="not valid TOML"):
        ServerPolicy(settings, None).apply(replace(served))


def test_a_preset_is_served_by_its_name(serve):
    assert "self_harm" in serve(policy="chatbot").get("/v1/model").json()["thresholds"]
