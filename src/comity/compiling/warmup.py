"""Compiling ahead: runs every kernel that scoring, explaining or adapting with any model can reach.

Numba compiles a kernel once for each list of argument types, so the kernels are called through the classes
that call them in earnest, on a toy model. The wheel's build runs this with only Numba and safetensors
installed.
"""

from typing import Any

import numpy as np

from comity.compiling.cache import filling
from comity.explaining.explanations import explain, rude_words
from comity.model.cascade import Stage
from comity.model.labels import Label
from comity.model.legacy.migration import PASSAGES
from comity.model.legacy.rules import Passages, WeightedRoute
from comity.model.model import DEFAULT_MODE, Model
from comity.model.reading import NORMALISER, Reading
from comity.model.routing import Band
from comity.policy.applying import AppliedPolicy
from comity.policy.cascades import Cascades
from comity.policy.policy import Policy
from comity.scorers.added_label import Features
from comity.scorers.embedding import Embedding, gather_vectors
from comity.scorers.linear import count_ngrams
from comity.scorers.router import EMBEDDING
from comity.scorers.scorer import Part
from comity.scorers.wordpiece_bert import Tokeniser
from comity.text.batch import Batch
from comity.text.identifier import Identifier
from comity.text.language import language_of
from comity.text.sentences import sentences_of
from comity.text.tokenising.characters import gather_characters, gather_spellings
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.respelling import Respeller
from comity.text.tokenising.words import split_batch, words_of
from comity.text.windows import pool_each, window_of, windows

_TEXT = "Thanks, noob. You 1diot. See www.you-are-wrong.example."
_FOREIGN = "Muchas gracias por la respuesta, señor."
_OPENINGS = ("Thanks", "What nonsense", "Shut up", "You are not an idiot")
_COMMENTS = [f"{first}. {second}." for first in _OPENINGS for second in _OPENINGS]
_VOCABULARY = np.array(list(b"you idiot\tidjit "), np.uint8)
_WINDOW = 8


def compile_kernels() -> None:
    """Load or compile every kernel, and leave them all in the cache."""
    with filling():
        _run_cascade()
        _run_inputs()
        words_of(_TEXT, join_spaced=True)
        sentences_of(_TEXT)
        _run_identifier()


def warm_up(applied: AppliedPolicy) -> None:
    """Load the kernels, scorers and tables that a detector needs for any of its methods."""
    cascades, comment = applied.cascades, Batch.of([_TEXT])
    # No comment is sure to reach the last stage of every model, so a forced cascade passes it on.
    for mode in {cascades.mode, DEFAULT_MODE}:
        applied.model.cascade(mode, forced=True).run(comment, threads=1)
    _ = cascades.model_id, cascades.rudeness
    for each in (applied, *applied.channels.values()):
        _ = each.stand_in
        each.judge(Batch.of([*each.policy.allowed[:1], _TEXT, _FOREIGN]), threads=1)
    applied.judge(Batch.of(_COMMENTS), threads=1)
    explain(applied, comment, threads=1)
    rude_words(applied, comment, threads=1)
    sentences_of(_TEXT)
    language_of(_FOREIGN)


def _run_cascade() -> None:
    """Both kinds of link, passages and their context, and a policy with both kinds of term."""
    ngrams = {"word_ngrams": 1, "character_ngrams": 0, "buckets": 1}
    linear = _part("linear", ngrams, rows=_ones(1, 2), bias=_ones(1))
    router = _part(
        "router",
        {"boost": 1000, "unusual_percent": 0},
        usual=np.zeros(1, np.uint8),
        familiar=np.ones(1, np.uint8),
        word_rows=np.ones((1, EMBEDDING), np.int8),
        hidden=_ones(1, EMBEDDING + 5),
        output=_ones(2),
    )
    model = Model(
        (Label("toxic"),),
        [_screen(), linear, linear],
        [Stage(f"stage {count}", 1, np.zeros((1, count)), np.zeros(1)) for count in (1, 2, 3)],
        {DEFAULT_MODE: [WeightedRoute(router, 1, 1000, Band(0, 0), 0), Band(-1, 1)]},
        reading=Reading(NORMALISER, Passages(**PASSAGES)),
    )
    policy = Policy(model.thresholds, allowed=("noob",), blocked=("idiot",))
    AppliedPolicy(Cascades(model, DEFAULT_MODE), policy, all_labels=True).judge(Batch.of([_TEXT]), threads=1)


def _run_inputs() -> None:
    """What networks and transformers run before and after their ONNX graph, and adapting's features."""
    batch = Reading(NORMALISER).normalised(Batch.of([_TEXT]))
    Tokeniser(_VOCABULARY, _VOCABULARY)(batch)
    Respeller(_VOCABULARY).texts(batch)
    features, written = Features(_VOCABULARY, (1, 1, 1), window_of(_WINDOW)), Batch.of([_TEXT])
    features.counts(written)
    features.sums(written, _ones(5, 2))
    embedding = Embedding.of(_screen())
    words, offsets = split_batch(batch)
    count_ngrams(*words, 0, 1, (1, 0, 1, 2))
    tokens, offsets = tokens_of(embedding.slots, *words, offsets)
    begins, lengths, firsts = windows(offsets, window_of(_WINDOW))
    gather_vectors(begins, lengths, tokens, words.letters, words.bounds, *embedding[1:])
    gather_spellings(begins, lengths, words.letters, words.bounds)
    gather_characters(begins, lengths, words.letters)
    pool_each(_ones(len(begins), 1), firsts, window_of(_WINDOW))


def _run_identifier() -> None:
    types = {"moves": np.uint32, "blocks": np.int32, "nextmove_row": np.uint16, "out_feat": np.int32}
    types |= {"firsts": np.int32, "columns": np.uint8, "weights": np.uint16}
    model: dict[str, Any] = {name: np.zeros(256, kind) for name, kind in types.items()}
    model |= {"classes": np.array(["en"]), "floors": _ones(1), "pc": _ones(1)}
    Identifier(model).probabilities(_TEXT)


def _screen() -> Part:
    return _part(
        "screen",
        {"shortest_subword": 3, "longest_subword": 3},
        vocabulary=_VOCABULARY,
        word_rows=np.ones((2, 2), np.int8),
        subword_rows=np.ones((1, 2), np.int8),
        scale=_ones(2),
        pair_rows=np.ones((1, 1), np.int8),
        pair_scale=_ones(1),
        hidden=_ones(3, 1),
        output=_ones(1, 2),
    )


def _part(kind: str, settings: dict[str, int], **arrays: Any) -> Part:
    return Part(kind, {"window": _WINDOW, **settings}, arrays)


def _ones(*shape: int) -> Any:
    return np.ones(shape, np.float32)


if __name__ == "__main__":
    compile_kernels()
