"""The teacher: fine-tuning, resuming, its floors, its stored logits, and the students that learn from it."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from rich.console import Console
from torch import nn

import comity
from comity.evaluation.metrics import mean_auc
from comity.model import storage
from comity.model.reading import Windows
from comity.model.routing import Route
from comity.training.data.groups import Groups
from comity.training.data.mixing import Mix
from comity.training.data.sources import Source, Sources, read_sources
from comity.training.fitting import loop
from comity.training.fitting.steps import Steps
from comity.training.networks.pretrained import load_pretrained
from comity.training.plan import make_plan
from comity.training.teaching import fragments
from comity.training.teaching.adapters import Adapted, has_int8
from comity.training.teaching.correcting import corrected
from comity.training.teaching.fine_tuning import rate
from comity.training.teaching.job import Teaching
from comity.training.teaching.layers import Layer
from comity.training.teaching.network import Tokeniser
from comity.training.teaching.objective import TeacherObjective
from comity.training.teaching.teacher import Teacher, read_progress

LIST = """
labels = ["rude", "menace"]
budget_source = ["forum", "strict"]
teacher_floors = [{ sources = ["forum"], auc = 0.9 }]

[[source]]
path = "forum.csv"
labels = ["rude", "menace"]
rounds = [1000]
distil = 200
router_rows = 30

[[source]]
path = "strict.csv"
labels = ["rude"]
line = "strict"
head = "strict"
rounds = [200]

