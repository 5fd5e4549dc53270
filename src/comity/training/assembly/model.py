"""Joining calibrated stages into a model: links for each mode, and thresholds."""

from dataclasses import dataclass, replace
from os import cpu_count

import numpy as np

from comity.model.cascade import Band, Link
from comity.model.labels import labels_of
from comity.model.model import DEFAULT_MODE, Model
from comity.model.reading import Reading
from comity.text.arrays import Floats
from comity.training.assembly.calibration import choose_thresholds
from comity.training.assembly.held_out import HeldOut
from comity.training.assembly.members import Member, as_stages
from comity.training.assembly.router import familiar_words
from comity.training.assembly.routing import Point, Routing, other_bands, sweep
from comity.training.data.corpus import Corpus
from comity.training.settings import Cascade, Settings


@dataclass(frozen=True)
class Trained:
    model: Model
    scores: Floats  # On the held-out comments.
    sweep: list[Point]


def assemble(
    stages: list[Member], settings: Settings, corpus: Corpus, held: HeldOut, reading: Reading, seed: int
) -> Trained:
    sources, counted = corpus.sources, corpus.budget_rows[held.owners]
    chosen = sources.thresholds if sources else {}
    thresholds = choose_thresholds(held.pooled(stages[-1].scores()), corpus.held) | chosen
    modes: dict[str, list[Link]] = {DEFAULT_MODE: []}
    others: dict[str, list[Link]] = {}
    if isinstance(settings, Cascade) and settings.budgets:
        routing = Routing.fit(stages, held.texts, counted, familiar_words(corpus.train), thresholds, seed)
        modes = {"fast": [], DEFAULT_MODE: routing.links(settings.budgets)}
        if len(settings.accurate_budgets) == len(settings.budgets):
            modes["accurate"] = routing.links(settings.accurate_budgets)
        others = routing.other_budgets(settings.budgets)
    elif isinstance(settings, Cascade):
        band = Band(settings.low, settings.high)
        modes, others = {DEFAULT_MODE: [band] * (len(stages) - 1)}, other_bands(band, len(stages) - 1)

    labels = labels_of(thresholds, tuple(sources.optional) if sources else ())
    model = Model(
        labels, [part for stage in stages for part in stage.parts], as_stages(stages), modes, reading=reading
    )
    if sources:
        model = replace(model, languages=tuple(sources.languages))
    cascade = model.cascade()
    scores = np.concatenate([cascade.run(batch, cpu_count() or 1)[0] for _, batch in corpus.held.pieces()])
    thresholds = choose_thresholds(scores, corpus.held) | chosen
    return Trained(
        model.with_thresholds(thresholds), scores, sweep(stages, others, held, counted, thresholds)
    )
