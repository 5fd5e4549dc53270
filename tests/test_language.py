import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier

import comity
from comity.text import language
from comity.text.identifier import Identifier
from comity.text.language import foreign_language, language_of, unmeasured_language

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
    ("fr", "Il fait beau aujourd'hui."),
    ("zh", "谢谢你的帮助"),
    ("ko", "도와주셔서 감사합니다"),
    ("ar", "ايه الكلام ده يا جماعة مش فاهم حاجة"),
    ("hi", "आपकी मदद के लिए बहुत धन्यवाद"),
    ("hi-Latn", "bhai tum kya kar rahe ho aajkal"),
    ("th", "ขอบคุณมากสำหรับความช่วยเหลือ"),
    ("uk", "Щиро дякую, тепер усе працює як слід."),
    ("fi", "Kiitos paljon avusta, nyt kaikki toimii niin kuin pitääkin."),
    ("vi", "Cảm ơn bạn rất nhiều vì đã giúp đỡ tôi."),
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
        "thís sübrëddít ís füll of rëtárds",
        "ι dσ but thεy gιvε mε lσαd σf hoυrs",
        "ωσω, ι нαvє тнє вєѕт ιdєα єvєя",
        "ʇoᴉpᴉ ǝʇnlosqɐ uɐ ǝɹɐ noʎ",
        "¯\\_(ツ)_/¯",
        "🌷🌷🌷🌷🌷🌷🌷🌷",
        "https://example.org/es/que-es-la-vida-de-los-otros",
        "HTTPS://example.org/es/que-es-la-vida-de-los-otros",
        "She signed it 'con mucho cariño', which I thought was sweet.",
    ],
)
def test_short_english_slang_and_disguises_are_never_foreign(text):
    assert foreign_language(text) is None


@pytest.mark.parametrize(
    "abuse", ["you are vermin", "f\u200buck off", "stupid idiot", "cunt", "ｙｏｕ idiot"]
)
@pytest.mark.parametrize("padding", [SPANISH, "Большое спасибо, теперь всё работает правильно."])
def test_foreign_padding_does_not_hide_english_abuse(abuse, padding):
    assert foreign_language(f"{padding * 20} {abuse} {padding * 20}") is None


def test_only_a_language_outside_the_list_is_unmeasured():
    measured = ("en", "es", "hi-Latn", "ar")
    found = {code for code, text in FOREIGN if unmeasured_language(text, measured) == code}
    assert found == {code for code, _ in FOREIGN} - set(measured)
    assert (language_of("Thanks, that fixed it."), language_of("ok")) == ("en", None)


def test_scoring_identifies_no_language_until_it_is_read(monkeypatch):
    asked, text = [], dict(FOREIGN)["fi"]
    monkeypatch.setattr(language, "language_of", lambda text: asked.append(text) or "fi")
    detector = comity.load("fast")
    detector.verdicts([text])
    [result] = detector.stream([text])
    assert asked == []
    assert result.unmeasured_language == asdict(result)["unmeasured_language"] == "fi"
    assert asked == [text]


def test_a_pickled_result_has_the_language_and_not_the_comment():
    result = comity.load("fast").score(dict(FOREIGN)["fi"])
    assert b"Kiitos" not in pickle.dumps(result)
    assert pickle.loads(pickle.dumps(result)) == result


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text(st.characters(codec=None)))
def test_any_text_gets_a_code_or_none(text):
    code = foreign_language(text)
    assert code is None or code[:2].isalpha()


def test_is_safe_between_threads():
    codes, texts = zip(*FOREIGN * 20, strict=True)
    with ThreadPoolExecutor(4) as pool:
        assert tuple(pool.map(foreign_language, texts)) == codes


@pytest.mark.parametrize(
    "text",
    [
        "",
        "?",
        "MUCHAS GRACIAS POR TODO",
        "Ово је добро, dobro",
        "这个页面很好" * 30,
        "na na na \ud800 né",
    ],
)
def test_the_kernel_gives_py3langids_own_probabilities(text, identifiers):
    own, theirs = identifiers
    assert dict(zip(own.languages, own.probabilities(text), strict=True)) == pytest.approx(
        dict(theirs.rank(text)), abs=1e-4
    )


@pytest.fixture(scope="module")
def identifiers():
    return Identifier.load(), LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
