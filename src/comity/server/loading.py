"""Loading a model to serve, so that no caller waits for its kernels to compile.

`python -m comity.server.loading MODEL [POLICY]` only fills Numba's cache.
"""

import gc
import subprocess
import sys
from dataclasses import dataclass

from comity.detector import Detector, load
from comity.language import foreign_language
from comity.model import storage
from comity.server.protocols.perspective import scale
from comity.text.batch import Batch

_OPENINGS = ("Thanks", "What nonsense", "That is stupid", "Shut up", "You suck", "You are not an idiot")
_COMMENTS = [f"{first}. {second}." for first in _OPENINGS for second in _OPENINGS]


@dataclass(frozen=True)
class Served:
    """A model, and all that the routes derive from it."""

    detector: Detector
    """Has every label of the model."""
    default_detector: Detector
    """Has the labels that are on by default, or by the policy."""
    curves: dict[str, scale.Curve]
    """Each label's mapping to Perspective's scale."""


def load_served(model: str, policy: str | None = None) -> Served:
    """Load a model, and run every stage of it once. This blocks for seconds, or while kernels compile."""
    _visit_every_stage(model)
    gc.collect()  # Frees the first copy of the model before the second is loaded.
    # One thread a call, so that no request takes every core.
    detector = load(model, threads=1, policy=policy)
    detector.predict(_COMMENTS)
    detector.explain("You stupid idiot.")
    foreign_language("")
    return Served(detector, detector, scale.curves(model))


def compile_in_another_process(model: str, policy: str | None) -> None:
    """A process that compiles keeps some 100 MB more for good. Any error is left for `load_served`."""
    arguments = [model] if policy is None else [model, policy]
    subprocess.run([sys.executable, "-P", "-m", __name__, *arguments], capture_output=True, check=False)


def _visit_every_stage(model: str) -> None:
    """No comment is sure to reach the last stage of every model, so use a copy that passes them all on."""
    folder, mode = storage.locate(model)
    storage.read(folder).cascade(mode, forced=True).run(Batch.of(_COMMENTS[:2]), threads=1)


if __name__ == "__main__":
    load_served(*sys.argv[1:])
