"""The model folder: `model.json`, and for each part or router a safetensors file and any ONNX graph."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from comity.cascade import Band, Cascade, Link, Route, Stage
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
    modes: dict[str, list[Link]]  # The links between the stages that each mode uses.
    training: dict[str, Any] = field(default_factory=dict)  # The recipe and the data, for the record.

    def cascade(self, mode: str = DEFAULT_MODE) -> Cascade:
        links = self.modes[mode]
        stages = self.stages[: len(links) + 1]
        parts = self.parts[: sum(stage.scorers for stage in stages)]
        try:
            return Cascade(stages, [build_scorer(part, len(self.thresholds)) for part in parts], links)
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
    routers: dict[int, tuple[int, Part]] = {}  # Modes share their routers, at different prices.

    def entry(link: Link) -> dict[str, Any]:
        if isinstance(link, Band):
            return link._asdict()
        number, _ = routers.setdefault(id(link.router), (len(routers) + 1, link.router))
        return {"router": number, "price": link.price}

    modes = {mode: [entry(link) for link in links] for mode, links in model.modes.items()}
    stages = [
        {"name": s.name, "scorers": s.scorers, "weights": s.weights.tolist(), "bias": s.bias.tolist()}
        for s in model.stages
    ]
    manifest = {
        "format": FORMAT,
        "labels": list(model.thresholds),
        "thresholds": model.thresholds,
        "modes": modes,
        "parts": [_write_part(folder / f"part-{n}", part) for n, part in enumerate(model.parts, start=1)],
        "routers": [_write_part(folder / f"router-{n}", part) for n, part in routers.values()],
        "stages": stages,
        "training": model.training,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def _write_part(stem: Path, part: Part) -> dict[str, Any]:
    arrays = {name: np.ascontiguousarray(array) for name, array in part.arrays.items()}
    checksums = {}
    for suffix, content in (("safetensors", safetensors.numpy.save(arrays)), ("onnx", part.graph)):
        if content:
            stem.with_suffix(f".{suffix}").write_bytes(content)
            checksums[suffix] = hashlib.sha256(content).hexdigest()
    return {"kind": part.kind, "settings": part.settings, "sha256": checksums}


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
    routers = dict(enumerate(_read_parts(folder, "router", manifest.get("routers", [])), start=1))

    def link(entry: dict[str, Any]) -> Link:
        if "router" in entry:
            return Route(routers[entry["router"]], float(entry["price"]))
        return Band(float(entry["low"]), float(entry["high"]))

    model = Model(
        thresholds={label: float(manifest["thresholds"][label]) for label in manifest["labels"]},
        parts=_read_parts(folder, "part", manifest["parts"]),
        stages=[
            Stage(
                str(s["name"]), int(s["scorers"]), np.array(s["weights"], float), np.array(s["bias"], float)
            )
            for s in manifest["stages"]
        ],
        modes={mode: [link(entry) for entry in links] for mode, links in manifest["modes"].items()},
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
        len(links) >= len(model.stages) for links in model.modes.values()
    ):
        raise ValueError("its modes do not match its stages")


def _read_parts(folder: Path, prefix: str, entries: list[dict[str, Any]]) -> list[Part]:
    return [_read_part(folder / f"{prefix}-{n}", entry) for n, entry in enumerate(entries, start=1)]


def _read_part(stem: Path, entry: dict[str, Any]) -> Part:
    def verified(suffix: str) -> bytes:
        path = stem.with_suffix(f".{suffix}")
        content = path.read_bytes()
        if hashlib.sha256(content).hexdigest() != entry["sha256"][suffix]:
            raise ValueError(f"{path.name} does not match its checksum")
        return content

    graph = verified("onnx") if "onnx" in entry["sha256"] else b""
    return Part(
        str(entry["kind"]), dict(entry["settings"]), safetensors.numpy.load(verified("safetensors")), graph
    )
