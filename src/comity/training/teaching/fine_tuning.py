"""Fine-tuning the teacher: a round of rows, a block at a time."""

import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from torch import nn

from comity.errors import InputError
from comity.evaluation.metrics import mean_auc
from comity.text.arrays import Floats, Int32s
from comity.training.data.drawing import Indices
from comity.training.fitting import loop
from comity.training.teaching.network import micro_batches
from comity.training.teaching.rows import Rows
from comity.training.teaching.teacher import Progress, Teacher, read_progress

_BLOCK_ROWS = 2000  # These are sorted by length together.
_LEAST_ROWS, _MOST_PASSES = 4000, 4
_WARM_UP = 0.012  # Shares of the run.
_COOL_DOWN = 0.4
_LATER_PEAK = 0.5  # A later round is short, and could not cool down again from the full rate.
_LONGEST_GRADIENT = 2.0
_SETTLING_STEPS = 8  # Adam's averages are not stored, so the rate climbs again after each start.


def blocks_of(rows: Rows, earlier_rows: int) -> list[Indices]:
    """One pass over few rows would leave the adapters untrained, so those are read several times."""
    passes = min(math.ceil(_LEAST_ROWS / (earlier_rows + len(rows))), _MOST_PASSES)
    return np.array_split(np.arange(len(rows)), math.ceil(len(rows) / _BLOCK_ROWS)) * passes


def fine_tune(
    teacher: Teacher, rows: Rows, blocks: list[Indices], path: Path, seed: int, console: Console, later: bool
) -> None:
    """Train what is left of a round, and save the teacher to `path` every minute."""
    progress = read_progress(path)
    run = _Run(teacher, progress, path, later)
    console.print(f"Training the teacher on {len(rows):,} comments, from block {progress.block + 1}")
    first, started = progress.block, time.monotonic()  # An earlier run may have had another machine.
    with loop.workers(teacher.device.type == "cpu") as each:
        while progress.block < len(blocks):
            block = rows.take(blocks[progress.block])
            record = run.train(block, len(blocks), np.random.default_rng([seed, progress.block]), each)
            progress.block, progress.step = progress.block + 1, 0
            progress.blocks.append({name: round(value, 4) for name, value in record.items()})
            run.save()
            pace = (time.monotonic() - started) / (progress.block - first)
            hours = pace * (len(blocks) - progress.block) / 3600
            repeats = later or sum(map(len, blocks[: progress.block])) > len(rows)
            unseen = "" if repeats else " on rows not yet seen"
            console.print(
                f"Block {progress.block} of {len(blocks)}: loss {record['loss']:.4f}, "
                f"AUC {record['auc']:.4f}{unseen}, {hours:.1f} h left"
            )


def rate(done: float, later: bool) -> float:
    """The learning rate as a share of its peak, when that share of the first or a later round is done."""
    return min(done / _WARM_UP, 1, (1 - done) * (_LATER_PEAK if later else 1 / _COOL_DOWN))


@dataclass
class _Run:
    teacher: Teacher
    progress: Progress
    path: Path
    later: bool
    steps: int = 0
    saved_at: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.parameters = [each for each in self.teacher.parameters() if each.requires_grad and each.numel()]
        self.optimiser = torch.optim.AdamW(self.parameters, betas=(0.9, 0.99), weight_decay=0, fused=True)

    def train(
        self, block: Rows, blocks: int, random: np.random.Generator, each: loop.Mapper
    ) -> dict[str, float]:
        """Return the loss, and the AUC of the first label. Each row was scored before its step."""
        settings, progress = self.teacher.settings, self.progress
        ids = self.teacher.network.tokenise(block.texts)
        groups = micro_batches(ids, settings.teacher_tokens)
        steps = np.array_split(
            random.permutation(len(groups)), math.ceil(len(groups) / settings.teacher_micro_batches)
        )
        logits, total = np.full_like(block.targets, np.nan), 0.0
        progress.step = min(progress.step, len(steps) - 1)

        def backward(group: list[int]) -> float:
            rows = block.take(np.array(group))
            loss, logits[group] = self._backward([ids[row] for row in group], rows, len(steps) / len(block))
            return loss

        for step in steps[progress.step :]:
            self.steps += 1
            share = rate((progress.block + (progress.step + 0.5) / len(steps)) / blocks, self.later)
            share *= min(1, self.steps / _SETTLING_STEPS)
            self.optimiser.param_groups[0]["lr"] = settings.teacher_rate * share
            self.optimiser.zero_grad()
            total += sum(each(backward, [groups[group] for group in step]))
            if not math.isfinite(nn.utils.clip_grad_norm_(self.parameters, _LONGEST_GRADIENT)):
                raise InputError("The teacher's training diverged. Resume it with a lower teacher_rate.")
            self.optimiser.step()
            progress.step += 1
            if time.monotonic() - self.saved_at > loop.CHECKPOINT_SECONDS:
                self.save()
        seen = ~np.isnan(logits[:, 0])
        return {"loss": total / int(seen.sum()), "auc": mean_auc(block.targets[seen, :1], logits[seen, :1])}

    def save(self) -> None:
        self.progress.seconds += time.monotonic() - self.saved_at
        self.teacher.save(self.path, self.progress)
        self.saved_at = time.monotonic()

    def _backward(self, ids: list[Int32s], rows: Rows, factor: float) -> tuple[float, Floats]:
        loss, logits = self.teacher.objective(self.teacher(ids), rows)
        (factor * loss).backward()
        return loss.item(), logits.cpu().numpy()
