"""Scoring an uploaded file, in memory."""

import asyncio
import io
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

from fastapi import Response

from comity.detector import Detector
from comity.errors import InputError
from comity.server import limits
from comity.server.refusals import invalid, overloaded, too_large
from comity.tables.formats import Format, format_of

_MEDIA_TYPES = {
    Format.CSV: "text/csv",
    Format.TSV: "text/tab-separated-values",
    Format.JSONL: "application/jsonl",
}
HEADERS = ("Content-Disposition", "Comity-Rows", "Comity-Flagged")

# The size of these says nothing about the memory or disk that reading them takes.
_PACKED_STARTS = (b"\x1f\x8b", b"PAR1")


class Uploads:
    """Takes one file at a time."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._thread = ThreadPoolExecutor(1)
        self._turn = asyncio.Lock()

    async def score(self, content: bytes, name: str, text_column: str | None, encoding: str) -> Response:
        name = re.split(r"[/\\]", name)[-1][-200:]
        if content.startswith(_PACKED_STARTS) or format_of(name) is Format.PARQUET:
            raise invalid("The server takes no gzip or Parquet files. Score this one with `comity score`.")
        if self._turn.locked():
            raise overloaded()
        async with self._turn:
            return await asyncio.get_running_loop().run_in_executor(
                self._thread, self._score, content, name, text_column, encoding
            )

    def _score(self, content: bytes, name: str, text_column: str | None, encoding: str) -> Response:
        # Imported here because Arrow is large, and most servers are never sent a file.
        from comity.tables.scoring import score_file

        out = _Bounded()
        try:
            summary = score_file(
                self._detector,
                io.BytesIO(content),
                out,
                name=name,
                text_column=text_column,
                encoding=encoding,
            )
        except InputError as error:
            raise invalid(str(error).encode(errors="replace").decode()) from None
        stem = name.rpartition(".")[0] or name
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem)}.scored.{summary.format}",
            "Comity-Rows": str(summary.rows),
            "Comity-Flagged": str(summary.flagged),
            "X-Content-Type-Options": "nosniff",
        }
        return Response(out.getvalue(), headers=headers, media_type=_MEDIA_TYPES[summary.format])


class _Bounded(io.BytesIO):
    """Millions of tiny rows would otherwise grow fifty times over when their scores are added."""

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > limits.SCORED_FILE_BYTES:
            raise too_large("The scored file", limits.SCORED_FILE_BYTES)
        return super().write(data)
