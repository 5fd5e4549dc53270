import random

import numpy as np

from comity.model.reading import Windows
from comity.scorers.router import Router, costs
from comity.training.assembly.held_out import HeldOut
from comity.training.assembly.members import Member
from comity.training.assembly.router import change, fit_routers
from comity.training.assembly.routing import Routing, routed
from comity.training.data.examples import Examples


def held_out(texts, rule=None):
    return HeldOut.of(Examples.from_texts(texts, ("toxic",), np.zeros((len(texts), 1), "f"), None), rule)


def stages_that_differ_on(word, seed):
    """The first stage is sure that all is clean. The second disagrees wherever the word stands."""
    chance = random.Random(seed)
    texts = [" ".join(chance.choices([word, *"abcdefghijklmnopqrstuvwxyz"], k=5)) for _ in range(600)]
    differs = np.array([word in text for text in texts])
    logits = [np.full((600, 1), -6, np.float32), np.where(differs, 4, -6).astype(np.float32)[:, None]]
    return held_out(texts), differs, [Member("", [], np.eye(1), np.zeros(1), each, 0) for each in logits]


def test_a_router_finds_where_a_stage_is_confidently_wrong():
    held, _, stages = stages_that_differ_on("never", seed=0)
    answers = [stage.scores() for stage in stages]
    (router,) = fit_routers(held.texts, answers, np.array([0.5], "f"), np.zeros(1, np.uint8), seed=0)

    unseen, differs, stages = stages_that_differ_on("never", seed=1)
    gains, sizes = Router(router, 1).gains(unseen.texts, stages[0].scores()), costs(unseen.texts)
    assert gains[differs].min() > gains[~differs].max()
    routing = Routing(stages, [router], unseen, np.ones(600, bool))
    for budget in (0, 0.1, 0.5, 1):
        _, (_, passed) = routed(stages, routing.links([budget]), unseen)
        assert budget - 0.02 <= sizes[passed].sum() / sizes.sum() <= budget


def test_the_last_router_discounts_a_change_in_a_text_with_little_context():
    texts = held_out(["gg", "well played, all of you, and thanks"] * 50).texts
    answers = [np.full((100, 1), score, np.float32) for score in (0.1, 0.1, 0.9)]
    routers = fit_routers(texts, answers, np.array([0.5], "f"), np.zeros(1, np.uint8), 0, context_bytes=20)

    first, last = (Router(router, 1).changes(texts, answers[0])[:2] for router in routers)
    np.testing.assert_allclose(first, [1, 1], atol=0.03)
    np.testing.assert_allclose(last, [0.1, 1], atol=0.03)


def test_calibration_reads_the_windows_that_scoring_does():
    held = held_out(["one two three four five six", "Welcome back. Thanks."], Windows(4, 2, 16, 0.25, 8))
    assert held.texts.texts() == ["one two three four", "three four five six", "welcome back. thanks."]
    assert held.pooled(np.float32([[1], [3], [2]])).tolist() == [[3], [2]]


def test_a_further_label_on_a_flagged_comment_counts_for_less_than_a_new_verdict():
    before, after = np.array([[0.99, 0.2], [0.01, 0.2]], "f"), np.array([[0.99, 0.8], [0.01, 0.8]], "f")
    further, new = change(before, after, np.array([0.5, 0.5], "f"))
    assert 0 < further < new / 5


def test_a_flipped_verdict_counts_for_more_than_a_like_step_without_one():
    before, after = np.array([[0.45], [0.3], [0.2]], "f"), np.array([[0.55], [0.4], [0.2]], "f")
    flipped, moved, still = change(before, after, np.array([0.5], "f"))
    assert flipped > 0.5 > moved > 0.01 > still
