import pickle
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import comity
from comity.model import storage
from comity.text.batch import MAX_TEXT_BYTES

STORED = Path(__file__).parent / "formats" / "model-1"
RUDE, KIND = "You absolute idiot.", "Thanks for your help."
WORDS = ["you are", "not", "an idiot", "stupid", "thanks", "kill", "the page", "women", ".", "m0r0n", "🙂"]
POLITE = [
    "Thank you for adding the sources to this section.",
    "I read the second chapter yesterday and found it very clear.",
    "Could we move the table of results nearer to the top?",
    "The library opens at nine, and the archive is on the first floor.",
    "That seems a fair summary of what both authors say.",
    "I have corrected the dates and added a map of the river.",
]
comments = st.one_of(st.lists(st.sampled_from(WORDS), max_size=30).map(" ".join), st.text(max_size=30))


@pytest.fixture(scope="module", params=["fast", "balanced", "accurate"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def detector(mode):
    return comity.load(mode, threads=1)


@pytest.fixture(scope="module")
def fast():
    return comity.load("fast")


def made_up(number, longest=30):
    chance = random.Random(0)
    return [" ".join(chance.choices(WORDS, k=chance.randint(0, longest))) for _ in range(number)]


def test_every_method_gives_the_same_verdict(detector):
    texts = [RUDE, KIND, ""]
    results, scores, applies = detector.stream(texts), detector.predict_proba(texts), detector.predict(texts)
    assert (scores.dtype, applies.dtype) == (np.float32, bool)
    assert applies.any(axis=1).tolist() == [True, False, False]
    for text, streamed, row, applying in zip(texts, results, scores, applies, strict=True):
        result = detector.score(text)
        assert result.scores == pytest.approx(dict(zip(detector.labels, row, strict=True)), abs=1e-4)
        assert result.labels == streamed.labels == tuple(np.array(detector.labels)[applying])
        assert result.action == ("review" if result.flagged else "allow")
        assert result.stage in detector.stages


def test_no_comments_give_no_rows(fast):
    assert fast.predict_proba([]).shape == fast.predict([]).shape == (0, 6)
    assert list(fast.stream([])) == []


@settings(deadline=None, derandomize=True, max_examples=25)
@given(st.lists(comments, min_size=1, max_size=6), st.data())
def test_a_score_does_not_depend_on_its_batch_or_position(detector, texts, data):
    alone = np.concatenate([detector.predict_proba([text]) for text in texts])
    rows = data.draw(st.lists(st.integers(0, len(texts) - 1), max_size=12))
    np.testing.assert_allclose(detector.predict_proba([texts[row] for row in rows]), alone[rows], atol=1e-4)


def test_a_score_does_not_depend_on_the_threads(detector, mode):
    texts = made_up(12_000 if mode == "fast" else 400)  # Enough to be shared out.
    expected = detector.predict_proba(texts)
    np.testing.assert_allclose(comity.load(mode, threads=3).predict_proba(texts), expected, atol=1e-4)


def test_threads_can_share_a_new_detector(detector, mode):
    texts, shared = made_up(60), comity.load(mode)
    with ThreadPoolExecutor(6) as pool:
        scores = [list(result.scores.values()) for result in pool.map(shared.score, texts)]
    np.testing.assert_allclose(scores, detector.predict_proba(texts), atol=1e-4)


@pytest.mark.parametrize("place", [0, 0.5, 1])
@pytest.mark.parametrize("insult", ["You are a stupid idiot and everyone hates you.", "You absolute idiot."])
def test_an_insult_is_found_in_100_kb_of_polite_prose(detector, place, insult):
    sentences = random.Random(0).choices(POLITE, k=1800)
    assert len(" ".join(sentences)) > 100_000
    sentences.insert(int(place * len(sentences)), insult)
    assert detector.score(" ".join(sentences)).flagged


def test_length_alone_does_not_raise_a_score(detector):
    short, long = detector.predict_proba([" ".join(POLITE * times) for times in (1, 300)])
    assert (long < short + 0.02).all()


@pytest.mark.parametrize("text", [" \n", "\0", "a\0b", "\ud83d", "\udcff\ud800 ok", "\U0010ffff", "<", "&#"])
def test_odd_characters_are_scored_clean(detector, text):
    assert not detector.score(text).flagged


@pytest.mark.parametrize("unit", ["a", "ab", "<a ", "&", "ﷺ", "e\u0301", "a*"])
def test_one_endless_word_is_scored_up_to_the_limit(fast, unit):
    assert np.isfinite(fast.predict_proba([unit * (MAX_TEXT_BYTES // len(unit.encode()))])).all()


@pytest.mark.parametrize(("unit", "times"), [("a", MAX_TEXT_BYTES + 1), ("é", MAX_TEXT_BYTES // 2 + 1)])
def test_a_comment_over_the_limit_is_refused(fast, unit, times):
    with pytest.raises(comity.InputError, match="index 1 is over the limit of 2,000,000 bytes"):
        fast.predict_proba([KIND, unit * times])


def test_an_endless_stream_is_read_a_batch_at_a_time(fast):
    numbers = count()
    results = islice(fast.stream(KIND if number % 2 else RUDE for number in numbers), 4)
    assert [result.flagged for result in results] == [True, False, True, False]
    assert next(numbers) < 20_000


@pytest.mark.parametrize("method", ["predict", "predict_proba", "stream", "verdicts"])
@pytest.mark.parametrize("value", [RUDE, b"bytes", None, 7, {"text": RUDE}, np.array([[RUDE]])])
def test_what_is_not_a_list_of_comments_is_refused(fast, method, value):
    with pytest.raises(comity.InputError, match="Expected a list of strings"):
        getattr(fast, method)(value)


@pytest.mark.parametrize("value", [None, float("nan"), 7, b"bytes", [RUDE]])
def test_a_value_that_is_not_text_is_named(fast, value):
    with pytest.raises(comity.InputError, match=f"index 1 is {type(value).__name__}, not text"):
        fast.predict_proba([KIND, value])
    for method in (fast.score, fast.explain):
        with pytest.raises(comity.InputError, match="takes one string"):
            method(value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "quick"}, "no model 'quick'"),
        ({"threads": 0}, "threads"),
        ({"policy": []}, "policy must be"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(comity.ComityError, match=message):
        comity.load(**options)


def test_a_copy_for_a_worker_needs_no_policy_file(tmp_path):
    (path := tmp_path / "policy.toml").write_text('version = 1\nterms.blocked = ["help"]')
    detector = comity.load("fast", policy=path)
    path.unlink()
    copy = pickle.loads(pickle.dumps(detector))
    assert copy.score(KIND) == detector.score(KIND)
    assert copy.score(KIND).action == "block"


def test_scoring_imports_no_training_code():
    code = "import sys, comity; comity.load().explain('You idiot.'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"comity.training", "torch", "sklearn", "pandas", "pyarrow"} & set(modules.split())


def test_the_help_needs_no_kernels():
    command = [sys.executable, "-X", "importtime", "-m", "comity", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "comity.detector" in imported
    assert not {"numba", "pyarrow", "onnxruntime"} & set(imported)


def test_threads_that_were_set_survive_pickling():
    detector = comity.load(STORED, threads=1)
    detector.threads = 3
    assert pickle.loads(pickle.dumps(detector)).threads == 3


def test_a_model_is_known_by_its_content_and_mode(tmp_path):
    original = comity.load(STORED).model_id
    copy = comity.load(shutil.copytree(STORED, tmp_path / "copy"))
    model = storage.read(STORED)
    storage.write(model.with_thresholds(dict.fromkeys(model.thresholds, 0.123)), tmp_path / "copy")
    assert copy.model_id == original != comity.load(tmp_path / "copy").model_id

    next(iter(model.parts[0].arrays.values())).flat[0] += 1
    assert comity.Detector(model, "balanced").model_id != original
    assert original.startswith("balanced-")


WARMED = """
import gc, sys, comity
from comity.compiling.dispatcher import Dispatcher

def loaded():
    kernels = (each for each in gc.get_objects() if type(each) is Dispatcher)
    return {*sys.modules, *(f"{each.__name__}{types}" for each in kernels for types in each.signatures)}

detector = comity.load(policy={"preset": "swearing", "terms": {"allowed": ["kill"], "blocked": ["noob"]}})
detector.warm_up()
before = loaded()
for text in ["You are not a stup1d nöob. Kill it, you fucking idiot.", "Kiitos paljon avusta, nyt toimii."]:
    detector.score(text).unmeasured_language, detector.explain(text), detector.mask(text)
    detector.flagged_share([text]), detector.score_messages([{"author": "a", "text": text}] * 2)
list(detector.guard(["Thanks for the help. ", "Bye."]))
assert loaded() == before, loaded() - before
"""


def test_nothing_is_left_to_load_after_warming_up():
    run = subprocess.run([sys.executable, "-c", WARMED], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
