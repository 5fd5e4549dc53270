"""Every recipe learns, is saved and loaded, and scores the same after export."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import comity
from comity.evaluation.metrics import mean_auc
from comity.model import storage
from comity.scorers.building import build_scorer
from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean
from comity.training import train
from comity.training.fitting import scorers
from comity.training.networks.judge import JudgeLearner
from comity.training.recipes import RECIPES
from comity.training.settings import Fitting, Neural

SINGLE = [name for name, recipe in RECIPES.items() if isinstance(recipe.settings, Fitting)]
# Dropout and penalties that suit thousands of comments drown so small a task.
PLAIN = {"dropout": 0, "vector_dropout": 0, "epochs": 6}
DEEP = [name for name in RECIPES if name.startswith("vdcnn")]  # These learn a few hundred rows by heart.
HARDER = {
    **{name: PLAIN for name in SINGLE if isinstance(RECIPES[name].settings, Neural)},
    **{name: PLAIN | {"learning_rate": 0.005, "batch": 48} for name in DEEP},
    **{name: {"learning_rate": 0.004} for name in ("judge", "comity")},
    "bilstm-relu-l2": PLAIN | {"epochs": 10},
}
AWKWARD = ["a", "Zebra GROBBLE 1diot ŷou", "é" * 90, "please see the page " * 150 + "zapzap"]


@pytest.fixture
def learners(monkeypatch):
    """The networks that a run trains."""
    found, fit = [], scorers.fit

    def spy(objective, *arguments, **options):
        if objective.learner not in found:  # It comes again for each round.
            found.append(objective.learner)
        return fit(objective, *arguments, **options)

    monkeypatch.setattr(scorers, "fit", spy)
    return found


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_learns_and_exports(recipe, train_tiny, toy, learners, tmp_path):
    data = toy.large_file if recipe in DEEP else toy.file
    folder = train_tiny(recipe, tmp_path / "model", HARDER.get(recipe), data)
    detector, texts = comity.load(folder), toy.texts + AWKWARD
    scores = detector.predict_proba(texts)

    assert detector.labels == ("rude", "menace")
    assert mean_auc(toy.targets, scores[: len(toy.texts)]) > 0.9
    alone = np.concatenate([detector.predict_proba([text]) for text in texts[-30:]])
    np.testing.assert_allclose(alone, scores[-30:], atol=1e-4)
    assert not detector.predict_proba([""]).any()
    batch = clean(Batch.of(texts))
    learners.sort(key=lambda learner: isinstance(learner, JudgeLearner))  # Trained first, but stored last.
    for learner, part in zip(learners, storage.read(folder).parts, strict=True):
        with torch.no_grad():
            trained = learner(batch).mean(0).sigmoid().numpy()
        exported = torch.from_numpy(build_scorer(part, 2).logits(batch)).sigmoid().numpy()
        # Word vectors are rounded to int8, and that can swap two values in k-max pooling.
        assert np.abs(exported - trained).mean() < 0.003
        assert np.quantile(np.abs(exported - trained), 0.98) < 0.03


@pytest.mark.parametrize("recipe", [name for name in SINGLE if RECIPES[name].paper])
def test_the_papers_size_builds_and_takes_a_step(recipe, sized_for_toy, toy, write_rows, tmp_path):
    data = write_rows(tmp_path / "few.csv", toy.rows[:30])
    settings = sized_for_toy(recipe, epochs=1, least_steps=0)
    folder = train(data, recipe, tmp_path / "model", settings=settings, paper=True, quiet=True)

    (scorer,) = storage.read(folder).training["scorers"]
    assert scorer["settings"].get("units") == RECIPES[recipe].paper.get(
        "units", scorer["settings"].get("units")
    )
    assert 0 < scorer["epochs"][0]["loss"] < 10
    assert np.isfinite(comity.load(folder).predict_proba(toy.texts[:5])).all()


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_judge_is_exported_with_the_tokens_that_it_trained_on(
    fine_tune, make_encoder, train_tiny, toy, learners, tmp_path
):
    settings = {"pretrained": make_encoder("XLMRoberta"), "tokens": 45, "fine_tune": fine_tune}
    (part,) = storage.read(train_tiny("judge", tmp_path / "model", settings | HARDER["judge"])).parts
    (learner,), batch = learners, clean(Batch.of(toy.texts))
    with torch.no_grad():
        trained = learner(batch)[0].sigmoid().numpy()
    exported = torch.from_numpy(build_scorer(part, 2).logits(batch)).sigmoid().numpy()

    assert len(part.arrays["token_rows"]) == 45
    assert np.abs(exported - trained).mean() < 0.003
    assert np.array_equal(part.arrays["token_rows"], learner.pretrained.rows) != fine_tune


@pytest.mark.parametrize("depth", [29, 49])
def test_the_deepest_character_networks_build(depth, train_tiny, tmp_path):
    folder = train_tiny(
        "vdcnn-char", tmp_path / "model", {"depth": depth, "epochs": 1, "units": 4, "batch": 128}
    )
    graph = storage.read(folder).parts[0].graph
    assert graph.count(b"kernel_shape") == depth + 3 + 3  # Its convolutions, three shortcuts, three poolings.


@pytest.mark.parametrize("distil", [0, 0.5])
def test_each_repeat_of_a_member_has_its_own_seed(distil, train_tiny, toy, tmp_path):
    trained = train_tiny("logistic", tmp_path / "first")
    settings = {"members": ["logistic", trained, "logistic"], "distil": distil, "buckets": 4096}
    folder = train(toy.file, "cascade-band", tmp_path / "all", settings=settings, quiet=True)

    assert sorted(record["seed"] for record in storage.read(folder).training["scorers"]) == [0, 1, 2]


def test_a_cascade_of_trained_models_runs_without_pytorch(train_tiny, toy, tmp_path):
    first, second = (train_tiny(recipe, tmp_path / recipe) for recipe in ("nbsvm", "bigru"))
    settings = {"members": [first, second], "low": 0, "high": 1}
    folder = train(toy.file, "cascade-band", tmp_path / "both", settings=settings, quiet=True)

    program = (
        "import sys; sys.modules.update(torch=None, scipy=None, sklearn=None); import comity;"
        "result = comity.load(sys.argv[1]).score('you plonker'); print(result.stage, *result.labels)"
    )
    output = subprocess.run(
        [sys.executable, "-c", program, folder], capture_output=True, text=True, check=True
    )
    assert output.stdout == "bigru rude\n"
    assert (folder / "routing.png").read_bytes().startswith(b"\x89PNG")
