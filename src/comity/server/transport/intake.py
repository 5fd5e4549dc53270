"""Receiving a request's body, within its own size limit and the worker's limits on what is in flight.

A request counts as in flight from the moment that its route reads the body, which is after the key check. So
callers without a key never take room from those with one.
"""

from dataclasses import dataclass

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from comity.server import limits
from comity.server.errors import overloaded, too_large


@dataclass(slots=True)
class InFlight:
    """What one worker holds."""

    requests: int = 0
    bytes: int = 0


class Intake:
    """One request's body. A route finds it as `request.state.intake`."""

    def __init__(
        self, receive: Receive, headers: dict[bytes, bytes], limit: int, in_flight: InFlight
    ) -> None:
        self.complete = False
        self._receive = receive
        # The HTTP parser allows any number of leading zeros, and `int` does not.
        self._declared = int(headers.get(b"content-length", b"").lstrip(b"0") or 0)
        self._limit = limit
        self._in_flight = in_flight
        self._received = self._counted_bytes = 0
        self._counted = False

    async def receive(self) -> Message:
        """The ASGI `receive` that routes read through."""
        if self.complete:
            return await self._receive()
        self.count()
        message = await self._next_message()
        self.count()
        return message

    async def read_uncounted(self, size: int) -> bytes:
        """Return the body's first `size` bytes, or a chunk more, for a route that finds its key there."""
        start = bytearray()
        while len(start) < size and not self.complete:
            message = await self._next_message()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            start += message.get("body", b"")
        return bytes(start)

    def count(self) -> None:
        """Add this request, as far as it has arrived, to what is in flight. Raise if there is no room."""
        if not self._counted:
            if self._in_flight.requests >= limits.REQUESTS_IN_FLIGHT:
                raise overloaded()
            self._in_flight.requests += 1
            self._counted = True
        if self._received > limits.SMALL_BODY_BYTES:
            self._in_flight.bytes += self._received - self._counted_bytes
            self._counted_bytes = self._received
            if self._in_flight.bytes > limits.BYTES_IN_FLIGHT:
                raise overloaded()

    def release(self) -> None:
        self._in_flight.requests -= self._counted
        self._in_flight.bytes -= self._counted_bytes

    async def _next_message(self) -> Message:
        if self._declared > self._limit:
            raise too_large("The body", self._limit)
        message = await self._receive()
        self.complete = not message.get("more_body", False)
        self._received += len(message.get("body", b""))
        if self._received > self._limit:
            raise too_large("The body", self._limit)
        return message
