"""Scoring an uploaded file, in memory."""

from __future__ import annotations

import asyncio
import io
import re
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import fields
from encodings import normalize_encoding
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from fastapi import Response

from comity.corpus.options import ScoreOptions
from comity.detector import Detector
from comity.errors import InputError
from comity.server import limits
from comity.server.errors import APIError, invalid, overloaded, too_large
from comity.server.protocols.comity.schemas import FileOptions
from comity.tables.errors import OptionError
from comity.tables.formats import MEDIA_TYPES
from comity.tables.options import ReadOptions

if TYPE_CHECKING:
    from comity.corpus.summary import Summary

HEADERS = (
    "Content-Disposition",
    "Comity-Rows",
    "Comity-Flagged",
    "Comity-Unmeasured-Languages",
    "Comity-Text-Column",
    "Comity-Notices",
)

# Python counts these as text encodings. The first two are for host names, and take quadratic time.
_NOT_FILE_ENCODINGS = ("idna", "punycode", "undefined")


class Uploads:
    """Takes one file at a time."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._busy = threading.Lock()

    async def score(self, detector: Detector, content: bytes, options: FileOptions) -> Response:
        name = re.split(r"[/\\]", options.name)[-1][-200:]
        if not self._busy.acquire(blocking=False):
            raise overloaded()
        unwanted = threading.Event()
        scoring = self._thread.submit(self._score, detector, content, name, options, unwanted)
        scoring.add_done_callback(lambda _: self._busy.release())
        try:
            return await asyncio.wrap_future(scoring)
        finally:
            unwanted.set()

    def _score(
        self, detector: Detector, content: bytes, name: str, options: FileOptions, unwanted: threading.Event
    ) -> Response:
        # Imported here because Arrow is large, and most servers are never sent a file.
        from comity.corpus.scoring import score_file

        def stop_if_unwanted(summary: object) -> None:
            if unwanted.is_set():
                raise CancelledError

        out = _Bounded()
        try:
            summary = score_file(
                detector,
                io.BytesIO(content),
                out,
                _score_options(options),
                name=name,
                progress=stop_if_unwanted,
            )
        except InputError as error:
            raise _refusal(error) from None
        return Response(
            out.getvalue(), headers=_headers(name, summary), media_type=MEDIA_TYPES[summary.format]
        )


def _score_options(asked: FileOptions) -> ScoreOptions:
    if normalize_encoding(asked.encoding.lower()) in _NOT_FILE_ENCODINGS:
        raise OptionError(f"{asked.encoding!r} is not an encoding of files. Try utf-8 or cp1252.", "encoding")
    given = asked.model_dump()
    reading, scoring = (
        {field.name: given[field.name] for field in fields(kind) if field.name in given}
        for kind in (ReadOptions, ScoreOptions)
    )
    return ScoreOptions(ReadOptions(**reading, max_bytes=limits.SCORED_FILE_BYTES), **scoring)


def _refusal(error: InputError) -> APIError:
    """Where another value of one option would help, the details name it and its choices."""
    if not isinstance(error, OptionError) or error.option is None:
        return invalid(_encodable(str(error)))
    return invalid(_encodable(str(error)), option=error.option, choices=list(map(_encodable, error.choices)))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _headers(name: str, summary: Summary) -> dict[str, str]:
    """What came from the file is percent-encoded and cut short, so that it stays within its header."""
    stem = name.rpartition(".")[0] or name
    columns = ", ".join(dict.fromkeys(read.column for read in summary.read if read.column))
    notices = " ".join(notice.message for notice in summary.notices)
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem)}.scored.{summary.format}",
        "Comity-Rows": str(summary.rows),
        "Comity-Flagged": str(summary.flagged),
        "Comity-Unmeasured-Languages": ", ".join(sorted(summary.unmeasured)),
        "Comity-Text-Column": quote(columns[:200], errors="replace"),
        "Comity-Notices": quote(notices[:600], errors="replace"),
        "X-Content-Type-Options": "nosniff",
    }


class _Bounded(io.BytesIO):
    """Millions of tiny rows would otherwise grow fifty times over when their scores are added."""

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > limits.SCORED_FILE_BYTES:
            raise too_large("The scored file", limits.SCORED_FILE_BYTES)
        return super().write(data)
