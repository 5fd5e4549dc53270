"""Comments made from others, which keep their labels: joined or disguised."""

import random
import re
import string
from collections import Counter
from collections.abc import Sequence

_WORD = re.compile(r"\b[a-z]{3,}\b")
_STOPS = re.compile(r"[.!?。！？]+(?=\s|$)")
_SOUNDS = {"ck": "k", "c": "k", "s": "z", "f": "ph", "u": "v", "er": "a", "i": "y", "oo": "u", "g": "q"}
_SYMBOLS = {"a": "@4", "e": "3", "i": "1!", "o": "0", "s": "$5", "t": "7+", "l": "1", "b": "8", "g": "69"}
_ACCENTS = str.maketrans("aeiouc", "áéîöüç")


def joined(text: str, clean: Sequence[str], chance: random.Random) -> str:
    """Set a comment among one to three clean ones, with full stops or with none."""
    parts = chance.choices(clean, k=chance.choice([1, 1, 2, 2, 3]))
    parts.insert(chance.randint(0, len(parts)), text)
    if chance.random() < 0.4:
        return " ".join(_STOPS.sub("", part) for part in parts)
    return " ".join(part if _STOPS.search(part[-1:]) else f"{part}." for part in parts)


def rude_words(toxic: Sequence[str], clean: Sequence[str]) -> set[str]:
    in_toxic, in_clean = (
        Counter(word for text in texts for word in set(_WORD.findall(text.lower())))
        for texts in (toxic, clean)
    )
    odds = 6 * len(toxic) / max(len(clean), 1)
    return {word for word, count in in_toxic.items() if count >= 5 and count > odds * in_clean[word]}


def disguised(text: str, rude: set[str], chance: random.Random) -> str:
    """Disguise a text's rude words, or else one of its other words, so that a disguise is no cue."""
    words = _WORD.findall(text := text.lower())
    chosen = rude.intersection(words) or set(chance.sample(words, min(1, len(words))))
    return _WORD.sub(lambda word: _disguise(word[0], chance) if word[0] in chosen else word[0], text)


def _disguise(word: str, chance: random.Random) -> str:
    at = chance.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    sound = chance.choice([sound for sound in _SOUNDS if sound in word] or ["c"])
    leet = "".join(chance.choice(c + _SYMBOLS.get(c, "")) for c in word)
    return chance.choice(
        [
            word.replace(sound, _SOUNDS[sound], 1),
            leet,
            leet.upper(),
            word.translate(_ACCENTS),
            before + chance.choice("*#-.x") + after,
            before + chance.choice("*-. ") + letter + after,
            before + after,
            before + letter * chance.randint(2, 3) + after,
            before + chance.choice(string.ascii_lowercase) + letter + after,
            before + after[0] + letter + after[1:],
            word + word[-1],
            word + chance.choice(["z", "o", "y", "ie"]),
            chance.choice(" .-").join(word),
        ]
    )
