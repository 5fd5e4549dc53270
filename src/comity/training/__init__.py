"""Training any recipe on labelled comments. Only `train` is public."""

from comity.training.job import train

__all__ = ["train"]
