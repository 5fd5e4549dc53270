import random
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import comity
from comity.adapting.learning import learn
from comity.adapting.validation import Change
from comity.cli import app
from comity.model import storage
from comity.model.model import DEFAULT_MODE
from comity.tables.labelled import Labelled

WORDS = "the a map round team we you this was good new see and of nice play again later what when".split()
PITCHES = ["cheap gold", "free coins", "buy followers", "visit my shop"]
ORDINARY = ["", "Thanks.", "You stupid idiot.", "Eres un idiota.", "Nice page. " * 300 + "You moron.", "$$$"]


def comments(marks, count=120, seed=0):
    """Every third has one of the marks."""
    chance, truth = random.Random(seed), np.arange(count) % 3 == 0
    texts = [chance.choices(WORDS, k=6) + [chance.choice(marks)] * int(marked) for marked in truth]
    return [" ".join(chance.sample(words, len(words))) for words in texts], truth


def labelled(texts, **targets):
    return Labelled(texts, tuple(targets), np.array(list(targets.values()), np.float32).T, None)


def last_scores(model, texts):
    return comity.Detector(model, DEFAULT_MODE).predict_proba(texts)[:, -1]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def bundled():
    return storage.read(storage.BUNDLED)


@pytest.fixture(scope="module")
def screen(bundled):
    """The bundled model's first stage, which has no encoder."""
    first = bundled.stages[0]
    return replace(bundled, parts=bundled.parts[: first.scorers], stages=[first], modes={DEFAULT_MODE: []})


@pytest.fixture(scope="module")
def spam_file(tmp_path_factory, write_rows):
    rows = ({"text": text, "Spam": int(spam)} for text, spam in zip(*comments(PITCHES), strict=True))
    return write_rows(tmp_path_factory.mktemp("spam") / "spam.csv", rows)


@pytest.fixture(scope="module")
def folder(spam_file):
    done = run("adapt", spam_file, "--new-label", "spam", "--out", spam_file.with_name("model"))
    assert done.exit_code == 0, done.output
    assert "spam: learned as a label of its own" in done.stdout
    return spam_file.with_name("model")


def test_the_model_gains_the_label_and_keeps_every_other_score(folder):
    old, new = comity.load(all_labels=True), comity.load(folder, all_labels=True)
    assert new.labels == (*old.labels, "spam")
    assert new.model_id != old.model_id
    texts, truth = comments(PITCHES, 30, seed=1)
    every = [*ORDINARY, *texts, "www.you-are-a-worthless-idiot", "www.cheap-gold-free-coins-idiot"]
    np.testing.assert_array_equal(new.predict_proba(every)[:, :-1], old.predict_proba(every))
    assert new.predict(texts)[:, -1].tolist() == truth.tolist()
    assert not new.predict(ORDINARY)[:, -1].any()


def test_it_scores_alike_in_any_batch_and_is_found_in_a_long_text(folder):
    detector, filler = comity.load(folder), " ".join(random.Random(0).choices(WORDS, k=2000))
    texts = [
        *ORDINARY,
        "é" * 5000,
        " " * 3000,
        filler,
        f"{filler} {'buy cheap gold, free coins! ' * 8}{filler}",
    ]
    scores = detector.predict_proba(texts)[:, -1]
    assert scores.tolist() == [detector.score(text).scores["spam"] for text in texts]
    assert scores[-2] < 0.5 < scores[-1]


def test_policies_and_explanations_take_it_and_a_mask_leaves_it(folder, tmp_path):
    (policy := tmp_path / "policy.toml").write_text("version = 1\n[labels.spam]\nblock = 0.6\n")
    detector, text = comity.load(folder, policy=policy), "we play again later cheap gold"
    assert (detector.score(text).action, detector.score(text).rule) == ("block", "labels.spam.block")
    spans = detector.explain(text)
    assert {span.label for span in spans} == {"spam"}
    assert {word for span in spans for word in text[span.start : span.end].split()} <= {"cheap", "gold"}
    assert detector.mask(text) == text


