"""Carrying out a plan: training each member, and joining them into a model."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from comity.errors import InputError
from comity.model import storage
from comity.model.model import Model
from comity.model.reading import NORMALISER, Windows
from comity.training.assembly.held_out import HeldOut
from comity.training.assembly.members import Member, blended, calibrated, combined
from comity.training.assembly.model import Trained, assemble
from comity.training.data.examples import Examples
from comity.training.fitting.distilling import distilled
from comity.training.fitting.scorers import Fitted, Fitter
from comity.training.fitting.steps import Steps
from comity.training.plan import Plan
from comity.training.settings import Cascade, Ensemble, Single, Taught
from comity.training.teaching.job import Teaching

_MOST_ROUTED, _LENGTH_DISCOUNT, _UNDISCOUNTED = 16, 0.25, 8


@dataclass
class Trainer:
    """All members share one corpus, so that none is calibrated on rows that another saw."""

    fitter: Fitter
    plan: Plan
    seed: int
    _loaded: dict[str, Model] = field(default_factory=dict)
    _records: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._corpus, self._console = self.fitter.corpus, self.fitter.console
        for each in self.plan.walk():
            if isinstance(each.settings, Single):
                self.fitter.prepare(each.settings)
            self._loaded |= {member: self._read(member) for member in each.members if isinstance(member, str)}
        self._uses = Counter(
            record["recipe"] for model in self._loaded.values() for record in _records_of(model)
        )
        settings = self.plan.settings
        words = settings.passage_words if isinstance(settings, Cascade) and settings.passages else 0
        limits = _MOST_ROUTED, _LENGTH_DISCOUNT, _UNDISCOUNTED
        self._windows = Windows(words, words // 4, *limits) if words else None
        self._held = HeldOut.of(self._corpus.held, self._windows)

    def run(self, steps: Steps) -> Trained:
        """Train what is left to train."""
        settings = self.plan.settings
        if isinstance(settings, Taught) and self.plan.taught:
            parts = Teaching(settings, self._corpus.mix, steps, self.fitter.device, self._console).run()
            self._corpus = self.fitter.corpus = self._corpus.taught(parts)
        stages = self.stages(steps)
        trained = assemble(stages, self.plan.settings, self._corpus, self._held, steps.logits, self.seed)
        trained.model.training.update(
            recipe=self.plan.name,
            task=self.plan.settings.task,
            rows=len(self._corpus.train),
            held_out_rows=len(self._corpus.held),
            held_out_digest=self._corpus.held.digest(),
            scorers=self._records,
        )
        if isinstance(settings, Taught) and self.plan.taught:
            trained.model.training["teacher"] = Path(settings.teacher).name
        return trained

    def stages(self, steps: Steps) -> list[Member]:
        settings, train = self.plan.settings, self._corpus.train
        if not isinstance(settings, Cascade):
            return [self._member(self.plan, train, steps)]
        *students, last = self.plan.members
        if (
            (settings.distil or self.plan.taught)
            and isinstance(last, Plan)
            and isinstance(last.settings, Single)
        ):
            # The last goes first, so that a run that moves between machines carries one checkpoint.
            strongest = self._fit(last.name, last.settings, train, steps)
            if not self.plan.taught:
                rows = self._corpus.distil
                self._console.print(f"Labelling {len(rows):,} comments with {last.name}")
                asked = train.take(rows).cut(last.settings.length)
                logits = steps.logits(strongest.part, len(train.labels), asked.batch)
                train = distilled(train, rows, logits + strongest.offsets[asked.lines], settings.distil)
            members = [self._member(student, train, steps) for student in students]
            members.append(self._calibrated(last.name, strongest, steps))
        else:
            members = [self._member(member, train, steps) for member in self.plan.members]
        members = _named_apart(members)
        return blended(members, self._held, settings.shares) if settings.blend else members

    def _member(self, plan: Plan | str, train: Examples, steps: Steps) -> Member:
        if isinstance(plan, str):
            return self._from_folder(plan, steps)
        settings = plan.settings
        if isinstance(settings, Ensemble | Cascade):  # As a member, a cascade always runs to its end.
            members = [self._member(member, train, steps) for member in plan.members]
            if isinstance(settings, Cascade) and not settings.blend:
                return members[-1]
            return combined(
                plan.name, members, self._held, isinstance(settings, Ensemble) and settings.stacked
            )
        return self._calibrated(plan.name, self._fit(plan.name, settings, train, steps), steps)

    def _fit(self, name: str, settings: Single, train: Examples, steps: Steps) -> Fitted:
        seed = self.seed + self._uses[name]  # A repeat must differ.
        self._uses[name] += 1
        return self.fitter.fit(name, settings, train.labelled(), self._windows, seed, steps)

    def _calibrated(self, name: str, fitted: Fitted, steps: Steps) -> Member:
        self._records.append(fitted.record)
        labels = len(self._corpus.held.labels)
        member = Member.of(name, [fitted.part], np.eye(labels), np.zeros(labels), self._held, steps.logits)
        return calibrated(member, self._held)

    def _read(self, name: str) -> Model:
        folder, mode = storage.locate(name)
        model, held = storage.read(folder).without_added(), self._corpus.held
        if tuple(model.thresholds) != held.labels:
            raise InputError(
                f"The member {name} scores {','.join(model.thresholds)}, but this run has the labels "
                f"{','.join(held.labels)}. Use the same --labels and task as when it was trained."
            )
        if model.training.get("held_out_digest") != held.digest():
            self._console.print(
                f"Note: {name} held out other rows. If it trained on ours, the figures below flatter it. "
                "The same file and --seed, or the same --dev file, avoid that."
            )
        stages = model.stages[: len(model.modes[mode]) + 1]
        parts = model.parts[: sum(stage.scorers for stage in stages)]
        if model.reading.normaliser != NORMALISER:
            parts = [
                replace(p, settings=p.settings | {"normaliser": model.reading.normaliser}) for p in parts
            ]
        return replace(model, stages=stages, parts=parts)

    def _from_folder(self, name: str, steps: Steps) -> Member:
        """Take the model's last stage, and calibrate it again on this run's held-out rows."""
        model = self._loaded[name]
        self._records += _records_of(model)
        last = model.stages[-1]
        member = Member.of(last.name, model.parts, last.weights, last.bias, self._held, steps.logits)
        return calibrated(member, self._held)


def _records_of(model: Model) -> list[dict[str, Any]]:
    return list(model.training.get("scorers", [])[: len(model.parts)])


def _named_apart(stages: list[Member]) -> list[Member]:
    uses = Counter(stage.name for stage in stages)
    return [
        replace(stage, name=f"{stage.name}.{number}") if uses[stage.name] > 1 else stage
        for number, stage in enumerate(stages, start=1)
    ]
