import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from comity.errors import InputError
from comity.review import feed, items, overview, queue, search
from comity.review.intake import storing
from comity.review.queue import Moderator
from comity.review.store import ConflictError, NotFoundError

ANA, BO = Moderator("ana", "tab"), Moderator("bo", "tab")
TOXIC = {"toxic": 0.9}


def take(database, moderator, name="moderation", **options):
    item = queue.take(database, moderator, name, **options).item
    return item and item.id


def test_flagged_comments_and_a_random_share_of_the_rest_are_queued(database, judged):
    comments = [judged(str(n), TOXIC if n < 50 else None, url="https://a.example/") for n in range(2050)]
    receipts = storing.add(database, comments, 0.1)
    assert all(receipt.queued for receipt in receipts[:50])
    assert 150 < sum(receipt.queued for receipt in receipts[50:]) < 250
    stored, _ = search.page(database, search.Query("all"), None, 3000)
    assert [item.chance for item in stored] == [1] * 50 + [0.1] * 2000
    assert [(item.text is not None, item.url is not None) for item in stored] == [
        (r.queued,) * 2 for r in receipts
    ]


def test_a_known_id_adds_nothing_and_gets_its_first_verdict(database, judged, send):
    send("clean")
    first, again, clean = storing.add(database, [judged("a", TOXIC), judged("a"), judged("clean", TOXIC)], 1)
    assert (first.duplicate, again.duplicate, again.labels) == (False, True, ["toxic"])
    assert (clean.duplicate, clean.queued, clean.flagged) == (True, False, False)
    assert [item.id for item in search.page(database, search.Query("all"), None, 10)[0]] == ["clean", "a"]


