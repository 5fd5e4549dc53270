"""Answering an upload: with the scored file, or with its progress and then the file."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from comity.detector import Detector
from comity.errors import InputError
from comity.server.errors import APIError, as_api_error, invalid, overloaded
from comity.server.protocols.comity.file_job import FileJob
from comity.server.protocols.comity.schemas import FileOptions
from comity.tables.compression import split_suffix
from comity.tables.errors import OptionError
from comity.tables.formats import MEDIA_TYPES

if TYPE_CHECKING:
    from comity.corpus.reporting.summary import Summary

HEADERS = (
    "Content-Disposition",
    "Comity-Rows",
    "Comity-Flagged",
    "Comity-Skipped-Rows",
    "Comity-Unmeasured-Languages",
    "Comity-Text-Column",
    "Comity-Notices",
)

_PROGRESS_SECONDS = 0.25
_NOTICES = 5
_NAMED_FILES = 20


class Uploads:
    """Takes one file at a time. The next may wait for one whose caller has left, since that soon stops."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._wanted: FileJob | None = None

    async def score(self, detector: Detector, content: bytes, options: FileOptions) -> Response:
        if self._wanted is not None:
            raise overloaded()
        job = self._wanted = FileJob(detector, content, options)
        work = asyncio.get_running_loop().run_in_executor(self._thread, _run, job)
        work.add_done_callback(lambda _: self._end(job))
        if options.progress:
            headers = {"X-Content-Type-Options": "nosniff", "X-Accel-Buffering": "no"}
            return StreamingResponse(_with_progress(job, work), 200, headers, "application/octet-stream")
        scored, summary = await work
        return Response(scored, headers=_headers(job.name, summary), media_type=MEDIA_TYPES[summary.format])

    def _end(self, job: FileJob) -> None:
        job.unwanted.set()
        self._wanted = None


def _run(job: FileJob) -> tuple[bytes, Summary]:
    try:
        return job.run()
    except InputError as error:
        raise _refusal(error) from None


async def _with_progress(job: FileJob, work: asyncio.Future[tuple[bytes, Summary]]) -> AsyncIterator[bytes]:
    """Yield lines of JSON. The last is an error, or a summary that the file follows."""
    try:
        while not work.done():
            yield to_json({"scored": job.scored, "expected": job.expected}) + b"\n"
            await asyncio.wait([work], timeout=_PROGRESS_SECONDS)
        scored, summary = work.result()
    except Exception as error:
        yield bytes(as_api_error(error).response().body) + b"\n"
    else:
        yield to_json({"summary": _described(job.name, summary) | {"bytes": len(scored)}}) + b"\n"
        yield scored
    finally:
        work.cancel()


def _described(name: str, summary: Summary) -> dict[str, object]:
    read = next(iter(summary.read), None)
    return {
        "name": _scored_name(name, summary),
        "media_type": MEDIA_TYPES[summary.format],
        **{
            count: getattr(summary, count)
            for count in ("rows", "flagged", "empty", "set_aside", "unmeasured", "unread")
        },
        "column": read and read.column and _encodable(read.column),
        "columns": list(map(_encodable, summary.columns)),
        "more_columns": list(map(_encodable, read.more_columns if read else ())),
        "sheet": read and read.sheet,
        "sheets": summary.sheets,
        "passed_over": list(map(_encodable, summary.passed_over[:_NAMED_FILES])),
        "passed_over_count": len(summary.passed_over),
        "notices": [
            each._asdict() | {"message": _encodable(each.message)} for each in summary.notices[:_NOTICES]
        ],
    }


def _scored_name(name: str, summary: Summary) -> str:
    unpacked, _ = split_suffix(name)
    return f"{unpacked.rpartition('.')[0] or unpacked}.scored.{summary.format}"


def _refusal(error: InputError) -> APIError:
    """Where another value of one option would help, the details name it and its choices."""
    details: dict[str, Any] = {}
    if isinstance(error, OptionError) and error.option is not None:
        details |= {"option": error.option, "choices": list(map(_encodable, error.choices))}
    if isinstance(error, OptionError) and len(error.sheets) > 1:
        details["sheets"] = error.sheets
    return invalid(_encodable(str(error)), **details)


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _headers(name: str, summary: Summary) -> dict[str, str]:
    """What came from the file is percent-encoded and cut short, so that it stays within its header."""
    columns = ", ".join(dict.fromkeys(column for read in summary.read for column in read.columns))
    notes = [notice.message for notice in summary.notices]
    if summary.unread:
        notes.append(f"Parts that are not text were not read in {summary.unread:,} of the rows.")
    if summary.passed_over:
        notes.append(f"Passed over, with no comments: {', '.join(summary.passed_over[:_NAMED_FILES])}.")
    notices = " ".join(notes)
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(_scored_name(name, summary))}",
        "Comity-Rows": str(summary.rows),
        "Comity-Flagged": str(summary.flagged),
        "Comity-Skipped-Rows": str(summary.set_aside),
        "Comity-Unmeasured-Languages": ", ".join(sorted(summary.unmeasured)),
        "Comity-Text-Column": quote(columns[:200], errors="replace"),
        "Comity-Notices": quote(notices[:600], errors="replace"),
        "X-Content-Type-Options": "nosniff",
    }
