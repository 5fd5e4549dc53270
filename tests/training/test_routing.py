import random

import numpy as np

from comity.scorers.router import Router, costs
from comity.text.batch import Batch
from comity.training.assembly.members import Member
from comity.training.assembly.router import change
from comity.training.assembly.routing import Routing, route


def stages_that_differ_on(word, seed):
    """The first stage is sure that all is clean. The second disagrees wherever the word stands."""
    chance = random.Random(seed)
    texts = [" ".join(chance.choices([word, *"abcdefghijklmnopqrstuvwxyz"], k=5)) for _ in range(600)]
    differs = np.array([word in text for text in texts])
    logits = [np.full((600, 1), -6, np.float32), np.where(differs, 4, -6).astype(np.float32)[:, None]]
    return Batch.of(texts), differs, [Member("", [], np.eye(1), np.zeros(1), each, 0) for each in logits]


def test_a_router_finds_where_a_stage_is_confidently_wrong():
    batch, _, stages = stages_that_differ_on("never", seed=0)
    fitted = Routing.fit(stages, batch, np.ones(600, bool), np.zeros(1, np.uint8), {"toxic": 0.5}, seed=0)
    (router,) = fitted.routers

    unseen, differs, stages = stages_that_differ_on("never", seed=1)
    worth = Router(router, 1).worth(unseen, stages[0].scores())
    assert worth[differs].min() > worth[~differs].max()
    for budget in (0, 0.1, 0.5, 1):
        _, (_, passed) = route(stages, Routing(stages, [router], unseen).links([budget]), unseen)
        assert budget - 0.02 <= costs(unseen)[passed].sum() / costs(unseen).sum() <= budget


def test_a_flipped_verdict_counts_for_more_than_a_like_step_without_one():
    before, after = np.array([[0.45], [0.3], [0.2]], "f"), np.array([[0.55], [0.4], [0.2]], "f")
    flipped, moved, still = change(before, after, np.array([0.5], "f"))
    assert flipped > 0.5 > moved > 0.01 > still
