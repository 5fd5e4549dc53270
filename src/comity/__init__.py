"""Comity: a toxic-comment detector that you run yourself."""

from comity.detector import Detector, load
from comity.errors import ComityError, InputError, ModelError
from comity.results import Result, Verdicts
from comity.spans import Span

__all__ = ["ComityError", "Detector", "InputError", "ModelError", "Result", "Span", "Verdicts", "load"]
