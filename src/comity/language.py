"""Noticing that a comment is not in English, the one language that the model reads.

The identifier is CLD3. On its own it is sure of some language for much short English, slang and misspelling,
and a comment wrongly taken for foreign escapes moderation. So its answer stands only when nothing in the
normalised comment reads as English, and it has another script, or that language's small words or accents.
"""

import re
import threading
from collections.abc import Collection
from itertools import pairwise

import gcld3

from comity.text.batch import Batch
from comity.text.words import spellings, split_batch


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# One of these is enough, so that foreign padding does not hide English abuse.
_DECISIVE = _set("""
    you your youre yours yourself asshole assholes bitch bitches bullshit cocksucker cunt cunts dickhead
    dumbass faggot faggots fuck fucked fucker fuckers fuckin fucking fucks kys moron morons motherfucker nigga
    niggas nigger niggers pussy retarded scumbag shitty stfu twat wanker whore whores
""")
# Common in English comments and rare in others'.
_ENGLISH = _DECISIVE | _set("""
    about after again and another any anyone anything are ass away bastard because been before being better
    both can could dead did didn does doesn doing dumb each enough ever every everyone everything first from
    get getting give going gonna good got great guy guys hate have help him his hope how into isn it its keep
    kill know life like little look loser love make many maybe more much must my need never new nobody nothing
    now off only other our out people piece please really right said say scum see she shit should shut some
    someone something sorry still stop stupid suck sucks take tell than thank thanks that the their them then
    there these they thing things think this those too trash ugly up ur very way well were what when where
    which while who why with without work would wrong yeah yes
""")
# English too, but everyday words elsewhere, so they count only beside one of the words above.
_SHARED = _set("""
    a all am an as at be but by come die do for go had has he her here i idiot if in is just me no not of on
    one or r so to u us want was we will
""")
# Small words of other languages that English slang has too.
_SLANG = _set("af da dat dem mah na wat ya")

# Small words, without their accents, that English lacks. A language in Latin letters needs an entry here.
_IBERIAN = """
    aqui como de esta estas este esto gracias hola muy muito nada nao obrigado obrigada para pero por porque
    que se tu una uma un voce vai mas mais del el es eres la las los lo le mi te su en y ya hay estoy eu ele
    da das dos isso meu seu sua tem sao els amb aixo molt moltes unha todo todos
"""
_NORDIC = """
    og och det jeg jag ikke inte er ar en ett et pa som har du den til att av af ikkje deg dig meg mig tak
    takk tack hvad hva vad hur mycket meget kan vi ditt
"""
_SLAVIC = """
    je se na da za ne si sam sem jsem som to ako jak kako ale ali nije neni nie jest sie ze co czy tak tego
    jestes bardzo dziekuje dekuji dakujem hvala jsi ty ti od po pro sa su ktery sto
"""
_MALAY = "yang dan ini itu tidak tak saya kamu anda aku di dengan untuk ada apa dari akan terima kasih sangat"
_SMALL_WORDS = {
    code: _set(words) - _SHARED - _SLANG
    for codes, words in {
        "es pt gl ca": _IBERIAN,
        "da no sv is": _NORDIC,
        "pl cs sk sl hr bs": _SLAVIC,
        "id ms": _MALAY,
        "de": """der das den dem und ist nicht ich du bist ein eine einen sie wir ihr es zu mit auf fur von
            danke sehr auch aber wie dich dir mir dein deine sind habe fuer vielen""",
        "fr": """le la les de des du un une et est je tu vous nous il elle pas que qui ce cette dans avec sur
            merci tres suis es votre mais ne bonjour ta beaucoup""",
        "it": """il la le lo di che non un una sei sono grazie molto questo questa del della ma mi ti si gli
            anche perche tuo tua io tu hai cosa nel alla""",
        "nl af": """de het een en van ik je jij niet dat zijn voor op maar wat ook heel bedankt dank jouw
            naar deze dit wel nie ek jy baie""",
        "tr az": """bir bu ve cok icin ile ama degil sen seni senin ne mi da de gibi daha var yok ki
            tesekkurler tesekkur ederim kadar olarak neden nasil bana sana bunu hic""",
        "ro": "si este nu de la un cu pe ca sa din pentru foarte esti multumesc sunt mai acest",
        "fi et": "ja ei se etta olen olet mutta kiitos tama sina mina kun niin oli ole mita hyvin et kui",
        "hu": "az es hogy nem egy ez vagy nagyon koszonom meg de csak mert te mint",
        "vi": "la va cua khong toi cam rat nay mot co cho nhung duoc nguoi",
        "fil ceb": "ang ng mga sa na ko ka ako hindi salamat ikaw mo naman",
        "sw": "na ya wa kwa ni sana asante wewe katika hii za",
        "cy": "yn y yr mae ac ei wedi ddim diolch iawn dw rwy chi hwn gyda",
        "hi-Latn": "hai hain nahi kya aap tum bahut mein ka ki ke ko aur yeh tu",
    }.items()
    for code in codes.split()
}

