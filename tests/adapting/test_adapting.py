import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit

import comity
from comity.adapting import correction, folder, validation
from comity.adapting.regression import Sparse, log_loss, regress
from comity.adapting.validation import Change, adapt
from comity.errors import InputError
from comity.model.cascade import Band, Route, Stage
from comity.model.labels import labels_of
from comity.model.model import Model
from comity.scorers.scorer import Part
from comity.scorers.simd import LANES
from comity.tables.labelled import Labelled
from comity.text.batch import Batch

WORDS = ["the", "page", "edit", "source", "please", "thanks", "you", "this", "good", "new", "see", "map"]


def noise_part(seed):
    rows = np.random.default_rng(seed).normal(size=(64, 3)).astype(np.float32)
    settings = {"word_ngrams": 1, "character_ngrams": 0, "buckets": 64, "window": 128}
    return Part("linear", settings, {"rows": rows, "bias": np.zeros(2, np.float32)})


@pytest.fixture(scope="module")
def model():
    """An ensemble of two, which passes some comments to a stage that blends it with a third scorer."""
    stages = [
        Stage("first", 2, np.tile(np.eye(2), 2), np.full(2, -2.0)),
        Stage("second", 1, np.tile(np.eye(2), 3) * 0.6, np.full(2, -2.0)),
    ]
    parts = [noise_part(seed) for seed in range(3)]
    return Model(labels_of({"toxic": 0.5, "threat": 0.5}), parts, stages, {"balanced": [Band(0.1, 0.9)]})


def comments(count, seed=0):
    """A third of them hold the community's own insult."""
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=6) + ["grobble"] * (row % 3 == 0)) for row in range(count)]


def labelled(texts, weights=None, **targets):
    return Labelled(texts, tuple(targets), np.array(list(targets.values()), np.float32).T, weights)


def community(count=300, label="toxic"):
    texts = comments(count)
    return labelled(texts, **{label: ["grobble" in text for text in texts]})


def scores(model, texts, links=None):
    model = model if links is None else replace(model, modes={"balanced": links})
    return model.cascade().run(Batch.of(texts), 1)[0]


def test_the_regression_finds_the_optimum():
    chance = np.random.default_rng(0)
    dense = chance.normal(size=(80, 12)) * (chance.random((80, 12)) < 0.3)
    given, targets, weights = chance.normal(0, 6, 80), chance.random(80).round(1), chance.random(80)

    def loss(fit):
        penalty = fit[0] ** 2 + 0.3 * fit[1:] @ fit[1:]
        return weights @ log_loss(given + fit[0] + dense @ fit[1:], targets) + penalty / 2

    found = regress(Sparse(*dense.nonzero(), dense[dense != 0], dense.shape), given, targets, weights, 0.3)
    assert loss(np.r_[found]) == pytest.approx(minimize(loss, np.zeros(13)).fun, abs=0.02)


@pytest.mark.parametrize("links", [[], [Band(0, 1)]])
def test_every_stage_adds_exactly_the_fitted_correction(model, links):
    data = community(60)
    targets, counts = np.tile(data.targets, 2), correction.count(data.texts)
    lessons = correction.Lessons(counts, np.zeros((60, 2)), targets, np.tile([1.0, 0.0], (60, 1)))
    fitted = correction.fit(lessons, np.ones(60, bool), worded=True)
    features, columns, _ = correction._features(counts, 60)
    before, after = (scores(m, data.texts, links) for m in (model, fitted.applied_to(model)))
    added = fitted.shifts[0] + features @ fitted.weights[columns, 0]
    np.testing.assert_allclose(after[:, 0], expit(logit(before[:, 0]) + added), atol=1e-4)
    np.testing.assert_array_equal(after[:, 1], before[:, 1])


def test_a_new_insult_is_learned_and_unrelated_text_keeps_its_order(model):
    adapted = adapt(model, community())
    assert adapted.outcomes.keys() == {"toxic"}
    assert adapted.outcomes["toxic"].change is Change.WORDS
    unseen = comments(90, seed=1)
    right = (scores(adapted.model, unseen)[:, 0] >= 0.5) == ["grobble" in text for text in unseen]
    assert right.mean() > 0.9
    far = ["quick brown fox", "jumps over a lazy dog", "black quartz", "judge my vow"]
    moved = logit(scores(adapted.model, far, [])) - logit(scores(model, far, []))
    assert np.ptp(moved[:, 0]) < 0.3


