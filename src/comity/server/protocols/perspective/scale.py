"""From calibrated probabilities to Perspective's scale.

Perspective calibrated on half-toxic data, so its scores are higher than true probabilities. A curve for each
label, fitted by scripts/fit_perspective_scale.py, maps one to the other. It belongs to the weights that it
was fitted on: the bundled model's curves lie beside this module, and a model folder may hold its own.
"""

import hashlib
import json
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from comity.errors import ModelError
from comity.model import storage

FORMAT = 1
_FILE = "perspective_scale.json"
_BUNDLED = Path(__file__).with_name(_FILE)


class Curve:
    """A rising line through `knots`, from (0, 0) to (1, 1)."""

    def __init__(self, knots: Sequence[Sequence[float]]) -> None:
        self.knots = [(float(ours), float(theirs)) for ours, theirs in knots]
        rises = all(x0 < x1 and y0 <= y1 for (x0, y0), (x1, y1) in pairwise(self.knots))
        if not rises or self.knots[0] != (0, 0) or self.knots[-1] != (1, 1):
            raise ValueError("a curve does not rise from (0, 0) to (1, 1)")
        self._joints = [ours for ours, _ in self.knots[1:-1]]

    def __call__(self, probability: float) -> float:
        piece = bisect_right(self._joints, probability)
        (x0, y0), (x1, y1) = self.knots[piece : piece + 2]
        return round(y0 + (y1 - y0) * (probability - x0) / (x1 - x0), 8)


def curves(model: str) -> dict[str, Curve]:
    """Return a curve for each label. A folder without curves of its own borrows the bundled model's."""
    folder, mode = storage.locate(model)
    return _read(folder, mode)[1]


def caveat(model: str) -> str | None:
    """Return a warning if `curves` were not fitted on this model's weights."""
    folder, mode = storage.locate(model)
    if _read(folder, mode)[0] == _fingerprint(folder):
        return None
    return (
        "Perspective's scale was fitted on other weights, so scores on its routes are approximate. "
        "Fit it for this model with scripts/fit_perspective_scale.py."
    )


def write(folder: Path, curves_by_mode: dict[str, dict[str, Curve]]) -> Path:
    """Store the curves for the model in `folder`, and return the file."""
    modes = {
        mode: {label: curve.knots for label, curve in by_label.items()}
        for mode, by_label in curves_by_mode.items()
    }
    content = {"format": FORMAT, "weights": _fingerprint(folder), "modes": modes}
    _file_of(folder).write_text(json.dumps(content).replace("]], ", "]],\n") + "\n", encoding="utf-8")
    return _file_of(folder)


def _file_of(folder: Path) -> Path:
    return _BUNDLED if folder == storage.BUNDLED else folder / _FILE


def _read(folder: Path, mode: str) -> tuple[str, dict[str, Curve]]:
    file = _file_of(folder) if _file_of(folder).exists() else _BUNDLED
    try:
        content = json.loads(file.read_bytes())
        if content["format"] <= FORMAT:
            return content["weights"], {
                label: Curve(knots) for label, knots in content["modes"][mode].items()
            }
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ModelError(f"{file} is damaged ({error}). Fit the scale again, or remove the file.") from error
    raise ModelError(f"{file} has a newer format than this version of Comity reads. Upgrade Comity.")


def _fingerprint(folder: Path) -> str:
    """A digest of all that decides a model's scores."""
    manifest = json.loads((folder / storage.MANIFEST).read_bytes())
    deciding = [manifest[key] for key in ("labels", "parts", "stages", "modes")]
    return hashlib.sha256(json.dumps(deciding).encode()).hexdigest()[:16]
