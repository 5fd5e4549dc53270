"""The judge reads the tokens that its `tokenizer.json` describes, whichever library makes them."""

import json
import random
from dataclasses import replace
from itertools import pairwise

import pytest
from tokenizers import Tokenizer

from comity.errors import ModelError
from comity.model import storage
from comity.scorers.encoder import Encoder
from comity.scorers.tokenizer import Pieces

WORDS = "you're wrong! ¿qué tal? 你好世界 안녕하세요 привет ｗｉｄｅ ﬁne naïve 🖕 ▁ 12.5%".split()
WORDS.append("\U0010fffd" * 2)  # No token has it.


@pytest.fixture(scope="module")
def description():
    return storage.read(storage.BUNDLED).parts[-1].arrays["tokenizer"].tobytes().decode()


def test_sentencepiece_gives_the_tokens_that_tokenizers_does(description):
    chance = random.Random(0)
    texts = ["", " "] + [chance.choice([" ", "  ", ""]).join(chance.sample(WORDS, 4)) for _ in range(200)]
    pieces, reference = Pieces(description), Tokenizer.from_str(description)
    ids, offsets = pieces(texts)
    found = [pieces.framed(ids[first:end]).tolist() for first, end in pairwise(offsets)]
    assert found == [reference.encode(text).ids for text in texts]


def test_a_judge_of_format_2_breaks_ties_as_it_did(description):
    texts = [f"{first} {second}{letter * 3}" for first in WORDS for second in WORDS for letter in "dgk"]
    part = storage.read(storage.BUNDLED).parts[-1]
    older = replace(part, settings={name: part.settings[name] for name in ("window", "width")})
    expected = [
        token for each in Tokenizer.from_str(description).encode_batch(texts) for token in each.ids[1:-1]
    ]
    assert Encoder(older, 8)._open()[1](texts)[0].tolist() == expected
    assert Encoder(part, 8)._open()[1](texts)[0].tolist() != expected


def test_a_special_token_in_a_comment_is_text(description):
    assert Pieces(description)(["</s> <s> <pad> <unk>"])[0].min() > 3


def test_a_tokenizer_with_another_normaliser_is_read_as_it_says(description):
    lowering = json.dumps(json.loads(description) | {"normalizer": {"type": "Lowercase"}})
    assert Pieces(lowering)(["HELLO"])[0].tolist() == Pieces(description)(["hello"])[0].tolist()


@pytest.mark.parametrize("damage", [{"model": {"type": "Unigram", "unk_id": 0, "vocab": []}}, {"model": 1}])
def test_a_damaged_tokenizer_is_a_model_error(description, damage):
    with pytest.raises(ModelError, match="tokenizer cannot be read"):
        Pieces(json.dumps(json.loads(description) | damage))
