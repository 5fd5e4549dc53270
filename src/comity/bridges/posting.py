"""Calling a platform over HTTP, and telling from its reply whether and when to call again."""

import asyncio
import json
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx

_TIMEOUT_SECONDS = 15
_REPLY_BYTES = 1_000_000
_UNSTATED_WAIT_SECONDS = 60.0
_LONGEST_WAIT_SECONDS = 86_400.0


class NotSentError(Exception):
    """`status` is None if there was no reply. `wait` is how long the platform asks to be left alone.

    The message is shown to moderators, so it names no address or key.
    """

    def __init__(self, message: str, status: int | None = None, wait: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait

    @property
    def is_temporary(self) -> bool:
        passing = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
        return self.status is None or self.status in passing or self.status >= 500


class Reply(NamedTuple):
    content: dict[str, Any]
    """Empty unless the body is a JSON object."""
    wait: float
    """The seconds until the rate limit allows another call."""


async def call(method: str, url: str, headers: Mapping[str, str], content: object = None) -> Reply:
    """Raise `NotSentError` for anything but success. Only `url` is called: no redirect, and no proxy."""
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx.AsyncClient(verify=_certificates(), trust_env=False, timeout=None) as client,
            client.stream(method, url, headers=headers, json=content) as response,
        ):
            body = b""
            async for chunk in response.aiter_bytes():
                if len(body := body + chunk) > _REPLY_BYTES:
                    break
    except TimeoutError:
        raise NotSentError(f"There was no reply in {_TIMEOUT_SECONDS} seconds.") from None
    except httpx.HTTPError as error:
        raise NotSentError(f"The call failed: {str(error).rstrip('.') or type(error).__name__}.") from None
    found = _json_object(body)
    wait = wait_after(response.status_code, response.headers, found)
    if not response.is_success:
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".strip()
        raise NotSentError(f"The reply was {status}.", response.status_code, wait)
    return Reply(found, wait)


def wait_after(status: int, headers: Mapping[str, str], content: Mapping[str, Any]) -> float:
    """Return the seconds that a reply asks its caller to wait, in whichever way its platform says so."""
    limited = status == HTTPStatus.TOO_MANY_REQUESTS
    stated: list[object] = [headers.get("Retry-After")]
    if limited:
        extras = content.get("extras")  # Discourse's. `retry_after` is Discord's.
        stated += [content.get("retry_after"), isinstance(extras, dict) and extras.get("wait_seconds")]
    if limited or headers.get("X-RateLimit-Remaining") == "0":
        stated.append(headers.get("X-RateLimit-Reset-After") or headers.get("X-RateLimit-Reset"))
    waits = [seconds for each in stated if each and (seconds := _seconds(str(each))) is not None]
    wait = max(waits, default=_UNSTATED_WAIT_SECONDS if limited else 0)
    return min(max(0, wait), _LONGEST_WAIT_SECONDS)


def _seconds(stated: str) -> float | None:
    """Read a number of seconds, or the moment at which they end. Mastodon gives that in ISO 8601."""
    with suppress(ValueError):
        return float(stated)
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return read(stated).timestamp() - time.time()
    return None


def _json_object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(body), dict):
            return found
    return {}


@cache
def _certificates() -> ssl.SSLContext:
    """The system's, since a community's own server often has a private authority."""
    return ssl.create_default_context()