@pytest.mark.parametrize("copies", [1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_labels_that_are_noise_change_nothing(model, seed, copies):
    """Copies of a comment would teach the held-out ones their labels, if they were split between folds."""
    texts, truth = comments(200 // copies * 2), np.random.default_rng(seed).permutation(200 // copies * 2) % 2
    adapted = adapt(model, labelled(texts * copies, toxic=np.tile(truth, copies)))
    assert adapted.model is model
    assert adapted.outcomes["toxic"].after == adapted.outcomes["toxic"].before


def test_a_model_with_a_router_is_adapted_saved_and_still_routes(model, tmp_path):
    hidden = np.zeros((1, 2 + 1 + LANES + 1), np.float32)
    hidden[0, 0] = 10  # It passes on what the first stage finds toxic.
    arrays = {"word_rows": np.zeros((1, LANES), np.int8), "hidden": hidden, "output": np.float32([10, -10])}
    routed = replace(model, modes={"balanced": [Route(Part("router", {}, arrays), 1e-3)]})
    adapted, unseen = adapt(routed, community()), comments(90, seed=1)
    folder.save(adapted, tmp_path / "ours", tmp_path / "base", "decisions.csv")
    results = list(comity.load(tmp_path / "ours").stream(unseen))
    assert {result.stage for result in results} == {"first", "second"}
    assert [result.scores["toxic"] for result in results] == pytest.approx(
        scores(adapted.model, unseen)[:, 0]
    )
    right = [("toxic" in r.labels) == ("grobble" in text) for r, text in zip(results, unseen, strict=True)]
    assert np.mean(right) > 0.9


def test_a_model_that_is_right_already_is_kept(model):
    texts = comments(400)
    truth = np.random.default_rng(0).random(400) < scores(model, texts)[:, 0]
    assert adapt(model, labelled(texts, toxic=truth)).model is model


def test_a_stricter_community_moves_the_line_without_a_new_scorer(model):
    texts = comments(400)
    given = scores(model, texts, [])[:, 0]
    first_stage = replace(model, modes={"balanced": []})
    adapted = adapt(first_stage, labelled(texts, toxic=expit(logit(given) + 2)))
    assert adapted.outcomes["toxic"].change is Change.SHIFT
    assert len(adapted.model.parts) == len(model.parts)
    for stage in adapted.model.stages:
        assert stage.bias == pytest.approx([0, -2], abs=0.1)


def test_a_file_of_the_models_mistakes_gets_a_warning(model):
    texts = comments(200)
    given = scores(model, texts)[:, 0]
    high = given > np.median(given)
    for truth, warned in ((~high, True), (high, False)):
        notes = adapt(model, labelled(texts, toxic=truth)).notes
        assert any("mostly its mistakes" in note for note in notes) == warned


def test_unknown_labels_and_empty_comments_teach_nothing(model):
    data = community()
    padded = labelled([*data.texts, "", " ", "grobble"], toxic=[*data.targets[:, 0], 1, 1, np.nan])
    plain, with_more = (scores(adapt(model, each).model, data.texts) for each in (data, padded))
    np.testing.assert_allclose(with_more, plain, atol=0.02)


def test_one_column_of_decisions_is_taken_as_toxic(model):
    adapted = adapt(model, community(label="removed"))
    assert adapted.outcomes["toxic"].change is Change.WORDS
    assert adapted.notes[0] == "The column 'removed' is taken as 'toxic'."


def test_rare_and_foreign_labels_are_named_and_left_alone(model):
    data = community()
    adapted = adapt(model, labelled(data.texts, Toxic=data.targets[:, 0], threat=[0] * 300, spam=[1] * 300))
    assert adapted.outcomes.keys() == {"toxic"}
    assert "does not score 'spam'" in adapted.notes[0]
    assert "'threat' has 0 and 300" in adapted.notes[1]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (labelled(comments(50), toxic=[1] * 50), "'toxic' has 50 and 0"),
        (community(12), "at least 10 different comments"),
        (labelled(["grobble", "thanks"] * 50, toxic=[1, 0] * 50), "'toxic' has 1 and 1"),
        (labelled(comments(2), toxic=[np.nan] * 2), "known label"),
        (labelled(comments(2), spam=[0, 1], late=[0, 1]), "None of the labels"),
        (community(validation.MOST_COMMENTS + 1), "up to 20,000"),
    ],
)
def test_data_that_cannot_teach_says_what_it_needs(model, data, message):
    with pytest.raises(InputError, match=message):
        adapt(model, data)
