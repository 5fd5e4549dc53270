"""Carrying out a plan: training each scorer, and joining them into a model."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console

from comity.errors import InputError
from comity.model import storage
from comity.model.cascade import Band, Link
from comity.model.labels import labels_of
from comity.model.model import DEFAULT_MODE, Model
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.training.assembly.calibration import choose_thresholds
from comity.training.assembly.members import Member, as_stages, blended, calibrated, combined
from comity.training.assembly.routing import (
    Point,
    fit_routers,
    other_bands,
    other_budgets,
    priced,
    route,
    sweep,
)
from comity.training.data.entities import check_recogniser, swap_entities
from comity.training.data.examples import Examples
from comity.training.data.lexicon import build_lexicon
from comity.training.data.vectors import Vectors, load_vectors
from comity.training.fitting.loop import best_epoch, fit
from comity.training.networks.learner import Learner
from comity.training.networks.linear import LinearLearner
from comity.training.networks.network import NetworkLearner
from comity.training.networks.pretrained import Encoder, load_encoder
from comity.training.networks.screen import ScreenLearner
from comity.training.networks.transformer import JudgeLearner
from comity.training.plan import Plan
from comity.training.settings import (
    Cascade,
    Embedded,
    Ensemble,
    Fitting,
    Judge,
    Linear,
    Neural,
    Screen,
    Single,
)


@dataclass(frozen=True)
class Trained:
    model: Model
    scores: Floats  # On the held-out comments.
    sweep: list[Point]


@dataclass
class Trainer:
    """`train` and `held` are shared by all members, so that none is calibrated on rows that another saw."""

    train: Examples
    held: Examples
    seed: int
    device: torch.device
    console: Console
    _vectors: dict[str, Vectors] = field(default_factory=dict)
    _encoders: dict[str, Encoder] = field(default_factory=dict)
    _loaded: dict[str, Model] = field(default_factory=dict)
    _records: list[dict[str, Any]] = field(default_factory=list)

    def prepare(self, plan: Plan) -> None:
        """Open all that the plan names, so that what is missing is reported before any training."""
        for each in plan.walk():
            settings = each.settings
            if isinstance(settings, Fitting) and settings.augment:
                self._augmented_labels(settings)
                check_recogniser(settings.recogniser, settings.entities)
            if isinstance(settings, Embedded | Judge) and settings.vectors not in ("", *self._vectors):
                self._vectors[settings.vectors] = load_vectors(settings.vectors)
            if isinstance(settings, Judge):
                self._encoders[settings.pretrained] = load_encoder(settings.pretrained)
            for member in each.members:
                if isinstance(member, str):
                    self._loaded[member] = self._read(member)

    def run(self, plan: Plan, work: Path) -> Trained:
        """Train what is left to train. Checkpoints are kept in `work`."""
        settings = plan.settings
        if isinstance(settings, Cascade):
            stages = _named_apart([self._member(member, work) for member in plan.members])
            stages = blended(stages, self.held) if settings.blend else stages
            links, others = self._links(stages, settings)
        else:
            stages, links, others = [self._member(plan, work)], [], {}
        scores, _ = route(stages, links, self.held.batch)
        thresholds = choose_thresholds(scores, self.held)
        record = {
            "recipe": plan.name,
            "task": settings.task,
            "rows": len(self.train),
            "held_out_rows": len(self.held),
            "held_out_digest": self.held.digest(),
            "scorers": self._records,
        }
        model = Model(
            labels_of(thresholds),
            [part for stage in stages for part in stage.parts],
            as_stages(stages),
            {DEFAULT_MODE: links},
            record,
        )
        return Trained(model, scores, sweep(stages, others, self.held, thresholds))

    def _links(self, stages: list[Member], settings: Cascade) -> tuple[list[Link], dict[str, list[Link]]]:
        """Return the cascade's links, and others to compare them with."""
        if not settings.budgets:
            band = Band(settings.low, settings.high)
            return [band] * (len(stages) - 1), other_bands(band, len(stages) - 1)
        thresholds = choose_thresholds(stages[-1].scores(), self.held)
        routers = fit_routers(stages, self.held.batch, thresholds, self.seed)
        pricing = (stages, routers, self.held.batch, settings.budgets)
        return priced(*pricing), other_budgets(*pricing)

    def _member(self, plan: Plan | str, work: Path) -> Member:
        if isinstance(plan, str):
            return self._from_folder(plan)
        settings = plan.settings
        if isinstance(settings, Ensemble | Cascade):  # As a member, a cascade always runs to its end.
            members = [self._member(member, work) for member in plan.members]
            if isinstance(settings, Cascade) and not settings.blend:
                return members[-1]
            return combined(
                plan.name, members, self.held, isinstance(settings, Ensemble) and settings.stacked
            )
        labels = len(self.held.labels)
        part = self._fit(plan.name, settings, work / f"{len(self._records) + 1}.safetensors")
        return calibrated(
            Member.of(plan.name, [part], np.eye(labels), np.zeros(labels), self.held), self.held
        )

    def _fit(self, name: str, settings: Single, checkpoint: Path) -> Part:
        seed = self.seed + sum(record["recipe"] == name for record in self._records)  # A repeat must differ.
        train = self._augmented(settings, seed).cut(settings.length)
        self.console.print(f"Training {name} on {len(train):,} comments ({self.device})")
        torch.manual_seed(seed)
        learner = self._learner(settings, train)
        held = self.held.cut(settings.length)
        position = fit(
            learner,
            settings,
            train,
            held,
            seed=seed,
            device=self.device,
            checkpoint=checkpoint,
            console=self.console,
        )
        with torch.no_grad():
            part = learner.export()
        vectors = self._vectors.get(getattr(settings, "vectors", ""))
        self._records.append(
            {
                "recipe": name,
                "settings": asdict(settings) | ({"vectors": vectors.name} if vectors else {}),
                "seed": seed,
                "rows": len(train),
                "device": self.device.type,
                "seconds": round(position.seconds),
                "best_epoch": best_epoch(position.epochs) + 1,
                "epochs": position.epochs,
            }
        )
        return (
            replace(part, settings=part.settings | {"softmax": True}) if settings.task == "classes" else part
        )

    def _learner(self, settings: Single, train: Examples) -> Learner:
        """Each output starts at its label's log-odds, which saves the first steps for the text."""
        positive, known = np.nansum(train.targets, axis=0), np.sum(~np.isnan(train.targets), axis=0)
        prior = torch.tensor(np.log((positive + 1) / (known - positive + 1)), dtype=torch.float32)
        if settings.loss == "hinge":
            prior = prior.clamp(-1, 1)
        if isinstance(settings, Linear):
            return LinearLearner(settings, train, prior)
        if isinstance(settings, Neural) and settings.reads != "words":
            return NetworkLearner(settings, None, prior)
        lexicon = build_lexicon(train, self._vectors.get(settings.vectors), settings.vocabulary)
        if isinstance(settings, Judge):
            return JudgeLearner(settings, self._encoders[settings.pretrained], lexicon, train, prior)
        if lexicon.pretrained is not None and not lexicon.pretrained[: lexicon.seen].any():
            raise InputError(
                f"{settings.vectors} has a vector for no word of these comments. Use other vectors."
            )
        if isinstance(settings, Screen):
            return ScreenLearner(settings, lexicon, prior)
        return NetworkLearner(settings, lexicon, prior)

    def _augmented(self, settings: Fitting, seed: int) -> Examples:
        if not settings.augment:
            return self.train
        rows = np.flatnonzero((self.train.targets[:, self._augmented_labels(settings)] >= 0.5).any(axis=1))
        copies = swap_entities(
            [self.train.text(row) for row in rows.tolist()],
            kinds=settings.entities,
            recogniser=settings.recogniser,
            copies=settings.copies,
            seed=seed,
        )
        self.console.print(f"Made {len(copies):,} copies of {len(rows):,} comments, with entities swapped")
        return self.train.extended([text for _, text in copies], rows[[source for source, _ in copies]])

    def _augmented_labels(self, settings: Fitting) -> list[int]:
        labels = [label.lower() for label in self.train.labels]
        for name in settings.augment:
            if name.lower() not in labels:
                raise InputError(
                    f"There is no label {name!r} to augment. "
                    f"Add --set augment=LABEL, with one or more of: {', '.join(self.train.labels)}."
                )
        return [labels.index(name.lower()) for name in settings.augment]

    def _read(self, name: str) -> Model:
        folder, mode = storage.locate(name)
        model = storage.read(folder)
        if tuple(model.thresholds) != self.held.labels:
            raise InputError(
                f"The member {name} scores {','.join(model.thresholds)}, but this run has the labels "
                f"{','.join(self.held.labels)}. Use the same --labels and task as when it was trained."
            )
        if model.training.get("held_out_digest") != self.held.digest():
            self.console.print(
                f"Note: {name} held out other rows. If it trained on ours, the figures below flatter it. "
                "The same file and --seed, or the same --dev file, avoid that."
            )
        stages = model.stages[: len(model.modes[mode]) + 1]
        return replace(model, stages=stages, parts=model.parts[: sum(stage.scorers for stage in stages)])

    def _from_folder(self, name: str) -> Member:
        """Take the model's last stage, and calibrate it again on this run's held-out rows."""
        model = self._loaded[name]
        self._records += model.training.get("scorers", [])[: len(model.parts)]
        last = model.stages[-1]
        return calibrated(Member.of(last.name, model.parts, last.weights, last.bias, self.held), self.held)


def _named_apart(stages: list[Member]) -> list[Member]:
    uses = Counter(stage.name for stage in stages)
    return [
        replace(stage, name=f"{stage.name}.{number}") if uses[stage.name] > 1 else stage
        for number, stage in enumerate(stages, start=1)
    ]
