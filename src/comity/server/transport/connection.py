"""Uvicorn's httptools connection, with the guards that it lacks for a server that faces its callers directly.

No setting of Uvicorn's limits the time to send a request's head, and middleware runs only after it.
"""

import asyncio
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from comity.server import limits


class Connection(HttpToolsProtocol):
    """Limits the size of a request's head and the time to send a request, and ignores an offer to upgrade."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.parser = _Parser(self)
        self._head_bytes: int | None = None
        self._incomplete = False
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._incomplete:  # Most requests arrive whole, and need no timer.
            self._start_timer()
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEAD_BYTES:
                self.send_400_response(f"The headers are over the limit of {limits.HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._head_bytes, self._incomplete = 0, True

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._incomplete = False
        self._stop_timer()
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def _start_timer(self) -> None:
        if self._timer is None:
            self._timer = self.loop.call_later(limits.SECONDS_TO_SEND, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None


class _Parser(httptools.HttpRequestParser):
    """Java's HttpClient and `curl --http2` offer to upgrade each call, and the parser then drops its body.

    Such a request is read again by a new parser, without the offer.
    """

    def __init__(self, protocol: Connection) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # As Uvicorn's own parser has.
        self._protocol = protocol

    def feed_data(self, data: Any) -> None:
        parser = self
        while True:
            try:
                return httptools.HttpRequestParser.feed_data(parser, data)
            except httptools.HttpParserUpgrade as stop:
                data = parser._head_without_offer() + data[stop.args[0] :]
                parser = self._protocol.parser = _Parser(self._protocol)

    def _head_without_offer(self) -> bytes:
        if self.get_method() == b"CONNECT":
            raise httptools.HttpParserError("This server is no proxy.")
        start = b"%b %b HTTP/%b" % (self.get_method(), self._protocol.url, self.get_http_version().encode())
        headers = [b"%b: %b" % header for header in self._protocol.headers if header[0] != b"upgrade"]
        return b"\r\n".join([start, *headers, b"", b""])
