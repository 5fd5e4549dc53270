"""Comity: a toxic-comment detector that you run yourself."""

from comity.detector import Detector, Result, load
from comity.errors import ComityError, InputError, ModelError

__all__ = ["ComityError", "Detector", "InputError", "ModelError", "Result", "load"]
