"""The public object: texts in, calibrated scores and verdicts out."""

from __future__ import annotations

import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from copy import copy
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from comity.conversations.messages import read_messages
from comity.conversations.runs import Conversation, History, Line
from comity.errors import InputError
from comity.explaining.spans import Span, decoded, masked
from comity.policy.policy import Policy
from comity.results import MessageResult, Result, Verdicts
from comity.text.batch import Batch, batches
from comity.text.language import unmeasured_language

if TYPE_CHECKING:
    from comity.model.model import Model
    from comity.policy.applying import AppliedPolicy
    from comity.policy.file import PolicySource


class Detector:
    """Scores comments. Make one with `load`. Threads may share it, and worker processes may be sent it."""

    def __init__(
        self,
        model: Model,
        mode: str,
        threads: int | None = None,
        policy: Policy | None = None,
        all_labels: bool = False,
    ) -> None:
        # Imported here because they bring in Numba, which `import comity` and `comity --help` do not need.
        from comity.policy.applying import AppliedPolicy
        from comity.policy.cascades import Cascades

        self._applied = AppliedPolicy(Cascades(model, mode), policy or Policy(model.thresholds), all_labels)
        self._stages = tuple(stage.name for stage in self._applied.cascades.whole.stages)
        self._chosen_threads, self._threads = threads, threads or _cores()

    def __reduce__(self) -> tuple[Any, ...]:
        applied, mode = self._applied, self._applied.cascades.mode
        return Detector, (applied.model, mode, self._chosen_threads, applied.policy, applied.all_labels)

    def __copy__(self) -> Detector:
        detector = object.__new__(Detector)  # Through `__reduce__`, it would index the policy's terms again.
        vars(detector).update(vars(self))
        return detector

    @property
    def model_id(self) -> str:
        """The mode and a checksum of the model, such as `fast-3fa9c2d1e0b4`. A policy does not change it."""
        return self._applied.cascades.model_id

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names, in the order of the columns of `predict` and `predict_proba`."""
        return self._applied.labels

    @property
    def thresholds(self) -> dict[str, float]:
        """The score from which each label applies: infinity for one that the policy turns off."""
        return dict(zip(self.labels, self._applied.rules.review.tolist(), strict=True))

    @property
    def languages(self) -> tuple[str, ...]:
        """The codes of the languages that the model was measured on."""
        return self._applied.model.languages

    @property
    def stages(self) -> tuple[str, ...]:
        """The names of the stages that may answer, cheapest first."""
        return self._stages

    @property
    def policy(self) -> str | None:
        """The policy's path or its preset's name, `dict` if it was given as one, or `None`."""
        return self._applied.policy.source

    @property
    def channels(self) -> tuple[str, ...]:
        """The channels that the policy has settings for."""
        return tuple(self._applied.channels)

    @property
    def threads(self) -> int:
        """The most cores that one call uses. It may be set."""
        return self._threads

    @threads.setter
    def threads(self, threads: int) -> None:
        _check_threads(threads)
        self._chosen_threads = self._threads = threads

    def for_channel(self, channel: str | None) -> Detector:
        """Return a detector under the policy's settings for a channel, or this one if there are none."""
        applied = None if channel is None else self._applied.channels.get(str(channel))
        return self if applied is None else self._under(applied)

    def with_policy(
        self, policy: PolicySource | Policy | None, *, all_labels: bool | None = None
    ) -> Detector:
        """Return a detector under another policy. It shares this one's model, so it costs little to make."""
        from comity.policy.applying import AppliedPolicy
        from comity.policy.file import read_policy

        model = self._applied.model
        if not isinstance(policy, Policy):
            policy = Policy(model.thresholds) if policy is None else read_policy(policy, model.labels)
        all_labels = self._applied.all_labels if all_labels is None else all_labels
        return self._under(AppliedPolicy(self._applied.cascades, policy, all_labels))

    def warm_up(self) -> None:
        """Load all that would otherwise be loaded on first use, so that no later call waits for it."""
        from comity.compiling.warmup import warm_up

        warm_up(self._applied)
        list(self.guard([]))

    def score(self, text: str) -> Result:
        """Judge one comment."""
        return self._results(self._one(text, "score"))[0]

    def stream(self, texts: Iterable[str]) -> Iterator[Result]:
        """Judge any number of comments, in order, holding only a batch of them at a time."""
        return (result for batch in self._batches(texts) for result in self._results(batch))

    def score_messages(self, messages: Iterable[Any]) -> list[MessageResult]:
        """Judge each message of a chat, by itself and with its author's last few.

        The messages are in OpenAI's, Anthropic's or ShareGPT's shape, or have an `author` and a `text`.
        """
        read = read_messages(messages)
        lines = [Line(index, message.text, message.author, time=0) for index, message in enumerate(read)]
        results = self.conversation().extend(lines)
        return [
            MessageResult.of(result, unread=message.unread) if message.unread else result
            for message, result in zip(read, results, strict=True)
        ]

    def conversation(self, history: History | None = None) -> Conversation:
        """Return an object that judges one channel's messages as they come, and remembers the last few.

        It keeps them in `history`, if you give it one to store between calls.
        """
        return Conversation(self.stream, self._applied.text_to_read, self.thresholds, history)

    def guard(self, pieces: Iterable[str | None]) -> Iterator[str]:
        """Yield a streamed reply's text as it is cleared. A flagged sentence raises `Flagged` instead."""
        from comity.conversations.guard import guard

        return guard(self.stream, pieces)

    def aguard(self, pieces: AsyncIterable[str | None]) -> AsyncIterator[str]:
        """As `guard`, for an async iterable. It scores in a thread, so that the event loop goes on."""
        from comity.conversations.guard import aguard

        return aguard(self.stream, pieces)

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return calibrated probabilities, one row per comment and one column per label."""
        scores = [self._applied.scores(batch, self._threads) for batch in self._batches(texts)]
        return np.concatenate(scores) if scores else np.empty((0, len(self.labels)), np.float32)

    def predict(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """Return whether each label applies, one row per comment and one column per label."""
        return self.verdicts(texts).labels

    def verdicts(self, texts: Iterable[str]) -> Verdicts:
        """Return the scores, labels and actions of many comments, from one reading of them."""
        applied, shape = self._applied, (0, len(self.labels))
        parts = [(np.empty(shape, np.float32), np.empty(shape, np.bool_), np.empty(0, np.int32))]
        for batch in self._batches(texts):
            outcome = applied.judge(batch, self._threads)
            parts.append((outcome.scores, outcome.applies, applied.rules_with_languages(batch, outcome)))
        scores, labels, numbers = map(np.concatenate, zip(*parts, strict=True))
        rules = applied.rules
        return Verdicts(
            scores, labels, rules.severity[numbers] > 0, rules.actions[numbers], rules.names[numbers]
        )

    def explain(self, text: str) -> list[Span]:
        """Return the parts of a comment that account for its verdict, in order.

        If it is not flagged, these are the words that came closest. A plainly clean comment has none.
        """
        from comity.explaining.explanations import explain

        return explain(self._applied, self._one(text, "explain"), self._threads)

    def mask(self, text: str) -> str:
        """Return a flagged comment with a star for each character of its rude words and blocked terms.

        The name of a person or a group is not rude. Abuse that has no rude word comes back as it is.
        """
        from comity.explaining.explanations import rude_words

        return masked(text, rude_words(self._applied, self._one(text, "mask"), self._threads))

    def flagged_share(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return the share of each text's characters that lie in flagged sentences. A clean text has none."""
        from comity.explaining.explanations import flagged_share

        applied, shares = self._applied, [np.empty(0, np.float32)]
        for batch in self._batches(texts):
            rows = np.flatnonzero(applied.rules.severity[applied.judge(batch, self._threads).rules])
            shares.append(np.zeros(batch.size, np.float32))
            shares[-1][rows] = [
                flagged_share(applied, text, self._threads) for text in decoded(batch.take(rows))
            ]
        return np.concatenate(shares)

    def _under(self, applied: AppliedPolicy) -> Detector:
        detector = copy(self)
        detector._applied = applied
        return detector

    def _results(self, batch: Batch) -> list[Result]:
        applied, names, languages = self._applied, self.labels, self.languages
        outcome = applied.judge(batch, self._threads)
        rules = applied.rules_with_languages(batch, outcome)
        decisions = (applied.rules.actions[rules], applied.rules.names[rules])
        columns = (outcome.scores, outcome.applies, outcome.stages, *decisions)
        return [
            Result(
                action != "allow",
                tuple(compress(names, applies)),
                dict(zip(names, scores, strict=True)),
                self._stages[stage],
                action,
                rule,
                partial(unmeasured_language, text, languages),
            )
            for text, scores, applies, stage, action, rule in zip(
                decoded(batch), *(column.tolist() for column in columns), strict=True
            )
        ]

    def _batches(self, texts: Iterable[str]) -> Iterator[Batch]:
        return map(self._applied.to_read, batches(texts))

    def _one(self, text: str, method: str) -> Batch:
        if not isinstance(text, str):
            raise InputError(
                f"{method}() takes one string, not {type(text).__name__}. "
                "For many comments, use predict_proba() or stream()."
            )
        return self._applied.to_read(Batch.of([text]))


def load(
    model: str | os.PathLike[str] = "balanced",
    *,
    threads: int | None = None,
    policy: PolicySource | None = None,
    all_labels: bool = False,
) -> Detector:
    """Load a detector.

    `model` is "fast", "balanced" or "accurate" for the bundled model, or the path of a model folder.
    `threads` is the most cores that one call may use; the default is all that this process may run on.
    `policy` has a community's own thresholds and terms: a preset's name, a file's path, or a dict.
    `all_labels` adds the model's optional labels: `sexual` and `self_harm`, for the bundled one.
    """
    from comity.model import storage
    from comity.policy.file import read_policy

    if threads is not None:
        _check_threads(threads)
    folder, mode = storage.locate(model)
    stored = storage.read(folder)
    chosen = None if policy is None else read_policy(policy, stored.labels)
    return Detector(stored, mode, threads, chosen, all_labels)


def _check_threads(threads: object) -> None:
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}.")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
