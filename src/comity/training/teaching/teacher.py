"""A teacher at any point of its training, and the one small file from which it resumes."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from llvmlite.binding import get_host_cpu_features
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from comity.atomic import replacing
from comity.errors import InputError
from comity.text.arrays import Floats, Int32s
from comity.training.data.examples import prior_logits
from comity.training.data.sources import Sources
from comity.training.fitting.loop import workers
from comity.training.networks.pretrained import load_pretrained
from comity.training.settings import Taught
from comity.training.teaching.adapters import has_int8
from comity.training.teaching.network import TeacherNetwork, micro_batches
from comity.training.teaching.objective import TeacherObjective
from comity.training.teaching.rows import Rows

_FORMAT = "2"
_CALIBRATION_TEXTS, _CALIBRATION_TOKENS = 96, 48
_LABELLING_TOKENS = {"cpu": 512, "cuda": 32_768, "mps": 4096}  # In a batch.


@dataclass
class Progress:
    """How far a round has come."""

    block: int = 0
    step: int = 0  # Within the block.
    seconds: float = 0.0
    blocks: list[dict[str, float]] = field(default_factory=list)  # The learning curve.


def read_progress(path: Path) -> Progress:
    if not path.exists():
        return Progress()
    with _opened(path) as file:
        return Progress(**json.loads(file.metadata()["progress"]))


class Teacher(nn.Module):
    def __init__(self, settings: Taught, sources: Sources, device: torch.device, start: Path | Rows) -> None:
        """Start from a file that `save` wrote, or else afresh, calibrated on the first round's rows."""
        super().__init__()
        self.settings, self.device = settings, device
        sizes = len(sources.labels), 1 + len(sources.heads)
        self.network = TeacherNetwork(settings, load_pretrained(settings.teacher), *sizes)
        self.objective = TeacherObjective(sources)
        self.to(device)
        if isinstance(start, Path):
            self._restore(start)
        else:
            self._begin(start)
        self._halved = device.type == "cuda" or (has_int8(device) and _has_bfloat16())
        if has_int8(device):
            for layer in self.network.layers:
                layer.to_int8(torch.bfloat16 if self._halved else torch.float32)
        if has_int8(device) and settings.teacher_compiled and shutil.which("g++"):
            self._compile()

    def forward(self, texts: Sequence[Int32s]) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self._halved):
            return self.network.forward(texts)

    def logits(self, texts: Sequence[str]) -> Floats:
        """Return (heads, texts, labels) logits, as `TeacherNetwork` gives them."""
        ids = self.network.tokenise(texts)
        groups = micro_batches(ids, _LABELLING_TOKENS[self.device.type])
        predict = torch.no_grad()(lambda group: self([ids[row] for row in group]).cpu().numpy())
        heads, _, labels = self.network.heads.shape
        logits = np.empty((heads, len(ids), labels), np.float32)
        with workers(self.device.type == "cpu") as each:
            for group, answers in zip(groups, each(predict, groups), strict=True):
                logits[:, group] = answers
        return logits

    def save(self, path: Path, progress: Progress) -> None:
        """Write all but the pretrained weights, in float16. The optimiser's state would triple the size."""
        tensors = {name: value.to("cpu", torch.float16) for name, value in self._own().items()}
        notes = {"format": _FORMAT, "progress": json.dumps(asdict(progress))}
        with replacing(path) as file:
            file.write(safetensors.torch.save(tensors, notes))

    def _compile(self) -> None:
        """Run each kind of pass once, since the compiler is not safe to start from several threads."""
        for layer in self.network.layers:
            layer.fuse()
        sample = self.network.tokenise(["a word " * 20] * 7)
        with workers(side_by_side=True):
            self(sample).sum().backward()
            with torch.no_grad():
                self(sample)
        self.zero_grad()

    def _own(self) -> dict[str, Tensor]:
        frozen = {name for name, value in self.named_parameters() if not value.requires_grad}
        return {name: value for name, value in self.state_dict().items() if name not in frozen}

    def _begin(self, rows: Rows) -> None:
        sample = self.network.tokenise(rows.texts[:_CALIBRATION_TEXTS])
        self.network.calibrate([np.append(ids[:-1][:_CALIBRATION_TOKENS], ids[-1]) for ids in sample])
        self.network.bias.data[0] = torch.from_numpy(prior_logits(rows.targets))
        for value in self._own().values():  # Rounded as the file will hold them.
            value.copy_(value.half())

    def _restore(self, path: Path) -> None:
        with _opened(path) as file:
            for name, value in self._own().items():
                stored = file.get_tensor(name)
                value[: len(stored)].copy_(stored[: len(value)])  # Later sources may bring lines and heads.


def _has_bfloat16() -> bool:
    return bool(get_host_cpu_features().get("avx512bf16"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "pt") as file:
            if file.metadata()["format"] != _FORMAT:
                raise ValueError("another version of Comity wrote it")
            yield file
    except (SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
        raise InputError(
            f"Cannot read the teacher in {path} ({error}). Move it away to start again."
        ) from error
