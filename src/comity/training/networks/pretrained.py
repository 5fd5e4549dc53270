"""A pretrained encoder of the BERT, RoBERTa or XLM-R family, from the Hugging Face Hub or a folder."""

import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from torch import nn

from comity.errors import InputError
from comity.scorers.tokenizer import Pieces
from comity.text.arrays import Floats, Int8s

FAMILIES = ("bert", "roberta", "xlm-roberta", "camembert")

_NAME_PREFIX = re.compile(r"^(?:HANGUL SYLLABLE |CJK UNIFIED IDEOGRAPH-)")
_LEAST_COMMENTS, _MOST_ADDED = 5, 1500
_PRIOR_SHARE = 0.1


@dataclass(frozen=True)
class Pretrained:
    encoder: Any  # Without its token embeddings, which are `rows * scales`.
    tokenizer: str  # As in tokenizer.json.
    rows: Int8s  # (tokens, width)
    scales: Floats  # (tokens, 1)
    longest: int  # The most tokens that it reads, without the special ones.

    def word_vectors(self, words: list[str]) -> Floats:
        """Return the mean embedding of each word's tokens, less the mean of all words."""
        means = self._means(words)
        vectors: Floats = means - means.mean(axis=0)
        return vectors

    def with_characters(self, counts: Counter[str]) -> Self:
        """Give a token to the commonest characters that a SentencePiece vocabulary lacks, such as 🖕.

        Its embedding is the mean of those of its Unicode name, which is how a teacher reads it.
        """
        content = json.loads(self.tokenizer)
        if content["model"]["type"] != "Unigram":
            return self
        vocabulary = content["model"]["vocab"]
        known = {piece for piece, _ in vocabulary}
        common = (each for each, count in counts.most_common() if count >= _LEAST_COMMENTS)
        added = [each for each in common if each not in known and each.strip() and name_of(each)][
            :_MOST_ADDED
        ]
        if not added:
            return self
        rows, scales = rounded_rows(self._means(list(map(name_of, added))))
        rows = np.concatenate([self.rows[: len(vocabulary)], rows])
        scales = np.concatenate([self.scales[: len(vocabulary)], scales])
        lowest = min(score for _, score in vocabulary)
        vocabulary += [[each, lowest] for each in added]
        return replace(self, tokenizer=_described(content), rows=rows, scales=scales)

    def pruned(self, texts: Iterable[list[str]], most: int) -> Self:
        """Keep the `most` tokens of a SentencePiece vocabulary that lower-case text needs most.

        Need is counted in the runs of `texts`. A word whose token is dropped is read in smaller ones.
        Other kinds of vocabulary are small, and stay whole.
        """
        content = json.loads(self.tokenizer)
        model = content["model"]
        if model["type"] != "Unigram" or len(model["vocab"]) <= most:
            return self
        pieces, priors = zip(*model["vocab"], strict=True)
        split, counts = Pieces(self.tokenizer), np.zeros(len(self.rows))
        for run in texts:
            counts += np.bincount(split(run)[0], minlength=len(counts))
        # The text that the vocabulary was made from counts too, which keeps the languages that ours lacks.
        millions = max(1, _PRIOR_SHARE * counts.sum() / 1e6)
        lower = np.array([piece == piece.lower() for piece in pieces])
        single = np.array([len(piece) == 1 for piece in pieces])
        usefulness = counts[: len(pieces)] + millions * lower * (1e6 * np.exp(priors) + single)
        leading = model["unk_id"] + 1  # The special tokens keep their ids.
        usefulness[:leading] = np.inf
        kept = np.sort(np.argsort(-usefulness, kind="stable")[:most])
        model["vocab"] = [model["vocab"][token] for token in kept]
        content["added_tokens"] = [token for token in content["added_tokens"] if token["id"] < leading]
        return replace(self, tokenizer=_described(content), rows=self.rows[kept], scales=self.scales[kept])

    def _means(self, texts: list[str]) -> Floats:
        ids, offsets = Pieces(self.tokenizer)(texts)
        shares = self.scales[ids, 0] / np.repeat(np.diff(offsets), np.diff(offsets))
        means: Floats = (
            csr_array((shares.astype(np.float32), ids, offsets), (len(texts), len(self.rows))) @ self.rows
        )
        return means


def name_of(character: str) -> str:
    """Return a character's Unicode name in lower case. That of a Korean syllable is its sound."""
    return _NAME_PREFIX.sub("", unicodedata.name(character, "")).lower()


def load_pretrained(source: str) -> Pretrained:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from transformers import AutoConfig, AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    folder = Path(source).expanduser()
    name = str(folder) if folder.is_dir() else source
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise ValueError(f"it is a {config.model_type}")
        # On a CPU, the backward pass of fused attention is slower than that of the plain kind.
        options: dict[str, Any] = {
            "use_safetensors": True,
            "attn_implementation": "eager",
            "add_pooling_layer": False,
        }
        encoder = AutoModel.from_pretrained(name, **options).float()
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
    except Exception as error:  # The Hub's errors share no narrower base.
        raise InputError(
            f"Cannot load the encoder {source} ({type(error).__name__}: {str(error).partition(chr(10))[0]}). "
            "It must be a BERT, RoBERTa or XLM-R with safetensors weights, "
            "on the Hugging Face Hub or in a folder."
        ) from error
    tokenizer.no_padding()
    tokenizer.no_truncation()
    rows, scales = rounded_rows(encoder.get_input_embeddings().weight.detach().numpy())
    encoder.set_input_embeddings(nn.Identity())
    longest = config.max_position_embeddings - 6  # Special tokens, padding, and the two that RoBERTa skips.
    return Pretrained(encoder, tokenizer.to_str(), rows, scales, longest)


def rounded_rows(table: Floats) -> tuple[Int8s, Floats]:
    scales = np.maximum(np.abs(table).max(axis=1, keepdims=True), 1e-8) / np.float32(127)
    return np.rint(table / scales).astype(np.int8), scales


def _described(content: dict[str, Any]) -> str:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))
