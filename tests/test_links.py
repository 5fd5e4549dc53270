import numpy as np
import pytest

import comity
from comity.text.batch import Batch
from comity.text.normalising.link_phrases import link_phrases

ABUSE = [
    "www.you-are-a-worthless-idiot",
    "See HTTPS://example.com/a/you_are_a_worthless_idiot.html, please.",
    "[this](https://example.com/?q=you%20stupid+bitch)",
    "ｗｗｗ．you-are-a-worthless-idiot",
    "ww\u200bw.you-are-a-worthless-idiot.com",
    "www.stupid-bitch.com",
]
ORDINARY = [
    "https://en.wikipedia.org/wiki/The_Idiot",
    "https://en.wikipedia.org/wiki/Dumb_and_Dumber",
    "https://youtu.be/whS9K5rL_FU",
    "https://git.suckless.org",
    "https://example.org/questions/11/how-do-you-kill-a-child-process",
    "https://example.org/2020/05/man-shot-dead-in-racist-attack",
]


@pytest.fixture(scope="module", params=["fast", "balanced"])
def detector(request):
    return comity.load(request.param, threads=1)


def test_abuse_in_a_link_is_flagged_alone_and_in_a_batch(detector):
    assert detector.verdicts(ABUSE).flagged.all()
    alone = [list(detector.score(text).scores.values()) for text in ABUSE]
    np.testing.assert_allclose(detector.predict_proba(ORDINARY + ABUSE)[len(ORDINARY) :], alone, atol=1e-4)


def test_the_link_is_what_explains_it(detector):
    text = f"Thanks, see {ABUSE[0]} for more."
    assert [text[span.start : span.end] for span in detector.explain(text)] == [ABUSE[0]]
    assert "idiot" not in detector.mask(text)


def test_an_ordinary_link_changes_no_score(detector):
    texts = [f"See {link} for more." for link in ORDINARY]
    without, _ = detector._applied.cascades.whole.run(Batch.of(texts), threads=1)
    np.testing.assert_array_equal(detector.predict_proba(texts), without[:, : len(detector.labels)])


def test_an_ordinary_link_is_not_flagged(detector):
    assert not detector.verdicts([f"see {link}" for link in ORDINARY]).flagged.any()


def test_phrases_come_with_their_rows():
    texts = [
        "a-b-c-d-é is no link",
        "",
        "www.a-b.org/one/this-has-four-words?x=1 www.a-b.org",
        "www.seeyou.com",
    ]
    assert link_phrases(Batch.of(texts)) == ([2, 2, 3], ["a b", "this has four words", "seeyou"])
