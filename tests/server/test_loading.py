from dataclasses import replace

import numpy as np

from comity.model import storage
from comity.model.cascade import Band, Cascade
from comity.server.loading import load_served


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
