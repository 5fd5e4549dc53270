"""The model folder: `model.json`, and a safetensors file (with an ONNX graph, for a network) for each part."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from comity.cascade import Band, Cascade, Stage
from comity.errors import ModelError
from comity.stages.building import build_scorer
from comity.stages.scorer import Part

FORMAT = 1
MANIFEST = "model.json"
BUNDLED = Path(__file__).with_name("model")
MODES = ("fast", "balanced", "accurate")
DEFAULT_MODE = "balanced"


@dataclass(frozen=True)
class Model:
    """Everything that a model folder holds."""

    thresholds: dict[str, float]  # By label, in the order of the scores.
    parts: list[Part]  # The scorers of all stages, in order.
    stages: list[Stage]
    modes: dict[str, list[Band]]  # The bands between the stages that each mode uses.
    training: dict[str, Any] = field(default_factory=dict)  # The recipe and the data, for the record.

    def cascade(self, mode: str = DEFAULT_MODE) -> Cascade:
        bands = self.modes[mode]
        stages = self.stages[: len(bands) + 1]
        parts = self.parts[: sum(stage.scorers for stage in stages)]
        try:
            return Cascade(stages, [build_scorer(part, len(self.thresholds)) for part in parts], bands)
        except ModelError as error:
            raise ModelError(f"The model folder is damaged: {error}.") from error


def locate(model: str | os.PathLike[str]) -> tuple[Path, str]:
    """Return the folder and the mode that a user's choice of model names."""
    if isinstance(model, str) and model in MODES:
        return BUNDLED, model
    if not isinstance(model, str | os.PathLike) or not Path(model).is_dir():
        raise ModelError(f"There is no model {str(model)!r}. Choose {', '.join(MODES)} or a model folder.")
    return Path(model), DEFAULT_MODE


def write(model: Model, folder: Path) -> None:
    """Write a model into an existing folder. The manifest comes last, so a cut-off write is no model."""
    parts = []
    for number, part in enumerate(model.parts, start=1):
        arrays = {name: np.ascontiguousarray(array) for name, array in part.arrays.items()}
        checksums = {}
        for suffix, content in (("safetensors", safetensors.numpy.save(arrays)), ("onnx", part.graph)):
            if content:
                _part_file(folder, number, suffix).write_bytes(content)
                checksums[suffix] = hashlib.sha256(content).hexdigest()
        parts.append({"kind": part.kind, "settings": part.settings, "sha256": checksums})
    stages = [
        {"name": s.name, "scorers": s.scorers, "weights": s.weights.tolist(), "bias": s.bias.tolist()}
        for s in model.stages
    ]
    manifest = {
        "format": FORMAT,
        "labels": list(model.thresholds),
        "thresholds": model.thresholds,
        "modes": model.modes,
        "parts": parts,
        "stages": stages,
        "training": model.training,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read(folder: Path) -> Model:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} is not a model folder, or is damaged: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] <= FORMAT:
            return _parse(manifest, folder)
    except (
        OSError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        SafetensorError,
    ) as error:
        cause = f"{MANIFEST} lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(
            f"The model folder {folder} is damaged ({cause}). Copy or train it again."
        ) from error
    raise ModelError(
        f"The model folder {folder} has format {manifest['format']}, which is newer than this version of "
        f"Comity reads ({FORMAT}). Upgrade Comity."
    )


def _parse(manifest: dict[str, Any], folder: Path) -> Model:
    model = Model(
        thresholds={label: float(manifest["thresholds"][label]) for label in manifest["labels"]},
        parts=[_read_part(folder, number, entry) for number, entry in enumerate(manifest["parts"], start=1)],
        stages=[
            Stage(
                str(s["name"]), int(s["scorers"]), np.array(s["weights"], float), np.array(s["bias"], float)
            )
            for s in manifest["stages"]
        ],
        modes={
            mode: [Band(float(low), float(high)) for low, high in bands]
            for mode, bands in manifest["modes"].items()
        },
        training=dict(manifest["training"]),
    )
    _check(model)
    return model


def _check(model: Model) -> None:
    labels, scorers = len(model.thresholds), 0
    if not labels or not all(0 < threshold <= 1 for threshold in model.thresholds.values()):
        raise ValueError("its thresholds are not above 0 and at most 1")
    for stage in model.stages:
        scorers += stage.scorers
        fits = stage.weights.shape == (labels, labels * scorers) and stage.bias.shape == (labels,)
        if stage.scorers < 1 or not fits or not np.isfinite(stage.weights.sum() + stage.bias.sum()):
            raise ValueError(f"the calibration of stage {stage.name!r} does not fit its labels")
    if scorers != len(model.parts):
        raise ValueError("its stages do not match its parts")
    if DEFAULT_MODE not in model.modes or any(
        len(bands) >= len(model.stages) for bands in model.modes.values()
    ):
        raise ValueError("its modes do not match its stages")


def _read_part(folder: Path, number: int, entry: dict[str, Any]) -> Part:
    def verified(suffix: str) -> bytes:
        path = _part_file(folder, number, suffix)
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != entry["sha256"][suffix]:
            raise ValueError(f"{path.name} does not match its checksum")
        return content

    graph = verified("onnx") if "onnx" in entry["sha256"] else b""
    return Part(
        str(entry["kind"]), dict(entry["settings"]), safetensors.numpy.load(verified("safetensors")), graph
    )


def _part_file(folder: Path, number: int, suffix: str) -> Path:
    return folder / f"part-{number}.{suffix}"
