"""Normalisers 2 and 3, and the sentence splitter."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comity.model.reading import Reading
from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean, clean_with_sources
from comity.text.sentences import passages_of, sentences_of
from comity.text.tokenising.words import words_of

PIECES = [
    *'aB5 .!"&§<[{^:|_\n\x1b\x03',
    "🇫",
    "🇷",
    "ɐ",
    "а",
    "ж",
    "你",
    "。",
    "ﷺ",
    "www.",
    "\u0301",
    "[b]",
    "&4",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=60).map("".join)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def cleaned(text):
    return clean(Batch.of([text])).texts()[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  Hello\u00a0 World ,\r\n again  ! ", "hello world, again!"),
        ("Ты полный ноль", "ты полный ноль"),
        ("तुम बेवकूफ़ हो। जाओ", "तुम बेवकूफ़ हो. जाओ"),
        ("Désolé, Łukasz. İyi günler", "désolé, łukasz. iyi günler"),
        ("cafe\u0301 \u1112\u1161\u11ab", "café 한"),
        ("مَرْحَبًـــا", "مرحبا"),
        ("ﾊﾞﾅﾅ ﾊﾟﾝ", "バナナ パン"),
        ("you clоwn", "you clown"),
        ("ты дypaк", "ты дурак"),
        ("𝐛𝐨𝐥𝐝 ᴅᴜᴍʙ z̶a̶l̶g̶o", "bold dumb zalgo"),
        ("cl||ow||n cl[b]o[/b]wn cl~~ow~~n cl<color=red>own", "clown clown clown clown"),
        ("&2cl&aown §ccl§1own ^1clown \x1b[31mcl\x1b[0mown \x034,1clown", "clown clown clown clown clown"),
        ("R&B, Q&A and b&b", "r&b, q&a and b&b"),
        ("🇨 🇱 🇴 🇼 🇳 :regional_indicator_s:", "c l o w n s"),
        ("🇳🇪🇯🇵 won", "🏳🏳 won"),
        ("ǝɔunp ɐ", "dunce a"),
        ("xX_BigClown99_Xx McDonald", "xx big clown 99 xx mcdonald"),
        ("My X5S and a CL0WN", "my x-5s and a cl0wn"),
        ("See https://example.org/?a=1&b=2. Sooooo good!!!!!", "see url. sooo good!!!"),
    ],
)
def test_a_text_is_cleaned_to(text, expected):
    assert cleaned(text) == expected


@pytest.mark.parametrize(
    ("text", "second", "third"),
    [
        ("See https://example.org/wiki/The_Idiot.", "see url idiot.", "see url."),
        (
            "a_b (WWW.example.org/Dumb_and_Dumber) you_fool",
            "a b (url and dumber) you fool",
            "a b (url) you fool",
        ),
        ("_http://example.org/a_b_ you_fool_", "url b you fool", "url you fool"),
        ("you_are_an_idiot", "you are an idiot", "you are an idiot"),
    ],
)
def test_an_underscore_ends_a_link_only_in_the_second_normaliser(text, second, third):
    assert [Reading(version).normalised(Batch.of([text])).texts()[0] for version in (2, 3)] == [second, third]


def test_scripts_without_spaces_are_read_by_character_and_others_by_word():
    assert [word.text for word in words_of("你好。Привет, café हिन्दी")] == [
        *"你好.",
        "привет",
        ",",
        "cafe",
        "हिन्दी",
    ]


@seeded
@given(TEXTS)
def test_whitespace_changes_nothing_and_every_byte_has_a_source(text):
    assert cleaned("\n " + text.replace(" ", " \t\n") + " " * 400) == cleaned(text)
    batch, sources = clean_with_sources(Batch.of([text]))
    assert len(sources) == len(batch.data)
    assert ((sources[:, 0] >= 0) & (sources[:, 1] <= len(text.encode(errors="surrogatepass")))).all()


@seeded
@given(st.lists(st.sampled_from([*"aaAb5é.)!:/    ", "the ", "Noob", "www.", "http://", "99"])).map("".join))
def test_tracking_sources_changes_no_text(text):
    """Without tracking, plain words take a shorter way."""
    assert cleaned(text) == clean_with_sources(Batch.of([text]))[0].texts()[0]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Thanks.", "Is it so?", "Yes!"],
        ['He wrote "Go away. Now." and left.', "Dr. Hall agreed... mostly."],
        ["你好。", "再见！", "好"],
        ["नमस्ते।", "कैसे हो?"],
    ],
)
def test_sentences(sentences):
    for gap in (" ", "\n\n"):
        text = gap.join(sentences)
        assert [text[start:end] for start, end in sentences_of(text)] == sentences


@seeded
@given(TEXTS, st.integers(2, 6))
def test_passages_cover_a_text_and_are_short(text, words):
    batch = clean(Batch.of([text]))
    passages, firsts = passages_of(batch, words, 1)
    assert firsts.tolist() == [0, passages.size]
    assert (passages.starts[0], passages.ends[-1]) == (0, len(batch.data))
    assert all(start <= end + 1 for end, start in zip(passages.ends, passages.starts[1:], strict=False))
    assert all(len(passage.split()) <= words for passage in passages.texts())
    assert all(before[1] <= after[0] for before, after in pairwise(sentences_of(text)))
