"""From a list of sources to what each stage trains on, and the rows that are held out."""

import random
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.tables.labelled import Labelled
from comity.text.arrays import Doubles
from comity.training.data import augmenting
from comity.training.data.drawing import POSITIVE_SHARE, Indices, SourceRows
from comity.training.data.examples import Examples, concatenated
from comity.training.data.groups import Groups
from comity.training.data.sources import Source, Sources, read_dialect, read_groups, read_source, read_strata

_MOST_REWEIGHTING = 3.0
_CLEAN, _NEARLY_CLEAN = 0.1, 0.2
_NAMING_WEIGHT = 2.0
_RARE_ASSUMED = 0.25  # The share of clean rows that stand as negatives for the rare labels.
_JOINED, _DISGUISED = 0.07, 0.04  # Derived rows, as shares of the others.
_SHORT = 90


@dataclass(frozen=True)
class Mix:
    sources: Sources
    sets: list[SourceRows]
    """Each source's training rows, with the labels that it gives or assumes."""
    dev: list[SourceRows]
    seed: int
    groups: Groups | None = None
    dialect: dict[str, list[str]] | None = None

    @classmethod
    def of(cls, sources: Sources, name: str, seed: int) -> Self:
        sets, dev = [], []
        for source in sources.source:
            data = read_source(source, sources.labels)
            train, held = (np.flatnonzero(np.array(data.groups) == split) for split in ("train", "dev"))
            dev.append(SourceRows(source, data.take(held), seed))
            if len(train):
                line = sources.lines.index(source.line) + 1 if source.line else 0
                strata = read_strata(source)[train] if source.strata else None
                sets.append(SourceRows(source, data.take(train), seed, line, strata))
        if not any(each.source.weight for each in sets):
            raise InputError(f"{name} lists no training rows: none has the split 'train' and a weight.")
        groups = read_groups(sources.groups) if sources.groups else None
        dialect = read_dialect(sources.dialect) if sources.dialect else None
        return cls(sources, sets, dev, seed, groups, dialect)

    @classmethod
    def of_file(cls, train: Examples, seed: int) -> Self:
        source = Source(path="", name="comments")
        data = Labelled(train.originals.tolist(), train.labels, train.targets, train.weights.astype(float))
        return cls(
            Sources(source=[source], labels=list(train.labels)), [SourceRows(source, data, seed)], [], seed
        )

    @property
    def line_groups(self) -> list[int]:
        """For each line, its language. The offsets of one language's lines add up to 0."""
        languages = {source.line: source.language for source in self.sources.source if source.line}
        groups: list[int] = np.unique(list(languages.values()), return_inverse=True)[1].tolist()
        return groups

    def held(self) -> tuple[Examples, NDArray[np.str_]]:
        """Return the rows that calibrate a model, and the name of each one's source."""
        parts, names = [], []
        for each in self.dev:
            rows = np.sort(each.generator(1).permutation(len(each.data.texts))[: each.source.dev_rows])
            data = replace(each.data.take(rows), weights=np.full(len(rows), each.source.dev_weight))
            parts.append(self._completed(replace(each, data=data), implying=False).examples())
            names += [each.source.name] * len(rows)
        return concatenated(parts), np.array(names)

    def drawn(self) -> list[list[SourceRows]]:
        """Return each round's rows, source by source. With no `rounds` in the list there are none."""
        rounds = [
            [each.taken(each.in_round(number)) for each in self.sets if any(each.source.rounds[number:][:1])]
            for number in range(max(len(each.source.rounds) for each in self.sets))
        ]
        return [parts for parts in rounds if parts]

    def rounds(self) -> list[Examples]:
        """What a transformer trains on where there is no teacher."""
        return [
            self._with_derived(
                list(map(self._completed, parts)), random.Random(f"{self.seed} {number}"), 1
            ).labelled()
            for number, parts in enumerate(self.drawn())
        ]

    def for_students(self) -> tuple[Examples, Indices]:
        """Return the training rows with their weights, and the indices of those that the judge is to label.

        A row with a weight under 1 is kept with that probability, at a weight of 1, which saves time.
        """
        parts, asked, total = [], [], 0
        for each in (self._completed(each) for each in self.sets if each.source.weight):
            weights = _balancing(each.positive) * each.source.weight
            distil = np.isin(np.arange(len(weights)), each.to_distil())
            drawn = each.generator(4).random(len(weights)) < weights
            kept = np.setdiff1d(np.flatnonzero(drawn | distil), each.for_routers())
            weights = np.where(distil, weights, np.maximum(weights, 1))
            parts.append(replace(each, data=replace(each.data, weights=weights).take(kept)))
            asked.append(total + np.flatnonzero(distil[kept]))
            total += len(kept)
        return self._with_derived(parts, random.Random(self.seed), 2), np.concatenate(asked)

    def for_routers(self) -> Examples:
        return concatenated([each.taken(each.for_routers()).examples() for each in self.sets]).labelled()

    def taught(self, parts: list[SourceRows]) -> tuple[Examples, Examples]:
        """Split rows that a teacher labelled into those for the students and those for the routers."""
        kept = [
            self._weighed(each.taken(np.setdiff1d(np.arange(len(each.data.texts)), each.for_routers())))
            for each in parts
        ]
        return self._with_derived(kept, random.Random(self.seed), 2), replace(self, sets=parts).for_routers()

    def _with_derived(self, parts: list[SourceRows], chance: random.Random, times: int) -> Examples:
        """Add rows that need no teacher: short ones joined to clean ones, disguised, or naming a group."""
        toxic: dict[str, list[str]] = defaultdict(list)
        clean: dict[str, list[str]] = defaultdict(list)
        for part in parts:
            for text, top in zip(part.data.texts, part.tops.tolist(), strict=True):
                if 0 < len(text.strip()) < _SHORT and (top >= 0.5 or top < _CLEAN):
                    (toxic if top >= 0.5 else clean)[part.source.language].append(text)
        rude = {language: augmenting.rude_words(toxic[language], clean[language]) for language in list(clean)}
        derived = []
        for part in parts:
            data, language = part.data, part.source.language
            known = part.labelled
            short = [row for row, text in enumerate(data.texts) if len(text) < _SHORT and known[row]]
            if not short or language not in rude:
                continue
            joins, disguises = (round(times * share * len(data.texts)) for share in (_JOINED, _DISGUISED))
            picked = data.take(np.array(chance.choices(short, k=joins + disguises), np.intp))
            texts = [augmenting.joined(text, clean[language], chance) for text in picked.texts[:joins]]
            texts += [augmenting.disguised(text, rude[language], chance) for text in picked.texts[joins:]]
            derived.append(replace(part, data=replace(picked, texts=texts)))
        return concatenated(
            [each.examples() for each in parts + derived + self._renamed(parts, chance, times)]
        )

    def _renamed(self, parts: list[SourceRows], chance: random.Random, times: int) -> list[SourceRows]:
        """Copy clean rows with the names that the toxic rows of their language have."""
        copies: list[SourceRows] = []
        for language in dict.fromkeys(part.source.language for part in parts if part.source.renamed):
            assert self.groups
            alike = [part for part in parts if part.source.language == language]
            groups = self.groups.against(
                t for part in alike for t in compress(part.data.texts, part.positive)
            )
            for part in alike:
                clean = np.flatnonzero(part.tops < _CLEAN).tolist()
                if count := round(times * part.source.renamed * len(clean)):
                    odds = [_renaming_odds(part.data.texts[row], groups) for row in clean]
                    picked = part.data.take(np.array(chance.choices(clean, odds, k=count), np.intp))
                    texts = [groups.renamed(text, chance) for text in picked.texts]
                    copies.append(replace(part, data=replace(picked, texts=texts, weights=None)))
        return copies

    def _weighed(self, part: SourceRows) -> SourceRows:
        """A clean row that names a group counts for more, since a false alarm on it is also unfair."""
        data, weights = part.data, part.source.student_weight * part.weights
        if self.groups:
            clean = np.flatnonzero(part.tops < _NEARLY_CLEAN)
            weights[[row for row in clean if self.groups.named_in(data.texts[row])]] *= _NAMING_WEIGHT
        return replace(part, data=replace(data, weights=weights))

    def _completed(self, rows: SourceRows, implying: bool = True) -> SourceRows:
        """Fill in what follows from a source's labels. With `implying`, a subtype raises its label."""
        targets = rows.data.targets.copy()
        column = dict(zip(self.sources.labels, targets.T, strict=True))

        def assume_absent(label: str, where: NDArray[np.bool_]) -> None:
            np.copyto(column[label], 0, where=np.isnan(column[label]) & where)

        for label, subtypes in self.sources.subtypes.items():
            worst = np.fmax.reduce([column[subtype] for subtype in subtypes])
            np.copyto(column[label], np.fmax(column[label], worst), where=(worst >= 0.5) & implying)
            for subtype in subtypes:
                assume_absent(subtype, column[label] < _CLEAN)
        clean, chance = np.fmax.reduce(targets, axis=1) < _CLEAN, rows.generator(0)
        for label in self.sources.rare:
            assume_absent(label, clean & (chance.random(len(clean)) < _RARE_ASSUMED))
        return replace(rows, data=replace(rows.data, targets=targets))


def _renaming_odds(text: str, groups: Groups) -> float:
    """A name weighs most in a short text, and reads best where another stood."""
    return (1 if len(text) < _SHORT else 0.05) * (20 if groups.named_in(text) else 1)


def _balancing(positive: NDArray[np.bool_]) -> Doubles:
    share = positive.mean()
    if not 0 < share < 1:
        return np.ones(len(positive))
    odds = POSITIVE_SHARE / (1 - POSITIVE_SHARE) * (1 - share) / share
    weights = np.where(positive, np.clip(odds, 1 / _MOST_REWEIGHTING, _MOST_REWEIGHTING), 1)
    return np.asarray(weights / weights.mean())
