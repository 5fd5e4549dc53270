import asyncio
from dataclasses import replace

import numpy as np

from comity.model import storage
from comity.model.cascade import Cascade
from comity.model.labels import Label
from comity.model.routing import Band
from comity.server.loading import load_served
from comity.server.metrics import Metrics
from comity.server.scoring import Scoring


def test_warming_reaches_a_stage_that_no_comment_does_and_leaves_the_routing_alone(tmp_path, monkeypatch):
    model = storage.read(storage.BUNDLED)
    first = model.stages[0]
    stages = [first, replace(first, name="rare", weights=np.hstack([first.weights] * 2))]
    parts = model.parts[: first.scorers] * 2
    storage.write(replace(model, parts=parts, stages=stages, modes={"balanced": [Band(1, 1)]}), tmp_path)
    run, reached = Cascade.run, set()

    def noting_stages(*arguments, **options):
        scores, answered_by = run(*arguments, **options)
        reached.update(answered_by.tolist())
        return scores, answered_by

    monkeypatch.setattr(Cascade, "run", noting_stages)
    detector = load_served(str(tmp_path)).detector
    assert reached == {0, 1}
    assert detector.score("You absolute idiot.").stage == first.name


def test_the_two_detectors_share_their_scorers(altered):
    served = altered({"insult": Label("optional", default=False)})
    assert served.detector.labels != served.default_detector.labels
    assert served.detector._applied.cascades.whole is served.default_detector._applied.cascades.whole


def test_requests_that_share_a_batch_each_get_their_own_model(altered):
    old, new = altered(), altered({"insult": Label("renamed")})

    async def main():
        scoring = Scoring(old, Metrics(old.detector.stages, None))
        both = await asyncio.gather(*(scoring.score(each.detector, ["Hello."]) for each in (old, new, old)))
        return ["renamed" in result.scores for [(result, _)] in both]

    assert asyncio.run(main()) == [False, True, False]
