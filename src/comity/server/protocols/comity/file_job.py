"""Scoring one uploaded file, in memory, in steps between which it reports progress and can be stopped."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import fields
from encodings import normalize_encoding
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from comity.corpus.options import ScoreOptions
from comity.detector import Detector
from comity.results import Verdicts
from comity.server import limits
from comity.server.errors import too_large
from comity.server.protocols.comity.schemas import FileOptions
from comity.tables.errors import OptionError
from comity.tables.options import ReadOptions

if TYPE_CHECKING:
    from comity.corpus.reporting.summary import Summary

_STEP_TEXTS, _STEP_CHARACTERS = 256, 30_000
# Python counts these as text encodings. The first two are for host names, and take quadratic time.
_NOT_FILE_ENCODINGS = ("idna", "punycode", "undefined")


class FileJob:
    """`scored` counts the comments so far, of about `expected`. Setting `unwanted` stops the job."""

    def __init__(self, detector: Detector, content: bytes, options: FileOptions) -> None:
        self.name = re.split(r"[/\\]", options.name)[-1][-200:]
        self.unwanted = threading.Event()
        self.scored = self.expected = 0
        self._detector = detector
        self._content = content
        self._options = options

    def run(self) -> tuple[bytes, Summary]:
        # Imported here because Arrow is large, and most servers are never sent a file.
        from comity.corpus.scoring import score_file

        out, detector = _Bounded(), cast(Detector, _InSteps(self._detector, self))
        options = _score_options(self._options)
        summary = score_file(
            detector, io.BytesIO(self._content), out, options, name=self.name, progress=self._note
        )
        return out.getvalue(), summary

    def stop_if_unwanted(self) -> None:
        if self.unwanted.is_set():
            raise CancelledError

    def _note(self, summary: Summary) -> None:
        self.stop_if_unwanted()
        self.expected = round(summary.rows / (summary.share_read or 1))


class _InSteps:
    """Stands in for a detector. A file's rows come in thousands, which can take a minute to judge."""

    def __init__(self, detector: Detector, job: FileJob) -> None:
        self._detector = detector
        self._job = job

    def __getattr__(self, name: str) -> Any:
        self._job.stop_if_unwanted()
        return getattr(self._detector, name)

    def verdicts(self, texts: Sequence[str]) -> Verdicts:
        job, parts = self._job, []
        job.expected = max(job.expected, job.scored + len(texts))
        for step in _steps(texts):
            job.stop_if_unwanted()
            parts.append(self._detector.verdicts(step))
            job.scored += len(step)
        return Verdicts(
            *(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Verdicts))
        )


def _steps(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = characters = 0
    for end, text in enumerate(texts):
        if end - start == _STEP_TEXTS or characters > _STEP_CHARACTERS:
            yield texts[start:end]
            start, characters = end, 0
        characters += len(text)
    yield texts[start:]


def _score_options(asked: FileOptions) -> ScoreOptions:
    if normalize_encoding(asked.encoding.lower()) in _NOT_FILE_ENCODINGS:
        raise OptionError(f"{asked.encoding!r} is not an encoding of files. Try utf-8 or cp1252.", "encoding")
    given = asked.model_dump()
    reading, scoring = (
        {field.name: given[field.name] for field in fields(kind) if field.name in given}
        for kind in (ReadOptions, ScoreOptions)
    )
    return ScoreOptions(ReadOptions(**reading, max_bytes=limits.SCORED_FILE_BYTES), **scoring)


class _Bounded(io.BytesIO):
    """Millions of tiny rows would otherwise grow fifty times over when their scores are added."""

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > limits.SCORED_FILE_BYTES:
            raise too_large("The scored file", limits.SCORED_FILE_BYTES)
        return super().write(data)
