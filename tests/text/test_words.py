"""The normaliser: what it reads, and where in the original each word stood."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comity.model.reading import Reading
from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean
from comity.text.tokenising.splitting import LONGEST_WORD
from comity.text.tokenising.words import spellings, split_batch, words_of

PIECES = [
    "a",
    "B",
    " ",
    ".",
    "'",
    "*",
    "é",
    "e\u0301",
    "\u200b",
    "ａ",
    "ﬃ",
    "а",
    "😀",
    "&amp;",
    "&#105;",
    "<b>",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=30).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def read(text, normalised=clean):
    words, offsets = split_batch(normalised(Batch.of([text])))
    return " ".join(spellings(words, offsets[-1]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You IDIOT!!!", "you idiot !"),
        ("ｉｄｉｏｔ 𝐢𝐝𝐢𝐨𝐭 ⓘⓓⓘⓞⓣ", "idiot idiot idiot"),
        ("ŷou genițals i\u0301diot", "you genitals idiot"),
        ("іdіоt", "idiot"),
        ("id\u200bi\u00adot", "idiot"),
        ("idiooooooot", "idiooot"),
        ("1000000", "1000000"),
        ("<p>fish &amp; ch&#105;ps</p>", "fish chips"),
        ("see https://example.org/a?b=c now", "see url now"),
        ("who’re you", "who 're you"),
        ("f**k *this*", "f**k * this *"),
        ("line\r\none\ttwo", "line one two"),
        ("", ""),
    ],
)
def test_a_text_is_read_as(text, expected):
    assert read(text) == read(text, Reading(normaliser=1).normalised) == expected


def test_an_endless_word_is_cut_and_read_whole():
    words = read("abc" * 1000).split()
    assert max(map(len, words)) == LONGEST_WORD
    assert "".join(words) == "abc" * 1000


def test_offsets_count_code_points_of_the_original():
    text = "😀 <i>ｉd&#105;ot</i> cafe\u0301 now"
    assert [text[word.start : word.end] for word in words_of(text)][1:] == [
        "ｉd&#105;ot",
        "cafe\u0301",
        "now",
    ]


@seeded
@given(TEXTS)
def test_words_with_offsets_are_those_that_models_read(text):
    words = words_of(text)
    assert " ".join(word.text for word in words) == read(text)
    assert all(0 <= word.start < word.end <= len(text) for word in words)
    assert [word.start for word in words] == sorted(word.start for word in words)


@seeded
@given(st.lists(TEXTS, max_size=5))
def test_a_text_is_read_the_same_in_any_batch(texts):
    words, offsets = split_batch(clean(Batch.of(texts)))
    spelled = spellings(words, offsets[-1])
    assert [" ".join(spelled[offsets[i] : offsets[i + 1]]) for i in range(len(texts))] == list(
        map(read, texts)
    )
