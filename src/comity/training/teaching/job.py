"""The teacher's part of a run: it is fine-tuned, checked, and then labels what the students train on."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from rich.console import Console
from scipy.special import expit

from comity.errors import InputError
from comity.evaluation.metrics import mean_auc
from comity.tables.labelled import Labelled
from comity.text.arrays import Floats
from comity.training.data.drawing import SourceRows
from comity.training.data.mixing import Mix
from comity.training.data.sources import Source
from comity.training.fitting.distilling import mixed
from comity.training.fitting.steps import Steps
from comity.training.settings import Taught
from comity.training.teaching import fragments
from comity.training.teaching.correcting import corrected
from comity.training.teaching.fine_tuning import blocks_of, fine_tune
from comity.training.teaching.labelling import Labeller
from comity.training.teaching.rows import Rows, rounds_of
from comity.training.teaching.teacher import Teacher, read_progress

_CHARACTERS_PER_TOKEN = 4  # Of English. A text is cut to about what the teacher reads of it.
_CLEAN_ODDS = 0.05  # The odds that a plainly clean comment is taken apart, against 1 for a toxic one.


@dataclass
class Teaching:
    """Every step resumes from its files in `steps`, and a finished one loads no network."""

    settings: Taught
    mix: Mix
    steps: Steps
    device: torch.device
    console: Console

    @cached_property
    def rounds(self) -> list[Rows]:
        return rounds_of(self.mix)

    @cached_property
    def files(self) -> list[Path]:
        """Each round's file. Settings that only set the pace are not in its name, and may change."""
        settings = self.settings
        shape = Path(settings.teacher).name, settings.teacher_frozen, settings.teacher_rank, self.mix.seed
        so_far = accumulate([rows.digest()] for rows in self.rounds)
        return [self.steps.file("teacher", *shape, *digests) for digests in so_far]

    @cached_property
    def teacher(self) -> Teacher:
        """The teacher as far as it has been trained."""
        torch.manual_seed(self.mix.seed)
        latest = next((file for file in reversed(self.files) if file.exists()), None)
        return Teacher(self.settings, self.mix.sources, self.device, latest or self.rounds[0])

    def run(self) -> list[SourceRows]:
        """Return the rows for the students, with the teacher's probabilities as their labels."""
        for number, (rows, file) in enumerate(zip(self.rounds, self.files, strict=True)):
            blocks = blocks_of(rows, sum(map(len, self.rounds[:number])))
            if read_progress(file).block < len(blocks):
                fine_tune(self.teacher, rows, blocks, file, self.mix.seed, self.console, later=number > 0)
                vars(self).pop("teacher")  # What follows starts from the file, as a resumed run would.
        weights = hashlib.sha256(self.files[-1].read_bytes()).hexdigest()[:16]
        labeller = Labeller(self.steps.folder / f"logits-{weights}", self._label, self.console)
        self._check(labeller)
        return self._labelled(labeller)

    def blended(self, logits: Floats, source: Source) -> Floats:
        """Add to the shared logits those of the source's own head, or else a share of every head's."""
        heads = self.mix.sources.heads
        shares = [1, *(head == source.head if source.head else self.settings.head_share for head in heads)]
        weights = np.array(shares, np.float32)[:, None] * self._taught
        return np.asarray(np.einsum("hl,htl->tl", weights[: len(logits)], logits))

    @cached_property
    def _taught(self) -> NDArray[np.bool_]:
        """The labels that each head's sources know. Of a rare label that they lack, it saw only zeros."""
        heads = ["", *self.mix.sources.heads]
        known = np.zeros((len(heads), len(self.mix.sources.labels)), np.bool_)
        known[0] = True
        for each in self.mix.sets:
            known[heads.index(each.source.head)] |= ~np.isnan(each.data.targets).all(axis=0)
        return known

    def _label(self, texts: Sequence[str]) -> Floats:
        return self.teacher.logits(texts)

    def _check(self, labeller: Labeller) -> None:
        """Stop before any labelling if the teacher is not good enough to learn from."""
        missed = []
        for floor in self.mix.sources.teacher_floors:
            aucs = []
            for each in self.mix.dev:
                if each.source.name in floor.sources and each.data.texts:
                    logits = labeller.logits(f"{each.source.name}.dev", each.data.texts)
                    aucs.append(mean_auc(each.data.targets, self.blended(logits, each.source)))
            found = float(np.mean(aucs or np.nan))
            shown = np.floor(found * 10_000) / 10_000  # Rounded up, a miss could look like the floor itself.
            said = f"{shown:.4f} on {', '.join(floor.sources)}, where the floor is {floor.auc}"
            self.console.print(f"The teacher's mean AUC is {said}")
            missed += [] if found >= floor.auc else [said]
        if missed:
            raise InputError(
                f"The teacher's mean AUC is {'; '.join(missed)}. Find out why before you distil it. "
                "Adding a round to the list continues its training."
            )

    def _labelled(self, labeller: Labeller) -> list[SourceRows]:
        """Label real comments first, since their scores decide which are taken apart."""
        chosen = [
            each.taken(each.to_distil()) for each in self.mix.sets if each.source.distil
        ] or self.mix.sets
        real = [self._comments(labeller, part) for part in chosen if part.data.texts]
        texts = [text for part in real for text in part.data.texts]
        tops = [top for part in real for top in part.tops.tolist()]
        words = fragments.commonest_words(texts, tops, self.settings.single_words)
        made = [*map(self._parts, real), (Source(path="", name="words"), words)]
        return real + [self._made(labeller, source, ceilings) for source, ceilings in made if ceilings]

    def _parts(self, part: SourceRows) -> tuple[Source, dict[str, float]]:
        """Parts of comments, each with the highest score of its comment."""
        chance, tops = random.Random(f"{self.mix.seed} {part.source.name}"), part.tops
        odds = (_CLEAN_ODDS + tops).tolist()
        rows = fragments.variants(part.data.texts, odds, self.settings.fragments, self.mix.groups, chance)
        source = Source(path="", name=f"{part.source.name}.parts", language=part.source.language)
        return source, {text: tops[row] for text, row in rows.items()}

    def _made(self, labeller: Labeller, source: Source, ceilings: dict[str, float]) -> SourceRows:
        """The teacher trained on whole comments, and suspects what is odd, such as a group's name alone."""
        texts = list(ceilings)
        answers = self._probabilities(self.blended(labeller.logits(source.name, texts), source))
        targets = np.minimum(answers, np.array(list(ceilings.values()), np.float32)[:, None])
        return SourceRows(
            source, Labelled(texts, tuple(self.mix.sources.labels), targets, None), self.mix.seed
        )

    def _comments(self, labeller: Labeller, part: SourceRows) -> SourceRows:
        """A source's own labels are mixed in only if it has no line, and so draws the teacher's."""
        longest, known = _CHARACTERS_PER_TOKEN * self.settings.teacher_window, part.data.targets
        texts = [fragments.start_of(text, longest) for text in part.data.texts]
        logits = self.blended(labeller.logits(part.source.name, texts), part.source)
        if part.line:
            targets = self._probabilities(corrected(logits, known))
        else:
            targets = mixed(known, self._probabilities(logits), self.settings.distil)
        return replace(part, data=replace(part.data, texts=texts, targets=targets), line=0)

    def _probabilities(self, logits: Floats) -> Floats:
        answers: Floats = expit(logits)
        if self.settings.task == "classes":  # They exclude one another.
            answers /= np.maximum(answers.sum(axis=1, keepdims=True), 1)
        return answers
