import json

import pytest
import torch
from safetensors.torch import save_file

from comity.training import train
from comity.training.plan import make_plan
from comity.training.settings import keys


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Networks this small only lose time on more."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def recogniser(toy, tmp_path_factory):
    """A spaCy model that finds the made-up task's names."""
    import spacy

    language, folder = spacy.blank("en"), tmp_path_factory.mktemp("recogniser")
    language.add_pipe("entity_ruler").add_patterns([{"label": "PERSON", "pattern": n} for n in toy.names])
    language.to_disk(folder)
    return str(folder)


@pytest.fixture(scope="session")
def encoder(toy, tmp_path_factory):
    """An untrained BERT of two layers, stored as the Hugging Face Hub stores one."""
    folder, width = tmp_path_factory.mktemp("encoder"), 32
    words = sorted({word for row in toy.rows for word in row["text"].lower().split()})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words, "z", "##e", "##b", "##ra"]
    random = torch.Generator().manual_seed(0)
    weights = {
        f"embeddings.{name}_embeddings.weight": torch.randn(rows, width, generator=random) * spread
        for name, rows, spread in (("word", len(pieces), 1), ("position", 64, 0.1), ("token_type", 2, 0.1))
    }
    norms = ["embeddings"]
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        dense = ["attention.output.dense", "intermediate.dense", "output.dense"]
        for name in dense + [f"attention.self.{part}" for part in ("query", "key", "value")]:
            weights[f"{layer}.{name}.weight"] = torch.randn(width, width, generator=random) * 0.1
            weights[f"{layer}.{name}.bias"] = torch.zeros(width)
    for name in norms:
        weights |= {
            f"{name}.LayerNorm.weight": torch.ones(width),
            f"{name}.LayerNorm.bias": torch.zeros(width),
        }
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": width}
    config = {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(pieces))
    save_file(weights, folder / "model.safetensors")
    return str(folder)


@pytest.fixture(scope="session")
def sized_for_toy(toy, recogniser, encoder):
    """Keep those of some settings that a recipe has, and point it at the made-up task's parts."""

    def sized(recipe, **settings):
        plans = [plan.settings for plan in make_plan(recipe, {}, paper=False).walk()]
        if any(getattr(each, "vectors", "") for each in plans):
            settings["vectors"] = toy.vectors
        if any(getattr(each, "augment", ()) for each in plans):
            settings |= {"augment": "menace", "recogniser": recogniser}
        settings["pretrained"] = encoder
        return {key: value for key, value in settings.items() if any(key in keys(each) for each in plans)}

    return sized


@pytest.fixture(scope="session")
def train_tiny(toy, sized_for_toy):
    def train_tiny(recipe, out, settings=None, data=toy.file, **options):
        sizes = {"width": 16, "units": 12, "buckets": 4096, "pairs": 512, "subwords": 256}
        pace = {"epochs": 5, "least_steps": 0, "batch": 16, "learning_rate": 0.015}
        settings = sized_for_toy(recipe, **sizes, **pace) | (settings or {})
        return train(data, recipe, out, **{"settings": settings, "quiet": True, "device": "cpu"} | options)

    return train_tiny
