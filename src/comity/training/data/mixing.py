"""From a list of sources to what each stage trains on, and the rows that are held out."""

import random
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.model import storage
from comity.tables.labelled import Labelled
from comity.text.arrays import Floats
from comity.text.batch import batches
from comity.training.data import augmenting
from comity.training.data.examples import Examples, concatenated
from comity.training.data.sources import Source, Sources, read_groups, read_source

POSITIVE_SHARE = 0.4
"""Every source is brought near this share of positive rows, so that no site or language is a cue."""

_MOST_REWEIGHTING = 3.0
_CLEAN = 0.1
_RARE_ASSUMED = 0.25  # The share of clean rows that stand as negatives for the rare labels.
_TYPICAL_CHARACTERS = 140  # The judge draws longer rows less often: they teach less for their time.
_EASY_ODDS = 0.15  # The odds of drawing a row that the pilot finds plainly clean, against 1 for a hard one.
_JOINED, _DISGUISED = 0.07, 0.04  # Derived rows, as shares of the others.
_SHORT = 90
# What anonymising and tokenising left in public sets. It would tell a model which set it is reading.
_PLACEHOLDERS = re.compile(
    r"^(?:\s*(?:RT\b|@\w+:?|<user>))+|@USER\b|<user>|<number>| (?=n't\b|'(?:s|re|m|ve|ll|d)\b)"
)


class Pilot:
    """The first stage of a trained model."""

    def __init__(self, name: str) -> None:
        model = storage.read(storage.locate(name)[0])
        self.languages, self._labels, self._cascade = (
            model.languages,
            model.thresholds,
            model.cascade(stages=1),
        )

    def scores(self, texts: list[str]) -> dict[str, Floats]:
        scores = np.concatenate([self._cascade.run(batch, threads=1)[0] for batch in batches(texts)])
        return dict(zip(self._labels, scores.T, strict=True))


@dataclass(frozen=True)
class _Rows:
    """One source's training rows."""

    source: Source
    data: Labelled
    piloted: Floats  # The pilot's answers, beside the targets; NaN where it has none.
    offset: int  # The index of its line, from 1; 0 for none.

    @property
    def positive(self) -> NDArray[np.bool_]:
        return np.asarray((self.data.targets >= 0.5).any(axis=1))

    @property
    def hardness(self) -> Floats:
        return np.asarray(np.sqrt(np.nan_to_num(np.fmax.reduce(self.piloted, axis=1), nan=1)))

    def for_students(self) -> Floats:
        """The targets, with the pilot's share."""
        targets, share = self.data.targets, self.source.pilot_share
        return np.where(np.isnan(self.piloted), targets, (1 - share) * targets + share * self.piloted)

    def examples(self, rows: NDArray[np.intp]) -> Examples:
        data = self.data.take(rows)
        return Examples.from_texts(data.texts, data.labels, data.targets, data.weights, self.offset)


