"""A training run as a user meets it: tasks, mistakes, the output folder and resuming."""

import numpy as np
import pytest

import comity
from comity.evaluation.metrics import mean_auc
from comity.model import storage
from comity.training import train
from comity.training.data.examples import classes_of, even_shares
from comity.training.fitting import loop
from comity.training.fitting.checkpoint import shrink


@pytest.mark.parametrize(
    ("settings", "labels"),
    [({"task": "binary"}, 1), ({"task": "classes"}, 2), ({"balanced": True}, 2), ({"fine_tune": True}, 2)],
)
def test_each_task_and_option_learns(settings, labels, train_tiny, toy, tmp_path):
    scores = comity.load(train_tiny("screen", tmp_path / "model", settings)).predict_proba(toy.texts)
    assert scores.shape[1] == labels
    assert mean_auc(toy.targets.max(axis=1, keepdims=True), scores.max(axis=1, keepdims=True)) > 0.95


def test_a_comment_with_several_labels_has_the_rarest_as_its_class():
    assert classes_of(np.array([[1, 1], [1, 0], [0, 0]], np.float32)).tolist() == [1, 0, 2]


def test_two_cores_share_a_long_micro_batch():
    shares = even_shares([np.arange(4), np.arange(4, 8)], np.repeat([100, 2], 4), cores=2)
    assert [[rows.tolist() for rows in share] for share in shares] == [[[0, 1]], [[2, 3], [4, 5, 6, 7]]]


@pytest.mark.parametrize("cores", [1, 2, 3, 16])
@pytest.mark.parametrize("lengths", [None, np.random.default_rng(0).integers(0, 300, 10)])
def test_every_row_of_a_step_is_in_one_share(cores, lengths):
    shares = even_shares(np.split(np.arange(10), [4, 8]), lengths, cores)
    assert 1 <= len(shares) <= cores
    assert all(len(rows) for share in shares for rows in share)
    assert [row for share in shares for rows in share for row in rows] == list(range(10))


def test_a_new_model_reads_a_link_whole(train_tiny, tmp_path):
    train_tiny("screen", tmp_path / "m")
    links = ["see https://example.org/a", "see https://example.org/wiki/The_Idiot"]
    plain, underscored = comity.load(tmp_path / "m").predict_proba(links).tolist()
    assert underscored == plain


def test_labels_may_be_words_fractions_or_unknown(train_tiny, toy, write_rows, tmp_path):
    spellings = [["FALSE", "no", "0.1", "", "0"], ["TRUE", "yes", "0.9", "-1", "1.0"]]
    rows = [row | {"rude": spellings[row["rude"]][i % 5]} for i, row in enumerate(toy.rows)]
    folder = train_tiny("logistic", tmp_path / "model", data=write_rows(tmp_path / "spelled.csv", rows))
    assert mean_auc(toy.targets, comity.load(folder).predict_proba(toy.texts)) > 0.95


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("bilstm-atention", {}, "Did you mean bilstm-attention"),
        ("logistic", {"epoch": 1}, "Did you mean epochs"),
        ("logistic", {"epochs": "many"}, "epochs cannot be 'many'. It should be a valid integer"),
        ("logistic", {"epochs": 0}, "greater than or equal to 1"),
        ("logistic", {"learning_rate": "nan"}, "learning_rate cannot be"),
        ("vdcnn-9", {"depth": "8"}, "9, 17, 29 or 49"),
        ("nbsvm", {"task": "classes"}, "loss=log"),
        ("bilstm-relu", {"vectors": "en_missing_model"}, "en_missing_model"),
        ("cascade-band", {"members": "logistic"}, "2 to 100 members"),
        ("comity", {"budgets": "0.5"}, "3 members and 1 budgets"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(recipe, settings, message, toy, tmp_path):
    with pytest.raises(comity.InputError, match=message):
        train(toy.file, recipe, tmp_path / "model", settings=settings, quiet=True)
    assert not (tmp_path / "model").exists()


def test_data_that_cannot_be_learned_is_refused(train_tiny, toy, write_rows, tmp_path):
    for rows, message in (
        (toy.rows[:10], "at least 20"),
        ([r | {"menace": 0} for r in toy.rows], "'menace'"),
    ):
        with pytest.raises(comity.InputError, match=message):
            train_tiny("logistic", tmp_path / "model", data=write_rows(tmp_path / "data.csv", rows))


def test_only_force_replaces_a_model_and_other_files_stay(train_tiny, tmp_path):
    folder = train_tiny("logistic", tmp_path / "model")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(comity.InputError, match="--force"):
        train_tiny("nbsvm", folder)
    assert storage.read(folder).training["recipe"] == "logistic"

    train_tiny("nbsvm", folder, force=True)
    assert storage.read(folder).training["recipe"] == "nbsvm"
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("recipe", ["screen", "bilstm"])
def test_a_resumed_run_ends_where_an_unbroken_one_does(recipe, train_tiny, toy, monkeypatch, tmp_path):
    short = {"epochs": 2, "batch": 32}
    unbroken = comity.load(train_tiny(recipe, tmp_path / "unbroken", short)).predict_proba(toy.texts)
    step, steps = loop._step, []

    def interrupted(*arguments):
        steps.append(None)
        if len(steps) == 16:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(loop, "_step", interrupted)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train_tiny(recipe, tmp_path / "model", short)
    with pytest.raises(comity.InputError, match="--resume"):
        train_tiny(recipe, tmp_path / "model", short)
    with pytest.raises(comity.InputError, match="other data, settings or seed"):
        train_tiny(recipe, tmp_path / "model", short, resume=True, seed=1)

    resumed = comity.load(train_tiny(recipe, tmp_path / "model", short, resume=True))
    assert len(steps) == 2 * 12 + 1
    np.testing.assert_allclose(resumed.predict_proba(toy.texts), unbroken, atol=1e-5)


@pytest.mark.parametrize("recipe", ["screen", "judge"])
def test_a_shrunken_checkpoint_carries_a_run_on(recipe, train_tiny, toy, monkeypatch, tmp_path):
    step, steps, work = loop._step, [], tmp_path / "work"

    def interrupted(*arguments):
        steps.append(None)
        if len(steps) == 16:
            raise KeyboardInterrupt
        return step(*arguments)

    def train(name, **changes):
        folder = train_tiny(recipe, tmp_path / name, {"epochs": 2, "batch": 32, **changes}, work=work)
        return comity.load(folder).predict_proba(toy.texts)

    def shrink_all():
        for file in work.glob(f"{recipe}-*"):
            size = file.stat().st_size
            shrink(file, file)
            assert file.stat().st_size < size / 2

    monkeypatch.setattr(loop, "_step", interrupted)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train("cut")
    shrink_all()
    finished = train("finished")
    shrink_all()
    again = train("again", **({"bfloat16": True} if recipe == "judge" else {}))
    assert len(steps) == 2 * 12 + 1
    assert np.abs(again - finished).mean() < 0.01
