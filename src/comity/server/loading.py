"""Loading a model to serve, so that no caller waits for its kernels to compile."""

import ctypes
import gc
import platform
import subprocess
import sys
from dataclasses import dataclass, field, fields
from typing import Any, Self

from comity.compiling import cache
from comity.detector import Detector
from comity.model import storage
from comity.model.cascade import Cascade
from comity.model.model import DEFAULT_MODE, Model
from comity.policy.file import read_policy
from comity.server.protocols.openai.categories import Categories
from comity.server.protocols.perspective import scale
from comity.server.protocols.perspective.attributes import Attributes
from comity.text.batch import Batch
from comity.text.language import language_of
from comity.text.sentences import sentences_of

_OPENINGS = ("Thanks", "What nonsense", "That is stupid", "Shut up", "You suck", "You are not an idiot")
_COMMENTS = [f"{first}. {second}." for first in _OPENINGS for second in _OPENINGS]


@dataclass(frozen=True)
class Served:
    """A model, and all that the routes derive from it."""

    detector: Detector
    """Has every label of the model."""
    default_detector: Detector
    """Has the labels that are on by default, or by the policy."""
    attributes: Attributes
    curves: dict[str, scale.Curve]
    """Each label's mapping to Perspective's scale."""
    scale_is_fitted: bool
    categories: Categories

    @classmethod
    def of(cls, model: Model, mode: str, policy: str | None = None) -> Self:
        rules = None if policy is None else read_policy(policy, model.labels)
        shared = _SharedModel(**{each.name: getattr(model, each.name) for each in fields(model)})
        # One thread a call, so that no request takes every core.
        detector = Detector(shared, mode, threads=1, policy=rules, all_labels=True)
        default = Detector(shared, mode, threads=1, policy=rules)
        return cls(
            detector,
            detector if default.labels == detector.labels else default,
            Attributes(model.labels),
            scale.curves(model, mode),
            bool(model.perspective_scale.get(mode)),
            Categories(model.labels),
        )


@dataclass(frozen=True)
class _SharedModel(Model):
    """Builds each cascade once, so that two detectors hold one copy of the scorers."""

    built: dict[object, Cascade] = field(default_factory=dict)

    def cascade(self, mode: str = DEFAULT_MODE, **options: Any) -> Cascade:
        if (key := (mode, *options.items())) not in self.built:
            self.built[key] = super().cascade(mode, **options)
        return self.built[key]


def load_served(model: str, policy: str | None = None) -> Served:
    """Load a model, and run every stage of it once. This blocks for seconds, or while kernels compile."""
    folder, mode = storage.locate(model)
    stored = storage.read(folder)
    # No comment is sure to reach the last stage of every model, so a forced cascade passes them all on.
    stored.cascade(mode, forced=True).run(Batch.of(_COMMENTS[:2]), threads=1)
    gc.collect()  # Frees that cascade's scorers before the served ones are built.
    served = Served.of(stored, mode, policy)
    _ = served.detector.model_id  # The first reading takes the checksum.
    list(served.detector.stream(_COMMENTS))
    served.detector.explain("You stupid idiot.")
    served.detector.mask("You stupid idiot.")
    sentences_of(_COMMENTS[0])
    language_of("Muchas gracias por la respuesta.")
    if platform.libc_ver()[0] == "glibc":  # It would keep what loading freed, which is some 35 MB.
        ctypes.CDLL(None).malloc_trim(0)
    return served


def compile_in_another_process(model: str, policy: str | None) -> None:
    """A process that compiles keeps some 100 MB more for good.

    The other process stops at once if it cannot write to the cache, and leaves the work to `load_served`.
    """
    if cache.is_full():
        return
    labels = storage.read(storage.locate(model)[0]).labels  # A mistake is reported before the wait.
    if policy is not None:
        read_policy(policy, labels)
    print("Compiling any kernels that are missing. It can take two minutes.", file=sys.stderr, flush=True)
    subprocess.run([sys.executable, "-P", "-m", "comity.compiling.warmup"], capture_output=True, check=False)