# A comment is judged by its start. This covers the whole of any comment that Perspective's routes accept.
_CHARACTERS_READ = 20_480
_WORDS_PER_TELLING_WORD = 8
_FEWEST_WORDS = 3
_WORDS_IN_A_LONG_COMMENT = 8
_FEWEST_LETTERS_IN_OTHER_SCRIPTS = 6
_LEAST_PROBABILITY = 0.7

_NOT_PROSE = re.compile(r"(?:https?://|www\.|(?<!\w)[@#])\S++")
_ACCENTED = re.compile("[À-ÖØ-öø-ɏ]")
_NOT_LATIN = re.compile(r"[^\x00-\u036f]")
_LEET = str.maketrans("013457$@", "oieastsa")
_CURRENT_CODES = {"iw": "he"}

_identifier = gcld3.NNetLanguageIdentifier(min_num_bytes=0, max_num_bytes=500)
_identifier_lock = threading.Lock()


def language_of(text: str) -> str | None:
    """Return the code of the language that `text` is in, such as "en" or "es", or None if it is unclear."""
    return foreign_language(text) or ("en" if _has_english(text[:400].lower().split()) else None)


def unmeasured_language(text: str, measured: Collection[str]) -> str | None:
    """Return the code of the language if `text` is confidently in none of `measured`. Otherwise None."""
    code = foreign_language(text)
    return None if code in measured else code


def foreign_language(text: str) -> str | None:
    """Return the code of the language, such as "es", if `text` is confidently not English. Otherwise None."""
    # Most comments are settled by their plain words, in a few microseconds.
    if len(_ENGLISH.intersection(text[:120].lower().split())) >= 3:
        return None
    text = text[:_CHARACTERS_READ]
    if text.isascii() and _has_english(text[:400].lower().split()):
        return None
    found, offsets = split_batch(Batch.of([text]))
    words = [word for word in spellings(found, offsets[1]) if word[0].isalnum() and word != "url"]
    if _has_english(words):
        return None

    # Folding undoes look-alike letters, and a disguise that it misses leaves most letters Latin.
    other_letters = min(sum(len(word) for word in words if not word.isascii()), len(_NOT_LATIN.findall(text)))
    if other_letters >= max(_FEWEST_LETTERS_IN_OTHER_SCRIPTS, sum(map(len, words)) / 2):
        code = _identify(" ".join(word for word in text.split() if not word.isascii()))
        if code is not None and code not in _SMALL_WORDS:
            return code
    if sum(len(word) > 1 for word in words) < _FEWEST_WORDS:
        return None
    code = _identify(_NOT_PROSE.sub(" ", text))
    if code not in _SMALL_WORDS:
        return None
    signs = len(_SMALL_WORDS[code].intersection(words))
    if len(set(words)) < _WORDS_IN_A_LONG_COMMENT:
        return code if signs >= 2 else None
    # Accents can be a disguise, so they count only in a comment too long to avoid every common English word.
    return code if signs >= 2 or (_ACCENTED.search(text) and _ENGLISH.isdisjoint(words)) else None


def _has_english(words: list[str]) -> bool:
    """Whether English words are frequent, or an English phrase stands anywhere among foreign words."""
    words = " ".join(words).translate(_LEET).split()
    known = sum(map(_ENGLISH.__contains__, words))
    if known == 0:
        return False
    if known * _WORDS_PER_TELLING_WORD >= len(words) or not _DECISIVE.isdisjoint(words):
        return True
    return any(
        (left in _ENGLISH and (right in _ENGLISH or right in _SHARED))
        or (left in _SHARED and right in _ENGLISH)
        for left, right in pairwise(words)
    )


def _identify(text: str) -> str | None:
    sample = text.encode("utf-8", "ignore")
    with _identifier_lock:
        guess = _identifier.FindLanguage(sample)
    if guess.probability < _LEAST_PROBABILITY or guess.language in ("en", "und"):
        return None
    return str(_CURRENT_CODES.get(guess.language, guess.language))