[[source]]
path = "unlabelled.txt"
distil = 400
"""
CPU = torch.device("cpu")


@pytest.fixture
def sources(toy, write_rows, tmp_path):
    header, *lines = toy.large_file.read_text().splitlines()
    rows = [dict(zip(header.split(","), line.split(","), strict=True)) for line in lines]
    rows = [row | {"split": "train" if i % 8 else "dev"} for i, row in enumerate(rows)]
    write_rows(tmp_path / "forum.csv", rows[:1200])
    write_rows(tmp_path / "strict.csv", rows[1200:])
    (tmp_path / "unlabelled.txt").write_text("\n".join(row["text"] for row in toy.rows))
    (tmp_path / "sources.toml").write_text(LIST)
    return tmp_path / "sources.toml"


@pytest.fixture
def teaching(sources, sized_for_toy, device, tmp_path):
    def make():
        settings = make_plan("comity", sized_for_toy("comity"), paper=False).settings
        mix = Mix.of(read_sources(sources), "", seed=0)
        return Teaching(settings, mix, Steps(tmp_path), torch.device(device), Console(quiet=True))

    return make


@pytest.fixture
def labelled_texts(monkeypatch):
    found, logits = [], Teacher.logits
    monkeypatch.setattr(Teacher, "logits", lambda self, texts: found.extend(texts) or logits(self, texts))
    return found


def test_every_stage_learns_from_the_teacher_and_the_model_reads_plainly(sources, train_tiny, toy, tmp_path):
    folder = train_tiny("comity", tmp_path / "model", {"learning_rate": 0.005, "epochs": 2}, sources)
    model = storage.read(folder)
    assert isinstance(model.reading.splitting, Windows)
    assert {type(link) for links in model.modes.values() for link in links} == {Route}
    assert "Each learned from a fine-tuned" in (folder / "MODEL_CARD.md").read_text()
    for stages in (1, 2, 3):
        scores = comity.Detector(replace(model, modes={"own": model.modes["balanced"][: stages - 1]}), "own")
        assert mean_auc(toy.targets, scores.predict_proba(toy.texts)) > 0.9
    prose = "please read the article and see the source " * 200
    buried, clean = comity.load(folder).predict_proba([f"{prose}you plonker {prose}", prose * 2])[:, 0]
    assert clean < model.thresholds["rude"] < buried


def test_nothing_is_done_twice_and_no_text_is_stored(teaching, sources, labelled_texts, toy, tmp_path):
    parts = teaching().run()
    assert [part.source.name for part in parts] == [
        "forum",
        "unlabelled",
        "forum.parts",
        "unlabelled.parts",
        "words",
    ]
    words = dict(zip(parts[-1].data.texts, parts[-1].data.targets[:, 0], strict=True))
    assert words["thanks"] < 0.5 < words["plonker"]
    assert not any(b"plonker" in file.read_bytes() for file in tmp_path.rglob("*.safetensors"))

    labelled_texts.clear()
    again = teaching()
    assert all(
        np.array_equal(a.data.targets, b.data.targets) for a, b in zip(again.run(), parts, strict=True)
    )
    assert "teacher" not in vars(again)
    assert not labelled_texts

    sources.with_name("unlabelled.txt").write_text("a new page\nsee the source")
    teaching().run()
    assert {"a new page", "see the source"} <= set(labelled_texts)
    assert not {text for text in parts[0].data.texts if len(text.split()) > 9} & set(labelled_texts)


def test_a_killed_teacher_resumes_from_its_file_and_a_further_round_continues_it(
    teaching, sources, monkeypatch
):
    save, saves = Teacher.save, []

    def killed(self, path, progress):
        save(self, path, progress)
        saves.append(progress.step)
        if len(saves) == 40:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Teacher, "save", killed)
        with pytest.raises(KeyboardInterrupt):
            (first := teaching()).run()
        texts = ["you plonker", "thanks for the edit"]
        np.testing.assert_allclose(teaching().teacher.logits(texts), first.teacher.logits(texts), atol=0.1)
        teaching().run()
    assert saves[:42] == list(range(1, 43))
    finished = first.files[0].read_bytes()

    sources.write_text(
        LIST.replace("[1000]", "[1000, 50]") + '[[source]]\npath = "strict.csv"\nname = "more"\n'
        'labels = ["menace"]\nline = "more"\nrounds = [0, 50]'
    )
    (longer := teaching()).run()
    assert longer.files[0].read_bytes() == finished
    assert read_progress(longer.files[1]).blocks[0]["auc"] > 0.9


def test_a_later_round_starts_at_half_the_rate_and_falls_throughout():
    assert [rate(done, later=False) for done in (0.2, 0.6, 0.8, 1)] == pytest.approx([1, 1, 0.5, 0])
    assert [rate(done, later=True) for done in (0.02, 0.2, 0.6, 1)] == pytest.approx([0.49, 0.4, 0.2, 0])


def test_a_teacher_under_a_floor_labels_nothing(teaching, sources, labelled_texts):
    sources.write_text(LIST.replace("[1000]", "[10]").replace("[200]", "[10]"))
    with pytest.raises(comity.InputError, match=r"on forum, where the floor is 0\.9"):
        teaching().run()
    assert len(labelled_texts) == 150


@pytest.mark.skipif(not has_int8(CPU), reason="int8 products need an x86 CPU")
def test_int8_follows_float_forwards_and_backwards_despite_an_outlying_input():
    torch.manual_seed(0)
    layer, x, wanted = Adapted(nn.Linear(96, 64), rank=4), torch.randn(40, 96), torch.randn(40, 64)
    x[:, 0] += 200
    layer.observe(x)

    def passes():
        inputs = x.clone().requires_grad_()
        y = layer(inputs)
        return y.detach(), *torch.autograd.grad(y, [inputs, layer.up], wanted)

    exact = passes()
    layer.to_int8(torch.float32)
    for rounded, right in zip(passes(), exact, strict=True):
        assert (rounded - right).std() < 0.03 * right.std(0).mean()
    assert torch.equal(layer(x[:1]), layer(x)[:1])


@pytest.mark.parametrize("family", ["Bert", "XLMRoberta"])
def test_the_rebuilt_layers_compute_what_the_pretrained_ones_do(make_encoder, family):
    torch.manual_seed(0)
    encoder = load_pretrained(make_encoder(family)).encoder.eval()
    vectors = torch.randn(3, 7, encoder.config.hidden_size)
    present = torch.arange(7) < torch.tensor([[7], [4], [2]])
    wanted = encoder(inputs_embeds=vectors, attention_mask=present)[0]
    states = encoder.embeddings(inputs_embeds=vectors).flatten(0, 1)
    for block in encoder.encoder.layer:
        states = Layer(block, rank=2)(states, present)
    torch.testing.assert_close(states[present.flatten()], wanted[present])


@pytest.mark.skipif(not has_int8(CPU) or not shutil.which("g++"), reason="needs an x86 CPU and g++")
def test_a_compiled_layer_follows_the_plain_one_forwards_and_backwards(encoder):
    torch.manual_seed(0)
    layer = Layer(load_pretrained(encoder).encoder.requires_grad_(False).encoder.layer[0], rank=2)
    x, wanted = torch.randn(2, 21, len(layer.merge.bias))
    layer.to_int8(torch.float32)

    def passes():
        y = layer(x, torch.ones(3, 7, dtype=torch.bool))
        return y.detach(), *torch.autograd.grad(y, [layer.project.up, layer.narrow.up], wanted)

    plain = passes()
    layer.fuse()
    for compiled, right in zip(passes(), plain, strict=True):
        assert (compiled - right).std() < 0.01 * right.std()


def test_a_set_that_is_labelled_only_for_hate_says_nothing_of_other_rudeness():
    labels, subtypes = ["toxic", "insult", "hate", "sexual"], {"toxic": ["insult", "hate"]}
    objective = TeacherObjective(
        Sources(source=[Source(path="")], labels=labels, subtypes=subtypes, rare=["sexual"])
    )
    unknown = torch.nan
    given = torch.tensor(
        [[unknown, unknown, 0, unknown], [unknown, unknown, 1, unknown], [0, unknown, unknown, 1]]
    )
    targets, weights = objective.completed(given, torch.tensor([[0.1, 0.8, 0.3, 0.5]] * 3))
    assert targets[:, 0].tolist() == pytest.approx([0.8, 1, 0])
    np.testing.assert_allclose(weights, [[1, 0, 1, 0.05], [1, 0, 1, 0.05], [1, 0, 0, 1]])


def test_a_character_with_no_token_is_read_by_name_and_a_long_text_by_its_ends(make_encoder):
    tokenise = Tokeniser(load_pretrained(make_encoder("XLMRoberta")).tokenizer, 20)
    sign, name, long, end = tokenise(["you 🐀", "you rat", "page " * 100 + "plonker", "plonker"])
    assert sign.tolist() == name.tolist()
    assert len(long) == 22
    assert long[-2] == end[-2]


def test_parts_of_comments_come_from_the_suspect_ones_in_any_script():
    texts = [
        "The elf came in. You are a total plonker, sir.",
        "这个页面很好" * 8,
        "Thanks for the kind words today.",
    ] * 40
    made = fragments.variants(texts, [1, 1, 0] * 40, 1, Groups([["elf", "dwarf"]]), random.Random(0))
    assert {"The elf came in.", "the dwarf came in."} <= set(made)
    assert any("页面" in text and len(text) <= 18 for text in made)
    assert not any("kind" in text for text in made)


def test_a_word_or_a_part_scores_no_higher_than_the_comments_that_have_it(teaching, sources, monkeypatch):
    def suspicious_of_short_texts(self, texts):
        rude = [len(text.split()) < 10 or "plonker" in text for text in texts]
        return np.where(rude, 5, -5).astype(np.float32)[None, :, None].repeat(2, axis=2)

    monkeypatch.setattr(Teacher, "logits", suspicious_of_short_texts)
    sources.write_text(LIST.replace("auc = 0.9", "auc = 0").replace("distil = 200", ""))
    comments = [f"the elf read page {n} and then went home for some tea" for n in range(100)]
    comments += [f"that elf on desk {n} is a plonker as everyone knows" for n in range(200)]
    sources.with_name("unlabelled.txt").write_text("\n".join(comments))
    job = teaching()
    job.settings = replace(job.settings, fragments=1)
    _, parts, words = (dict(zip(p.data.texts, p.data.targets[:, 0], strict=True)) for p in job.run())
    assert words["elf"] < 0.01 < 0.99 < words["plonker"]
    assert min(score for text, score in parts.items() if "plonker" in text) > 0.99
    assert max(score for text, score in parts.items() if {"read", "went", "tea"} & set(text.split())) < 0.01


@pytest.mark.parametrize("offset", [-2, 0, 2])
def test_a_sources_labels_correct_the_teachers_ranking_and_leave_its_line(offset):
    chance = np.random.default_rng(0)
    logits = chance.normal(0, 3, (5000, 2)).astype(np.float32)
    truth = logits[:, 0] + chance.normal(0, 1.7, 5000)
    known = np.column_stack([truth + offset + chance.logistic(size=5000) > 0, np.full(5000, np.nan)])
    known[:100] = np.nan
    moved = corrected(logits, known) - logits
    assert not moved[np.isnan(known)].any()
    assert abs(moved[:, 0].mean()) < 0.05
    assert (truth - logits[:, 0] - moved[:, 0]).var() < 0.92 * (truth - logits[:, 0]).var()


def test_labels_that_contradict_the_teacher_throughout_never_push_it_further_from_them():
    logits = np.linspace(-4, 4, 200, dtype=np.float32)[:, None]
    np.testing.assert_array_equal(corrected(logits, (logits < 0).astype(np.float32)), logits)


def test_a_head_has_no_say_in_a_label_that_its_sources_lack(teaching):
    job = teaching()
    logits = np.array([[[1, 1]], [[2, -12]]], np.float32)
    assert [job.blended(logits, each.source).tolist() for each in job.mix.sets[:2]] == [[[1, 1]], [[3, 1]]]
