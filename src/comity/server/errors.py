"""Error responses, in Google's envelope, which Perspective's clients read."""

import logging
import traceback
from typing import Any

from fastapi import Response
from pydantic import BaseModel, Field
from pydantic_core import to_json

_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
    507: "RESOURCE_EXHAUSTED",
}

log = logging.getLogger("comity.server")


class Error(BaseModel):
    code: int = Field(description="The HTTP status.")
    status: str = Field(description="The kind of error, such as INVALID_ARGUMENT.")
    message: str = Field(description="What was wrong, and what to do.")
    details: list[dict[str, Any]] = Field(description="One entry, with a `reason` or an `errorType`.")


class ErrorResponse(BaseModel):
    error: Error


class APIError(Exception):
    """`code` is the HTTP status, and `field` the field of the request that is at fault, if one is."""

    def __init__(
        self,
        code: int,
        message: str,
        detail: dict[str, Any],
        headers: dict[str, str] | None = None,
        field: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.headers = headers
        self.field = field
        self._detail = detail

    @property
    def reason(self) -> str:
        """The cause, as a constant such as API_KEY_INVALID."""
        return str(self._detail.get("reason") or self._detail["errorType"])

    def response(self) -> Response:
        status = _STATUS_NAMES.get(self.code, "INVALID_ARGUMENT")
        error = Error(code=self.code, status=status, message=str(self), details=[self._detail])
        return json_response(ErrorResponse(error=error), self.code, self.headers)


def json_response(content: object, code: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(content), code, headers, "application/json")


def invalid(
    message: str, kind: str = "INVALID_REQUEST", field: str | None = None, **more: object
) -> APIError:
    """A 400, for a request that is malformed."""
    detail = {"@type": "type.googleapis.com/google.commentanalyzer.v1alpha1.Error", "errorType": kind}
    return APIError(400, message, detail | more, field=field)


def api_error(code: int, reason: str, message: str, headers: dict[str, str] | None = None) -> APIError:
    """An error with any other cause: keys, sizes, load or the server's own state."""
    detail = {
        "@type": "type.googleapis.com/google.rpc.ErrorInfo",
        "reason": reason,
        "domain": "googleapis.com",
        "metadata": {"service": "commentanalyzer.googleapis.com"},
    }
    return APIError(code, message, detail, headers)


def too_large(what: str, limit: int, unit: str = "bytes") -> APIError:
    return api_error(413, "REQUEST_TOO_LARGE", f"{what} is over the limit of {limit:,} {unit}.")


def overloaded() -> APIError:
    return api_error(503, "OVERLOADED", "The server is busy. Try again shortly.", {"Retry-After": "1"})


def as_api_error(error: Exception) -> APIError:
    """Turn an unexpected error into a 500, and log it without its message, which could quote a comment."""
    if isinstance(error, APIError):
        return error
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, frames.rstrip())
    return api_error(500, "INTERNAL", "The server failed on this request. Its log says where.")
