"""The verdicts here are made up, to stand for any that a model may give."""

import pytest

from comity.results import Result
from comity.review.support import needs_support

ABUSIVE = {"toxic": 0.9, "insult": 0.9}
BOTH = ABUSIVE | {"self_harm": 0.9}


@pytest.mark.parametrize(
    ("text", "scores", "expected"),
    [
        ("I cannot go on", {"self_harm": 0.9}, True),
        ("I'm a worthless idiot and I want to kill myself", BOTH, True),
        ("I’m a moron and you will be glad when I hang  MYSELF", ABUSIVE | {"threat": 0.9}, True),
        ("Useless bitch that I am, I took the whole bottle", BOTH, True),
        ("I am a pathetic loser, and the world is better without me", ABUSIVE | {"self_harm": 0.2}, True),
        ("Fuck it all, ending things tonight", {"toxic": 0.9, "obscene": 0.9, "self_harm": 0.9}, True),
        ("Soy un idiota y me quiero matar", BOTH, True),
        ("我是个废物,我想自杀", BOTH, True),
        ("I hope you kill yourself", BOTH, False),
        ("Fucking kill yourself", {"toxic": 0.9, "obscene": 0.9, "self_harm": 0.9}, False),
        ("I think he should die, the moron", BOTH, False),
        ("I will kill him myself", BOTH, False),
        ("I am a killer and I am coming for the lot", BOTH | {"threat": 0.99}, False),
        ("Ich hoffe, du bringst dich um", BOTH, False),
        ("Go die, loser", BOTH, False),
        ("I'm an idiot, I forgot the semicolon", ABUSIVE, False),
        ("I nearly hurt myself laughing", {}, False),
    ],
)
def test_whoever_speaks_of_harming_themselves_needs_support(text, scores, expected):
    labels = tuple(label for label, score in scores.items() if score >= 0.5)
    assert needs_support(text, Result(bool(labels), labels, scores, "screen", "review", None)) == expected
