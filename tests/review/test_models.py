"""Knowing models by their checksums, keeping their folders, and waiting for workers."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from comity.model import storage
from comity.review import overview
from comity.review.learning import models, workers

TOY = Path(__file__).parents[1] / "formats/model-1"


@pytest.fixture
def original(database, tmp_path):
    models.start_with(database, source := str(shutil.copytree(TOY, tmp_path / "original")))
    return source


@pytest.fixture
def learn(database, original):
    def learn(name):
        shutil.copytree(TOY, models.folder(database) / name)
        return models.add_learned(database, name, "ana", {}, models.unlearned(database))

    return learn


def upgrade(source):
    model = storage.read(Path(source))
    storage.write(replace(model, stages=[replace(s, bias=s.bias + 1) for s in model.stages]), Path(source))


def test_old_learned_models_are_deleted_but_not_those_to_switch_back_to(database, learn):
    models.switch(database, learn("a"), "ana")
    for name in "bcdef":
        learn(name)
    assert sorted(each.name for each in models.folder(database).iterdir()) == [*"adef"]
    assert [Path(model.source).name for model in models.known(database)] == ["original", *"adef"]


@pytest.mark.parametrize("serve", [models.start_with, models.keep])
def test_a_learned_model_that_is_served_by_its_path_is_kept(database, learn, original, serve):
    learn("a")
    serve(database, str(models.folder(database) / "a"))
    for name in "bcde":
        learn(name)
    assert sorted(each.name for each in models.folder(database).iterdir()) == [*"acde"]
    assert models.unlearned(database) == original


def test_new_weights_are_a_new_model(database, original):
    before = models.active(database)
    models.start_with(database, original)
    assert (models.active(database), overview.summarise(database).notices) == (before, [])
    upgrade(original)
    models.start_with(database, original)
    after = models.active(database)
    assert (after.number, after.source) == (before.number + 1, original)
    assert after.checksum != before.checksum
    [notice] = overview.summarise(database).notices
    assert f"it is now model {after.number}" in notice


def test_the_administrator_is_told_of_a_model_learned_from_old_weights(database, original, learn):
    first, learned = models.active(database).number, learn("a")
    models.switch(database, learned, "ana")
    upgrade(original)
    models.start_with(database, original)
    assert models.active(database).number == learned
    assert "learned from the old weights" in overview.summarise(database).notices[0]
    for number in (learn("b"), first):
        models.switch(database, number, "ana")
        assert "learned from the old weights" not in overview.summarise(database).notices[0]
    assert models.active(database).number == learned + 1


def test_a_switch_does_not_wait_for_a_worker_that_was_killed(database, learn, monkeypatch):
    monkeypatch.setattr(models, "_SECONDS_TO_LOAD", 0)
    program = f"""
import pathlib
from comity.review.learning import workers
with workers.enlisted(pathlib.Path({str(database)!r})) as note:
    note(1)
    print("ready", flush=True)
    input()
"""
    models.switch(database, learn("a"), "ana")
    with subprocess.Popen(
        [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as worker:
        assert worker.stdout.readline().strip() == b"ready"
        assert models.wait_for_workers(database) == 1
        worker.kill()
    assert models.wait_for_workers(database) == 0
    workers.forget_dead(database)
    assert list(database.parent.glob("*-worker-*")) == []
