"""Perspective's four routes."""

import asyncio
import secrets
from collections.abc import AsyncIterator

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse

from comity.server import limits
from comity.server.access import Access, key_in, key_of
from comity.server.errors import APIError, api_error, as_api_error, invalid, json_response
from comity.server.protocols.openapi import errors, operation
from comity.server.protocols.perspective import discovery, multipart, schemas
from comity.server.protocols.perspective.comments import Comments
from comity.server.settings import ORIGIN
from comity.server.transport.intake import Intake

ANALYZE = f"/{discovery.VERSION}/comments:analyze"
_SUGGEST = f"/{discovery.VERSION}/comments:suggestscore"
# Few enough that a batch neither fills a queue by itself nor holds all its answers at once.
_PARTS_AT_A_TIME = 32


def add_routes(app: FastAPI, access: Access, comments: Comments, public_url: str | None) -> None:
    @app.post(ANALYZE, **operation(schemas.AnalyzeCommentRequest, schemas.AnalyzeCommentResponse))
    async def analyze(request: Request) -> Response:
        """Score a comment as Perspective did, on its scale."""
        access.admit(request, perspective=True)
        return json_response(await comments.analyze(await request.body()))

    @app.post(_SUGGEST, **operation(schemas.SuggestCommentScoreRequest, schemas.SuggestCommentScoreResponse))
    async def suggest_score(request: Request) -> Response:
        """Store a comment with its right scores, for `comity feedback export`."""
        access.admit(request, perspective=True)
        return json_response(await comments.suggest_score(await request.body()))

    @app.get("/$discovery/rest", responses=errors())
    async def discover(request: Request, version: str = discovery.VERSION) -> Response:
        """Describe Perspective's routes to Google's client libraries."""
        if version != discovery.VERSION:
            raise api_error(404, "NO_SUCH_VERSION", f"The only version is {discovery.VERSION}.")
        root_url = public_url or f"{request.scope['scheme']}://{request.headers.get('host', '')}"
        if public_url is None and not ORIGIN.fullmatch(root_url):
            raise invalid("The Host header is not an address. Start the server with --public-url.")
        # No cache may pass one caller's Host on to another.
        return json_response(
            discovery.document(root_url.rstrip("/") + "/"), headers={"Cache-Control": "no-store"}
        )

    @app.post("/batch", response_class=Response, **operation("multipart/mixed", "multipart/mixed"))
    async def batch(request: Request) -> Response:
        """Make several of Perspective's calls at once. Each part has its own key check and its own status."""
        parts = multipart.split(request.headers.get("content-type", ""), await _batch_body(request, access))
        boundary, outer_key = f"batch_{secrets.token_hex(16)}", key_of(request)

        async def replies() -> AsyncIterator[bytes]:
            for start in range(0, len(parts), _PARTS_AT_A_TIME):
                group = parts[start : start + _PARTS_AT_A_TIME]
                responses = await asyncio.gather(*(answer(part, outer_key) for part in group))
                yield b"".join(
                    multipart.reply(boundary, *pair) for pair in zip(group, responses, strict=True)
                )
            yield f"--{boundary}--\r\n".encode()

        return StreamingResponse(replies(), media_type=f"multipart/mixed; boundary={boundary}")

    async def answer(part: bytes, outer_key: str | None) -> Response:
        try:
            call = multipart.read_call(part)
            access.admit_key(key_in(call.query, call.key_headers) or outer_key, perspective=True)
            # Behind a proxy, the path has a prefix that only the outer request loses.
            if call.method != "POST" or not call.path.endswith((ANALYZE, _SUGGEST)):
                raise api_error(404, "NO_SUCH_ROUTE", f"A part must POST to {ANALYZE} or {_SUGGEST}.")
            method = comments.analyze if call.path.endswith(ANALYZE) else comments.suggest_score
            return json_response(await method(call.body, bulk=True))
        except Exception as error:
            return as_api_error(error).response()


async def _batch_body(request: Request, access: Access) -> bytes:
    """Read a batch, whose key may be in its parts. It takes no room until it has shown a valid one."""
    if _key_error(access, [key_of(request)]) is None:
        return await request.body()
    intake: Intake = request.state.intake
    start = await intake.read_uncounted(limits.BYTES_BEFORE_KEY)
    calls = multipart.first_calls(request.headers.get("content-type", ""), start)
    error = _key_error(access, [key_of(request), *(key_in(call.query, call.key_headers) for call in calls)])
    if error is None:
        intake.count()
        return start if intake.complete else start + await request.body()
    if intake.complete:
        return start  # Each part gets an error of its own.
    raise error


def _key_error(access: Access, keys: list[str | None]) -> APIError | None:
    """Return None if any of `keys` is valid. Otherwise a wrong key is reported rather than a missing one."""
    refusal = None
    for key in sorted(set(keys), key=bool):
        try:
            access.check_key(key, perspective=True)
        except APIError as error:
            refusal = error
        else:
            return None
    return refusal
