import sqlite3
import time

import numpy as np
import pytest

from comity.review import overview, queue, search
from comity.review.intake import storing
from comity.review.overview import Author, Count, Stratum
from comity.review.queue import Moderator

ANA = Moderator("ana", "tab")


def test_an_empty_queue(database):
    found = overview.summarise(database)
    assert (found.comments, found.days, found.accuracy, found.webhook) == (0, [], [], None)
    assert found.queues["moderation"] == overview.Backlog(0, None)


def test_counts_follow_comments_decisions_and_undoing(database, send):
    send("a", {"toxic": 0.9, "insult": 0.8}, author="cy", channel="games")
    send("b", {"toxic": 0.9}, author="cy", channel="games", language="fr")
    send("c", author="cy", language=None)
    send("d", {"toxic": 0.7}, author="di")
    send("sad", {"self_harm": 0.9}, author="di")
    for id in ("a", "b", "d", "sad"):
        queue.decide(database, id, ANA, "remove", None)
    queue.undo(database, "d", ANA)

    found = overview.summarise(database)
    assert (found.comments, found.flagged, found.kept, found.removed) == (5, 4, 0, 3)
    assert found.days == [Count(time.strftime("%Y-%m-%d", time.gmtime()), 5, 4)]
    assert {count.name: count.flagged for count in found.labels} == {"toxic": 3, "insult": 1, "self_harm": 1}
    assert found.languages == [Count("en", 3, 3), Count("fr", 1, 1), Count("", 1, 0)]
    assert found.channels == [Count("", 3, 2), Count("games", 2, 2)]
    assert found.authors == [Author("cy", comments=3, flagged=2, kept=0, removed=2)]
    assert [backlog.size for backlog in found.queues.values()] == [1, 0]
    assert 0 <= found.queues["moderation"].oldest_seconds < 600
    assert [(each.comments, each.decisions) for each in found.accuracy] == [(4, 2)]


def test_each_sampled_miss_stands_for_those_that_were_not_sampled():
    found = overview.accuracy(
        1, [Stratum(True, 100, kept=20, removed=80), Stratum(False, 1000, kept=92, removed=8)]
    )
    assert (found.precision.value, found.recall.value) == pytest.approx((0.8, 0.5))


def test_recall_is_unknown_until_an_allowed_comment_is_decided():
    found = overview.accuracy(1, [Stratum(True, 100, 20, 80), Stratum(False, 1000, 0, 0)])
    assert found.recall.value is None


@pytest.mark.parametrize("decisions", [150, 500, 10_000])
def test_the_intervals_hold_the_truth_when_the_most_urgent_are_decided_first(decisions):
    random, held = np.random.default_rng(0), []
    for _ in range(200):
        scores = random.beta(0.4, 1.4, 3000)
        toxic, flagged = random.random(3000) < scores, scores >= 0.5
        bands = np.where(flagged, (scores * 10).astype(int), 0)
        queued = np.flatnonzero(flagged | (random.random(3000) < 0.1))
        by_urgency = queued[np.argsort(-scores[queued] * flagged[queued], kind="stable")]
        decided = np.isin(np.arange(3000), [*by_urgency[: decisions * 9 // 10], *queued[: decisions // 10]])
        strata = [
            Stratum(band > 0, rows.sum(), (rows & decided & ~toxic).sum(), (rows & decided & toxic).sum())
            for band in np.unique(bands)
            for rows in [bands == band]
        ]
        found = overview.accuracy(1, strata)
        truths = (found.precision, toxic[flagged].mean()), (found.recall, flagged[toxic].mean())
        held.append([each.low is None or each.low <= truth <= each.high for each, truth in truths])
    assert (np.mean(held, axis=0) >= 0.95).all()


def test_the_next_comment_and_the_overview_do_no_more_work_as_comments_pile_up(database, judged, monkeypatch):
    def steps():
        """SQLite's own count of its instructions, which no other load on the machine changes."""
        counted, connect = [], sqlite3.connect

        def counting(*arguments, **options):
            db = connect(*arguments, **options)
            db.set_progress_handler(lambda: counted.append(1), 1)
            return db

        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            for _ in range(10):
                queue.decide(database, queue.take(database, ANA, "moderation").item.id, ANA, "remove", None)
            queue.take(database, ANA, "support")
            overview.summarise(database)
            search.page(
                database, search.Query("open"), search.page(database, search.Query("open"), None, 5)[1], 5
            )
        return len(counted)

    work = []
    for numbers in (range(200), range(200, 6000)):
        comments = [judged(str(n), {"toxic": n % 100 / 100}, author=str(n), channel=str(n)) for n in numbers]
        storing.add(database, comments, 0.1)
        work.append(steps())
    assert work[1] < 1.2 * work[0]
