"""Manifests of earlier formats, restated in the current one."""

from dataclasses import asdict
from typing import Any

from comity.model.labels import labels_of

# What format 1 left to constants in the source.
_LONGEST_ROUTED = 6000


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    def link(entry: dict[str, Any]) -> dict[str, Any]:
        if "router" not in entry:
            return entry
        return {"router": entry["router"], "threshold": entry["price"], "longest": _LONGEST_ROUTED}

    thresholds = {name: manifest["thresholds"][name] for name in manifest["labels"]}
    return manifest | {
        "labels": [asdict(label) for label in labels_of(thresholds)],
        "languages": ["en"],
        "reading": {"normaliser": 1},
        "modes": {mode: [link(entry) for entry in links] for mode, links in manifest["modes"].items()},
        "perspective_scale": {},
    }
