"""Runs: an author's last few messages read as one, so that abuse cannot pass by being split."""

import math
import threading
import time as clock
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import combinations, count, islice
from numbers import Real
from typing import NamedTuple

from comity.errors import InputError
from comity.results import ACTIONS, MessageResult, Result

MAX_MESSAGES = 6
"""The most messages in a run, with the new one."""
MAX_SECONDS = 120.0
"""The longest time from a run's first message to its last."""
MAX_CHARACTERS = 400
"""The most text in a run. A longer message has room to say what it means by itself."""
MAX_AUTHORS = 10_000
"""The most authors that are remembered. The one who has been silent longest is forgotten first."""

_BATCH_MESSAGES = 2_048
_ODDS = 2.5
"""A run must reach this many times the odds of a threshold, since each message is read in several runs."""
_ENDING_WORDS, _GAIN = 2, 0.4
"""Only so short a message joins a run that was flagged already, and only if it raises a score so much."""

Score = Callable[[list[str]], Iterable[Result]]


class Line(NamedTuple):
    """One message of a conversation."""

    id: int | str
    """What `MessageResult.run` calls it."""
    text: str
    author: Hashable
    """Anything that tells authors apart, such as a channel and a name. With `None`, it is read alone."""
    time: float
    """In seconds, on any clock."""


History = dict[Hashable, list[Line]]
"""Each author's lines that a later one may form a run with, oldest first."""


class Conversation:
    """Judges messages as they come. Make one with `Detector.conversation`. Threads may share it."""

    def __init__(
        self,
        score: Score,
        to_read: Callable[[str], str],
        thresholds: Mapping[str, float],
        history: History | None = None,
    ) -> None:
        """`to_read` blanks what a policy ignores, which has to be done before messages are joined."""
        self._score, self._to_read = score, to_read
        self._thresholds = {label: _ODDS * at / (_ODDS * at + 1 - at) for label, at in thresholds.items()}
        self._history = {} if history is None else history
        self._numbers, self._lock = count(), threading.Lock()

    def add(
        self, text: str, author: Hashable = None, *, id: int | str | None = None, time: float | None = None
    ) -> MessageResult:
        """Judge a message, by itself and with its author's last few. With no author, it is read alone.

        `id` defaults to the number of messages added before it, and `time` to now.
        """
        if not isinstance(text, str):
            raise InputError(f"add() takes one string, not {type(text).__name__}.")
        if time is not None and not (isinstance(time, Real) and math.isfinite(time)):
            raise InputError(f"time must be a number of seconds, as time.time() gives, not {time!r}.")
        number = next(self._numbers)
        key = None if author is None else hash(repr(author))  # A name may be of any length.
        line = Line(number if id is None else id, text, key, clock.time() if time is None else time)
        return self.extend([line])[0]

    def extend(self, lines: Sequence[Line], alone: Sequence[Result] | None = None) -> list[MessageResult]:
        """Judge many messages as `add` would, but faster. `alone` has their own results, if known."""
        if alone is None:
            alone = list(self._score([line.text for line in lines]))
        results: list[MessageResult] = []
        pairs = zip(lines, alone, strict=True)
        while batch := list(islice(pairs, _BATCH_MESSAGES)):
            with self._lock:
                windows = [(own, self._window(line, own)) for line, own in batch]
            runs = _Runs(self._score, self._thresholds)
            runs.read(window[start:] for _, window in windows for start in range(len(window) - 1))
            results += [runs.judge(own, window) for own, window in windows]
        return results

    def _window(self, line: Line, alone: Result) -> list[Line]:
        """Remember a line, and return the lines that it may form a run with, itself last."""
        if line.author is None:
            return []
        if len(line.text) > MAX_CHARACTERS:
            self._history.pop(line.author, None)
            return []
        line = line._replace(text=self._to_read(line.text).strip())
        if not line.text:
            return []
        earlier = self._history.pop(line.author, [])
        window = [*(each for each in earlier if abs(line.time - each.time) <= MAX_SECONDS), line]
        while len(window) > MAX_MESSAGES or len(_joined(window)) > MAX_CHARACTERS:
            del window[0]
        if not is_abuse(alone):  # A flagged line ends its author's runs, so that it taints no later one.
            self._history[line.author] = window[1 - MAX_MESSAGES :]
        if len(self._history) > MAX_AUTHORS:
            del self._history[next(iter(self._history))]
        return window


class _Runs:
    """The results of runs, each scored once."""

    def __init__(self, score: Score, thresholds: Mapping[str, float]) -> None:
        self._score, self._thresholds = score, thresholds
        self._results: dict[str, Result] = {}

    def read(self, runs: Iterable[Sequence[Line]]) -> None:
        if texts := [text for text in dict.fromkeys(map(_joined, runs)) if text not in self._results]:
            self._results.update(zip(texts, self._score(texts), strict=True))

    def judge(self, alone: Result, window: list[Line]) -> MessageResult:
        """Blame the shortest of the most severe runs that the window's last line takes part in."""
        blamed = self._blamed(window)
        if is_abuse(alone):  # Its own verdict stands, unless it also completes a blocked term.
            terms = {start: result for start, result in blamed.items() if _has_blocked_term(result)}
            blamed = {} if alone.action == "block" else terms
        if blamed:
            start = max(blamed, key=lambda start: (ACTIONS.index(blamed[start].action), start))
            result, run = blamed[start], window[start:]
            if ACTIONS.index(result.action) >= ACTIONS.index(alone.action):
                return MessageResult.of(result, run=tuple(line.id for line in run), run_text=_joined(run))
        return MessageResult.of(alone)

    def _blamed(self, window: list[Line]) -> dict[int, Result]:
        """Go through the window again to learn which of its earlier lines were blamed, and for what."""
        if not self._flagged(window):
            return {}
        self.read(window[start : last + 1] for start, last in combinations(range(len(window)), 2))
        earlier: list[tuple[int, Result]] = []
        for last in range(1, len(window)):
            flagged = self._flagged(window[: last + 1])
            blamed = {
                start: result
                for start, result in flagged.items()
                if _adds_to(window[last], result, [before for end, before in earlier if end >= start])
            }
            earlier += [(last, result) for result in flagged.values() if blamed]
        return blamed

    def _flagged(self, lines: list[Line]) -> dict[int, Result]:
        """Return the flagged runs that end with the last of these lines, by where they start."""
        results = (self._results[_joined(lines[start:])] for start in range(len(lines) - 1))
        return {start: result for start, result in enumerate(results) if self._is_sure(result)}

    def _is_sure(self, result: Result) -> bool:
        sure = any(result.scores[label] >= self._thresholds[label] for label in result.labels)
        return sure or _has_blocked_term(result)


def _adds_to(line: Line, result: Result, earlier: list[Result]) -> bool:
    """Whether a run says more than the earlier flagged runs that it overlaps: "go and kill", "yourself"."""
    if not earlier:
        return True
    if _has_blocked_term(result) and all(result.rule != each.rule for each in earlier):
        return True
    return len(line.text.split()) <= _ENDING_WORDS and any(
        result.scores[label] - max(each.scores[label] for each in earlier) >= _GAIN for label in result.labels
    )


def _has_blocked_term(result: Result) -> bool:
    return (result.rule or "").startswith("terms.blocked")


def is_abuse(result: Result) -> bool:
    """Whether a text is flagged for what it says, and not only for the language that it is in."""
    return result.flagged and (bool(result.labels) or result.rule != "languages.unmeasured")


def _joined(run: Sequence[Line]) -> str:
    return " ".join([line.text for line in run])
