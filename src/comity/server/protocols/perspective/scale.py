"""From calibrated probabilities to Perspective's scale.

Perspective calibrated on half-toxic data, so its scores are higher than true probabilities. A model's folder
holds a curve for each mode and label, fitted by scripts/fit_perspective_scale.py, that maps one to the other.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise

from comity.errors import ModelError
from comity.model.model import Model

Curve = Callable[[float], float]

# The threshold that most of Perspective's clients ship with.
_USUAL_THRESHOLD = 0.8


def curves(model: Model, mode: str) -> dict[str, Curve]:
    """Return a curve for each label that answers for an attribute."""
    fitted = model.perspective_scale.get(mode, {})
    return {
        label.name: through(fitted[label.name]) if label.name in fitted else unfitted(label.threshold)
        for label in model.labels
        if label.perspective
    }


def through(knots: Sequence[tuple[float, float]]) -> Curve:
    """Return the piecewise linear curve through `knots`."""
    rises = all(x0 < x1 and y0 <= y1 for (x0, y0), (x1, y1) in pairwise(knots))
    if not (knots and rises and knots[0] == (0, 0) and knots[-1] == (1, 1)):
        raise ModelError(
            "The model's mapping to Perspective's scale is damaged: a curve does not rise from (0, 0) to "
            "(1, 1). Fit it again with scripts/fit_perspective_scale.py."
        )
    joints = [x for x, _ in knots[1:-1]]

    def curve(probability: float) -> float:
        piece = bisect_right(joints, probability)
        (x0, y0), (x1, y1) = knots[piece : piece + 2]
        return round(y0 + (y1 - y0) * (probability - x0) / (x1 - x0), 8)

    return curve


def unfitted(threshold: float) -> Curve:
    """Return the curve for a label that has no scores of Perspective's to be fitted to.

    Calibrating at a higher base rate multiplies the odds by a constant. It is chosen so that a client with
    the usual threshold flags what Comity does.
    """
    factor = _odds(_USUAL_THRESHOLD) / _odds(min(threshold, 1 - 1e-6))
    return lambda probability: round(factor * probability / (factor * probability + 1 - probability), 8)


def _odds(probability: float) -> float:
    return probability / (1 - probability)
