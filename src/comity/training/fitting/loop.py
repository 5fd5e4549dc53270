"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rich.console import Console
from rich.progress import Progress
from torch import Tensor, nn

from comity.errors import InputError
from comity.evaluation.metrics import mean_auc
from comity.training.data.examples import Examples, epoch_batches, even_shares
from comity.training.fitting.checkpoint import Position, Run
from comity.training.fitting.objective import Objective
from comity.training.networks.learner import floats, on_device
from comity.training.settings import Fitting

CHECKPOINT_SECONDS = 60.0

Mapper = Callable[[Callable[[Any], Any], list[Any]], Iterable[Any]]

_WARM_UP = 0.05
_SMALLEST_BATCH = 16
_MOST_REPEATS = 30
_EPOCHS_PER_DROP = 3


def choose_device(name: str) -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [kind for kind, found in present.items() if found]
    usable += [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if name != "auto" and name not in usable:
        raise InputError(f"PyTorch finds no device {name!r} here. Choose auto, {', '.join(usable)}.")
    return torch.device(usable[0] if name == "auto" else name)


def fit(
    objective: Objective,
    train: Examples,
    held: Examples,
    *,
    seed: int,
    device: torch.device,
    checkpoint: Path,
    console: Console,
) -> Position:
    """Train, from the checkpoint if there is one. The learner ends on the CPU, at its best epoch."""
    settings, parts = objective.settings, objective.settings.micro_batches
    size, epochs = plan_of(settings, len(train))
    if epochs > settings.epochs:
        console.print(
            f"So few comments get {epochs} epochs. With --set least_steps=0 they get {settings.epochs}."
        )
    size = math.ceil(size / parts)
    steps = math.ceil(len(train) / (size * parts))
    run = Run(objective.to(device), _optimisers(objective, settings, device))
    if checkpoint.exists():
        run.restore(checkpoint)
        console.print(f"Resuming at step {run.position.step:,} of {epochs * steps:,}")
    position, scaler = run.position, torch.GradScaler(device.type, enabled=device.type == "cuda")
    sort_by = objective.learner.lengths(train) if len(position.epochs) < epochs else None
    cores = min(parts, torch.get_num_threads()) if device.type == "cpu" else 1
    train_weight, saved_at = float(train.weights.mean()), time.monotonic()

    def save() -> None:
        nonlocal saved_at
        position.seconds += time.monotonic() - saved_at
        run.save(checkpoint)
        saved_at = time.monotonic()

    with (
        workers(parts > 1 and device.type == "cpu") as each,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        bar = progress.add_task("Training", total=epochs * steps, completed=position.step)
        for epoch in range(len(position.epochs), epochs):
            objective.train()
            batches = epoch_batches(
                train, size, sort_by, settings.balanced, np.random.default_rng([seed, epoch])
            )
            for step in range(position.step - epoch * steps, steps):
                _set_rate(run, _rate(settings, position, epochs * steps))
                shares = even_shares(batches[step * parts : (step + 1) * parts], sort_by, cores)
                taken = [[train.take(rows) for rows in share] for share in shares]
                position.epoch_loss += _step(run, objective, taken, train_weight, scaler, each)
                position.step += 1
                progress.advance(bar)
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    save()

            record = {"loss": position.epoch_loss / steps, **_measure(objective, held, each)}
            position.epochs.append(record)
            position.epoch_loss = 0.0
            if best_epoch(position.epochs) == epoch:
                run.best = {
                    name: value.to("cpu", copy=True) for name, value in objective.state_dict().items()
                }
            save()
            left = position.seconds / (epoch + 1) * (epochs - epoch - 1)
            console.print(
                f"Epoch {epoch + 1} of {epochs}: loss {record['loss']:.4f}, held-out loss "
                f"{record['held_out_loss']:.4f}, mean AUC {record['held_out_auc']:.4f}, {left:,.0f} s left"
            )
    objective.cpu().eval().load_state_dict(run.best)
    return position


@contextmanager
def workers(side_by_side: bool) -> Iterator[Mapper]:
    """Yield a `map`. Side by side, each core takes whole items, and never waits for another in one.

    Gradients that fade along a text become denormal numbers, on which a CPU is many times slower, so those
    are flushed to 0.
    """
    threads = torch.get_num_threads()

    def prepare() -> None:
        torch.set_flush_denormal(True)
        torch.set_num_threads(1 if side_by_side else threads)

    prepare()
    try:
        with ThreadPoolExecutor(threads, initializer=prepare) as pool:
            yield pool.map if side_by_side else map
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)


def best_epoch(epochs: list[dict[str, float]]) -> int:
    """The epoch with the highest held-out mean AUC, and among equals the lowest loss."""
    return max(range(len(epochs)), key=lambda i: (epochs[i]["held_out_auc"], -epochs[i]["held_out_loss"]))


def plan_of(settings: Fitting, rows: int) -> tuple[int, int]:
    """Return the batch size and the number of epochs, both adapted to a small file."""
    if not settings.least_steps:
        return settings.batch, settings.epochs
    size = min(settings.batch, max(_SMALLEST_BATCH, rows * settings.epochs // settings.least_steps))
    return size, max(settings.epochs, min(_MOST_REPEATS, settings.least_steps // math.ceil(rows / size)))


def _optimisers(learner: nn.Module, settings: Fitting, device: torch.device) -> list[torch.optim.Optimizer]:
    tables = [module for module in learner.modules() if isinstance(module, nn.Embedding)]
    for table in tables:
        table.sparse &= settings.optimiser == "adam" and device.type != "mps"

    def group(parameters: list[Tensor], factor: float) -> dict[str, object]:
        return {"params": parameters, "peak": settings.learning_rate * factor}

    in_tables = {id(table.weight) for table in tables}
    dense = [
        group([p for p in learner.parameters() if p.requires_grad and id(p) not in in_tables], 1),
        group([table.weight for table in tables if not table.sparse], settings.table_rate),
    ]
    if settings.optimiser == "sgd":
        return [torch.optim.SGD(dense, momentum=0.9, weight_decay=settings.weight_decay)]
    adam = torch.optim.AdamW(dense, weight_decay=settings.weight_decay, fused=True)
    sparse: list[Tensor] = [table.weight for table in tables if table.sparse]
    return [adam, torch.optim.SparseAdam([group(sparse, settings.table_rate)])] if sparse else [adam]


def _rate(settings: Fitting, position: Position, total: int) -> float:
    """The learning rate as a share of its peak."""
    if settings.schedule == "steps":
        return 0.1 ** (len(position.epochs) // _EPOCHS_PER_DROP)
    if settings.schedule == "plateau":
        losses = [epoch["held_out_loss"] for epoch in position.epochs]
        return 0.1 ** sum(loss >= min(losses[:i]) for i, loss in enumerate(losses) if i)
    return min((position.step + 1) / (_WARM_UP * total), 1 - position.step / total)


def _set_rate(run: Run, share: float) -> None:
    for optimiser in run.optimisers:
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * share


def _step(
    run: Run,
    objective: Objective,
    shares: list[list[Examples]],
    mean_weight: float,
    scaler: torch.GradScaler,
    each: Mapper,
) -> float:
    """One update, from each core's share of the micro-batches."""
    parts = [part for share in shares for part in share]
    learner, settings, total = objective.learner, objective.settings, mean_weight * sum(map(len, parts))

    def backward(part: Examples) -> Tensor:
        with torch.autocast("cuda", enabled=scaler.is_enabled()):
            loss = (objective(part) * on_device(learner, part.weights / total)).sum()
        # Half the squared weights, against the loss of all labels together.
        squares = sum(weight.square().sum() for weight in learner.penalised()) if settings.l2 else 0
        scaler.scale(loss + settings.l2 / 2 * squares / len(part.labels) / len(parts)).backward()
        return torch.detach(loss)

    objective.zero_grad()
    with learner.stepping():
        value = float(sum(each(lambda share: sum(map(backward, share)), shares)))
    active = [
        o for o in run.optimisers if any(p.grad is not None for g in o.param_groups for p in g["params"])
    ]
    for optimiser in active:
        scaler.unscale_(optimiser)
    if settings.clip:
        dense = [p for p in learner.parameters() if p.grad is not None and not p.grad.is_sparse]
        nn.utils.clip_grad_norm_(dense, settings.clip)
    for optimiser in active:
        scaler.step(optimiser)
    scaler.update()
    if not math.isfinite(value):
        raise InputError("Training diverged. Start again with a lower learning_rate.")
    return value


def _measure(objective: Objective, held: Examples, each: Mapper) -> dict[str, float]:
    objective.eval()
    sizes = objective.learner.lengths(held)
    groups = np.array_split(np.arange(len(held)) if sizes is None else np.argsort(sizes), len(held) // 48 + 1)
    predict = torch.no_grad()(lambda rows: objective.logits(held.batch.take(rows)).mean(0).float().cpu())
    logits = torch.empty(held.targets.shape)
    with objective.learner.stepping():
        logits[np.concatenate(groups)] = torch.cat(list(each(predict, groups)))
    losses = floats(objective.losses(logits[None], torch.from_numpy(held.targets)))
    if objective.settings.task == "classes":
        logits = nn.functional.pad(logits, (0, 1)).log_softmax(-1)[:, :-1]
    auc = mean_auc(held.targets, floats(logits), held.weights)
    return {
        "held_out_loss": float(np.average(losses, weights=held.weights)),
        "held_out_auc": auc if auc >= 0 else 0.5,
    }
