"""Disguised words are read as the words that they stand for, and innocent ones as they are."""

from collections import Counter

import numba
import pytest

from comity.text.batch import Batch
from comity.text.hashing import hash_name
from comity.text.tokenising.repair import tokens_of
from comity.text.tokenising.vocabulary import UNKNOWN, find_among, index
from comity.text.tokenising.words import split_batch
from comity.training.data.aliases import aliases
from comity.training.data.lexicon import spelled

KNOWN = ". , * you are a an as so idiot stupid loser ass kill moron assess classic hello".split()


def read(text):
    found = aliases(Counter(dict.fromkeys(KNOWN, 100)), Counter(stupid=100, moron=100), set(KNOWN))
    slots, _ = index(spelled(["\t".join([word, *found.get(word, ())]) for word in KNOWN]))
    words, offsets = split_batch(Batch.of([text]))
    return " ".join(KNOWN[token] if token >= 0 else "?" for token in tokens_of(slots, *words, offsets)[0])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1d10t", "?"),  # More digits than letters is a code.
        ("id1ot l0ser a$$", "idiot loser ass"),
        ("ki11", "kill"),
        ("stuuuupid", "stupid"),
        ("asssss", "ass"),
        ("st*pid m#ron", "stupid moron"),
        ("you i d i o t", "you idiot"),
        ("s.t.u.p.i.d", "stupid"),
        ("stu pid", "stupid"),
        ("youareanidiot", "you are an idiot"),
    ],
)
def test_a_disguise_is_read_through(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("assess classic", "assess classic"), ("455 7175", "? ?"), ("Killorglin", "?"), ("x y z", "? ? ?")],
)
def test_innocent_words_stay_what_they_are(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize("commonest", [0, 1, 700, 3000])
def test_a_search_among_the_commonest_words_finds_all_of_them_and_no_other(commonest):
    slots, rows = index(spelled([f"word{row}\talias{row}" for row in range(3000)]))
    find = numba.njit(find_among.py_func)  # Python cannot call a step.
    for spelling in ("word", "alias"):
        found = [find(slots, hash_name(f"{spelling}{row}"), commonest) for row in range(rows + 50)]
        assert found == [*range(commonest), *[UNKNOWN] * (rows + 50 - commonest)]
