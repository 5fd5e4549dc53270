"""Comity: a toxic-comment detector that you run yourself."""

from comity.conversations.runs import Conversation
from comity.detector import Detector, load
from comity.errors import ComityError, Flagged, InputError, ModelError
from comity.explaining.spans import Span
from comity.results import MessageResult, Result, Verdicts

__all__ = [
    "ComityError",
    "Conversation",
    "Detector",
    "Flagged",
    "InputError",
    "MessageResult",
    "ModelError",
    "Result",
    "Span",
    "Verdicts",
    "load",
]
