"""A checksum that tells models apart, wherever their folders lie and whatever they are called."""

import hashlib
from collections.abc import Iterator

import numpy as np

from comity.model.model import Model
from comity.scorers.scorer import Part

_DIGITS = 12


def checksum(model: Model) -> str:
    """Return a digest of a model's labels, thresholds, weights and routing.

    It is taken from the loaded model, so it holds even if the folder has since been replaced.
    """
    digest = hashlib.sha256(repr((model.thresholds, model.reading)).encode())
    for block in _blocks(model):
        digest.update(block)
    return digest.hexdigest()[:_DIGITS]


def _blocks(model: Model) -> Iterator[bytes | memoryview]:
    for stage in model.stages:
        yield from (stage.weights.tobytes(), stage.bias.tobytes())
    links = [
        setting
        for mode in sorted(model.modes)
        for link in model.modes[mode]
        for setting in link._asdict().values()
    ]
    for each in [*model.parts, *model.added, *links]:
        if isinstance(each, Part):
            yield each.graph_bytes()
            yield from (np.ascontiguousarray(each.arrays[name]).data for name in sorted(each.arrays))
        else:
            yield np.array(each, float).tobytes()
