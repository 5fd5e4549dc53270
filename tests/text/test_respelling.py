"""The text that the judge reads: rude words are repaired, and nothing else is."""

import numpy as np
import pytest

from comity.text.batch import Batch
from comity.text.normalising.cleaning import clean
from comity.text.tokenising.respelling import Respeller

VOCABULARY = "you a , the cafe giga hello slayer plonker\tpl*nker\t-plonker "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You pl0nk3r, the café", "you plonker, the café"),
        ("You p l o n k e r.", "you plonker."),
        pytest.param(
            "You p l o n k e r!",
            "you plonker!",
            marks=pytest.mark.xfail(reason="After spaced-out letters, ! is read as an i.", strict=True),
        ),
        ("a gigaplonker", "a giga plonker"),
        ("pl0nk3rslayer", "plonker slayer"),
        ("plonkerslayer", "plonkerslayer"),
        ("h3llo, pl*nker", "h3llo, plonker"),
        ("Привет, plonker", "привет, plonker"),
        ("", ""),
    ],
)
def test_a_text_is_respelled_as(text, expected):
    filler = "".join(f"filler{number} " for number in range(200))  # So that these are not function words.
    respeller = Respeller(np.frombuffer((filler + VOCABULARY).encode(), np.uint8))
    assert respeller.texts(clean(Batch.of(["hello", text])))[1] == expected
