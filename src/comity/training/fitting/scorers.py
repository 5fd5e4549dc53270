"""Training one scorer of any kind, from its settings to its exported part."""

import hashlib
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import torch
from rich.console import Console

from comity.errors import InputError
from comity.model.reading import Windows
from comity.scorers.scorer import Part
from comity.text.arrays import Floats
from comity.training.data.burying import last_round
from comity.training.data.corpus import Corpus
from comity.training.data.entities import check_recogniser, swap_entities
from comity.training.data.examples import Examples, concatenated, prior_logits
from comity.training.data.lexicon import Lexicon, build_lexicon
from comity.training.data.mixing import Mix
from comity.training.data.rewording import in_dialect, renaming, reworded
from comity.training.data.vectors import Vectors, load_vectors
from comity.training.fitting.loop import best_epoch, fit, plan_of
from comity.training.fitting.objective import Objective
from comity.training.fitting.steps import Steps
from comity.training.networks.judge import JudgeLearner
from comity.training.networks.learner import Learner
from comity.training.networks.linear import LinearLearner
from comity.training.networks.network import NetworkLearner
from comity.training.networks.pretrained import Pretrained, load_pretrained
from comity.training.networks.screen import ScreenLearner
from comity.training.settings import Embedded, Fitting, Judge, Linear, Neural, Screen, Single

_MOST_CHECKED = 25_000  # The held-out comments that are scored after each epoch of a transformer.
_TOXIC_IN_DIALECT = 0.25


@dataclass(frozen=True)
class Fitted:
    part: Part
    offsets: Floats  # What it learned to add for each line: (1 + lines, labels).
    record: dict[str, Any]


