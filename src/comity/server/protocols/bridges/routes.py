"""The bridges' routes: verify, read, and pass the comment to the queue."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError

from comity.bridges import background
from comity.bridges.community import Community
from comity.bridges.matrix import Matrix
from comity.bridges.platform import SignedWebhook, is_blocked
from comity.errors import InputError
from comity.review.intake.storing import Submission
from comity.server import limits
from comity.server.errors import APIError, api_error, invalid, json_response, too_large
from comity.server.protocols.openapi import errors
from comity.server.protocols.review.submitting import Submitter

PREFIX = "/v1/bridges"
MATRIX = f"{PREFIX}/matrix/"

_REJECTION = {"errcode": "M_FORBIDDEN", "error": "This message was blocked by the server's moderation."}
_SECONDS_WHEN_BUSY = 1


def add_routes(app: FastAPI, community: Community, submitter: Submitter, path: Path) -> None:
    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        async with background.running(community, path, partial(_submit_patiently, submitter)):
            yield

    routes = APIRouter(prefix=PREFIX, lifespan=lifespan, responses=errors())
    for bridge in community.webhooks:
        _add_webhook(routes, bridge, submitter)
    if community.matrix:
        _add_matrix(routes, community.matrix, submitter, community.act)
    app.include_router(routes)


def matrix_error(error: APIError) -> Response:
    """Synapse rejects an event on any error in JSON, and lets it pass on one that is not.

    A wrong secret or a full disk here must not silence a whole homeserver.
    """
    return PlainTextResponse(str(error), error.code, error.headers)


def _add_webhook(routes: APIRouter, bridge: SignedWebhook, submitter: Submitter) -> None:
    @routes.post(f"/{bridge.name}", name=f"{bridge.name}_webhook")
    async def receive(request: Request) -> Response:
        """Take a signed webhook, and queue its post. An event that has none is passed over."""
        if bridge.signature_header not in request.headers:
            raise _wrong_secret(bridge.name)
        body = await request.state.intake.read_uncounted(limits.WEBHOOK_BYTES + 1)
        if len(body) > limits.WEBHOOK_BYTES:
            raise too_large("The body", limits.WEBHOOK_BYTES)
        if not bridge.verify(request.headers, body):
            raise _wrong_secret(bridge.name)
        request.state.intake.count()
        comment = _read(partial(bridge.read, request.headers), body)
        return json_response({"items": await submitter.submit([comment]) if comment else []})


def _add_matrix(routes: APIRouter, bridge: Matrix, submitter: Submitter, act: bool) -> None:
    @routes.post("/matrix/{callback}", name="matrix_callback")
    async def answer(request: Request, callback: str) -> Response:
        """Answer synapse-http-antispam. Only `check_event_for_spam` can reject. Errors are in plain text."""
        if not bridge.verify(request.headers):
            raise _wrong_secret(bridge.name)
        body = await request.body()
        if callback == "ping":
            return json_response({"id": _object_in(body).get("id"), "status": "ok"})
        if callback == "check_event_for_spam" and (comment := _read(bridge.read, body)):
            [receipt] = await submitter.submit([comment])
            if act and is_blocked(receipt):
                return json_response(_REJECTION, HTTPStatus.FORBIDDEN)
        return json_response({})


def _read(read: Callable[[dict[str, Any]], Submission | None], body: bytes) -> Submission | None:
    try:
        return read(_object_in(body))
    except ValidationError as error:
        first = error.errors()[0]
        raise invalid(f"Invalid event at '{'.'.join(map(str, first['loc']))}': {first['msg']}.") from None
    except InputError as error:
        raise invalid(str(error)) from None
    except UnicodeError:
        raise invalid("The event's text is not valid Unicode.") from None


def _object_in(body: bytes) -> dict[str, Any]:
    """The usual limit on nesting does not hold, since anyone could nest an event to have it pass unread."""
    try:
        if isinstance(event := json.loads(body), dict):
            return event
    except (ValueError, RecursionError):
        pass
    raise invalid("The body is not a JSON object.")


def _wrong_secret(platform: str) -> APIError:
    message = f"The call was not made with the secret in COMITY_{platform.upper()}_SECRET."
    return api_error(HTTPStatus.UNAUTHORIZED, "SIGNATURE_INVALID", message)


async def _submit_patiently(submitter: Submitter, comments: Sequence[Submission]) -> None:
    """Nothing sends a bot's messages again, so they wait out a busy server or a full disk."""
    while True:
        try:
            await submitter.submit(comments)
            return
        except APIError as error:
            if error.code not in (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.INSUFFICIENT_STORAGE):
                raise
        await asyncio.sleep(_SECONDS_WHEN_BUSY)
