import random
import string

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from comity.policy.policy import Policy
from comity.policy.terms.index import Terms
from comity.text.batch import Batch

BLOCKED = ("noob", "ass", "kill", "gold for sale", "c++", "a.b", "us", "🍆", "455", "сука")


@pytest.fixture(scope="module")
def blocking(with_policy):
    return with_policy({}, blocked=BLOCKED)


@pytest.mark.parametrize(
    ("written", "term"),
    [
        *((word, "noob") for word in ["NOOB", "n00b", "noooooob", "n.o.o.b", "n o o b", "ｎｏｏｂ", "nооb"]),
        *((word, "noob") for word in ["no\u200bob", "nöob\u0301", "n&#111;ob", "no<b>ob"]),
        *((word, "noob") for word in ["N00B", "no||ob", "n[b]oob", "no§cob", "🇳🇴🇴🇧"]),
        ("@$$", "ass"),
        ("a$$", "ass"),
        ("k1ll", "kill"),
        ("ki11", "kill"),
        ("k!ll", "kill"),
        ("Gold\n for-sale", "gold for sale"),
        ("goldforsale", "gold for sale"),
        ("C++", "c++"),
        ("🍆", "🍆"),
        ("455", "455"),
        ("СУКА", "сука"),
    ],
)
def test_a_blocked_term_is_found_through_its_disguise(blocking, written, term):
    text = f"Café, then {written}! Bye"
    assert blocking.score(text).rule == f"terms.blocked: {term}"
    assert [text[span.start : span.end] for span in blocking.explain(text)] == [written]


@pytest.mark.parametrize(
    "text",
    [
        "A classic assessment of the bass",
        "skill and killer",
        "as good as the nob",
        "c l a s s",
        "I like gold. For sale: a hat",
        "plain c code",
        "axb",
        "the U.S. army",
        "room 4555",
        "cl\u200bass",
        "Café NoobMaster",
        "Café noob99",
    ],
)
def test_an_innocent_word_is_not_blocked(blocking, text):
    assert blocking.score(text).action == "allow"


@pytest.mark.parametrize(
    ("term", "text", "written"),
    [
        ("白痴", "你真是个白痴啊", "白痴"),
        ("白痴", "你是白 痴吗", "白 痴"),
        ("バカ", "お前はﾊﾞｶだな", "ﾊﾞｶ"),
        ("バカ", "ほんとにばかだね", "ばか"),
        ("병신", "너 진짜 병신이냐", "병신"),
        ("ควาย", "มึงมันควายจริงๆ", "ควาย"),
        ("कुत्ता", "वह कुत्ता है।", "कुत्ता"),
        ("أحمق", "انت احـمَق جدا", "احـمَق"),
        ("дурак", "Ну ты ДУРАААААК!", "ДУРАААААК"),
        ("дурак", "ты д.у.р.а.к да", "д.у.р.а.к"),
        ("дурак", "ты дypaк", "дypaк"),
        ("сука", "Ну ты и сука!", "сука"),
        ("μαλάκας", "ΕΙΣΑΙ ΜΑΛΑΚΑΣ", "ΜΑΛΑΚΑΣ"),
        ("noob", "你是noob吗", "noob"),
        ("noob", "&cnoob", "noob"),
        (
            "加微信领取免费游戏皮肤和点券",
            "快来加微信领取免费游戏皮肤和点券吧",
            "加微信领取免费游戏皮肤和点券",
        ),
        ("spam.example", "🙂 https://www.spam.example/?a_b", "spam.example"),
        ("https://spam.example", "see https://spam.example", "https://spam.example"),
        ("spam.example", "[url=spam.example]here[/url]", "spam.example"),
        ("🇫🇷", "Vive 🇫🇷", "🇫🇷"),
    ],
)
def test_a_term_is_found_in_any_script_and_markup(with_policy, term, text, written):
    detector = with_policy({}, blocked=(term,))
    assert detector.verdicts(["Hi", "é", text]).rules.tolist() == [None, None, f"terms.blocked: {term}"]
    assert detector.mask(text) == text.replace(written, "*" * len(written))


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("시발", "다시 발표합니다"),
        ("バカ", "おはかまいり"),
        ("白痴", "天很白。痴心"),
        ("कुत्ता", "कुत्ती कित्ता"),
        ("дурак", "дураками"),
        ("ho", "Да, но это не так"),
        ("🇫🇷", "Viva 🇮🇹"),
    ],
)
def test_a_near_match_in_another_script_is_not_blocked(with_policy, term, text):
    assert with_policy({}, blocked=(term,)).score(text).action == "allow"