@dataclass(frozen=True)
class Mix:
    sets: list[_Rows]
    held: Examples
    held_sources: NDArray[np.str_]
    line_groups: list[int]
    """For each line, its language. The offsets of one language's lines add up to 0."""
    seed: int
    groups: augmenting.Groups | None

    @classmethod
    def of(cls, sources: Sources, name: str, seed: int) -> Self:
        pilot = Pilot(sources.pilot) if sources.pilot else None
        lines = {source.line: source.language for source in sources.source if source.line}
        sets, held, names = [], [], []
        for source in sources.source:
            data, piloted = _completed(source, sources, pilot, _generator(seed, source, 0))
            splits = np.array(data.groups)
            dev = _generator(seed, source, 1).permutation(np.flatnonzero(splits == "dev"))[: source.dev_rows]
            weighted = replace(data, weights=np.full(len(splits), source.dev_weight))
            held.append(_Rows(source, weighted, piloted, 0).examples(np.sort(dev)))
            names += [source.name] * len(held[-1])
            if len(train := np.flatnonzero(splits == "train")):
                offset = list(lines).index(source.line) + 1 if source.line else 0
                sets.append(_Rows(source, data.take(train), piloted[train], offset))
        if not any(each.source.weight for each in sets):
            raise InputError(f"{name} lists no training rows: none has the split 'train' and a weight.")
        line_groups = np.unique(list(lines.values()), return_inverse=True)[1].tolist()
        groups = read_groups(sources.groups) if sources.groups else None
        return cls(sets, concatenated(held), np.array(names), line_groups, seed, groups)

    def rounds(self) -> list[Examples]:
        """The judge's rows. Each round draws ones that no earlier round has, while a source has any left."""
        rounds = []
        for number in range(max(len(each.source.rounds) for each in self.sets)):
            drawn = [
                (each, self._draw(each, number)) for each in self.sets if any(each.source.rounds[number:][:1])
            ]
            parts = [(each, each.data.take(rows)) for each, rows in drawn]
            if parts:
                rounds.append(self._with_derived(parts, random.Random(f"{self.seed} {number}"), 1).labelled())
        return rounds

    def for_students(self) -> tuple[Examples, NDArray[np.intp]]:
        """Return the training rows with their weights, and the indices of those that the judge is to label.

        A row with a weight under 1 is kept with that probability, at a weight of 1, which saves time.
        """
        parts, asked, total = [], [], 0
        for each in (each for each in self.sets if each.source.weight):
            weights = _balancing(each.positive) * each.source.weight
            distil = np.isin(np.arange(len(weights)), self._ranked(each, 3)[: each.source.distil])
            drawn = _generator(self.seed, each.source, 4).random(len(weights)) < weights
            kept = np.setdiff1d(np.flatnonzero(drawn | distil), self._routed(each))
            weights = np.where(distil, weights, np.maximum(weights, 1))
            parts.append((each, replace(each.data, targets=each.for_students(), weights=weights).take(kept)))
            asked.append(total + np.flatnonzero(distil[kept]))
            total += len(kept)
        return self._with_derived(parts, random.Random(self.seed), 2), np.concatenate(asked)

    def for_routers(self) -> Examples:
        return concatenated([each.examples(self._routed(each)) for each in self.sets]).labelled()

    def _routed(self, rows: _Rows) -> NDArray[np.intp]:
        order = _generator(self.seed, rows.source, 5).permutation(len(rows.data.texts))
        return order[: rows.source.router_rows]

    def _ranked(self, rows: _Rows, purpose: int) -> NDArray[np.intp]:
        """A random order in which short rows and hard ones tend to come first."""
        sizes = np.array(list(map(len, rows.data.texts)))
        odds = np.minimum(1, _TYPICAL_CHARACTERS / np.maximum(sizes, 1)) ** 2.5
        odds *= np.where(rows.positive, 1, _EASY_ODDS + rows.hardness)
        return np.argsort(_generator(self.seed, rows.source, purpose).exponential(size=len(odds)) / odds)

    def _draw(self, rows: _Rows, number: int) -> NDArray[np.intp]:
        order, drawn = self._ranked(rows, 2), []
        before, after = (sum(rows.source.rounds[:end]) for end in (number, number + 1))
        positive = rows.positive[order]
        share = POSITIVE_SHARE if 0 < positive.sum() < len(order) else float(positive.all())
        for pool, part in ((order[positive], share), (order[~positive], 1 - share)):
            drawn.append(np.resize(pool, round(after * part))[round(before * part) :])
        return np.concatenate(drawn)

    def _with_derived(
        self, parts: list[tuple[_Rows, Labelled]], chance: random.Random, times: int
    ) -> Examples:
        toxic: dict[str, list[str]] = defaultdict(list)
        clean: dict[str, list[str]] = defaultdict(list)
        for rows, data in parts:
            for text, top in zip(data.texts, np.fmax.reduce(data.targets, axis=1).tolist(), strict=True):
                if 0 < len(text.strip()) < _SHORT and (top >= 0.5 or top < _CLEAN):
                    (toxic if top >= 0.5 else clean)[rows.source.language].append(text.strip())
        rude = {language: augmenting.rude_words(toxic[language], clean[language]) for language in clean}
        own, derived = [], []
        for rows, data in parts:
            own.append(replace(rows, data=data).examples(np.arange(len(data.texts))))
            language, known = rows.source.language, np.sum(~np.isnan(data.targets), axis=1)
            short = [row for row, text in enumerate(data.texts) if len(text) < _SHORT and known[row]]
            if not short or language not in rude:
                continue
            counts = [round(times * share * len(data.texts)) for share in (_JOINED, _DISGUISED)]
            picked = data.take(np.array(chance.choices(short, k=sum(counts)), np.intp))
            texts = [augmenting.joined(text, clean[language], chance) for text in picked.texts[: counts[0]]]
            texts += [
                augmenting.disguised(text, rude[language], chance) for text in picked.texts[counts[0] :]
            ]
            derived.append(replace(rows, data=replace(picked, texts=texts)).examples(np.arange(len(texts))))
        return concatenated(own + derived + self._renamed(parts, chance, times))

    def _renamed(
        self, parts: list[tuple[_Rows, Labelled]], chance: random.Random, times: int
    ) -> list[Examples]:
        copies = []
        for rows, data in parts:
            if self.groups and rows.source.renamed:
                clean = np.flatnonzero(np.fmax.reduce(data.targets, axis=1) < _CLEAN)
                picked = data.take(np.resize(clean, round(times * rows.source.renamed * len(clean))))
                texts = [self.groups.renamed(text, chance) for text in picked.texts]
                unweighted = replace(picked, texts=texts, weights=None)
                copies.append(replace(rows, data=unweighted).examples(np.arange(len(texts))))
        return copies


