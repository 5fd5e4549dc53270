"""What a recipe can say, and `--set key=value` on it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from annotated_types import Interval

from comity.errors import InputError

Count = Annotated[int, Interval(ge=1, le=2**24 - 2)]
CountOrNone = Annotated[int, Interval(ge=0, le=2**24 - 2)]
Share = Annotated[float, Interval(ge=0, le=0.95)]
Probability = Annotated[float, Interval(ge=0, le=1)]
Amount = Annotated[float, Interval(ge=0, le=1e4)]
Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Common:
    task: Literal["labels", "binary", "classes"] = "labels"
    held_out: Annotated[float, Interval(ge=0.01, le=0.5)] = 0.1


@dataclass(frozen=True, kw_only=True)
class Fitting(Common):
    """How one scorer is trained."""

    epochs: Count = 3
    least_steps: CountOrNone = 600  # A small file gets smaller batches, then more epochs, to make this many.
    batch: Count = 64
    micro_batches: Annotated[int, Interval(ge=1, le=64)] = 1  # A batch's parts, which a CPU's cores share.
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: Amount = 0.004
    table_rate: Amount = 1.0  # The learning rate of word and n-gram tables, as a multiple of the other.
    schedule: Literal["linear", "plateau", "steps"] = "linear"
    weight_decay: Amount = 0.0
    l2: Amount = 0.0  # A penalty in the loss, on the weights of the head.
    clip: Amount = 1.0  # The longest gradient; 0 for no clipping.
    loss: Literal["log", "hinge"] = "log"
    first_label_weight: Amount = 1.0  # In the loss, against each other label.
    huber: Amount = 0.0  # The weight of a Huber loss on the logits, where a target is a probability.
    balanced: bool = False
    length: Count = 1500  # How many bytes of a comment training reads. Scoring reads all.
    window: Annotated[int, Interval(ge=8, le=4096)] = (
        128  # In the words, pieces or bytes that the scorer reads.
    )
    augment: Names = ()  # The labels whose comments get copies with their entities swapped.
    entities: Names = ("person",)
    copies: Count = 2
    recogniser: str = "en_core_web_lg"
    last_rows: CountOrNone = 0  # The size of a last round, of one epoch.
    last_rate: Probability = 0.1  # Its learning rate, as a share of the other.
    last_buried: Probability = 0.35  # The share of its rows that are short ones, set among clean ones.
    last_renamed: Probability = 0.15  # As a share of `last_rows`, the rows added that name another group.
    last_dialect: Probability = 0.02  # As a share of `last_rows`, the rows added that have a dialect's words.


@dataclass(frozen=True, kw_only=True)
class Linear(Fitting):
    word_ngrams: Annotated[int, Interval(ge=1, le=8)] = 1
    character_ngrams: Annotated[int, Interval(ge=0, le=8)] = 6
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
    projection_units: Count = 128  # Of the deep projection's hidden layer, which costs nothing in scoring.
    fine_tune: bool = False  # Learn a row for each word. Always so without pretrained vectors.
    subwords: Count = 2**15  # Buckets of character n-grams. With 1, all unknown words share a vector.
    vocabulary: Count = 100_000
    word_dropout: Share = 0.05
    vector_dropout: Share = 0.1
    dropout: Share = 0.2


@dataclass(frozen=True, kw_only=True)
class Screen(Embedded):
    window: Annotated[int, Interval(ge=8, le=256)] = (
        40  # Short, so that polite words around an insult do not drown it.
    )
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
    fine_tune: bool = False  # Whether the token embeddings learn too.
    frozen_layers: CountOrNone = 0  # From the bottom.
    bfloat16: bool = False  # Twice as fast on a CPU that has it, and far slower on any other.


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
    context_bytes: CountOrNone = 0  # The last router discounts a text of fewer bytes, in proportion.
    blend: bool = False  # Whether a stage blends its answer with that of the stage before it.
    shares: tuple[Probability, ...] = ()  # Of each later stage's own answer in its blend, or else half.
    distil: Probability = 0  # The last member's share in the others' targets, or a teacher's in all.
    passages: bool = False  # Whether a long comment is read in windows, and scores as its worst.
    passage_words: Annotated[int, Interval(ge=8, le=4096)] = 64  # The size of those windows.


@dataclass(frozen=True, kw_only=True)
class Taught(Cascade):
    """A cascade whose members all learn from a large encoder, which is fine-tuned first and is not kept."""

    teacher: str = (
        "FacebookAI/xlm-roberta-large"  # Or a folder. If empty, the last member teaches the others.
    )
    # The share of its layers, from the bottom, that get no adapter. Below XLM-R large's 13th layer, a few
    # tokens make gradients spike, and the least rounding changes their direction.
    teacher_frozen: Share = 0.5
    teacher_rank: Annotated[int, Interval(ge=1, le=256)] = 32
    teacher_rate: Amount = 3e-4
    teacher_window: Annotated[int, Interval(ge=8, le=4096)] = (
        158  # In tokens. Of a longer comment, it reads both ends.
    )
    teacher_tokens: Count = 320  # In each of a step's micro-batches, on which cores work side by side.
    teacher_micro_batches: Annotated[int, Interval(ge=1, le=64)] = 6
    teacher_compiled: bool = True  # Only on an x86 CPU, and if g++ is installed.
    head_share: Probability = 0  # How far a source's own head counts in the answers on other sources.
    fragments: Probability = 0.15  # How many parts of comments are labelled, as a share of the comments.
    single_words: CountOrNone = 100_000  # How many of the commonest words are labelled alone.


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
    from pydantic import TypeAdapter, ValidationError

    given: object = str(value).strip()
    if get_origin(hint) is tuple:
        items = value if isinstance(value, list | tuple) else str(value).split(",")
        given = [str(item).strip() for item in items if str(item).strip()]
    elif get_origin(hint) is Literal:
        given = {str(choice): choice for choice in get_args(hint)}.get(str(given).lower())
    try:
        return TypeAdapter(hint).validate_python(given)
    except ValidationError as error:
        wanted = error.errors()[0]["msg"].replace("Input", "It").partition(", unable")[0]
        raise InputError(f"The setting {key} cannot be {str(value)!r}. {wanted}.") from error
