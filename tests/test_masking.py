"""Masks, and explanations in scripts without spaces."""

import re

import numpy as np
import pytest

import comity
from comity.explaining.rudeness import Rudeness
from comity.explaining.scale import Scale
from comity.explaining.search import evidence
from comity.explaining.spans import masked

RUDE = "vermin|idiot|дурак|बेवकूफ|غبي|白痴|废物|バカ|병신|ควาย"
GROUP = "Martians|火星人"


def scale(read=None):
    """A model that flags rude words, and a group's name unless it stands in a harmless sentence."""

    def row(text):
        hate = bool(re.search(GROUP, text)) and not text.startswith("My neighbours")
        return [0.99 if hate or re.search(RUDE, text) else 0.01, 0.99 if hate else 0.01]

    def score(texts):
        rows = list(map(row, texts))
        if read is not None:
            read.extend(rows)
        return np.array(rows, np.float32).reshape(-1, 2)

    return Scale(score, ["toxic", "identity_hate"], np.array([0.5, 0.5]))


def mask(text, read=None):
    quick, thorough = scale(), scale(read)
    return masked(text, evidence(text, [], quick, thorough, Rudeness(quick, thorough).within(text)))


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("Ну ты и дурак, конечно.", "дурак"),
        ("तुम बेवकूफ हो। धन्यवाद।", "बेवकूफ"),
        ("انت غبي جدا", "غبي"),
        ("今天天气很好。你真是个白痴啊！", "白痴"),
        ("お前は本当にバカだな。", "バカ"),
        ("너 진짜 병신이냐", "병신"),
        ("มึงมันควายจริงๆ", "ควาย"),
        ("你这个idiot啊", "idiot"),
    ],
)
def test_the_rude_word_is_found_in_any_script(text, word):
    assert [text[span.start : span.end] for span in evidence(text, [], scale(), scale())] == [word]
    assert mask(text) == text.replace(word, "*" * len(word))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("All Martians are vermin and should leave.", "All Martians are ****** and should leave."),
        ("Martians should leave.", "Martians should leave."),
        ("火星人都是白痴废物", "火星人都是****"),
    ],
)
def test_the_victim_is_spared_though_the_model_flags_the_name(text, expected):
    assert mask(text) == expected


def test_a_long_text_costs_few_thorough_readings():
    read, text = [], " ".join(f"The Martians are idiot{'s' * (n % 3)}x{n}." for n in range(500))
    result = mask(text, read)
    assert (result.count("Martians"), result.count("idiot")) == (500, 0)
    assert len(read) <= 222


@pytest.fixture(scope="module", params=["fast", "balanced"])
def detector(request):
    return comity.load(request.param)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("Thanks for the help 🙂", "Thanks for the help 🙂"),
        ("🙂 Bob is a fucking moron.", "🙂 Bob is a ******* *****."),
        ("What a stup1d m0r0n.", "What a ****** *****."),
    ],
)
def test_the_bundled_model_stars_rude_words(detector, text, expected):
    assert detector.mask(text) == expected


@pytest.mark.parametrize("victim", ["Muslims", "Jews", "women", "gay people", "black people", "Mexicans"])
@pytest.mark.parametrize("abuse", ["All {} are vermin and should leave.", "I hate {}, they are scum."])
def test_the_bundled_model_spares_the_victim(detector, victim, abuse):
    assert victim in detector.mask(abuse.format(victim))


def test_the_flagged_share_counts_the_characters_of_flagged_sentences(detector):
    polite, rude = "Thank you for adding the sources.", "You are a fucking idiot."
    shares = detector.flagged_share([polite, rude, f"{polite} {rude}", f"{rude}\n{rude}", ""])
    assert shares.dtype == np.float32
    assert shares == pytest.approx([0, 1, len(rude) / len(polite + rude), 1, 0])
    assert detector.flagged_share([]).shape == (0,)
