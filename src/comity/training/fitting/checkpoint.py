"""A run's state in one safetensors file, which a kill at any moment leaves whole."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from comity.atomic import replacing
from comity.errors import InputError

_FORMAT = "2"


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    epoch_loss: float = 0.0  # The sum over the steps of this epoch so far.
    epochs: list[dict[str, float]] = field(default_factory=list)  # The learning curves.


@dataclass
class Run:
    learner: nn.Module
    optimisers: list[torch.optim.Optimizer]
    position: Position = field(default_factory=Position)
    best: dict[str, Tensor] = field(default_factory=dict)  # The weights of the best epoch.

    def save(self, path: Path) -> None:
        tensors = {"random/state": torch.get_rng_state()}
        tensors |= {f"weights/{name}": value for name, value in self.learner.state_dict().items()}
        tensors |= {f"best/{name}": value for name, value in self.best.items()}
        for number, optimiser in enumerate(self.optimisers):
            for parameter, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{parameter}/{k}": torch.as_tensor(v) for k, v in state.items()}
        # Copies, because cuDNN keeps a recurrent layer's weights in one block, which safetensors refuses.
        tensors = {name: value.to("cpu", copy=value.is_cuda).contiguous() for name, value in tensors.items()}
        notes = {"format": _FORMAT, "position": json.dumps(asdict(self.position))}
        with replacing(path) as file:
            file.write(safetensors.torch.save(tensors, notes))

    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata()
            if notes["format"] != _FORMAT:
                raise ValueError("another version of Comity wrote it")
            groups = _grouped(safetensors.torch.load(path.read_bytes()))
            self.position = Position(**json.loads(notes["position"]))
            self.learner.load_state_dict(groups["weights"])
        except (SafetensorError, ValueError, TypeError, KeyError, RuntimeError) as error:
            raise InputError(f"Cannot resume from {path} ({error}). Start again with --force.") from error
        self.best = groups.get("best", groups["weights"] if self.position.epochs else {})
        torch.set_rng_state(groups["random"]["state"])
        for number, optimiser in enumerate(self.optimisers):
            state = {int(key): value for key, value in _grouped(groups.get(str(number), {})).items()}
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
            if isinstance(optimiser, torch.optim.SparseAdam):  # It counts steps in a plain number.
                for entry in optimiser.state.values():
                    entry["step"] = int(entry["step"])


def shrink(path: Path, out: Path) -> None:
    """Copy a checkpoint at about a sixth of its size: weights in float16, and no optimiser's state."""
    with safe_open(path, "pt") as file:
        notes, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    groups = _grouped(tensors)
    has_best = not all(
        torch.equal(each, groups["weights"][name]) for name, each in groups.get("best", {}).items()
    )
    kept = {
        name: value.half() if value.is_floating_point() else value
        for name, value in tensors.items()
        if name.startswith(("random/", "weights/")) or (has_best and name.startswith("best/"))
    }
    with replacing(out) as output:
        output.write(safetensors.torch.save(kept, notes))


def _grouped(tensors: dict[str, Tensor]) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    for name, value in tensors.items():
        group, _, rest = name.partition("/")
        groups.setdefault(group, {})[rest] = value
    return groups
