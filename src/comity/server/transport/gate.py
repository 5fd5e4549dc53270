"""What every request passes through: the check of its site, the model's id, errors, metrics and the log."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from comity.server import limits
from comity.server.access import key_of
from comity.server.errors import APIError, api_error, as_api_error, log
from comity.server.metrics import Metrics
from comity.server.settings import Settings
from comity.server.transport.intake import InFlight, Intake

Answer = TypeVar("Answer")

MODEL_HEADER = "Comity-Model"
_CLIENT_LEFT = 499


class Gate:
    """ASGI middleware.

    `body_limits` has the paths that take more than a JSON request's bytes, and `error_formats` the prefixes
    whose errors are not in Google's envelope. Under `private_prefix`, other sites may not even read.
    """

    def __init__(
        self,
        app: ASGIApp,
        *,
        settings: Settings,
        metrics: Metrics,
        model_id: Callable[[], str],
        body_limits: Mapping[str, int],
        private_prefix: str,
        error_formats: Mapping[str, Callable[[APIError], Response]],
    ) -> None:
        self._app = app
        self._settings = settings
        self._metrics = metrics
        self._model_id = model_id
        self._body_limits = body_limits
        self._private_prefix = private_prefix
        self._error_formats = error_formats
        self._in_flight = InFlight()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, model = time.perf_counter(), None, self._model_id()

        async def send_reply(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                if model == self._model_id():  # After a switch, either model could have answered.
                    message["headers"] = [
                        *message["headers"],
                        (MODEL_HEADER.lower().encode(), model.encode()),
                    ]
            await send(message)

        try:
            guarded = scope["method"] == "POST" or scope["path"].startswith(self._private_prefix)
            handle = self._guarded if guarded else self._app
            await handle(scope, receive, send_reply)
        except ClientDisconnect:
            pass
        except Exception as error:
            formats = (
                each for prefix, each in self._error_formats.items() if scope["path"].startswith(prefix)
            )
            response = next(formats, APIError.response)(as_api_error(error))
            if status is None:
                await response(scope, receive, send_reply)
        return self._record(scope, status or _CLIENT_LEFT, time.perf_counter() - started)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope["headers"])
        self._check_site(headers)
        limit = self._body_limits.get(scope["path"], limits.JSON_BYTES)
        intake = scope["state"]["intake"] = Intake(receive, headers, limit, self._in_flight)
        try:
            await self._app(scope, intake.receive, send)
        finally:
            intake.release()

    def _check_site(self, headers: dict[bytes, bytes]) -> None:
        """Browsers let any site post plain text, with no CORS check, and the routes would read it as JSON."""
        origin, allowed = headers.get(b"origin", b"").decode("latin-1"), self._settings.cors_origins
        if "*" not in allowed and origin not in allowed and self._is_from_another_site(origin, headers):
            advice = (
                "Pages of other sites may not call this server. Allow one with --cors-origin. "
                "If this is the server's own page, behind a proxy, give its address with --public-url."
            )
            raise api_error(403, "ORIGIN_NOT_ALLOWED", advice)

    def _is_from_another_site(self, origin: str, headers: dict[bytes, bytes]) -> bool:
        if site := headers.get(b"sec-fetch-site"):
            return site in (b"cross-site", b"same-site")
        # Browsers leave that header out over plain HTTP, except to localhost. They still name the origin.
        own = [headers[name].decode("latin-1") for name in (b"host", b"x-forwarded-host") if name in headers]
        if self._settings.public_url:
            own.append(urlsplit(self._settings.public_url).netloc)
        return bool(origin) and origin.lower().partition("://")[2] not in map(str.lower, own)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's own path, since the request's could hold a comment or a key.
        route = scope["route"].path if "route" in scope else "other"
        self._metrics.time_request(route, status, seconds)
        if self._settings.access_log:
            client = scope["client"][0] if scope["client"] else "-"
            key = " key=***" if key_of(Request(scope)) else ""
            log.info("%a %s %s%s %d %.1f ms", client, scope["method"], route, key, status, 1000 * seconds)


async def while_caller_waits(request: Request, work: Awaitable[Answer]) -> Answer:
    """Await `work`, and cancel it if the caller hangs up. The request's body must have been read."""
    working, left = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, left], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ClientDisconnect
        return working.result()
    finally:
        working.cancel()
        left.cancel()
