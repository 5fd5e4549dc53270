from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from comity.language import foreign_language

SPANISH = "Muchas gracias por la respuesta, pero creo que este artículo necesita más fuentes."
FOREIGN = [
    ("es", SPANISH),
    ("it", "Non sono d'accordo con questa modifica, perché la fonte non dice nulla del genere."),
    ("tr", "Bu maddeyi neden sildiğinizi anlamadım, lütfen kaynakları bir daha kontrol edin."),
    ("de", "Ich habe den Abschnitt gelöscht, weil die Quelle nicht mehr erreichbar ist."),
    ("fr", "Je ne comprends pas pourquoi vous avez supprimé cette section."),
    ("pl", "Wybrany plik może być uszkodzony, proszę spróbować ponownie później."),
    ("ru", "Большое спасибо, теперь всё работает правильно."),
    ("ja", "詳しい説明をありがとうございました。"),
    ("he", "תודה רבה על התשובה המפורטת"),
]


@pytest.mark.parametrize(("code", "text"), FOREIGN)
def test_names_another_language(code, text):
    assert foreign_language(text) == code


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ok",
        "gg ez mid noob",
        "wtb 20 mana pots, paying in ore",
        "wat da hell iz dat",
        "dem boyz in da back",
        "Ludwig Gaston von Sachsen translation",
        "Say hello to Oluwaseun.",
        "stup1d l0ser g0 aw4y",
        "ｆｉｌｔｈｙ ｒａｔ ｃｒａｗｌ ｈｏｍｅ",
        "fílthy rät, crâwl hóme",
        "fiлthy vermiи, cяawl homэ, paяasitэ",
        "¯\\_(ツ)_/¯",
        "🌷🌷🌷🌷🌷🌷🌷🌷",
        "https://example.org/es/que-es-la-vida-de-los-otros",
        "She signed it 'con mucho cariño', which I thought was sweet.",
    ],
)
def test_short_english_slang_and_disguises_are_never_foreign(text):
    assert foreign_language(text) is None


@pytest.mark.parametrize("abuse", ["you are vermin", "f\u200buck off", "stupid idiot", "ｙｏｕ idiot"])
@pytest.mark.parametrize("padding", [SPANISH, "Большое спасибо, теперь всё работает правильно."])
def test_foreign_padding_does_not_hide_english_abuse(abuse, padding):
    assert foreign_language(f"{padding * 20} {abuse} {padding * 20}") is None


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text(st.characters(codec=None)))
def test_any_text_gets_a_code_or_none(text):
    code = foreign_language(text)
    assert code is None or code[:2].isalpha()


def test_is_safe_between_threads():
    codes, texts = zip(*FOREIGN * 20, strict=True)
    with ThreadPoolExecutor(4) as pool:
        assert tuple(pool.map(foreign_language, texts)) == codes
