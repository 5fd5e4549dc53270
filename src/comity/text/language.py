"""Which language a comment is in.

The identifier is py3langid. A wrong guess can get a comment refused, so its answer counts only where there is
enough prose to go by, and no English phrase. It is slow to load, which plain English and very short comments
never ask for.
"""

from __future__ import annotations

import re
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from comity.text.normalising.link_openings import OPENING

if TYPE_CHECKING:
    from comity.text.identifier import Identifier


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# One of these is enough, so that foreign padding does not get English abuse refused in place of judged.
_ABUSE = _set("asshole bitch cunt faggot fuck fucking kys moron nigger")
# Common in English comments, and rare in other languages.
_ENGLISH = _ABUSE | _set("""
    about after again and any are ass because been being can can't could did didn't does don't dumb even
    ever from get going good got guy guys hate have him his how i'm into it it's its kill know like little
    look love make more much my never not now off only other our out people please really right said say see
    she shit should shut some stop stupid thank thanks that that's the their them then there these they
    think this those too ugly up ur very were what when where which who why with would you you're your
    yourself
""")
# English too, but words elsewhere, so they count only beside one of those.
_SHARED = _set("a all am an as at be die do for go he her i idiot in is me of on so to u was we will")
# The identifier does not know Hindi in Latin letters. These are its commonest grammatical words.
_HINDI = _set("""
    aap agar apna apne apni aur bahut bhai bhi chahiye gaya hai hain hoga hota hum kaise karna karne karo
    karte kisi kiya koi kuch kuchh kya kyu kyun lekin liye mein mera mujhe nahi nahin nhi raha rahe rahi sab
    tera tere teri toh tujhe tum tumhara tumhari wala wale woh yaar yeh
""")
_HINDI_PARTICLES = _set("h he hi ho jo ka kar ke ki ko ne par pe se tu ye")

# Dialects and older forms go by their language's code.
_CODES = {
    "ary": "ar",
    "arz": "ar",
    "grc": "el",
    "hbo": "he",
    "pcm": "en",
    "tl": "fil",
    "wuu": "zh",
    "yue": "zh",
}
_NO_LANGUAGE = "zxx"
# The identifier takes all of its languages to be equally likely. In comments they are not.
_PRIOR_ODDS = dict.fromkeys("ar cs de es fr hi id it ja ko nl pl pt ru sv tr zh".split(), 5.0) | {"en": 25.0}
_CANDIDATES = 30
_SURE, _LIKELY, _NEGLIGIBLE = 0.7, 0.45, 0.02

_CHARACTERS_IDENTIFIED = 300
_CHARACTERS_SEARCHED = 20_480  # The longest comment that Perspective's routes accept.
_WORDS_PER_ENGLISH_WORD = 5
_FEWEST_WORDS = 3
_FEWEST_OTHER_LETTERS = 4

_NOT_PROSE = re.compile(rf"(?:{OPENING}|(?<!\w)[@#:&<])\S++")
_LATIN = "a-zA-Z\u00c0-\u02af\u1d00-\u1eff"
_LATIN_WORD = re.compile(f"[{_LATIN}][{_LATIN}']*")
_OTHER_LETTER = re.compile(rf"[^\W\d_{_LATIN}]")
_GREEK, _CYRILLIC = re.compile("[\u0370-\u03ff]"), re.compile("[\u0400-\u052f]")

_loading = threading.Lock()


@lru_cache(4)  # Callers often ask two of these functions about one comment.
def language_of(text: str) -> str | None:
    """Return the code of the language that `text` is in, such as "en" or "es", or None if it is unclear."""
    opening = unicodedata.normalize(
        "NFKC", text[:_CHARACTERS_SEARCHED].lstrip()[: 4 * _CHARACTERS_IDENTIFIED]
    )
    sample = " ".join(_NOT_PROSE.sub(" ", opening).split())[:_CHARACTERS_IDENTIFIED]
    words = _LATIN_WORD.findall(sample.lower())
    latin = sample.isascii() or len(_OTHER_LETTER.findall(sample)) < max(_FEWEST_OTHER_LETTERS, len(words))
    if latin and (known := _by_common_words(words)):
        return known
    if latin and len({word for word in words if len(word) > 1}) < _FEWEST_WORDS:
        return None
    code = _identify(sample)
    if code in (None, "en"):
        return code
    if latin and code not in _PRIOR_ODDS and _is_accented_english(sample):
        return None
    return None if _mixes_scripts(sample) or _has_english(text[:_CHARACTERS_SEARCHED]) else code