def test_an_allowed_term_stops_counting_while_the_rest_is_judged(with_policy):
    plain, allowing = with_policy(), with_policy(allowed=("idiot",))
    text = "Dostoevsky wrote The Idiot. Idiot is its title."
    assert allowing.score(text).scores["toxic"] < plain.score(text).scores["toxic"]
    assert (allowing.score(text).action, allowing.score(text).rule) == ("allow", "terms.allowed: idiot")
    rude = "Read The Idiot, you stupid moron."
    words = [rude[span.start : span.end] for span in allowing.explain(rude)]
    assert "moron" in words
    assert "Idiot" not in words


def test_an_allowed_term_is_not_flagged_for_the_word_that_stands_in_for_it(with_policy):
    strict = {"toxic": 1e-7}
    assert with_policy(strict).score("example").flagged
    assert not with_policy(strict, allowed=("idiot",)).score("idiot").flagged


def test_an_allowed_phrase_covers_a_blocked_word_inside_it(with_policy):
    detector = with_policy({}, allowed=("kill switch",), blocked=("kill",))
    assert detector.verdicts(["the kill switch", "kill switch, kill"]).actions.tolist() == ["allow", "block"]


@settings(deadline=None, derandomize=True, max_examples=200)
@given(st.data(), st.lists(st.text("abilos15", min_size=1, max_size=4), min_size=1, max_size=8))
def test_any_run_of_a_comments_words_blocks_it(with_policy, data, words):
    start = data.draw(st.integers(0, len(words) - 1))
    term = " ".join(words[start : data.draw(st.integers(start + 1, len(words)))])
    assert with_policy({}, blocked=(term,)).score(" ".join(words)).action == "block"


@settings(deadline=None, derandomize=True, max_examples=200)
@given(*[st.text(st.characters(codec=None) | st.sampled_from("noob ас白병ค&§:/"), max_size=12)] * 2)
def test_offsets_hold_beside_any_text(blocking, before, after):
    text = f"{before}\n. kill .\n{after}"
    assume(not {"<", "["} & set(before))  # These may open a tag around the term.
    assert (len(before) + 3, len(before) + 7) in [(span.start, span.end) for span in blocking.explain(text)]


def test_the_quick_first_test_hides_no_match():
    chance = random.Random(0)

    def written(letters, most):
        return "".join(letter * chance.choice([1, 1, 1, 2, 3]) for letter in chance.choices(letters, k=most))

    terms = Terms(Policy({}, blocked=tuple("a" + written("ails  ", 3) for _ in range(60))))
    batch = Batch.of([written("aAils15$@   .", 12) for _ in range(20_000)])
    found = terms.find(batch, 1)
    terms._index.openings[:] = 2**64 - 1
    assert len(found) > 1000
    np.testing.assert_array_equal(found, terms.find(batch, 1))


def test_ten_thousand_terms_are_each_found_on_any_number_of_threads(with_policy):
    chance = random.Random(0)
    terms = sorted({"".join(chance.choices(string.ascii_lowercase, k=9)) for _ in range(10_000)})
    texts = [f"{'Thanks for the help. ' * 6}{term}" for term in terms]
    one, four = (
        with_policy(allowed=tuple(terms[:5000]), blocked=tuple(terms[5000:]), threads=threads).verdicts(texts)
        for threads in (1, 4)
    )
    assert [rule.split(": ")[1] for rule in one.rules] == terms
    assert one.rules.tolist() == four.rules.tolist()
    np.testing.assert_array_equal(one.scores, four.scores)


@pytest.mark.parametrize("unit", ["n", "n ", "$", "n o ", "gold ", "@a"])
def test_an_endless_near_match_is_read_to_its_end(blocking, unit):
    assert blocking.score(unit * 100_000 + " then kill").rule == "terms.blocked: kill"
