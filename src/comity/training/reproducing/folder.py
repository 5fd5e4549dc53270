"""The folder of a reproduction: a model folder for each run, and a record of what each was asked for."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from comity.atomic import replacing
from comity.errors import InputError
from comity.evaluation.timing import Latency
from comity.model import storage
from comity.text.arrays import Floats

_RECORD, _LOCK = "reproduction.json", ".lock"
_SCORES, _LATENCY = "test-scores.npy", "latency.json"


@dataclass(frozen=True)
class Run:
    """One recipe to train."""

    recipe: str
    paper: bool
    few_rows: bool
    settings: dict[str, str]

    @property
    def name(self) -> str:
        return self.recipe + "-paper" * self.paper + "-few" * self.few_rows


@dataclass(frozen=True)
class Finished:
    run: Run
    training: dict[str, Any]
    thresholds: dict[str, float]
    scores: Floats
    """On the test set."""
    latency: Latency


class Folder:
    def __init__(self, path: Path, data: Mapping[str, str]) -> None:
        """`data` has a checksum of each input file, so that runs on other data are never mixed in."""
        self.path, self._data, self._runs = path, dict(data), dict[str, Run]()
        if (path / _RECORD).exists():
            try:
                record = json.loads((path / _RECORD).read_bytes())
                earlier, self._runs = record["data"], {n: Run(**run) for n, run in record["runs"].items()}
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{path / _RECORD} is damaged. Choose another --out.") from None
            if earlier != self._data:
                raise InputError(f"{path} holds a reproduction on other data. Choose another --out.")

    def plan(self, runs: list[Run]) -> None:
        for run in runs:
            earlier = self._runs.get(run.name, run)
            if earlier != run and (self.path / run.name).exists():
                given = " ".join(f"--set {key}={value}" for key, value in earlier.settings.items())
                raise InputError(
                    f"{self.path / run.name} was begun with other settings ({given or 'the defaults'}). "
                    "Repeat those, delete that folder, or choose another --out."
                )
        self._runs |= {run.name: run for run in runs}
        record = {"format": 1, "data": self._data, "runs": {n: asdict(run) for n, run in self._runs.items()}}
        self.write(_RECORD, json.dumps(record, indent=1))

    def is_trained(self, run: Run) -> bool:
        return (self.path / run.name / storage.MANIFEST).exists()

    def is_measured(self, run: Run) -> bool:
        return (self.path / run.name / _LATENCY).exists()

    def save_measures(self, run: Run, scores: Floats, latency: Latency) -> None:
        with replacing(self.path / run.name / _SCORES) as file:
            np.save(file, scores)
        self.write(f"{run.name}/{_LATENCY}", json.dumps(asdict(latency)))

    def finished(self) -> Iterator[Finished]:
        """Yield every run that is measured, including those of earlier commands."""
        for run in filter(self.is_measured, self._runs.values()):
            own = self.path / run.name
            model, latency = storage.read(own), Latency(**json.loads((own / _LATENCY).read_bytes()))
            yield Finished(run, model.training, model.thresholds, np.load(own / _SCORES), latency)

    def write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as file:
            file.write(f"{text}\n".encode())


@contextmanager
def opened(path: Path, data: Mapping[str, str]) -> Iterator[Folder]:
    """Yield a new folder or an earlier reproduction's, which no other process may use meanwhile."""
    has_files = path.is_file() or any(not file.name.startswith(".") for file in path.glob("*"))
    if has_files and not (path / _RECORD).exists():
        raise InputError(f"{path} exists already, and holds no reproduction. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / _LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another reproduction is running in {path}. Wait for it to end.") from None
    with lock:
        yield Folder(path, data)
