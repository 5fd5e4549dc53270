"""Labels that are scored only when `all_labels` or a policy asks for them."""

import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import comity
from comity.model import storage

DEFAULT = ("toxic", "severe_toxic", "obscene", "insult")
THREAT = "I will kill you."


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The bundled screen, with `threat` among its optional labels."""
    model = storage.read(storage.BUNDLED)
    labels = tuple(replace(label, default=label.name in DEFAULT) for label in model.labels)
    stage = model.stages[0]
    screen = replace(model, labels=labels, parts=model.parts[: stage.scorers], stages=[stage])
    path = tmp_path_factory.mktemp("optional")
    storage.write(replace(screen, modes={"balanced": []}), path)
    return path


def with_policy(folder, tmp_path, settings, **options):
    (tmp_path / "policy.toml").write_text(f"version = 1\n{settings}")
    return comity.load(folder, policy=tmp_path / "policy.toml", **options)


def test_all_labels_adds_columns_and_changes_no_score(folder):
    usual, wide = comity.load(folder), comity.load(folder, all_labels=True)
    assert usual.labels == DEFAULT == tuple(usual.score(THREAT).scores)
    assert "threat" in wide.score(THREAT).labels
    columns = [wide.labels.index(label) for label in DEFAULT]
    np.testing.assert_array_equal(usual.predict_proba([THREAT]), wide.predict_proba([THREAT])[:, columns])
    assert {span.label for span in usual.explain(THREAT)} <= set(DEFAULT)
    assert pickle.loads(pickle.dumps(wide)).labels == wide.labels


@pytest.mark.parametrize("settings", ["", "[labels.toxic]\nreview = 0.9", "[labels.threat]\nenabled = false"])
def test_a_policy_that_does_not_ask_for_a_label_leaves_it_out(folder, tmp_path, settings):
    assert with_policy(folder, tmp_path, settings).labels == DEFAULT


@pytest.mark.parametrize("settings", ["", "enabled = true", "block = 0.99"])
def test_a_policy_switches_on_the_label_that_it_names(folder, tmp_path, settings):
    detector = with_policy(folder, tmp_path, f"[labels.threat]\n{settings}")
    assert set(detector.labels) == {*DEFAULT, "threat"}
    assert "threat" in detector.score(THREAT).labels


def test_all_labels_keeps_to_a_policy(folder, tmp_path):
    detector = with_policy(folder, tmp_path, "[labels.threat]\nenabled = false", all_labels=True)
    assert detector.thresholds["threat"] == math.inf
    assert detector.thresholds["identity_hate"] < 1
