"""The model folder: `model.json`, and for each part or router a safetensors file and any ONNX graph."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from comity.errors import ModelError
from comity.model.cascade import Stage
from comity.model.labels import Label
from comity.model.legacy.migration import migrated
from comity.model.legacy.rules import Passages, WeightedRoute
from comity.model.model import DEFAULT_MODE, Model
from comity.model.parts import read_part, write_part
from comity.model.reading import Reading, Windows
from comity.model.routing import Band, Link, Route
from comity.scorers.scorer import Part

FORMAT = 3
MANIFEST = "model.json"
BUNDLED = Path(__file__).parents[1] / "bundled"
MODES = ("fast", "balanced", "accurate")


def locate(model: str | os.PathLike[str]) -> tuple[Path, str]:
    """Return the folder and the mode that a user's choice of model names."""
    if isinstance(model, str) and model in MODES:
        return BUNDLED, model
    if not isinstance(model, str | os.PathLike) or not Path(model).is_dir():
        raise ModelError(f"There is no model {str(model)!r}. Choose {', '.join(MODES)} or a model folder.")
    return Path(model), DEFAULT_MODE


def write(model: Model, folder: Path) -> None:
    """Write a model into an existing folder. The manifest comes last, so a cut-off write is no model."""
    routers: dict[int, tuple[int, Part]] = {}  # Modes share their routers, at different thresholds.

    def entry(link: Link) -> dict[str, Any]:
        settings = link._asdict()
        if isinstance(router := settings.get("router"), Part):
            settings["router"], _ = routers.setdefault(id(router), (len(routers) + 1, router))
        return settings

    modes = {mode: [entry(link) for link in links] for mode, links in model.modes.items()}
    stages = [
        {"name": s.name, "scorers": s.scorers, "weights": s.weights.tolist(), "bias": s.bias.tolist()}
        for s in model.stages
    ]
    manifest = {
        "format": FORMAT,
        "labels": [asdict(label) for label in model.labels],
        "languages": model.languages,
        "reading": _reading_settings(model.reading),
        "modes": modes,
        "parts": [write_part(folder / f"part-{n}", part) for n, part in enumerate(model.parts, start=1)],
        "added": [write_part(folder / f"label-{n}", part) for n, part in enumerate(model.added, start=1)],
        "routers": [write_part(folder / f"router-{n}", part) for n, part in routers.values()],
        "stages": stages,
        "perspective_scale": model.perspective_scale,
        "training": model.training,
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read(folder: Path) -> Model:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} is not a model folder, or is damaged: it has no {MANIFEST}.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] <= FORMAT:
            return _parse(migrated(manifest, folder), folder)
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
        if "band" in entry:
            limits = float(entry["threshold"]), int(entry["longest"])
            band = Band(*map(float, entry["band"])), int(entry["band_bytes"])
            return WeightedRoute(routers[entry["router"]], *limits, *band)
        if "router" in entry:
            return Route(routers[entry["router"]], float(entry["threshold"]))
        return Band(float(entry["low"]), float(entry["high"]))

    model = Model(
        labels=tuple(map(_label, manifest["labels"])),
        parts=_read_parts(folder, "part", manifest["parts"]),
        added=_read_parts(folder, "label", manifest["added"]),
        stages=[
            Stage(
                str(s["name"]), int(s["scorers"]), np.array(s["weights"], float), np.array(s["bias"], float)
            )
            for s in manifest["stages"]
        ],
        modes={mode: [link(entry) for entry in links] for mode, links in manifest["modes"].items()},
        training=dict(manifest["training"]),
        reading=_reading(**manifest["reading"]),
        languages=tuple(map(str, manifest["languages"])),
        perspective_scale={
            mode: {label: [(float(x), float(y)) for x, y in knots] for label, knots in curves.items()}
            for mode, curves in manifest["perspective_scale"].items()
        },
    )
    _check(model)
    return model


def _reading_settings(reading: Reading) -> dict[str, Any]:
    settings = asdict(reading)
    if splitting := settings.pop("splitting"):
        settings["windows" if isinstance(reading.splitting, Windows) else "passages"] = splitting
    return settings


def _reading(
    normaliser: int, windows: dict[str, int] | None = None, passages: dict[str, Any] | None = None
) -> Reading:
    if passages is not None:
        passages["doubted_from"] = tuple(passages["doubted_from"])
        return Reading(normaliser, Passages(**passages))
    return Reading(normaliser, None if windows is None else Windows(**windows))


def _label(entry: dict[str, Any]) -> Label:
    protocols = (tuple(map(str, entry[protocol])) for protocol in ("perspective", "openai"))
    return Label(str(entry["name"]), float(entry["threshold"]), bool(entry["default"]), *protocols)


def _check(model: Model) -> None:
    labels, scorers = len(model.labels) - len(model.added), 0
    if len(model.thresholds) != len(model.labels) or not any(label.default for label in model.labels):
        raise ValueError("its labels repeat, or none is on by default")
    if not all(0 < threshold <= 1 for threshold in model.thresholds.values()):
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
    """A user may copy new files over those of a model that is running, so only the bundled one is mapped."""
    return [
        read_part(folder / f"{prefix}-{n}", entry, folder == BUNDLED) for n, entry in enumerate(entries, 1)
    ]
