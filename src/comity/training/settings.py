"""What a recipe can say, and `--set key=value` on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from comity.errors import InputError

Count = Annotated[int, 1, 2**24 - 2]
CountOrNone = Annotated[int, 0, 2**24 - 2]
Share = Annotated[float, 0, 0.95]
Probability = Annotated[float, 0, 1]
Amount = Annotated[float, 0, 1e4]
Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Common:
    task: Literal["labels", "binary", "classes"] = "labels"
    held_out: Annotated[float, 0.01, 0.5] = 0.1


@dataclass(frozen=True, kw_only=True)
class Fitting(Common):
    """How one scorer is trained."""

    epochs: Count = 3
    least_steps: CountOrNone = 600  # A small file gets smaller batches, then more epochs, to make this many.
    batch: Count = 64
    micro_batches: Annotated[int, 1, 64] = 1  # The parts of a batch, which a CPU works on side by side.
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: Amount = 0.004
    table_rate: Amount = 1.0  # The learning rate of word and n-gram tables, as a multiple of the other.
    schedule: Literal["linear", "plateau", "steps"] = "linear"
    weight_decay: Amount = 0.0
    l2: Amount = 0.0  # A penalty in the loss, on the weights of the head.
    clip: Amount = 1.0  # The longest gradient; 0 for no clipping.
    loss: Literal["log", "hinge"] = "log"
    first_label_weight: Amount = 1.0  # In the loss, against each other label.
    balanced: bool = False
    length: Count = 1500  # How many bytes of a comment training reads. Scoring reads all.
    window: Annotated[int, 8, 4096] = 128  # In the words, pieces or bytes that the scorer reads.
    augment: Names = ()  # The labels whose comments get copies with their entities swapped.
    entities: Names = ("person",)
    copies: Count = 2
    recogniser: str = "en_core_web_lg"


@dataclass(frozen=True, kw_only=True)
class Linear(Fitting):
    word_ngrams: Annotated[int, 1, 8] = 1
    character_ngrams: Annotated[int, 0, 8] = 6
    buckets: Count = 2**18
    ratios: bool = False  # Scale each label's features by their naive Bayes log-count ratios.


@dataclass(frozen=True, kw_only=True)
class Embedded(Fitting):
    """How words become vectors: the sum of a pretrained part, a learned row and the mean of n-gram rows."""

    vectors: str = "en_core_web_lg"  # Empty for none.
    pretrained: str = (
        ""  # An encoder whose token embeddings give every word, in any language, a second vector.
    )
    width: Count = 64
    projection: Literal["none", "linear", "deep"] = "linear"  # From the pretrained width to `width`.
    fine_tune: bool = False  # Learn a row for each word. Always so without pretrained vectors.
    subwords: Count = 2**15  # Buckets of character n-grams. With 1, all unknown words share a vector.
    vocabulary: Count = 100_000
    word_dropout: Share = 0.05
    vector_dropout: Share = 0.1
    dropout: Share = 0.2


@dataclass(frozen=True, kw_only=True)
class Screen(Embedded):
    window: Annotated[int, 8, 256] = 40  # Short, so that polite words around an insult do not drown it.
    pairs: Count = 2**18
    units: Count = 64


@dataclass(frozen=True, kw_only=True)
class Neural(Embedded):
    reads: Literal["words", "spellings", "characters"] = "words"
    convolution: CountOrNone = 0  # The channels of a convolution under the encoder.
    encoder: Literal["none", "lstm", "gru", "vdcnn"] = "lstm"
    layers: Count = 1
    units: Count = 64  # For each direction; for VDCNN, the channels of the first stage.
    depth: Literal[9, 17, 29, 49] = 9
    shortcuts: bool = False
    pooling: Literal["last", "mean", "max", "max-mean", "attention", "weighted", "k-max"] = "max"
    dense: tuple[Count, ...] = ()  # The sizes of the head's ReLU layers.


@dataclass(frozen=True, kw_only=True)
class Judge(Fitting):
    pretrained: str = "sentence-transformers/all-MiniLM-L6-v2"  # On the Hugging Face Hub, or a folder.
    vectors: str = "en_core_web_lg"  # Only its list of words is used, to tell rare words from disguises.
    vocabulary: Count = 100_000
    tokens: Count = 90_000  # A larger SentencePiece vocabulary is pruned to this size.
    frozen_layers: CountOrNone = 0  # From the bottom.
    bfloat16: bool = False  # Twice as fast on a CPU that has it, and far slower on any other.


@dataclass(frozen=True, kw_only=True)
class Teacher(Common):
    """A large encoder that is fine-tuned with low-rank adapters, and labels text for smaller models."""

    teacher: str = "FacebookAI/xlm-roberta-large"  # On the Hugging Face Hub, or a folder.
    # The share of its layers, from the bottom, that get no adapter. Below XLM-R large's 13th layer, a few
    # tokens make gradients spike, and the least rounding changes their direction.
    frozen: Share = 0.5
    rank: Annotated[int, 1, 256] = 24
    teacher_rate: Amount = 3e-4
    clip: Amount = 2.0
    window: Annotated[int, 8, 4096] = 158  # In tokens. Of a longer comment, it reads the start and the end.
    micro_batch_tokens: Count = 320
    micro_batches: Annotated[int, 1, 64] = 6  # In a step. A CPU works on them side by side.


@dataclass(frozen=True, kw_only=True)
class Ensemble(Common):
    members: Names  # Recipes to train, or trained models.
    stacked: bool = False


@dataclass(frozen=True, kw_only=True)
class Cascade(Common):
    members: Names  # Cheapest first.
    low: Probability = 0.3
    high: Probability = 0.7
    # The share of all text that each later stage may read. With these, learned routers replace the band.
    budgets: tuple[Probability, ...] = ()
    accurate_budgets: tuple[Probability, ...] = ()  # The same for a second mode, `accurate`.
    blend: bool = False  # Whether a stage blends its answer with that of the stage before it.
    shares: tuple[
        Probability, ...
    ] = ()  # Of each later stage's own answer in its blend. The default is half.
    distil: Probability = 0  # The last member's share in the targets of the others. It is trained first.
    passages: bool = False  # Whether a long comment is read in windows, and scores as its worst.
    passage_words: Annotated[int, 8, 4096] = 64  # The size of those windows.


Single = Linear | Screen | Neural | Judge
Settings = Single | Ensemble | Cascade
S = TypeVar("S", bound=Common)


def keys(settings: Common) -> list[str]:
    return [field.name for field in fields(settings)]


def changed(settings: S, changes: Mapping[str, object]) -> S:
    """Apply those changes that these settings have a key for. A value may be text, as `--set` gives it."""
    hints = get_type_hints(type(settings), include_extras=True)
    return replace(settings, **{k: _parse(k, value, hints[k]) for k, value in changes.items() if k in hints})


def _parse(key: str, value: object, hint: Any) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else str(value).split(",")
        return tuple(_parse(key, item, arguments[0]) for item in items if str(item).strip())
    text = str(value).strip()
    if hint is str:
        return text
    if origin is Annotated:
        kind, lowest, highest = arguments
        try:
            number = kind(text)
        except ValueError:
            number = math.nan
        if lowest <= number <= highest:
            return number
        wanted = f"a {'whole ' if kind is int else ''}number from {lowest:,} to {highest:,}"
    else:
        choices = {str(choice).lower(): choice for choice in arguments or (True, False)}
        if text.lower() in choices:
            return choices[text.lower()]
        wanted = "one of " + ", ".join(choices)
    raise InputError(f"The setting {key} must be {wanted}, not {text!r}.")
