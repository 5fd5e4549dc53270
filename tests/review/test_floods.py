import time

import pytest

from comity.review import feed, items, overview, queue, retention, search, store
from comity.review.intake import storing
from comity.review.learning import feedback
from comity.review.queue import Moderator

ANA = Moderator("ana", "tab")
TOXIC = {"toxic": 0.9}
FIRST = {"text": "You are all stupid idiots", "author": "cy", "channel": "games"}


def listed(database, status="open"):
    return [(item.id, item.count) for item in search.page(database, search.Query(status))[0]]


def test_fifty_like_messages_are_one_item_and_its_decision_reaches_every_id(database, judged):
    ids, forms = list(map(str, range(50))), ["{} {}", "{}!!! {}", "{}sss #{}x", "{} lol"]
    texts = [forms[n % 4].format(FIRST["text"].upper() if n % 3 else FIRST["text"], n) for n in range(50)]
    comments = [judged(id, TOXIC, **FIRST | {"text": text}) for id, text in zip(ids, texts, strict=True)]
    assert all(
        receipt.queued for part in (comments[:20], comments) for receipt in storing.add(database, part, 0)
    )
    assert listed(database) == [("0", 50)]
    turn = queue.take(database, ANA, "moderation")
    assert (turn.waiting["moderation"], turn.wordings) == (1, texts[1:6])
    assert queue.take(database, Moderator("bo"), "moderation").item is None

    assert queue.decide(database, "7", ANA, "remove", None).id == "7"
    copy = items.get(database, "49")
    assert (copy.status, copy.copy_of, listed(database, "decided")) == ("removed", "0", [("0", 50)])
    found = overview.summarise(database)
    assert (found.removed, found.accuracy[0].decisions) == (50, 1)
    with store.reading(database) as db:
        assert len(list(feedback.decided(db))) == 1
    queue.undo(database, "0", ANA)
    entries = [(each.decision, each.id) for each in feed.after(database, 0, 200)]
    assert entries == [(choice, id) for choice in ("remove", "undo") for id in ids]
    assert listed(database) == [("0", 50)]


@pytest.mark.parametrize(
    ("scores", "change"),
    [
        (TOXIC, {"author": "di"}),
        (TOXIC, {"channel": None}),
        (TOXIC, {"text": "You are all clueless morons"}),
        (TOXIC, {"time": 1_700_000_000}),
        (TOXIC | {"threat": 0.9}, {"text": "You are all stupid idiots, die"}),
        (None, {}),
    ],
)
def test_what_is_no_copy(database, send, scores, change):
    send("a", TOXIC, **FIRST)
    send("b", scores, sample=1, **FIRST | change)
    assert sorted(listed(database)) == [("a", 1), ("b", 1)]


def test_a_decided_comment_takes_no_more_copies(database, send):
    send("a", TOXIC, **FIRST)
    queue.decide(database, "a", ANA, "keep", None)
    send("b", TOXIC, **FIRST)
    assert listed(database) == [("b", 1)]


def test_a_flood_expires_whole(database, send):
    send("a", TOXIC, **FIRST, time=time.time() - 1_800)
    send("b", TOXIC, **FIRST)
    assert retention.expire(database, 900 / 86_400) == 2
    assert queue.take(database, ANA, "moderation").waiting["moderation"] == 0
