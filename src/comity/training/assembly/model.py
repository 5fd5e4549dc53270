"""Joining calibrated stages into a model: links for each mode, and thresholds."""

from dataclasses import dataclass, replace
from os import cpu_count

import numpy as np

from comity.model.labels import labels_of
from comity.model.model import DEFAULT_MODE, Model
from comity.model.reading import NORMALISER, Reading
from comity.model.routing import Band, Link
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.training.assembly.calibration import choose_thresholds
from comity.training.assembly.held_out import HeldOut
from comity.training.assembly.members import Member, Runner, as_stages
from comity.training.assembly.router import familiar_words, fit_routers
from comity.training.assembly.routing import Point, Routing, other_bands, sweep
from comity.training.data.corpus import Corpus
from comity.training.data.examples import concatenated
from comity.training.settings import Cascade, Settings

_ROUTED_REPEATS = 4  # The rows that are kept for the routers are few, and hold the hard cases.


@dataclass(frozen=True)
class Trained:
    model: Model
    scores: Floats  # On the held-out comments.
    sweep: list[Point]


def assemble(
    stages: list[Member], settings: Settings, corpus: Corpus, held: HeldOut, run: Runner, seed: int
) -> Trained:
    sources, counted = corpus.sources, corpus.budget_rows[held.owners]
    chosen = sources.thresholds if sources else {}
    thresholds = choose_thresholds(held.pooled(stages[-1].scores()), corpus.held) | chosen
    modes: dict[str, list[Link]] = {DEFAULT_MODE: []}
    others: dict[str, list[Link]] = {}
    if isinstance(settings, Cascade) and settings.budgets:
        routers = _routers(stages, corpus, held, run, thresholds, seed, settings.context_bytes)
        routing = Routing(stages, routers, held, counted)
        modes = {"fast": [], DEFAULT_MODE: routing.links(settings.budgets)}
        if len(settings.accurate_budgets) == len(settings.budgets):
            modes["accurate"] = routing.links(settings.accurate_budgets)
        others = routing.other_budgets(settings.budgets)
    elif isinstance(settings, Cascade):
        band = Band(settings.low, settings.high)
        modes, others = {DEFAULT_MODE: [band] * (len(stages) - 1)}, other_bands(band, len(stages) - 1)

    labels = labels_of(thresholds, tuple(sources.optional) if sources else ())
    reading = Reading(NORMALISER, held.windows)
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


def _routers(
    stages: list[Member],
    corpus: Corpus,
    held: HeldOut,
    run: Runner,
    thresholds: dict[str, float],
    seed: int,
    context_bytes: int,
) -> list[Part]:
    """Routers learn from the held-out comments, and from the rows that were kept for them."""
    texts, answers = held.texts, [stage.scores() for stage in stages]
    if corpus.routed:
        texts = HeldOut.of(concatenated([held.examples, corpus.routed]), held.windows).texts
        added, logits = texts.take(slice(held.texts.size, None)), []
        for number, (member, stage) in enumerate(zip(stages, as_stages(stages), strict=True)):
            logits += [run(part, len(thresholds), added) for part in member.parts]
            answers[number] = np.concatenate([answers[number], stage.probabilities(np.hstack(logits))])
    limits, rows = np.array(list(thresholds.values()), np.float32), np.arange(texts.size)
    rows = rows.repeat(np.where(rows < held.texts.size, 1, _ROUTED_REPEATS))
    answers = [each[rows] for each in answers]
    return fit_routers(texts.take(rows), answers, limits, familiar_words(corpus.train), seed, context_bytes)
