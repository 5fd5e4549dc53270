"""Google's batch format: HTTP messages as the parts of a multipart/mixed body.

The `email` package could read it, but takes seconds over a large body and recurses into nested parts.
Lines may end in CRLF or, as Google's Python client sends them, in LF.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote

from fastapi import Response

from comity.server import limits
from comity.server.errors import APIError, invalid, too_large

_BOUNDARY = re.compile(r';\s*+boundary=(?:"([ !#-~]{1,200})"|([!#-:<-~]{1,200}))', re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CONTENT_ID = re.compile(rb"\ncontent-id:(.*+(?:\n[ \t].*+)*+)", re.IGNORECASE)
_KEY_HEADER = re.compile(r"\n(authorization|x-goog-api-key):(.*)", re.IGNORECASE)
_REQUEST_LINE = re.compile(r"([A-Z]++) ([^\s?]++)(?:\?(\S*+))?(?: HTTP/\d\.\d)?\r?(?:\n|\Z)")
_PRINTABLE = bytes(range(0x20, 0x7F))


class Call(NamedTuple):
    method: str
    path: str
    query: str
    key_headers: dict[str, str]
    body: bytes


def split(content_type: str, body: bytes) -> list[bytes]:
    """Return the parts of a batch. Each begins with a line end."""
    body = b"\n" + body
    parts: list[bytes] = []
    start = None
    for match in _delimiter(content_type).finditer(body):
        if start is not None:
            parts.append(body[start : match.start()])
        if len(parts) > limits.PARTS:
            raise too_large("The batch", limits.PARTS, "parts")
        if match[1]:
            if not parts:
                raise invalid("The batch has no parts.")
            return parts
        start = match.end()
    raise invalid("The batch is cut short, or its boundary is not the one in its Content-Type.")


def first_calls(content_type: str, start: bytes) -> Iterator[Call]:
    """Yield the calls that can be read from the start of a batch. The last may be cut short."""
    for part in _delimiter(content_type).split(b"\n" + start, maxsplit=limits.PARTS)[2::2]:
        with suppress(APIError):
            yield read_call(part)


def read_call(part: bytes) -> Call:
    head, body = _head_and_rest(_head_and_rest(part)[1])
    if len(head) > limits.SMALL_BODY_BYTES:
        raise too_large("The head of this part", limits.SMALL_BODY_BYTES)
    if len(body) > limits.JSON_BYTES:
        raise too_large("The body of this part", limits.JSON_BYTES)
    text = head.decode("latin-1")
    if (line := _REQUEST_LINE.match(text)) is None:
        raise invalid("A part must hold an HTTP request: a request line, headers, a blank line and the body.")
    headers = {name.lower(): value.strip() for name, value in _KEY_HEADER.findall(text)}
    return Call(line[1], unquote(line[2]), line[3] or "", headers, body.strip())


def reply(boundary: str, part: bytes, response: Response) -> bytes:
    """Write `response` as the part that answers `part`."""
    lines = [f"--{boundary}".encode(), b"Content-Type: application/http"]
    if found := _CONTENT_ID.search(_head_and_rest(part)[0]):
        unfolded = found[1].replace(b"\r\n", b"").replace(b"\n", b"").strip()
        # Some clients use the comment as its ID, so nothing in it may end the header.
        name = quote_from_bytes(unfolded.removeprefix(b"<").removesuffix(b">"), _PRINTABLE)
        lines.append(f"Content-ID: <response-{name}>".encode())
    status = HTTPStatus(response.status_code)
    lines += [b"", f"HTTP/1.1 {status.value} {status.phrase}".encode()]
    lines += [b"%b: %b" % (name.title(), value) for name, value in response.raw_headers]
    return b"\r\n".join([*lines, b"", response.body, b""])


def _delimiter(content_type: str) -> re.Pattern[bytes]:
    """Return the pattern of the line between two parts. Its group matches on the last such line only."""
    found = _BOUNDARY.search(content_type)
    if not content_type.lower().startswith("multipart/mixed") or found is None:
        raise invalid("A batch needs the Content-Type multipart/mixed, with a boundary.")
    return re.compile(rb"\n--%b(--)?[ \t]*+(?=\r?\n|\Z)" % re.escape((found[1] or found[2]).encode()))


def _head_and_rest(message: bytes) -> tuple[bytes, bytes]:
    head, *rest = _BLANK_LINE.split(message, maxsplit=1)
    return head, b"".join(rest)
