"""Loading a model to serve, so that no caller waits for its kernels to compile."""

import gc
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from comity import memory
from comity.compiling import cache
from comity.detector import Detector
from comity.model import storage
from comity.model.labels import Label
from comity.model.model import Model
from comity.model.workload import Workload
from comity.policy.file import PolicySource, read_policy
from comity.server.protocols.openai.categories import Categories
from comity.server.protocols.perspective import scale
from comity.server.protocols.perspective.attributes import Attributes


@dataclass
class Served:
    """A model, and all that the routes derive from it."""

    detector: Detector
    """Has every label of the model."""
    default_detector: Detector
    """Has the labels that are on by default, or by the policy."""
    labels: Sequence[Label]
    attributes: Attributes
    curves: dict[str, scale.Curve]
    """Each label's mapping to Perspective's scale."""
    scale_is_fitted: bool
    categories: Categories
    workload: Workload

    @classmethod
    def of(cls, model: Model, mode: str) -> Self:
        # One thread a call, so that no request takes every core.
        detector = Detector(model, mode, threads=1, all_labels=True)
        served = cls(
            detector,
            detector,
            model.labels,
            Attributes(model.labels),
            scale.curves(model, mode),
            bool(model.perspective_scale.get(mode)),
            Categories(model.labels),
            Workload(model, mode),
        )
        served.apply(None)
        return served

    def apply(self, source: PolicySource | None) -> None:
        """Put both detectors under a policy, or raise and leave them as they were."""
        policy = None if source is None else read_policy(source, self.labels)
        detector = self.detector.with_policy(policy, all_labels=True)
        default = detector.with_policy(policy, all_labels=False)
        self.detector = detector
        self.default_detector = detector if default.labels == detector.labels else default


def load_served(model: str) -> Served:
    """Load a model, and run every stage of it once. This blocks for seconds, or while kernels compile."""
    folder, mode = storage.locate(model)
    served = Served.of(storage.read(folder), mode)
    served.detector.warm_up()
    gc.collect()
    memory.trim()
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
