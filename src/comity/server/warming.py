"""Loading a detector so that no caller waits for its kernels to compile.

`python -m comity.server.warming MODEL [POLICY]` only fills Numba's cache.
"""

import gc
import subprocess
import sys

from comity.detector import Detector, load
from comity.language import foreign_language
from comity.model import storage
from comity.text.batch import Batch

_OPENINGS = ("Thanks", "What nonsense", "That is stupid", "Shut up", "You suck", "You are not an idiot")
_COMMENTS = [f"{first}. {second}." for first in _OPENINGS for second in _OPENINGS]


def warm_detector(model: str, policy: str | None = None) -> Detector:
    _visit_every_stage(model)
    gc.collect()  # So that the detector takes the memory of that copy.
    # One thread a call, so that no request takes every core.
    detector = load(model, threads=1, policy=policy)
    detector.predict(_COMMENTS)
    detector.explain("You stupid idiot.")
    foreign_language("")
    return detector


def compile_in_another_process(model: str, policy: str | None) -> None:
    """A process that compiles keeps some 100 MB more for good. Any error is left for `warm_detector`."""
    arguments = [model] if policy is None else [model, policy]
    subprocess.run([sys.executable, "-P", "-m", __name__, *arguments], capture_output=True, check=False)


def _visit_every_stage(model: str) -> None:
    """No comment is sure to reach the last stage of every model, so use a copy that passes them all on."""
    folder, mode = storage.locate(model)
    storage.read(folder).cascade(mode, forced=True).run(Batch.of(_COMMENTS[:2]), threads=1)


if __name__ == "__main__":
    warm_detector(*sys.argv[1:])
