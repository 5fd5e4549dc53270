"""A list of sources: what is drawn from it, and a cascade whose last member teaches the others."""

import json
import random
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import comity
from comity.evaluation.metrics import mean_auc
from comity.model import storage
from comity.scorers.tokenizer import Pieces
from comity.training.data.groups import Groups
from comity.training.data.mixing import Mix
from comity.training.data.sources import read_sources
from comity.training.fitting import loop
from comity.training.networks.judge import _Graph
from comity.training.networks.pretrained import load_pretrained
from comity.training.networks.quantising import float_weights, onnx_graph, quantise

LIST = """
labels = ["rude", "menace"]
optional = ["menace"]
languages = ["en", "xx"]
thresholds = { rude = 0.45 }

[[source]]
path = "both.csv"
labels = ["rude", "menace"]
line = "one"
rounds = [200, 150]
router_rows = 30
credit = "Made up for a test"

[[source]]
path = "rude.csv"
labels = ["rude"]
split = "train"
line = "other"
rounds = [100, 100]
distil = 200

[[source]]
path = "unlabelled.txt"
distil = 100
"""
PACE = {"teacher": "", "learning_rate": 0.005, "epochs": 3}


@pytest.fixture
def sources(toy, write_rows, tmp_path):
    write_rows(
        tmp_path / "both.csv", (r | {"split": "train" if i % 4 else "dev"} for i, r in enumerate(toy.rows))
    )
    write_rows(
        tmp_path / "rude.csv", ({"text": row["text"] + " page", "rude": row["rude"]} for row in toy.rows)
    )
    (tmp_path / "unlabelled.txt").write_text("\n".join(f"the {row['text']}" for row in toy.rows[:100]))
    (tmp_path / "sources.toml").write_text(LIST)
    return tmp_path / "sources.toml"


def test_the_recipe_builds_every_mode_and_reuses_only_unchanged_steps(
    sources, train_tiny, toy, monkeypatch, tmp_path
):
    step, trained = loop._step, []
    monkeypatch.setattr(
        loop, "_step", lambda *given: trained.append(type(given[1].learner).__name__) or step(*given)
    )

    def run():
        trained.clear()
        return train_tiny("comity", tmp_path / "model", PACE, sources, work=tmp_path / "work", force=True)

    model = storage.read(folder := run())
    assert list(dict.fromkeys(trained)) == ["JudgeLearner", "ScreenLearner", "NetworkLearner"]
    assert list(model.modes) == ["fast", "balanced", "accurate"]
    assert (model.languages, model.thresholds["rude"]) == (("en", "xx"), 0.45)
    assert "Made up for a test" in (folder / "MODEL_CARD.md").read_text()
    assert comity.load(folder).labels == ("rude",)
    scores = comity.load(folder, all_labels=True).predict_proba(toy.texts)
    assert mean_auc(toy.targets, scores) > 0.9

    np.testing.assert_allclose(
        comity.load(run(), all_labels=True).predict_proba(toy.texts), scores, atol=1e-5
    )
    assert not trained
    (tmp_path / "unlabelled.txt").write_text("a new page\nsee the source")
    run()
    assert set(trained) == {"ScreenLearner", "NetworkLearner"}


def test_a_label_that_a_source_lacks_stays_unknown(sources):
    train, distil = Mix.of(read_sources(sources), "", seed=0).for_students()
    assert np.isnan(train.targets[train.lines == 2, 1]).all()
    assert not np.isnan(train.targets[train.lines == 1]).any()
    assert np.isnan(train.targets[distil]).all(axis=1).sum() == 100


def test_the_routers_rows_are_kept_from_the_cheaper_stages(sources):
    mix = Mix.of(read_sources(sources), "", seed=0)
    sources.write_text(LIST.replace("router_rows = 30", ""))
    every, fewer = (each.for_students()[0] for each in (Mix.of(read_sources(sources), "", seed=0), mix))
    left_out = set(every.originals) - set(fewer.originals)
    assert len(mix.for_routers()) == 30
    assert len(left_out.intersection(mix.for_routers().originals)) > 20  # The toy task repeats a few texts.


def test_rounds_are_balanced_and_a_later_one_changes_no_earlier_one(sources):
    first, second = Mix.of(read_sources(sources), "", seed=0).rounds()
    assert abs((first.targets[first.lines == 2, 0] == 1).mean() - 0.4) < 0.05
    sources.write_text(LIST.replace("[200, 150]", "[200, 50, 50]"))
    again = Mix.of(read_sources(sources), "", seed=0).rounds()
    assert [each.digest() in (first.digest(), second.digest()) for each in again] == [True, False, False]


