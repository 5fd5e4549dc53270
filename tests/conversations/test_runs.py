import pickle
import random
import tracemalloc

import pytest

import comity
from comity.conversations import runs
from comity.conversations.runs import Conversation, Line
from comity.policy.ignoring import left_out

THRESHOLDS = {"toxic": 0.5, "threat": 0.5}
PHRASES = {
    "oh dear": ("toxic", 0.55),
    "go away": ("toxic", 0.9),
    "go away forever": ("threat", 0.9),
    "so so": ("toxic", 0.9),
}


def score(texts):
    """Stands in for a model that knows a few phrases."""
    for text in texts:
        scores = {"toxic": 0.0, "threat": 0.0} | dict(PHRASES[each] for each in PHRASES if each in text)
        labels = tuple(label for label in scores if scores[label] >= 0.5)
        yield comity.Result(bool(labels), labels, scores, "screen", "review" if labels else "allow", None)


@pytest.fixture
def chat():
    return Conversation(score, lambda text: left_out(text, quotes=True, code=False), THRESHOLDS)


def said(chat, *texts):
    return [chat.add(text, author="bob").run for text in texts]


def test_a_run_names_its_messages_and_no_more(chat):
    chat.add("hello", author="bob")
    chat.add("go", author="bob", id="m1")
    assert not chat.add("away", author="eve").flagged
    result = chat.add("away", author="bob")
    assert (result.labels, result.run, result.run_text) == (("toxic",), ("m1", 3), "go away")
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_flag_does_not_taint_what_follows(chat):
    assert said(chat, "go", "away", "thanks", "bye") == [(), (0, 1), (), ()]
    assert [chat.add(text, "eve").flagged for text in ("go away", "forever")] == [True, False]


def test_a_flagged_run_may_still_get_worse(chat):
    assert said(chat, "go", "away", "forever", "thanks") == [(), (0, 1), (0, 1, 2), ()]
    assert said(chat, "go", "away", "forever is long")[-1] == ()


def test_a_second_run_is_flagged_like_the_first(chat):
    assert said(chat, "go", "away", "go", "away") == [(), (0, 1), (), (2, 3)]


def test_a_run_that_barely_reaches_a_threshold_passes(chat):
    assert said(chat, "oh", "dear") == [(), ()]
    assert chat.add("oh dear", "bob").flagged


def test_a_blocked_term_is_found_across_messages_once():
    chat = comity.load("fast", policy={"terms": {"blocked": ["maps for sale"]}}).conversation()
    actions = [chat.add(text, "bob").action for text in ("maps", "for", "sale", "thanks")]
    assert actions == ["allow", "allow", "block", "allow"]


def test_messages_with_no_author_are_read_alone(chat):
    assert [chat.add(text).flagged for text in ("go", "away")] == [False, False]


def test_what_a_policy_ignores_stays_ignored(chat):
    assert said(chat, "well", "> go", "away") == [(), (), ()]


def test_blank_messages_do_not_push_a_run_out(chat):
    assert said(chat, "go", *" " * 10, "away")[-1] == (0, 11)


@pytest.mark.parametrize(("wait", "flagged"), [(runs.MAX_SECONDS, True), (runs.MAX_SECONDS + 1, False)])
def test_a_run_lies_within_a_time(chat, wait, flagged):
    chat.add("go", "bob", time=0)
    assert chat.add("away", "bob", time=wait).flagged == flagged


@pytest.mark.parametrize(("size", "flagged"), [(runs.MAX_CHARACTERS, True), (runs.MAX_CHARACTERS + 1, False)])
def test_a_run_lies_within_a_size(chat, size, flagged):
    assert bool(said(chat, "go".rjust(size - len(" away"), "x"), "away")[-1]) == flagged


def test_a_batch_and_a_stored_history_give_what_single_messages_do(chat):
    chance = random.Random(0)
    words = ["go", "away", "forever", "so", "hello"]
    lines = [Line(n, chance.choice(words), chance.randrange(3), 10.0 * n) for n in range(500)]
    expected = [chat.add(line.text, line.author, time=line.time) for line in lines]
    assert sum(bool(result.run) for result in expected) > 10
    assert Conversation(score, str, THRESHOLDS).extend(lines) == expected
    history = {}
    assert [Conversation(score, str, THRESHOLDS, history).extend([line])[0] for line in lines] == expected
    assert max(map(len, history.values())) == runs.MAX_MESSAGES - 1


def test_memory_is_bounded_however_many_authors_there_are(chat, monkeypatch):
    monkeypatch.setattr(runs, "MAX_AUTHORS", 20)
    tracemalloc.start()
    for author in range(2_000):
        chat.add("go", f"{author:05000}")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
    assert chat.add("away", f"{1_999:05000}").flagged


@pytest.mark.parametrize("arguments", [{"text": None}, {"text": "hi", "time": "noon"}])
def test_bad_arguments_are_refused(chat, arguments):
    with pytest.raises(comity.InputError):
        chat.add(**arguments)


def test_the_bundled_model_catches_abuse_sent_word_by_word():
    words = "go and kill your self".split()
    messages = [{"author": author, "text": text} for w in words for author, text in (("a", w), ("b", "ok"))]
    results = comity.load().score_messages(messages)
    assert any(result.flagged for result in results[::2])
    assert not any(result.flagged for result in results[1::2])