@pytest.mark.parametrize(
    ("marks", "fresh"),
    [
        (["https://a.example/x", "https://b.example/y"], ["https://c.example/z"]),
        (["555-0143", "555-0178"], ["804-6629"]),
        (["<blink>", "</blink>"], ["<blink>"]),
        (["NICE PLAY", "GOOD TEAM"], ["NEW ROUND"]),
    ],
    ids=["links", "numbers", "tags", "capitals"],
)
def test_what_cleaning_hides_is_evidence(screen, marks, fresh):
    texts, truth = comments(marks)
    model = learn(screen, labelled(texts, odd=truth), new_labels=["odd"]).model
    texts, truth = comments(fresh, 60, seed=1)
    assert roc_auc_score(truth, last_scores(model, texts)) > 0.9


def test_the_encoders_tokens_carry_a_label_to_words_that_were_not_seen(bundled):
    chance, truth = random.Random(0), np.arange(120) % 2 == 0
    food, sport = "bread cheese soup pizza rice fruit", "football tennis golf hockey coach league"
    texts = [
        " ".join([*chance.choices(WORDS, k=3), chance.choice((sport, food)[int(t)].split())]) for t in truth
    ]
    model = learn(bundled, labelled(texts, food=truth), new_labels=["food"], mode="fast").model
    unseen = last_scores(model, ["хлеб", "сыр", "水果", "футбол", "хоккей", "足球"])
    assert unseen[:3].min() > unseen[3:].max()


@pytest.mark.parametrize("copies", [1, 5])
def test_random_labels_are_not_learned(screen, copies):
    for seed in range(4):
        texts, truth = comments(PITCHES, 200 // copies, seed)
        noise = np.tile(np.random.default_rng(seed).permutation(truth), copies)
        adapted = learn(screen, labelled(texts * copies, spam=noise), new_labels=["spam"])
        assert (adapted.changed, adapted.model.labels) == (False, screen.labels)


def test_a_model_with_an_added_label_is_adapted_and_given_another(screen):
    texts, truth = comments(PITCHES)
    first = learn(screen, labelled(texts, spam=truth), new_labels=["spam"]).model
    rude, truth = comments(["grobble"], 240)
    second = learn(first, labelled(rude, toxic=truth, slang=truth), new_labels=["slang"])
    assert {label: each.change for label, each in second.outcomes.items()} == {
        "toxic": Change.WORDS,
        "slang": Change.LEARNED,
    }
    detector = comity.Detector(second.model, DEFAULT_MODE)
    assert detector.labels[-2:] == ("spam", "slang")
    np.testing.assert_array_equal(detector.predict_proba(texts)[:, -2], last_scores(first, texts))


def test_an_added_label_is_learned_again_only_if_that_is_better(screen):
    texts, truth = comments(PITCHES[:1])
    first = learn(screen, labelled(texts, spam=truth), new_labels=["spam"]).model
    assert not learn(first, labelled(texts, spam=truth)).changed
    texts, truth = comments(PITCHES, seed=1)
    second = learn(first, labelled(texts, spam=truth)).model
    assert second.labels == first.labels
    assert last_scores(first, ["buy followers"]) < 0.5 < last_scores(second, ["buy followers"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--new-label Spam"),
        (["--new-label", "insult"], "has the label 'insult' already"),
        (["--new-label", "flagged"], "cannot name a label"),
        (["--new-label", "=1+1"], "cannot name a label"),
        (["--new-label", "advert"], "advert"),
    ],
)
def test_what_cannot_be_done_is_refused_and_writes_nothing(spam_file, options, message, tmp_path):
    done = run("adapt", spam_file, "-m", "fast", "--out", tmp_path / "model", *options)
    assert done.exit_code != 0
    assert message in " ".join(done.output.split()) + str(done.exception)
    assert not (tmp_path / "model").exists()


def test_a_label_that_cannot_be_learned_fails_the_command(write_rows, tmp_path):
    texts, truth = comments(PITCHES)
    noise = np.random.default_rng(0).permutation(truth)
    rows = ({"text": text, "odd": int(odd)} for text, odd in zip(texts, noise, strict=True))
    done = run("adapt", write_rows(tmp_path / "in.csv", rows), "--new-label", "odd", "-o", tmp_path / "model")
    assert done.exit_code != 0
    assert "better than chance" in " ".join(done.output.split()) + str(done.exception)
    assert not (tmp_path / "model").exists()
