"""A pretrained BERT-style encoder, from the Hugging Face Hub or a folder."""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from comity.errors import InputError
from comity.text.arrays import Floats

_FILES = ("config.json", "vocab.txt", "model.safetensors")
_SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]  # In the order of `comity.text.pieces`.
_USABLE = re.compile(r"(##)?[a-z0-9]+|[!-/:-@]")  # What the normaliser can give, in Latin script.
_EMOJI = (range(0x2600, 0x27C0), range(0x1F300, 0x1FB00))
_LAYERS = {
    "mix": "attention.output.dense",
    "mixed": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "done": "output.LayerNorm",
}


@dataclass(frozen=True)
class Encoder:
    name: str
    pieces: list[str]
    vectors: Floats  # (pieces, width)
    positions: Floats  # (longest, width)
    weights: dict[str, Floats]  # By the names that `JudgeLearner` uses.
    layers: int
    heads: int
    inner: int
    epsilon: float


def load_encoder(source: str) -> Encoder:
    folder = Path(source).expanduser()
    try:
        paths = [folder / name if folder.is_dir() else Path(hf_hub_download(source, name)) for name in _FILES]
        return _read(folder.name if folder.is_dir() else source, *paths)
    except Exception as error:  # The Hub's errors share no narrower base.
        raise InputError(
            f"Cannot load the encoder {source} ({type(error).__name__}: {str(error).partition(chr(10))[0]}). "
            f"It must be an uncased BERT, on the Hugging Face Hub or in a folder, with {', '.join(_FILES)}."
        ) from error


def _read(name: str, config_file: Path, vocabulary_file: Path, weights_file: Path) -> Encoder:
    config: dict[str, Any] = json.loads(config_file.read_bytes())
    if (config["model_type"], config["hidden_act"]) != ("bert", "gelu"):
        raise ValueError(f"it is a {config['model_type']} with {config['hidden_act']}")
    stored = {
        key.removeprefix("bert.")
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias"): value.float().numpy()
        for key, value in load_file(weights_file).items()
    }
    weights = {}
    for kind in ("weight", "bias"):
        weights[f"norm.{kind}"] = stored[f"embeddings.LayerNorm.{kind}"]
        for layer in range(config["num_hidden_layers"]):
            theirs = f"encoder.layer.{layer}"
            qkv = [stored[f"{theirs}.attention.self.{part}.{kind}"] for part in ("query", "key", "value")]
            weights[f"blocks.{layer}.qkv.{kind}"] = np.concatenate(qkv)
            weights |= {
                f"blocks.{layer}.{a}.{kind}": stored[f"{theirs}.{b}.{kind}"] for a, b in _LAYERS.items()
            }

    listed = vocabulary_file.read_text(encoding="utf-8").split("\n")
    every = dict(zip(listed, stored["embeddings.word_embeddings.weight"], strict=False))
    kept = {piece: every[piece] for piece in _SPECIAL + [p for p in every if _USABLE.fullmatch(p)]}
    kept |= _emoji(kept)
    return Encoder(
        name,
        list(kept),
        np.stack(list(kept.values())),
        stored["embeddings.position_embeddings.weight"]
        + stored["embeddings.token_type_embeddings.weight"][0],
        weights,
        config["num_hidden_layers"],
        config["num_attention_heads"],
        config["intermediate_size"],
        config["layer_norm_eps"],
    )


def _emoji(known: dict[str, Floats]) -> dict[str, Floats]:
    """BERT knows no emoji. Each gets the vectors of the words in its Unicode name."""
    found = {}
    for character in (chr(point) for block in _EMOJI for point in block):
        vectors = [known[word] for word in unicodedata.name(character, "").lower().split() if word in known]
        if vectors:
            found[character] = np.sum(vectors, axis=0) / np.float32(len(vectors) ** 0.5)
    return found
