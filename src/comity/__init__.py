"""Comity: a toxic-comment detector that you run yourself."""

from comity.detector import Detector, load
from comity.errors import ComityError, InputError, ModelError
from comity.explaining.spans import Span
from comity.results import Result, Verdicts

__all__ = ["ComityError", "Detector", "InputError", "ModelError", "Result", "Span", "Verdicts", "load"]
