import random
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import comity
from comity.adapting import correction, folder, validation
from comity.adapting.examples import Examples, highest
from comity.adapting.validation import Change, adapt
from comity.errors import InputError
from comity.model import storage
from comity.model.cascade import Stage
from comity.model.labels import labels_of
from comity.model.legacy.migration import PASSAGES
from comity.model.legacy.rules import Passages
from comity.model.model import Model
from comity.model.reading import Reading, Windows
from comity.model.routing import Band, Route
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


def reading_passages(model):
    return replace(model, reading=Reading(2, Passages(**PASSAGES)), languages=("en", "zh"))


@pytest.mark.parametrize("passages", [False, True])
@pytest.mark.parametrize("links", [[], [Band(0, 1)]])
def test_every_stage_adds_exactly_the_fitted_correction(model, links, passages):
    model = replace(model, modes={"balanced": links})
    if passages:  # With every context read whole, and none that denies.
        model = replace(model, reading=Reading(2, Passages(**PASSAGES | {"whole_from": 0, "denial": 20})))
    texts = [
        f"<b>Ünï</b> 你好 {first}. {second}!"
        for first, second in zip(comments(60), comments(61, 1)[1:], strict=True)
    ]
    targets = np.float32([["grobble" in text, np.nan] for text in texts])
    before, first = scores(model, texts), np.array([True, False])
    examples = Examples.of(model, texts, before, targets, np.ones(60), 1)
    fitted = correction.fit(examples, np.ones(60, bool), first, first)
    used = fitted.weights[:, 0] != 0
    added = correction._features(examples.counts, fitted.scales, used) @ fitted.weights[used, 0]
    expected = highest(examples.logits[:, 0] + added, examples.owners) + fitted.shifts[0]
    after = scores(fitted.applied_to(model), texts)
    assert len(examples.owners) == 60 * (3 if passages else 1)
    mild = expit(expected) < (PASSAGES["mild"] if passages else 0)
    assert (~mild).sum() >= 30
    np.testing.assert_allclose(after[~mild, 0], expit(expected[~mild]), atol=1e-4)
    assert (after[mild, 0] <= expit(expected[mild]) + 1e-4).all()
    np.testing.assert_array_equal(after[:, 1], before[:, 1])


def test_a_model_that_reads_in_windows_adds_exactly_the_fitted_correction_at_every_score(model):
    model = replace(model, modes={"balanced": [Band(0, 1)]}, reading=Reading(2, Windows(8, 2, 16, 0.25, 8)))
    texts = [" ".join(comments(1 + row % 4, row)[row % 2 :]) or "thanks" for row in range(60)]
    targets, first = np.float32([["grobble" in text, np.nan] for text in texts]), np.array([True, False])
    examples = Examples.of(model, texts, scores(model, texts), targets, np.ones(60), 1)
    fitted = correction.fit(examples, np.ones(60, bool), first, first)
    used = fitted.weights[:, 0] != 0
    added = correction._features(examples.counts, fitted.scales, used) @ fitted.weights[used, 0]
    expected = highest(examples.logits[:, 0] + added, examples.owners) + fitted.shifts[0]
    assert len(examples.owners) > 100
    np.testing.assert_allclose(scores(fitted.applied_to(model), texts)[:, 0], expit(expected), atol=1e-4)


@pytest.mark.parametrize(
    ("words", "insult", "space", "stop"),
    [
        (WORDS, "grobble", " ", ". "),
        ("это страница правка спасибо вы карта новый хорошо смотри тут".split(), "гробль", " ", ". "),
        ("这个 页面 编辑 谢谢 你们 地图 新的 很好 看看 来源".split(), "咕噜", "", "。"),
        ("यह पृष्ठ संपादन धन्यवाद आप नक्शा नया अच्छा देखो स्रोत".split(), "गड़बड़ू", " ", "। "),
        ("หน้า แก้ไข ขอบคุณ คุณ แผนที่ ใหม่ ดี ดู แหล่ง นี้".split(), "กร็อบ", "", " "),
    ],
)
def test_an_insult_in_one_sentence_of_several_is_learned_in_any_script(model, words, insult, space, stop):
    chance = random.Random(0)

    def comment(sentences, rude):
        parts = [chance.choices(words, k=4) for _ in range(sentences)]
        if rude:
            chance.choice(parts).insert(chance.randint(0, 4), insult)
        return stop.join(map(space.join, parts))

    truth = np.arange(200) % 3 == 0
    texts = [comment(chance.randint(1, 4), rude) for rude in truth]
    calm = replace(model, stages=[replace(model.stages[0], weights=model.stages[0].weights / 10)])
    adapted = adapt(reading_passages(replace(calm, modes={"balanced": []})), labelled(texts, toxic=truth))
    for sentences in (1, 3) if stop == " " else (1, 3, 20):
        flagged = scores(adapted.model, [comment(sentences, rude) for rude in truth[:60]])[:, 0] >= 0.5
        assert (flagged == truth[:60]).mean() > 0.9