def test_only_clean_rows_are_copied_with_the_name_of_a_group(sources):
    sources.with_name("groups.txt").write_text("Elvish, Dwarvish\r\n\r\n")
    sources.write_text('groups = "groups.txt"' + LIST.replace("router_rows = 30", "renamed = 1"))
    mix = Mix.of(read_sources(sources), "", seed=0)
    for examples in (*mix.rounds(), mix.for_students()[0]):
        named = np.array(["elvish" in text or "dwarvish" in text for text in examples.originals])
        assert named.sum() > 50
        assert not examples.targets[named].any()


def test_a_group_is_swapped_whole_for_one_of_its_kind():
    groups, chance = Groups([["wood elf", "elf", "dwarf"], ["orcs", "trolls"]]), random.Random(0)
    copies = {groups.renamed("A wood elf met Orcs by itself.", chance) for _ in range(100)}
    assert copies == {
        f"a {one} met {many} by itself."
        for one in ("wood elf", "elf", "dwarf")
        for many in ("orcs", "trolls")
    }


@pytest.mark.parametrize(
    ("text", "names"),
    [("Selfish ELVES, an elf.", ["elf"]), ("वह ईसाई है", ["ईसाई"]), ("ईसाईयत", []), ("wood, then", [])],
)
def test_a_name_is_found_as_a_whole_word_in_any_script(text, names):
    assert Groups([["wood elf", "elf", "ईसाई"]]).named_in(text) == names


@pytest.mark.parametrize("clean", ["my dwarf friend", "my friend"])
def test_a_name_is_drawn_as_often_as_toxic_comments_have_it(clean):
    groups = Groups([["elf", "dwarf", "orc"]]).against(["orc orc scum"] * 79 + ["vile elf"] * 18)
    chance = random.Random(0)
    drawn = Counter(groups.named_in(groups.renamed(clean, chance))[0] for _ in range(2000))
    assert [drawn[name] / 2000 for name in ("orc", "elf", "dwarf")] == pytest.approx(
        [0.8, 0.19, 0.01], abs=0.02
    )


def test_students_weigh_a_row_by_its_source_and_twice_if_it_is_clean_and_names_a_group(sources, write_rows):
    rows = {"an elf sang " * 9: 0, "a bird sang " * 9: 0, "vile elf scum " * 9: 1}  # Too long to be copied.
    write_rows(sources.with_name("rude.csv"), ({"text": text, "rude": rude} for text, rude in rows.items()))
    sources.with_name("groups.txt").write_text("elf, dwarf")
    sources.write_text('groups = "groups.txt"' + LIST.replace("distil = 200", "student_weight = 3"))
    mix = Mix.of(read_sources(sources), "", seed=0)
    assert mix.taught([mix.sets[1]])[0].weights.tolist() == [6, 3, 3]


@pytest.mark.parametrize(("line", "seen"), [("", [350, 400]), ("other", [106 + 210, 106 + 270])])
def test_a_round_draws_fresh_rows_until_there_are_none_and_no_row_twice(sources, line, seen):
    """With a line, that holds within each class, and the 106 positive rows run out first."""
    sources.write_text(LIST.replace("[100, 100]", "[250, 100, 100, 900]").replace('"other"', f'"{line}"'))
    rows = Mix.of(read_sources(sources), "", seed=0).sets[1]
    drawn = [rows.in_round(number).tolist() for number in range(5)]
    assert [len(set(each)) for each in drawn] == list(map(len, drawn)) == [250, 100, 100, 400, 0]
    assert len({*drawn[0], *drawn[1]}) == seen[0]
    assert len({*drawn[0], *drawn[1], *drawn[2]}) == seen[1]
    for among in (rows.positive, ~rows.positive) if line else (rows.labelled,):
        for rounds in (2, 3):
            so_far = [row for each in drawn[:rounds] for row in each if among[row]]
            assert len(set(so_far)) == min(len(so_far), among.sum())


def test_a_later_round_repeats_a_class_that_has_run_out_and_keeps_its_share(sources, write_rows):
    write_rows(sources.with_name("rude.csv"), ({"text": f"row {i}", "rude": int(i < 50)} for i in range(900)))
    rows = Mix.of(read_sources(sources), "", seed=0).sets[1]
    first, second = rows.in_round(0), rows.in_round(1)
    assert [rows.positive[each].sum() for each in (first, second)] == [40, 40]
    assert Counter(rows.positive[np.union1d(first, second)].tolist()) == {True: 50, False: 120}


