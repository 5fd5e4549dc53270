"""Every recipe, by name. Defaults train well on two cores; `paper` holds what the paper did instead."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from comity.training.settings import Cascade, Ensemble, Judge, Linear, Neural, Screen, Settings, Taught


@dataclass(frozen=True)
class Recipe:
    source: str  # Paper A, paper B or Comity.
    description: str
    settings: Settings
    paper: Mapping[str, object] = field(default_factory=dict)
    members: Mapping[str, Mapping[str, object]] = field(default_factory=dict)  # Changes to each member.


_PLAIN_INPUT = {"projection": "none", "vector_dropout": 0, "word_dropout": 0, "subwords": 1}
_SGD = {"optimiser": "sgd", "weight_decay": 1e-4, "table_rate": 1, "held_out": 0.2, "least_steps": 0}
_A_RECURRENT = {
    **_PLAIN_INPUT,
    **_SGD,
    **{"width": 300, "layers": 2, "units": 500, "window": 4096, "length": 2_000_000},
    **{"batch": 64, "learning_rate": 0.001, "schedule": "plateau", "epochs": 15},
}
_A_VDCNN = {
    **_PLAIN_INPUT,
    **_SGD,
    **{"units": 64, "dense": (2048, 2048), "shortcuts": False, "dropout": 0, "window": 1024, "length": 1024},
    **{"batch": 128, "learning_rate": 0.01, "schedule": "steps", "epochs": 15},
}
_B = {**_PLAIN_INPUT, "units": 100, "window": 200, "length": 1200, "held_out": 0.1}

_LINEAR = Linear(epochs=4, batch=256, learning_rate=0.05, l2=5e-6, clip=0, window=256, length=5000)
_PRETRAINED = Neural(epochs=2, subwords=1, word_dropout=0)
_LEARNED = replace(_PRETRAINED, vectors="", table_rate=3)
_RELU = replace(_PRETRAINED, dense=(30, 30))
_VDCNN = replace(
    _PRETRAINED, encoder="vdcnn", units=16, pooling="k-max", dense=(128, 128), learning_rate=0.003
)
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_STUDENT = {"pretrained": _MULTILINGUAL, "first_label_weight": 2, "vocabulary": 320_000, "huber": 0.02}
_JUDGE = _STUDENT | {
    **{"frozen_layers": 3, "epochs": 1, "batch": 96, "micro_batches": 4, "learning_rate": 1.4e-4},
    **{"length": 640, "window": 254, "tokens": 80_000, "last_rows": 14_000, "last_buried": 0.25},
    "last_dialect": 0.05,
}
# Their windows hold one of the cascade's whole, also in Chinese, where they take each character as a word.
_OF_WORDS = _STUDENT | {
    "vector_dropout": 0,
    "length": 1200,
    "window": 160,
    "epochs": 3,
    "learning_rate": 0.005,
}
_SCREEN = {
    **{"width": 56, "projection_units": 192, "units": 128},
    **{"subwords": 2**17, "pairs": 2**19, "batch": 512},
    **{"last_rows": 200_000, "last_rate": 1.0},
}
_READER = {
    "vocabulary": 130_000,
    "subwords": 2**16,
    "projection": "deep",
    "dropout": 0.1,
    "batch": 256,
    "learning_rate": 0.003,
    **{"last_rows": 120_000, "last_rate": 0.2, "last_buried": 0.45},
}
_LSTMS = ("bilstm", "bilstm-vectors", "bilstm-attention", "bilstm-small", "bilstm-relu", "bilstm-weighted")


def _recurrent(cell: Literal["gru", "lstm"], layers: int) -> dict[str, Recipe]:
    name = f"Bidirectional {cell.upper()}"
    learned, pretrained = (
        replace(s, encoder=cell, layers=layers, pooling="last") for s in (_LEARNED, _PRETRAINED)
    )
    attending = replace(pretrained, pooling="attention")
    return {
        f"bi{cell}": Recipe("A", f"{name} on learned embeddings", learned, _A_RECURRENT),
        f"bi{cell}-vectors": Recipe("A", f"{name} on pretrained vectors", pretrained, _A_RECURRENT),
        f"bi{cell}-attention": Recipe("A", f"{name} with dot-product attention", attending, _A_RECURRENT),
    }


RECIPES = {
    "logistic": Recipe(
        "A", "Logistic regression on TF-IDF of words and characters", _LINEAR, {"held_out": 0.2}
    ),
    "logistic-vectors": Recipe(
        "A",
        "Logistic regression on the mean word vector",
        replace(_PRETRAINED, encoder="none", pooling="mean", width=16, dropout=0, vector_dropout=0, epochs=4),
        {**_PLAIN_INPUT, "held_out": 0.2},
    ),
    "nbsvm": Recipe(
        "B",
        "Linear SVM on naive Bayes log-count ratios",
        replace(_LINEAR, word_ngrams=2, ratios=True, loss="hinge", learning_rate=0.005, l2=3e-5),
        {"character_ngrams": 0},
    ),
    **_recurrent("gru", layers=1),  # On a CPU, PyTorch has a fast kernel for the LSTM alone.
    **_recurrent("lstm", layers=2),
    "vdcnn-9": Recipe("A", "Very deep CNN on word vectors, 9 layers", _VDCNN, _A_VDCNN),
    "vdcnn-17": Recipe("A", "Very deep CNN on word vectors, 17 layers", replace(_VDCNN, depth=17), _A_VDCNN),
    "vdcnn-char": Recipe(
        "A",
        "Very deep CNN on characters, 9 to 49 layers",
        replace(_VDCNN, reads="characters", vectors="", width=16, window=256, length=512, shortcuts=True),
        _A_VDCNN,
    ),
    "cascade-band": Recipe(
        "A",
        "logistic, then bilstm-attention between 0.3 and 0.7",
        Cascade(members=("logistic", "bilstm-attention")),
        {"held_out": 0.2},
    ),
    "bilstm-small": Recipe("B", "BiLSTM on 35-wide learned embeddings", replace(_LEARNED, width=35), _B),
    "bilstm-relu": Recipe("B", "BiLSTM on pretrained vectors, two ReLU layers", _RELU, _B),
    "bilstm-relu-l2": Recipe("B", "bilstm-relu with an L2 penalty of 0.01", replace(_RELU, l2=0.01), _B),
    "bilstm-augmented": Recipe(
        "B", "bilstm-relu with names swapped in identity_hate", replace(_RELU, augment=("identity_hate",)), _B
    ),
    "charcnn-lstm": Recipe(
        "B",
        "BiLSTM on word vectors made from characters",
        replace(_RELU, reads="spellings", vectors="", width=96, dense=(), dropout=0.1, epochs=3, length=600),
        _B,
    ),
    "bilstm-weighted": Recipe(
        "B", "BiLSTM with learned linear attention weights", replace(_PRETRAINED, pooling="weighted"), _B
    ),
    "ensemble-mean": Recipe("B", "The mean of six different LSTMs", Ensemble(members=_LSTMS)),
    "ensemble-stacked": Recipe(
        "B", "Six LSTMs under one fitted layer", Ensemble(members=_LSTMS, stacked=True)
    ),
    "conv-gru": Recipe(
        "A",
        "A convolution under a bidirectional GRU with attention",
        replace(_PRETRAINED, convolution=64, encoder="gru", pooling="attention", length=600),
        {**_A_RECURRENT, "convolution": 256},
    ),
    "screen": Recipe(
        "Comity",
        "Pooled word vectors and linear weights, in one kernel",
        Screen(width=26, projection="deep", subwords=2**16, epochs=2, batch=128, table_rate=1, length=5000),
    ),
    "reader": Recipe(
        "Comity", "A small BiLSTM on pretrained vectors", Neural(units=80, pooling="max-mean", epochs=4)
    ),
    "judge": Recipe(
        "Comity",
        "A fine-tuned MiniLM transformer, in int8",
        Judge(epochs=2, batch=48, learning_rate=1.6e-4, weight_decay=0.01, length=420, window=126),
    ),
    "comity": Recipe(
        "Comity",
        "A screen, a reader and a judge, distilled from a large teacher",
        Taught(
            members=("screen", "reader", "judge"),
            budgets=(0.5, 0.037),
            accurate_budgets=(1.0, 0.33),
            context_bytes=32,
            blend=True,
            shares=(0.8, 0.7),
            distil=0.5,
            passages=True,
        ),
        members={"screen": _OF_WORDS | _SCREEN, "reader": _OF_WORDS | _READER, "judge": _JUDGE},
    ),
}
