"""Scoring an uploaded file, in memory."""

import asyncio
import io
import re
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from fastapi import Response

from comity.corpus.options import ScoreOptions
from comity.detector import Detector
from comity.errors import InputError
from comity.server import limits
from comity.server.errors import invalid, overloaded, too_large
from comity.server.protocols.comity.schemas import FileOptions
from comity.tables.formats import MEDIA_TYPES
from comity.tables.options import ReadOptions

HEADERS = ("Content-Disposition", "Comity-Rows", "Comity-Flagged")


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
            raise invalid(str(error).encode(errors="replace").decode()) from None
        except UnicodeError:
            raise invalid(f"{options.encoding!r} is not an encoding of files. Try utf-8 or cp1252.") from None
        stem = name.rpartition(".")[0] or name
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem)}.scored.{summary.format}",
            "Comity-Rows": str(summary.rows),
            "Comity-Flagged": str(summary.flagged),
            "X-Content-Type-Options": "nosniff",
        }
        return Response(out.getvalue(), headers=headers, media_type=MEDIA_TYPES[summary.format])


def _score_options(asked: FileOptions) -> ScoreOptions:
    reading = ReadOptions(
        text_column=asked.text_column,
        encoding=asked.encoding,
        quotes=asked.quotes,
        max_bytes=limits.SCORED_FILE_BYTES,
    )
    return ScoreOptions(reading, prefix=asked.prefix, only=asked.only, explain=asked.explain, mask=asked.mask)


class _Bounded(io.BytesIO):
    """Millions of tiny rows would otherwise grow fifty times over when their scores are added."""

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > limits.SCORED_FILE_BYTES:
            raise too_large("The scored file", limits.SCORED_FILE_BYTES)
        return super().write(data)
