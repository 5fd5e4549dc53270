"""The public object: texts in, calibrated scores and verdicts out."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.spans import Span, in_code_points, masked, merged
from comity.text.arrays import Floats, Int32s
from comity.text.batch import Batch, batches

if TYPE_CHECKING:
    from comity.model.model import Model
    from comity.policy.file import Policy

_NO_MATCHES = np.empty((0, 4), np.int32)
_SHORT_TEXT = 1000
_PLAINLY_CLEAN = 0.05


@dataclass(frozen=True, slots=True)
class Result:
    """The verdict on one comment."""

    flagged: bool
    """Whether any label applies."""
    labels: tuple[str, ...]
    """The labels that apply."""
    scores: dict[str, float]
    """The calibrated probability of every label."""
    stage: str
    """The name of the stage that answered."""
    action: Literal["allow", "review", "block"]
    """What to do. A flagged comment is for review, unless a policy blocks it."""
    rule: str | None
    """The setting that decided the action, such as `labels.toxic.review` or `terms.blocked: noob`."""
    unmeasured_language: str | None = None
    """The code of the comment's language, if the model was not measured on it. Do not trust the scores."""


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
        from comity.policy.file import Policy
        from comity.policy.rules import Rules
        from comity.policy.terms import Terms

        self._arguments = (model, mode, threads, policy, all_labels)
        self._policy = policy or Policy(model.thresholds)
        scored = [all_labels or label.default or label.name in self._policy.named for label in model.labels]
        self._labels = tuple(compress(model.thresholds, scored))
        self._columns = np.flatnonzero(scored)
        self._languages = model.languages
        self._rules = Rules(self._policy, self._labels)
        self._terms = Terms(self._policy) if self._policy.allowed or self._policy.blocked else None
        self._cascade = model.cascade(mode)
        self._stages = tuple(stage.name for stage in self._cascade.stages)
        self._shortened = {len(self._stages) - 1: self._cascade}
        self._threads = threads or _cores()

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, self._arguments

    @property
    def labels(self) -> tuple[str, ...]:
        """The label names, in the order of the columns of `predict` and `predict_proba`."""
        return self._labels

    @property
    def thresholds(self) -> dict[str, float]:
        """The score from which each label applies: infinity for one that the policy turns off."""
        return dict(zip(self._labels, self._rules.review.tolist(), strict=True))

    @property
    def languages(self) -> tuple[str, ...]:
        """The codes of the languages that the model was measured on."""
        return self._languages

    @property
    def stages(self) -> tuple[str, ...]:
        """The names of the stages that may answer, cheapest first."""
        return self._stages

    @property
    def policy(self) -> str | None:
        """The path that the policy was read from, if there is one."""
        return self._policy.path

    def score(self, text: str) -> Result:
        """Judge one comment."""
        return self._results(_one(text, "score"))[0]

    def stream(self, texts: Iterable[str]) -> Iterator[Result]:
        """Judge any number of comments, in order, holding only a batch of them at a time."""
        return (result for batch in batches(texts) for result in self._results(batch))

    def predict_proba(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return calibrated probabilities, one row per comment and one column per label."""
        return self._joined([self._run(batch)[0] for batch in batches(texts)])

    def predict(self, texts: Iterable[str]) -> NDArray[np.bool_]:
        """Return whether each label applies, one row per comment and one column per label."""
        return self.verdicts(texts).labels

    def verdicts(self, texts: Iterable[str]) -> Verdicts:
        """Return the scores, labels and actions of many comments, from one reading of them."""
        parts = []
        for batch in batches(texts):
            scores, _, matches = self._run(batch)
            parts.append((scores, *self._rules.apply(scores, matches)))
        nothing = self._joined([])
        columns = zip(*parts or [(nothing, *self._rules.apply(nothing, _NO_MATCHES))], strict=True)
        scores, labels, rules = map(np.concatenate, columns)
        flagged = np.asarray(labels.any(axis=1))
        return Verdicts(scores, labels, flagged, self._rules.actions[rules], self._rules.names[rules])

    def explain(self, text: str) -> list[Span]:
        """Return the parts of a comment that account for its verdict, in order.

        If it is not flagged, these are the words that came closest. A plainly clean comment has none.
        """
        from comity.explaining.scale import Scale
        from comity.explaining.search import evidence

        batch = _one(text, "explain")
        scores, answered_by, matches = self._run(batch)
        spans, allowed = [], []
        if self._terms is not None:
            ranges = in_code_points(batch.data, matches[:, 2:])
            blocked = matches[:, 1] >= self._terms.allowed
            label = self._labels[self._rules.term_label]
            spans = [Span(start, end, label, 1.0) for start, end in ranges[blocked].tolist()]
            allowed = ranges[~blocked].tolist()
        applies = scores[0] >= self._rules.review
        if not (applies.any() or spans):
            applies = np.isfinite(self._rules.review) & (scores[0] >= _PLAINLY_CLEAN)
        if applies.any():
            thresholds = np.where(applies, self._rules.review, np.inf)
            # Sentences are short, so they would reach slow stages that a long text was kept from.
            last = len(self._stages) - 1 if len(text) <= _SHORT_TEXT else int(answered_by[0])
            quick, thorough = (
                Scale(partial(self._score_up_to, stage), self._labels, thresholds) for stage in (0, last)
            )
            spans += evidence(text, allowed, quick, thorough)
        return merged(spans)

    def mask(self, text: str) -> str:
        """Return a comment with a star for each character of its rude words. A clean one is unchanged."""
        _one(text, "mask")
        return masked(text, self.explain(text)) if self.predict([text]).any() else text

    def flagged_share(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return the share of each text's characters that lie in flagged sentences, from 0 to 1."""
        from comity.explaining.phrasing import sentences_of, word_ranges

        shares = []
        for batch in batches(texts):
            scores, _, matches = self._run(batch)
            share = np.zeros(batch.size, np.float32)
            rows = np.flatnonzero(self._rules.apply(scores, matches)[0].any(axis=1))
            for row, text in zip(rows, _decoded(batch.take(rows)), strict=True):
                sentences = [text[start:end] for start, end, _ in sentences_of(text, word_ranges(text))]
                flagged = compress(sentences, self.verdicts(sentences).flagged)
                share[row] = sum(map(len, flagged)) / max(len(text), 1)
            shares.append(share)
        return np.concatenate(shares) if shares else np.empty(0, np.float32)

    def _run(self, batch: Batch) -> tuple[Floats, NDArray[np.uint8], Int32s]:
        """Return the scores, the stages that gave them, and the matches of the policy's terms."""
        matches = _NO_MATCHES
        if self._terms is not None:
            matches = self._terms.find(batch, self._threads)
            batch = self._terms.without_allowed(batch, matches)
        scores, answered_by = self._cascade.run(batch, self._threads)
        return scores.take(self._columns, axis=1), answered_by, matches

    def _results(self, batch: Batch) -> list[Result]:
        from comity.language import unmeasured_language

        scores, answered_by, matches = self._run(batch)
        applies, rules = self._rules.apply(scores, matches)
        actions, names, results = self._rules.actions, self._rules.names, []
        for text, row, applying, stage, rule in zip(
            _decoded(batch),
            scores.tolist(),
            applies.tolist(),
            answered_by.tolist(),
            rules.tolist(),
            strict=True,
        ):
            labels = tuple(compress(self._labels, applying))
            by_label = dict(zip(self._labels, row, strict=True))
            language = unmeasured_language(text, self._languages)
            results.append(
                Result(
                    bool(labels), labels, by_label, self._stages[stage], actions[rule], names[rule], language
                )
            )
        return results

    def _score_up_to(self, stage: int, texts: Iterable[str]) -> Floats:
        """Score as the cascade would if it ended at `stage`, with no policy."""
        if stage not in self._shortened:
            model, mode, *_ = self._arguments
            self._shortened[stage] = model.cascade(mode, stages=stage + 1)
        cascade = self._shortened[stage]
        return self._joined(
            [cascade.run(batch, self._threads)[0].take(self._columns, axis=1) for batch in batches(texts)]
        )

    def _joined(self, scores: list[Floats]) -> Floats:
        return np.concatenate(scores) if scores else np.empty((0, len(self._labels)), np.float32)


def load(
    model: str | os.PathLike[str] = "balanced",
    *,
    threads: int | None = None,
    policy: str | os.PathLike[str] | None = None,
    all_labels: bool = False,
) -> Detector:
    """Load a detector.

    `model` is "fast", "balanced" or "accurate" for the bundled model, or the path of a model folder.
    `threads` is the most cores that one call may use; the default is all that this process may run on.
    `policy` is the path of a policy file, with a community's own thresholds and terms.
    `all_labels` adds the model's optional labels: `sexual` and `self_harm`, for the bundled one.
    """
    from comity.model import storage
    from comity.policy.file import read_policy

    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise InputError(f"threads must be a whole number of 1 or more, not {threads!r}.")
    folder, mode = storage.locate(model)
    stored = storage.read(folder)
    chosen = None if policy is None else read_policy(policy, stored.thresholds)
    return Detector(stored, mode, threads, chosen, all_labels)


def _one(text: str, method: str) -> Batch:
    if not isinstance(text, str):
        raise InputError(
            f"{method}() takes one string, not {type(text).__name__}. "
            "For many comments, use predict_proba() or stream()."
        )
    return Batch.of([text])


def _decoded(batch: Batch) -> list[str]:
    ranges = zip(batch.starts.tolist(), batch.ends.tolist(), strict=True)
    return [str(batch.data.data[start:end], "utf-8", "surrogatepass") for start, end in ranges]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