def _generator(seed: int, source: Source, purpose: int) -> np.random.Generator:
    """Each source has its own, so that a change to one leaves the others' rows as they were."""
    return np.random.default_rng([seed, zlib.crc32(source.name.encode()), purpose])


def _balancing(positive: NDArray[np.bool_]) -> NDArray[np.float64]:
    share = positive.mean()
    if not 0 < share < 1:
        return np.ones(len(positive))
    odds = POSITIVE_SHARE / (1 - POSITIVE_SHARE) * (1 - share) / share
    weights = np.where(positive, np.clip(odds, 1 / _MOST_REWEIGHTING, _MOST_REWEIGHTING), 1)
    return np.asarray(weights / weights.mean())


def _completed(
    source: Source, sources: Sources, pilot: Pilot | None, chance: np.random.Generator
) -> tuple[Labelled, Floats]:
    """Read a source, and fill in what follows from its labels. Also return the pilot's answers."""
    data = read_source(source, sources.labels)
    data = replace(data, texts=[_PLACEHOLDERS.sub("", text) for text in data.texts])
    column = dict(zip(sources.labels, data.targets.T, strict=True))
    training, piloted = np.array(data.groups) == "train", np.full_like(data.targets, np.nan)

    def fill(label: str, values: Floats | float, rows: NDArray[np.bool_] | bool = True) -> None:
        np.copyto(column[label], values, where=np.isnan(column[label]) & rows)

    def imply() -> None:
        for label, subtypes in sources.subtypes.items():
            worst = np.fmax.reduce([column[subtype] for subtype in subtypes])
            np.copyto(column[label], np.fmax(column[label], worst), where=(worst >= 0.5) & training)

    imply()
    for label, value in source.assume.items():
        fill(label, value)
    if pilot is not None and source.language in pilot.languages and training.any():
        scores = pilot.scores(data.texts)
        for label in scores.keys() & column.keys():
            piloted[:, sources.labels.index(label)] = scores[label]
        for label, sources_of_it in sources.pilot_fills.items() if source.labels else ():
            fill(label, np.max([scores[each] for each in sources_of_it], axis=0), training)
        imply()
    for label, subtypes in sources.subtypes.items():
        for subtype in subtypes:
            fill(subtype, 0, column[label] < _CLEAN)
    clean = np.fmax.reduce(data.targets, axis=1) < _CLEAN
    for label in sources.rare:
        fill(label, 0, clean & (chance.random(len(clean)) < _RARE_ASSUMED))
    return data, piloted