def test_rows_to_label_are_drawn_evenly_among_strata(sources, write_rows):
    languages = ["en"] * 300 + ["sv"] * 10 + ["it"] * 90
    write_rows(sources.with_name("wide.csv"), ({"text": f"a {each}", "language": each} for each in languages))
    sources.write_text(LIST + '[[source]]\npath = "wide.csv"\ndistil = 70\nstrata = "language"')
    drawn = Mix.of(read_sources(sources), "", seed=0).sets[-1].to_distil()
    assert Counter(languages[row] for row in drawn) == {"en": 30, "sv": 10, "it": 30}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("distil = 200", "distill = 200", "source.1.distill"),
        ("rounds = [100, 100]", "rounds = [-1]", "source.1.rounds"),
        ('labels = ["rude"]', 'labels = ["mean"]', "'mean' is not among its labels"),
        ("distil = 200", "renamed = 1", "needs a file of `groups`"),
        (
            "optional =",
            'teacher_floors = [{ sources = ["lost"], auc = 0.9 }]\noptional =',
            "'lost' is not among",
        ),
        ("rude.csv", "lost.csv", "lost.csv"),
        ("optional =", "format = 9\noptional =", "format 1"),
        ("[[source]]", "[[source]", "Cannot use the list"),
    ],
)
def test_a_mistake_in_the_list_is_named(old, new, message, sources, train_tiny, tmp_path):
    sources.write_text(LIST.replace(old, new))
    with pytest.raises(comity.InputError, match=message):
        train_tiny("logistic", tmp_path / "model", data=sources)


@pytest.mark.parametrize("family", ["Roberta", "XLMRoberta"])
def test_each_family_of_encoder_trains_and_scores_alike_in_any_batch(
    family, make_encoder, train_tiny, toy, tmp_path
):
    folder = train_tiny(
        "judge", tmp_path / "model", {"pretrained": make_encoder(family), "learning_rate": 0.004}
    )
    detector = comity.load(folder)
    scores = detector.predict_proba(toy.texts)
    assert mean_auc(toy.targets, scores) > 0.9
    rows = random.Random(0).sample(range(len(toy.texts)), 20)
    np.testing.assert_allclose(
        [detector.predict_proba([toy.texts[row]])[0] for row in rows], scores[rows], atol=1e-5
    )
    names = [node.name for node in onnx.load_from_string(storage.read(folder).parts[0].graph).graph.node]
    assert len(set(names)) == len(names)


def test_a_common_character_with_no_token_gets_that_of_its_name(make_encoder):
    before = load_pretrained(make_encoder("XLMRoberta"))
    after = before.with_characters(Counter({"🐀": 9, "🔪": 1}))
    rat, knife, page, name = (Pieces(after.tokenizer)([text])[0] for text in ("🐀", "🔪", "page", "rat"))
    assert rat[-1] == len(after.rows) - 1
    assert knife[-1] == json.loads(after.tokenizer)["model"]["unk_id"]
    assert page.tolist() == Pieces(before.tokenizer)(["page"])[0].tolist()
    vectors = after.rows * after.scales
    np.testing.assert_allclose(vectors[rat[-1]], vectors[name].mean(axis=0), atol=after.scales[-1, 0])


def test_an_exported_encoder_gives_back_its_weights_to_within_their_rounding(encoder):
    pretrained = load_pretrained(encoder).encoder
    wanted = {f"encoder.{name}": value.clone() for name, value in pretrained.state_dict().items()}
    network, sample = _Graph(pretrained, nn.Linear(32, 1)), torch.randn(2, 9, 32)
    with torch.no_grad():
        quantise(network, pretrained, [sample])
        found = float_weights(onnx.load_from_string(onnx_graph(network, {"vectors": sample}, {})).graph)
    for name in (name for name in wanted if "LayerNorm" not in name):  # Untrained, those are all alike.
        np.testing.assert_allclose(found[name], wanted[name], atol=0.01)


def test_pruning_keeps_the_tokens_that_were_used_with_their_embeddings(make_encoder):
    whole = load_pretrained(make_encoder("XLMRoberta"))
    used = Pieces(whole.tokenizer)(["zapzap"])[0][-1]
    assert "zap" not in whole.pruned([], 12).tokenizer
    pruned = whole.pruned([["zapzap " * 1000] * 100], 12)
    before, after = (
        [piece for piece, _ in json.loads(each.tokenizer)["model"]["vocab"]] for each in (whole, pruned)
    )
    assert len(after) == len(pruned.rows) == 12
    assert np.array_equal(pruned.rows[after.index(before[used])], whole.rows[used])