@pytest.mark.parametrize(
    "fields", [{"id": ""}, {"id": ".."}, {"id": "a\nb"}, {"id": "a" * 257}, {"url": "a" * 2049}]
)
def test_unusable_fields_are_refused(fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        storing.Submission(**{"id": "a", "text": "Hi"} | fields)


def test_the_most_urgent_comes_first_in_turns_and_in_pages(database, send):
    send("sampled", sample=1)
    send("doubtful", {"toxic": 0.55})
    send("rude", {"toxic": 0.99})
    send("as rude", {"toxic": 0.99})
    send("hate", {"toxic": 0.7, "identity_hate": 0.6})
    send("threat", {"toxic": 0.6, "threat": 0.5})
    expected = ["threat", "hate", "rude", "as rude", "doubtful", "sampled"]
    assert [take(database, Moderator("ana")) for _ in range(7)] == [*expected, None]

    first, cursor = search.page(database, search.Query("open"), None, 3)
    queue.decide(database, "rude", Moderator("ana"), "remove", None)
    second, end = search.page(database, search.Query("open"), cursor, 3)
    assert ([item.id for item in first + second], end) == (expected, None)


def test_every_tenth_comment_is_the_one_that_has_waited_longest(database, send):
    send("sampled", sample=1)
    for number in range(11):
        send(str(number), TOXIC)
    order = [queue.decide(database, take(database, ANA), ANA, "keep", None).id for _ in range(12)]
    assert order == [*"012345678", "sampled", "9", "10"]


def test_skipping_does_not_stay_on_the_oldest_comments(database, send):
    for number in range(9):
        send(f"done {number}", TOXIC)
        queue.decide(database, take(database, ANA), ANA, "keep", None)
    for id in ("old", "older"):
        send(id, sample=1)
    send("threat", {"threat": 0.9})
    assert [queue.skip(database, take(database, ANA), ANA).id for _ in range(2)] == ["old", "threat"]


def test_self_harm_is_apart_unless_it_is_urged_on_another(database, send):
    send("sad", {"self_harm": 0.9}, author="cy")
    send("urging", {"toxic": 0.9, "insult": 0.8, "self_harm": 0.9}, author="di")
    assert [take(database, Moderator("bo")) for _ in range(2)] == ["urging", None]
    turn = queue.take(database, ANA, "support")
    assert (turn.item.id, turn.record, turn.waiting) == ("sad", None, {"moderation": 1, "support": 1})
    decision = queue.decide(database, "sad", ANA, "remove", None)
    assert (decision.labels, decision.queue) == (["self_harm"], "support")


def test_moderators_at_once_never_get_the_same_comment(database, judged):
    storing.add(database, [judged(str(number), TOXIC) for number in range(40)], 0)

    def work(session):
        moderator, seen = Moderator("shared key", str(session)), []
        while id := take(database, moderator):
            seen.append(queue.decide(database, id, moderator, "remove", None).id)
        return seen

    with ThreadPoolExecutor(4) as pool:
        assert sorted(int(id) for seen in pool.map(work, range(4)) for id in seen) == list(range(40))


def test_a_hold_survives_a_reload_and_ends_in_time(database, send, monkeypatch):
    send("a", TOXIC)
    assert [take(database, ANA), take(database, ANA), take(database, BO)] == ["a", "a", None]
    for other in (BO, Moderator("ana", "another tab")):
        with pytest.raises(ConflictError, match="ana is reviewing"):
            queue.decide(database, "a", other, "keep", None)
    monkeypatch.setattr(queue, "time", SimpleNamespace(time=lambda: time.time() + queue.HOLD_SECONDS + 1))
    assert take(database, BO) == "a"


def test_a_skipped_comment_goes_to_others_and_can_be_had_back(database, send):
    send("a", TOXIC)
    queue.skip(database, take(database, ANA), ANA)
    turn = queue.take(database, ANA, "moderation")
    assert (turn.item, turn.skipped) == (None, 1)
    queue.skip(database, take(database, BO), BO)
    queue.undo(database, "a", ANA)
    assert take(database, ANA) == "a"
    queue.skip(database, "a", ANA)
    assert take(database, BO, unskip=True) == "a"


@pytest.mark.parametrize(
    ("scores", "choice", "given", "labels"),
    [
        ({"insult": 0.9}, "remove", None, ["toxic", "insult"]),
        ({}, "remove", None, ["toxic"]),
        ({"sexual": 0.9}, "remove", None, ["sexual"]),
        (TOXIC, "keep", None, []),
        (TOXIC, "remove", ["threat", "toxic", "threat"], ["toxic", "threat"]),
        (TOXIC, "remove", [], []),
        ({}, "remove", {"insult": True}, ["toxic", "insult"]),
        ({}, "remove", {"sexual": True}, ["sexual"]),
        ({}, "remove", {"toxic": False}, []),
        (TOXIC | {"insult": 0.9}, "remove", {"insult": False}, ["toxic"]),
        (TOXIC | {"insult": 0.9}, "keep", {"insult": False}, []),
        (TOXIC | {"insult": 0.9}, "keep", {"obscene": True}, ["obscene"]),
    ],
)
def test_the_labels_of_a_decision(database, send, scores, choice, given, labels):
    send("a", scores, sample=1)
    assert queue.decide(database, "a", ANA, choice, given).labels == labels


def test_a_decision_is_recorded_once_and_undone_in_the_feed(database, send):
    send("a", TOXIC)
    made = queue.decide(database, "a", ANA, "remove", None)
    assert queue.decide(database, "a", ANA, "remove", None) == made == items.get(database, "a").decision
    for moderator, choice in ((BO, "remove"), (ANA, "keep")):
        with pytest.raises(ConflictError, match="ana has removed"):
            queue.decide(database, "a", moderator, choice, None)
    with pytest.raises(ConflictError, match="Only ana or an administrator"):
        queue.undo(database, "a", BO)
    assert queue.undo(database, "a", ANA).status == "open"
    assert (take(database, BO), take(database, ANA)) == (None, "a")
    queue.decide(database, "a", ANA, "keep", None)
    queue.undo(database, "a", Moderator("root", is_administrator=True))

    history = [(each.decision, each.moderator) for each in feed.after(database, 0, 10)]
    assert history == [("remove", "ana"), ("undo", "ana"), ("keep", "ana"), ("undo", "root")]
    assert [each.cursor for each in feed.after(database, made.cursor, 2)] == [2, 3]
    with pytest.raises(ConflictError, match="past the last decision"):
        feed.after(database, 5, 10)


def test_what_cannot_be_decided_changes_nothing(database, send):
    send("allowed")
    send("a", TOXIC)
    for id, labels, error in [
        ("x", None, NotFoundError),
        ("allowed", None, ConflictError),
        ("a", ["x"], InputError),
    ]:
        with pytest.raises(error):
            queue.decide(database, id, ANA, "remove", labels)
    with pytest.raises(ConflictError, match="no decision to undo"):
        queue.undo(database, "a", ANA)
    assert feed.after(database, 0, 10) == []


def test_undoing_a_skip_never_withdraws_a_colleagues_decision(database, send):
    root = Moderator("root", "tab", is_administrator=True)
    send("a", TOXIC)
    send("b", TOXIC)
    queue.skip(database, "a", root)
    for id in "ab":
        queue.decide(database, id, BO, "remove", None)
    for id, own in [("a", False), ("a", False), ("b", True)]:
        with pytest.raises(ConflictError, match="bo has removed"):
            queue.undo(database, id, root, own=own)
    assert [each.decision for each in feed.after(database, 0, 10)] == ["remove", "remove"]


def test_a_decision_is_changed_only_as_it_was_seen_and_by_those_who_may(database, send):
    send("a", TOXIC)
    seen = queue.decide(database, "a", ANA, "remove", None).cursor
    with pytest.raises(ConflictError, match="Only ana or an administrator"):
        queue.decide(database, "a", BO, "keep", None, seen)
    changed = queue.decide(database, "a", ANA, "keep", None, seen)
    assert queue.decide(database, "a", ANA, "keep", None, seen) == changed
    with pytest.raises(ConflictError, match="changed meanwhile"):
        queue.decide(database, "a", ANA, "remove", None, seen)
    assert [each.decision for each in feed.after(database, 0, 10)] == ["remove", "undo", "keep"]


def test_letting_go_of_one_comment_keeps_the_hold_on_another(database, send):
    send("a", TOXIC)
    send("b", TOXIC)
    assert take(database, ANA) == "a"
    queue.hold(database, "b", ANA._replace(hold_seconds=0))
    assert take(database, BO) == "b"
    queue.hold(database, "a", ANA._replace(hold_seconds=0))
    assert take(database, Moderator("cy")) == "a"


def test_a_moved_comment_takes_its_counts_along_and_leaves_the_feed_as_it_was(database, send):
    send("a", TOXIC, author="cy")
    before = overview.summarise(database).accuracy
    queue.decide(database, "a", ANA, "remove", None)
    queue.undo(database, "a", ANA)
    queue.move(database, "a", ANA, "support")
    assert overview.summarise(database).accuracy[0].comments == 0
    assert queue.take(database, BO, "support").waiting == {"moderation": 0, "support": 1}
    assert [each.queue for each in feed.after(database, 0, 10)] == ["moderation"] * 2
    send("b", TOXIC, author="cy")
    assert queue.take(database, ANA, "moderation").record == overview.Author("cy", 1, 1, 0, 0)
    queue.move(database, "a", BO, "moderation")
    assert queue.take(database, ANA, "moderation").record == overview.Author("cy", 2, 2, 0, 0)
    assert overview.summarise(database).accuracy[0].comments == before[0].comments + 1
