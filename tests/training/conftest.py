import os

import pytest
import torch
import transformers

from comity.training import train
from comity.training.plan import make_plan
from comity.training.settings import keys


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Networks this small only lose time on more."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def device():
    return os.environ.get("TEST_DEVICE", "cpu")


@pytest.fixture(scope="session")
def recogniser(toy, tmp_path_factory):
    """A spaCy model that finds the made-up task's names."""
    import spacy

    language, folder = spacy.blank("en"), tmp_path_factory.mktemp("recogniser")
    language.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": n} for n in toy.names])
    language.to_disk(folder)
    return str(folder)


@pytest.fixture(scope="session")
def make_encoder(toy, tmp_path_factory):
    """An untrained encoder of two layers with its family's kind of tokenizer, as the Hub stores one."""

    def make(family):
        folder, texts = tmp_path_factory.mktemp(family), [row["text"].lower() for row in toy.rows]
        empty = getattr(transformers, f"{family}Tokenizer")()
        tokenizer = empty.train_new_from_iterator(texts, 400, show_progress=False)
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
        config = getattr(transformers, f"{family}Config")(
            vocab_size=len(tokenizer), max_position_embeddings=64, initializer_range=0.1, **sizes
        )
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(config)
        model.get_input_embeddings().weight.data *= 10
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def encoder(make_encoder):
    return make_encoder("Bert")


@pytest.fixture(scope="session")
def sized_for_toy(toy, recogniser, encoder):
    """Keep those of some settings that a recipe has, and point it at the made-up task's parts."""

    def sized(recipe, **settings):
        plans = [plan.settings for plan in make_plan(recipe, {}, paper=False).walk()]
        if any(getattr(each, "vectors", "") for each in plans):
            settings["vectors"] = toy.vectors
        if any(getattr(each, "augment", ()) for each in plans):
            settings |= {"augment": "menace", "recogniser": recogniser}
        if any(getattr(each, "pretrained", "") for each in plans):
            settings |= {"pretrained": encoder, "frozen_layers": 1}
        settings = {
            "teacher": encoder,
            "teacher_rate": 0.002,
            "teacher_frozen": 0,
            "teacher_compiled": False,
            "teacher_tokens": 96,
            "teacher_micro_batches": 1,
        } | settings
        return {key: value for key, value in settings.items() if any(key in keys(each) for each in plans)}

    return sized


@pytest.fixture(scope="session")
def train_tiny(toy, sized_for_toy, device):
    def train_tiny(recipe, out, settings=None, data=toy.file, **options):
        sizes = {"width": 16, "units": 12, "buckets": 4096, "pairs": 512, "subwords": 256}
        pace = {"epochs": 5, "least_steps": 0, "batch": 16, "learning_rate": 0.015}
        settings = sized_for_toy(recipe, **sizes, **pace) | (settings or {})
        return train(data, recipe, out, **{"settings": settings, "quiet": True, "device": device} | options)

    return train_tiny