def test_the_figures_are_those_of_the_model_that_would_be_saved(model):
    """Only one label changes, and its correction sends comments to another stage."""
    model, texts = reading_passages(model), comments(150)
    threat = np.random.default_rng(0).random(150) < 0.5
    data = labelled(texts, toxic=["grobble" in text for text in texts], threat=threat)
    outcomes = adapt(model, data).outcomes
    assert [outcome.change for outcome in outcomes.values()] == [Change.WORDS, Change.NONE]
    examples = Examples.of(model, texts, scores(model, texts), data.targets, np.ones(150), 1)
    folds, first, held_out = (
        validation.folds_of(np.arange(150), data.targets),
        np.array([True, False]),
        np.empty((150, 2)),
    )
    for held in (folds == fold for fold in range(validation.FOLDS)):
        held_out[held] = scores(correction.fit(examples, ~held, first, first).applied_to(model), texts)[held]
    assert [each.after.auc.value for each in outcomes.values()] == pytest.approx(
        roc_auc_score(data.targets, held_out, average=None)
    )


def test_weights_undo_a_sample_of_mostly_toxic_comments(model):
    """Clean comments are drawn one time in ten. Unweighted, they would teach the model to flag more."""
    first_stage, texts = replace(model, modes={"balanced": []}), comments(3000)
    chance = np.random.default_rng(0)
    truth = chance.random(3000) < expit(logit(scores(first_stage, texts)[:, 0]) + 1)
    drawn = np.flatnonzero(truth | (chance.random(3000) < 0.1))
    weights = np.where(truth, 1.0, 10.0)
    data = labelled(texts, weights, toxic=truth).take(drawn)
    adapted = adapt(first_stage, data)
    assert adapted.changed
    assert scores(adapted.model, texts)[:, 0].mean() == pytest.approx(truth.mean(), abs=0.04)
    flagged = scores(first_stage, data.texts)[:, 0] >= 0.5
    precision = adapted.outcomes["toxic"].before.precision.value
    assert precision == pytest.approx(np.average(truth[drawn][flagged], weights=data.weights[flagged]))


def test_a_saved_model_keeps_its_labels_languages_reading_and_its_modes_scale(model, tmp_path):
    curves = {
        mode: {"toxic": [(0.0, 0.0), (0.5, middle), (1.0, 1.0)]}
        for mode, middle in (("balanced", 0.6), ("fast", 0.7))
    }
    base = replace(
        reading_passages(model),
        labels=labels_of({"toxic": 0.4, "sexual": 0.5}, optional=("sexual",)),
        modes=model.modes | {"fast": []},
        perspective_scale=curves,
    )
    adapted = adapt(base, community(label="sexual"), mode="fast")
    assert adapted.outcomes["sexual"].change is Change.WORDS
    folder.save(adapted, tmp_path / "ours", tmp_path / "base", "decisions.csv")
    saved = storage.read(tmp_path / "ours")
    assert (saved.labels, saved.languages, saved.reading) == (base.labels, base.languages, base.reading)
    assert (saved.modes, saved.perspective_scale) == ({"balanced": []}, {"balanced": curves["fast"]})


def test_every_class_but_the_clean_one_is_toxic(model):
    data = community()
    threat = data.targets[:, 0] * (np.arange(300) % 2)
    classes = replace(
        labelled(data.texts, threat=threat, rude=data.targets[:, 0] - threat), clean_class="fine"
    )
    toxic, threat = (outcome.before for outcome in adapt(model, classes).outcomes.values())
    assert (toxic.rows, toxic.positives) == (300, 100)
    assert (threat.rows, threat.positives) == (250, 50)  # A rude comment may be a threat too.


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
    assert not adapted.changed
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
    assert not adapt(model, labelled(texts, toxic=truth)).changed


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


@pytest.mark.parametrize("name", ["removed", "Flagged", "label", "is_toxic", "wasRemoved"])
def test_one_column_of_decisions_is_taken_as_toxic(model, name):
    adapted = adapt(model, community(label=name))
    assert adapted.outcomes["toxic"].change is Change.WORDS
    assert adapted.notes[0] == f"The column {name!r} is taken as 'toxic'."


@pytest.mark.parametrize("name", ["spam", "off topic", "spam_flag", "approved", "decision", "not_toxic"])
def test_one_column_of_any_other_name_is_asked_about(model, name):
    with pytest.raises(InputError, match=r"--new-label .*--label-map"):
        adapt(model, community(label=name))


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