def foreign_language(text: str) -> str | None:
    """Return the code of the language, such as "es", if `text` is confidently not English. Otherwise None."""
    return unmeasured_language(text, ("en",))


def unmeasured_language(text: str, measured: Collection[str]) -> str | None:
    """Return the code of the language if `text` is confidently in none of `measured`. Otherwise None."""
    code = language_of(text)
    return None if code in measured else code


def _is_accented_english(sample: str) -> bool:
    """Accents are a disguise too, which passes for Albanian or Icelandic."""
    plain = unicodedata.normalize("NFKD", sample).encode("ascii", "ignore").decode()
    return plain != sample and _rank(plain)[0][0] == "en"


def _mixes_scripts(sample: str) -> bool:
    """Whether many words mix Latin, Greek and Cyrillic letters, as a disguise does."""
    if not (_GREEK.search(sample) or _CYRILLIC.search(sample)):
        return False
    scripts = [
        (_LATIN_WORD.search(word), _GREEK.search(word), _CYRILLIC.search(word)) for word in sample.split()
    ]
    mixed = [found.count(None) < 2 for found in scripts if any(found[1:])]
    return 3 * sum(mixed) > len(mixed)


def _by_common_words(words: list[str]) -> str | None:
    english = sum(map(_ENGLISH.__contains__, words))
    if hindi := len(_HINDI.intersection(words)):
        particles = len(_HINDI_PARTICLES.intersection(words))
        if hindi + particles / 2 >= max(2, english):
            return "hi-Latn"
    return "en" if english and english * _WORDS_PER_ENGLISH_WORD >= len(words) else None


def _has_english(text: str) -> bool:
    """Whether a text is English once its disguises are undone, or has an English phrase anywhere."""
    from comity.text.batch import Batch
    from comity.text.normalising.cleaning import clean
    from comity.text.tokenising.vocabulary import STANDS_FOR
    from comity.text.tokenising.words import spellings, split_batch

    split, offsets = split_batch(clean(Batch.of([text])))
    letters = split.letters.tobytes().translate(STANDS_FOR.data)
    # Each Chinese character is a word, so most such text should end here, before any loop in Python.
    if _ENGLISH.isdisjoint(plain := letters.decode().split(" ")):
        return False
    spelled = zip(plain, spellings(split, offsets[-1]), strict=False)
    words = [word for word, written in spelled if written[0].isalnum()]
    if _by_common_words(words) == "en" or not _ABUSE.isdisjoint(words):
        return True
    return not _ENGLISH.isdisjoint(words) and any(
        not _ENGLISH.isdisjoint(pair) and all(word in _ENGLISH or word in _SHARED for word in pair)
        for pair in pairwise(words)
    )


def _identify(sample: str) -> str | None:
    odds: dict[str, float] = defaultdict(float)
    for code, probability in _rank(sample):
        code = _CODES.get(code, code)
        odds[code] += probability * _PRIOR_ODDS.get(code, 1.0)
    best, total = max(odds, key=odds.__getitem__), sum(odds.values())
    # Close languages share their probability, as Croatian and Serbian do. Either name will serve, as long as
    # no commoner language is in the running.
    prior = _PRIOR_ODDS.get(best, 1.0)
    commoner = sum(each for code, each in odds.items() if _PRIOR_ODDS.get(code, 1.0) > prior)
    least = _LIKELY if commoner < _NEGLIGIBLE * total else _SURE
    return best if best != _NO_LANGUAGE and odds[best] >= least * total else None


def _rank(sample: str) -> list[tuple[str, float]]:
    """Return the likeliest languages, with their probabilities."""
    with _loading:
        identifier = _identifier()
    probabilities = identifier.probabilities(sample)
    best = np.argsort(-probabilities, kind="stable")[:_CANDIDATES]
    codes = [identifier.languages[at] for at in best.tolist()]
    return list(zip(codes, probabilities[best].tolist(), strict=True))


@cache
def _identifier() -> Identifier:
    from comity.text.identifier import Identifier

    return Identifier.load()
