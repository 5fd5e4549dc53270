"""An encoder's own tokenizer, from its `tokenizer.json`."""

import json
from base64 import b64decode
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from comity.errors import ModelError
from comity.text.arrays import Int32s, Int64s

_SENTENCEPIECE_SPACES = [
    {"type": "WhitespaceSplit"},
    {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
]


class _Opened(NamedTuple):
    encode: Callable[[str], list[int]]
    size: int
    frame: list[int]  # CLS and SEP.


class Pieces:
    """Gives token ids without CLS and SEP, so that they can be cut to windows. A user's "</s>" is text."""

    def __init__(self, description: str, sentencepiece: bool = True) -> None:
        """With `sentencepiece`, it reads what it can, not `tokenizers`. The two may cut "ddd" differently."""
        try:
            fits = sentencepiece and _is_sentencepiece(content := json.loads(description))
            opened = _sentencepiece(content) if fits else _any_kind(description)
            self._encode, self.size, (cls, sep) = opened
        except Exception as error:  # The libraries raise nothing narrower.
            raise ModelError(f"The model's tokenizer cannot be read: {error}") from error
        self._cls, self._sep = np.array([cls], np.int32), np.array([sep], np.int32)

    def __call__(self, texts: list[str]) -> tuple[Int32s, Int64s]:
        """Return the ids of all texts, and where each one's begin and end."""
        # One at a time: for a list, both libraries start threads of their own, whatever the caller's limit.
        ids = list(map(self._encode, texts))
        return np.fromiter(chain.from_iterable(ids), np.int32), np.cumsum([0, *map(len, ids)])

    def framed(self, ids: Int32s) -> Int32s:
        return np.concatenate([self._cls, ids, self._sep])


def _is_sentencepiece(content: dict[str, Any]) -> bool:
    """Whether it is an unchanged conversion of a SentencePiece model, as XLM-R's is."""
    kinds = [(content.get(step) or {}).get("type") for step in ("normalizer", "model", "post_processor")]
    return (
        kinds == ["Precompiled", "Unigram", "TemplateProcessing"]
        and (content.get("pre_tokenizer") or {}).get("pretokenizers") == _SENTENCEPIECE_SPACES
        and not content["model"].get("byte_fallback")
        and all(token["special"] for token in content["added_tokens"])
    )


def _sentencepiece(content: dict[str, Any]) -> _Opened:
    """`tokenizers` takes 75 MB for the bundled vocabulary, and is six times as slow."""
    from sentencepiece import SentencePieceProcessor
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model, kind, framing = ModelProto(), ModelProto.SentencePiece, content["post_processor"]
    kinds = {token["id"]: kind.CONTROL for token in content["added_tokens"]}
    kinds[content["model"]["unk_id"]] = kind.UNKNOWN
    for token, (piece, score) in enumerate(content["model"]["vocab"]):
        model.pieces.add(piece=piece, score=score, type=kinds.get(token, kind.NORMAL))
    model.normalizer_spec.precompiled_charsmap = b64decode(content["normalizer"]["precompiled_charsmap"])
    processor = SentencePieceProcessor(model_proto=model.SerializeToString())
    names = [step["SpecialToken"]["id"] for step in framing["single"] if "SpecialToken" in step]
    frame = [token for name in names for token in framing["special_tokens"][name]["ids"]]
    return _Opened(processor.encode, len(model.pieces), frame)


def _any_kind(description: str) -> _Opened:
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_str(description)
    options = {}
    if hasattr(tokenizer, "compile"):  # Version 1, which `transformers` holds back.
        tokenizer, options = tokenizer.compile(), {"encode_special_tokens": True}
    else:
        tokenizer.encode_special_tokens = True
    return _Opened(
        lambda text: tokenizer.encode(text, add_special_tokens=False, **options).ids,
        tokenizer.get_vocab_size(),
        tokenizer.encode("").ids,
    )
