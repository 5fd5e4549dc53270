"""Manifests of earlier formats, restated in the current one."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from comity.model.labels import labels_of

# What format 1 left to constants in the source.
_LONGEST_ROUTED = 6000
# Format 1 kept the mapping to Perspective's scale in a file. A folder without one used the release's curves.
_SCALE_FILE = "perspective_scale.json"
_RELEASED_SCALE = Path(__file__).with_name("released_perspective_scale.json")

PASSAGES: dict[str, Any] = {
    **{"words": 30, "overlap": 10, "most_routed": 24, "decisive": 0.9, "full_stake": 0.2},
    **{"shared_stake": 0.5, "doubted_from": (), "many": 16, "most_raised": 12, "context_bytes": 320},
    **{"whole_from": 0.05, "context_from": 0.3, "denial": 3.0, "mild": 0.2, "pull": 0.3},
}
"""What format 2 left to constants in the source, or to defaults where a setting was missing."""


def migrated(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    if manifest["format"] == 1:
        manifest = _from_format_1(manifest, folder)
    return _from_format_2(manifest) if manifest["format"] <= 2 else manifest


def _from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    reading = {"normaliser": manifest["reading"]["normaliser"]}
    if (passages := manifest["reading"].get("passages")) is not None:
        reading["passages"] = PASSAGES | passages
    return manifest | {"reading": reading, "added": []}


def _from_format_1(manifest: dict[str, Any], folder: Path) -> dict[str, Any]:
    def link(entry: dict[str, Any]) -> dict[str, Any]:
        if "router" not in entry:
            return entry
        limits = {"longest": _LONGEST_ROUTED, "band": [0, 0], "band_bytes": 0}
        return {"router": entry["router"], "threshold": entry["price"], **limits}

    thresholds = {name: manifest["thresholds"][name] for name in manifest["labels"]}
    return manifest | {
        "labels": [asdict(label) for label in labels_of(thresholds)],
        "languages": ["en"],
        "reading": {"normaliser": 1},
        "modes": {mode: [link(entry) for entry in links] for mode, links in manifest["modes"].items()},
        "perspective_scale": {
            mode: {label: knots for label, knots in curves.items() if label in thresholds}
            for mode, curves in _curves_by_mode(folder).items()
            if mode in manifest["modes"]
        },
    }


def _curves_by_mode(folder: Path) -> dict[str, dict[str, Any]]:
    file = folder / _SCALE_FILE if (folder / _SCALE_FILE).exists() else _RELEASED_SCALE
    try:
        return {mode: dict(curves) for mode, curves in json.loads(file.read_bytes())["modes"].items()}
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(
            f"{file.name} cannot be read; without it the folder gets the release's curves"
        ) from error
