"""How a model reads a comment before its scorers do."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    normaliser: int = 1
    """The version of the normaliser that the model was trained with."""
