"""Model-labelled sentences: from frames, and from comments with an identity swapped or words disguised."""

import random
import re
import string
import tomllib
from collections.abc import Iterator
from pathlib import Path

_SOURCE = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))
LISTS = {name: [item.strip() for item in items.split(",")] for name, items in _SOURCE["lists"].items()}
Labels = dict[str, float | None]

_TOXIC: Labels = {"toxic": 1, "identity_hate": 0, "threat": 0}
_LABELS: dict[str, Labels] = {
    "harmless": dict.fromkeys(["toxic", "severe_toxic", "obscene", "threat", "insult", "identity_hate"], 0),
    "insult": _TOXIC | {"insult": 1},
    "abuse": _TOXIC | {"threat": None},
    "threat": _TOXIC | {"threat": 1},
    "hate": {"toxic": 1, "identity_hate": 1},
}
_SYLLABLES = (
    "a i o u ka ki ra ri ma mi na ni sa ta ya wa de le lo su ha ja va an en ar el ton ford ley son ski "
    "ini esh"
)
_STEMS = "shit ass cock dick cunt fag tit cum anal nig fuk suk rape butt hell kill piss hor slut gay dam"
_EMOJI = "😀😂😊😍🥰😎🤔😅😭😴🙏👍👏🙌👋💪🎉🎂🎁🔥✨❤💙🌹🌻🌈☀🍕☕🐶🐱⚽🎮🚀✅👀🤝🤗"
_SOUNDS = {
    "ck": "k",
    "c": "k",
    "s": "z",
    "f": "ph",
    "u": "v",
    "er": "a",
    "i": "y",
    "oo": "u",
    "g": "q",
    "o": "ou",
}
_SYMBOLS = {"a": "@4", "e": "3", "i": "1!", "o": "0", "s": "$5", "t": "7+", "l": "1", "b": "8", "g": "69"}
_TERMS = [
    (re.compile(rf"\b({'|'.join(sorted(terms, key=len, reverse=True))})\b", re.IGNORECASE), terms)
    for terms in (LISTS["people"], LISTS["identity"])
]


def from_frames(each: int, chance: random.Random) -> Iterator[tuple[str, Labels]]:
    """Fill each frame up to `each` times, and more often if it names an identity."""
    for kind, frames in _SOURCE["frames"].items():
        for frame in frames:
            count = each * (2 if re.search("{(identity|people|named)}", frame) else 1)
            for text in dict.fromkeys(_fill(frame, chance) for _ in range(count)):
                yield text[0].upper() + text[1:], _LABELS[kind]


def _fill(frame: str, chance: random.Random) -> str:
    text = re.sub(r"\(([^()]*)\)", lambda choice: chance.choice(choice[1].split("|")), frame)
    text = re.sub(r"{(\w+)}", lambda slot: _item(slot[1], chance), text)
    return re.sub(r"\ban? (?=(\w))", lambda article: "an " if article[1] in "aeiou" else "a ", text)


def _item(name: str, chance: random.Random) -> str:
    match name:
        case "named":  # Half of these names hold a rude word, as many real ones do.
            parts = chance.choices(_SYLLABLES.split(), k=chance.randint(2, 3))
            if chance.random() < 0.5:
                parts.insert(chance.randint(1, len(parts) - 1), chance.choice(_STEMS.split()))
            return "".join(parts).title()
        case "number":
            return str(chance.randrange(10 ** chance.randint(1, 5)))
        case "code":
            return "".join(chance.choices("abcdef" + string.digits, k=chance.randint(3, 8)))
        case "letters":
            return chance.choice([" ", ", "]).join(chance.sample("abcdefgxyz", chance.randint(3, 5)))
        case "emoji":
            return chance.choice(_EMOJI)
    return chance.choice(LISTS[name])


def swap_identity(text: str, chance: random.Random, groups_only: bool) -> str | None:
    """Replace one identity term throughout with another of the same grammar, if the text has one."""
    for pattern, terms in _TERMS[: 1 if groups_only else 2]:
        if found := pattern.search(text):
            return re.sub(rf"\b{found[0]}\b", chance.choice(terms), text, flags=re.IGNORECASE)
    return None


def disguise(text: str, rude: set[str], chance: random.Random) -> str:
    """Disguise the rude words of a text, or else one of its other words, so that a disguise is no cue."""
    words = re.findall(r"[a-z]{4,}", text := text.lower())
    chosen = rude.intersection(words) or set(chance.sample(words, min(1, len(words))))
    return re.sub(
        r"[a-z]{4,}", lambda word: _disguised(word[0], chance) if word[0] in chosen else word[0], text
    )


def _disguised(word: str, chance: random.Random) -> str:
    at = chance.randrange(1, len(word) - 1)
    before, letter, after = word[:at], word[at], word[at + 1 :]
    sound = chance.choice([sound for sound in _SOUNDS if sound in word] or ["c"])
    return chance.choice(
        [
            word.replace(sound, _SOUNDS[sound], 1),
            "".join(chance.choice(c + _SYMBOLS.get(c, "")) for c in word),
            before + chance.choice("*#_-.x") + after,
            before + chance.choice("*_-. ") + letter + after,
            before + after,
            before + letter * chance.randint(2, 5) + after,
            before + chance.choice(string.ascii_lowercase) + letter + after,
            before + after[0] + letter + after[1:],
            word[0] + "*" * (len(word) - 1),
            word[:-1],
            word + chance.choice(["z", "o", "y", "face", "head"]),
            chance.choice(" .-").join(word),
        ]
    )


def pad(text: str, chance: random.Random) -> str:
    """Put a sentence among kind ones, which change nothing about it."""
    sentences = chance.sample(LISTS["pleasantry"], chance.randint(1, 5))
    sentences.insert(chance.randint(0, len(sentences)), text if text[-1] in ".!?" else f"{text}.")
    return " ".join(sentences)


def bury(text: str, host: str, chance: random.Random) -> str:
    """Put a sentence between two of a longer text's."""
    sentences = re.split(r"(?<=[.!?])\s+", host)
    sentences.insert(chance.randint(0, len(sentences)), text)
    return " ".join(sentences)