@dataclass
class Fitter:
    corpus: Corpus
    device: torch.device
    console: Console
    _vectors: dict[str, Vectors] = field(default_factory=dict)
    _encoders: dict[str, Pretrained] = field(default_factory=dict)

    def prepare(self, settings: Single) -> None:
        """Open all that the settings name, so that what is missing is reported before any training."""
        if settings.augment:
            self._augmented_labels(settings)
            check_recogniser(settings.recogniser, settings.entities)
        if isinstance(settings, Embedded | Judge):
            if settings.vectors not in ("", *self._vectors):
                self._vectors[settings.vectors] = load_vectors(settings.vectors)
            if settings.pretrained not in ("", *self._encoders):
                self._encoders[settings.pretrained] = load_pretrained(settings.pretrained)
        if isinstance(settings, Judge) and not settings.pretrained:
            raise InputError("A judge needs an encoder to start from. Name one with --set pretrained=NAME.")

    def fit(
        self, name: str, settings: Single, train: Examples, windows: Windows | None, seed: int, steps: Steps
    ) -> Fitted:
        """A transformer trains on the corpus's rounds in place of `train`."""
        held, rounds = self.corpus.held.cut(settings.length), [train]
        if isinstance(settings, Judge):
            held = held.take(np.arange(0, len(held), len(held) // _MOST_CHECKED + 1))
            rounds = self.corpus.rounds
        rounds = [self._augmented(each, settings, seed).cut(settings.length) for each in rounds]
        torch.manual_seed(seed)
        learner = self._learner(settings, rounds[0])
        objective = Objective(learner, settings, len(held.labels), self.corpus.line_groups, windows)
        earlier = {key: value for key, value in asdict(settings).items() if not key.startswith("last_")}
        inputs: list[object] = [
            earlier | {"bfloat16": None},  # It only suits the machine, and may change.
            windows and (windows.words, windows.overlap),  # The other rules apply only in scoring.
            seed,
            self.corpus.line_groups,
            *self._pretrained(settings),
        ]
        # With one epoch there is none to choose, so the held-out comments decide nothing.
        inputs += [held.digest()] if any(plan_of(settings, len(each))[1] > 1 for each in rounds) else []
        epochs: list[dict[str, float]] = []
        seconds, best = 0.0, 0
        last = _last(settings, rounds[-1], self.corpus.mix, seed)
        for own, examples in [*((settings, each) for each in rounds), *last]:
            self.console.print(f"Training {name} on {len(examples):,} comments ({self.device})")
            inputs.append(examples.digest())
            objective.settings = own
            if own is not settings:
                inputs.append(own.learning_rate)
                objective.heads_as_one = True
                learner.begin_last_round()
            checkpoint = steps.file(name, *inputs)
            position = fit(
                objective,
                examples,
                held,
                seed=seed,
                device=self.device,
                checkpoint=checkpoint,
                console=self.console,
            )
            best, seconds = len(epochs) + best_epoch(position.epochs), seconds + position.seconds
            epochs += position.epochs
        with torch.no_grad():
            part = learner.export()
            offsets = objective.line_offsets().numpy()
        vectors = self._vectors.get(getattr(settings, "vectors", ""))
        record = {
            "recipe": name,
            "settings": asdict(settings) | ({"vectors": vectors.name} if vectors else {}),
            "seed": seed,
            "rows": sum(map(len, rounds)),
            "device": self.device.type,
            "seconds": round(seconds),
            "best_epoch": best + 1,
            "epochs": epochs,
        }
        if settings.task == "classes":
            part = replace(part, settings=part.settings | {"softmax": True})
        return Fitted(part, offsets, record)

    def _pretrained(self, settings: Single) -> list[str]:
        """Digests of the pretrained weights, which may change under one name."""
        vectors = self._vectors.get(settings.vectors) if isinstance(settings, Embedded) else None
        encoder = self._encoders.get(getattr(settings, "pretrained", ""))
        tables = [*([vectors.table] if vectors else []), *([encoder.rows] if encoder else [])]
        return [hashlib.sha256(np.ascontiguousarray(table).data).hexdigest() for table in tables]

    def _learner(self, settings: Single, train: Examples) -> Learner:
        """Each output starts at its label's log-odds, which saves the first steps for the text."""
        prior = torch.tensor(prior_logits(train.targets), dtype=torch.float32)
        if settings.loss == "hinge":
            prior = prior.clamp(-1, 1)
        if isinstance(settings, Linear):
            return LinearLearner(settings, train, prior)
        if isinstance(settings, Neural) and settings.reads != "words":
            return NetworkLearner(settings, None, prior)
        vectors = self._vectors.get(settings.vectors)
        if isinstance(settings, Judge):
            vocabulary = build_lexicon(self.corpus.train, vectors, settings.vocabulary).vocabulary
            encoder = self._encoders[settings.pretrained].with_characters(_characters(self.corpus.train))
            return JudgeLearner(settings, encoder, vocabulary, self.corpus.train, prior)
        lexicon = self._lexicon(settings, train, vectors)
        if isinstance(settings, Screen):
            return ScreenLearner(settings, lexicon, prior)
        return NetworkLearner(settings, lexicon, prior)

    def _lexicon(self, settings: Embedded, train: Examples, vectors: Vectors | None) -> Lexicon:
        lexicon = build_lexicon(train, vectors, settings.vocabulary)
        if lexicon.pretrained is not None and not lexicon.pretrained[: lexicon.seen].any():
            raise InputError(
                f"{settings.vectors} has a vector for no word of these comments. Use other vectors."
            )
        if not settings.pretrained:
            return lexicon
        return lexicon.with_vectors(self._encoders[settings.pretrained].word_vectors(lexicon.words()))

    def _augmented(self, train: Examples, settings: Fitting, seed: int) -> Examples:
        if not settings.augment:
            return train
        rows = np.flatnonzero((train.targets[:, self._augmented_labels(settings)] >= 0.5).any(axis=1))
        copies = swap_entities(
            train.originals[rows].tolist(),
            kinds=settings.entities,
            recogniser=settings.recogniser,
            copies=settings.copies,
            seed=seed,
        )
        self.console.print(f"Made {len(copies):,} copies of {len(rows):,} comments, with entities swapped")
        added = train.take(rows[[source for source, _ in copies]]).with_texts([text for _, text in copies])
        return concatenated([train, added])

    def _augmented_labels(self, settings: Fitting) -> list[int]:
        names = self.corpus.train.labels
        labels = [label.lower() for label in names]
        for name in settings.augment:
            if name.lower() not in labels:
                raise InputError(
                    f"There is no label {name!r} to augment. "
                    f"Add --set augment=LABEL, with one or more of: {', '.join(names)}."
                )
        return [labels.index(name.lower()) for name in settings.augment]


def _last(settings: Single, train: Examples, mix: Mix, seed: int) -> list[tuple[Single, Examples]]:
    """The settings and the rows of the last round, if there is one. It leaves the tables as they are."""
    if not settings.last_rows:
        return []
    rate = settings.learning_rate * settings.last_rate
    rows = [last_round(train, settings.last_rows, settings.last_buried, seed)]
    count = len(rows[0])
    if mix.groups:
        added = int(count * settings.last_renamed)
        rows.append(reworded(train, renaming(mix.groups), added, 0.0, seed))
    if mix.dialect:
        added = int(count * settings.last_dialect)
        rows.append(reworded(train, in_dialect(mix.dialect), added, _TOXIC_IN_DIALECT, seed))
    own = replace(settings, epochs=1, least_steps=0, learning_rate=rate, table_rate=0.0)
    return [(own, concatenated(rows).cut(settings.length))]


def _characters(examples: Examples) -> Counter[str]:
    """Count the comments that have each character outside ASCII."""
    texts = (text for _, batch in examples.pieces() for text in batch.texts() if not text.isascii())
    return Counter(character for text in texts for character in dict.fromkeys(text))
