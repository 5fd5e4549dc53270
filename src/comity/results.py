"""What a detector returns."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

Action = Literal["allow", "review", "block"]
ACTIONS = get_args(Action)
"""From the mildest to the most severe."""


class _Lazy:
    """A dataclass field that may be given as a function, which is called when the field is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: str | Callable[[], str | None] | None) -> None:
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type | None = None) -> str | None:
        value: str | Callable[[], str | None] | None = (
            None if instance is None else vars(instance)[self._name]
        )
        if callable(value):
            value = vars(instance)[self._name] = value()
        return value


@dataclass(frozen=True)
class Result:
    """The verdict on one comment."""

    flagged: bool
    """Whether the action is other than `allow`. Without a policy, whether any label applies."""
    labels: tuple[str, ...]
    """The labels that apply."""
    scores: dict[str, float]
    """The calibrated probability of every label."""
    stage: str
    """The name of the stage that answered."""
    action: Action
    """What to do. A flagged comment is for review, unless a policy blocks it."""
    rule: str | None
    """The setting that decided the action, such as `labels.toxic.review` or `terms.blocked: noob`."""
    unmeasured_language: _Lazy = _Lazy()
    """The code of the comment's language, if the model was not measured on it. Do not trust the scores then.

    Identifying a language costs more than the screen does, so that waits until this is read.
    """

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)  # With the language in place of the comment that it waits to be read from.


@dataclass(frozen=True)
class MessageResult(Result):
    """The verdict on one message of a conversation."""

    run: tuple[int | str, ...] = ()
    """The messages that were flagged together, this one last. Empty if the verdict is on this one alone."""
    run_text: str | None = None
    """Those messages as they were read, joined by spaces. The scores are those of this text."""
    unread: tuple[str, ...] = ()
    """The kinds of the message's parts that are not text, such as `image_url`. No verdict covers them."""

    @classmethod
    def of(cls, result: Result, **more: Any) -> Self:
        return cls(**vars(result) | more)  # Not `replace`, which would identify the language.


@dataclass(frozen=True, slots=True)
class Verdicts:
    """The verdicts on many comments, as arrays with a row for each."""

    scores: NDArray[np.float32]
    """What `predict_proba` returns."""
    labels: NDArray[np.bool_]
    """What `predict` returns."""
    flagged: NDArray[np.bool_]
    actions: NDArray[np.object_]
    rules: NDArray[np.object_]
