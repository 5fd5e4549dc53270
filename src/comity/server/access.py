"""Who may call, and how often."""

import hashlib
import hmac
import math
import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from fastapi import Request

from comity.server.errors import APIError, api_error
from comity.server.keys import ANYONE, Caller, Role, read_named_key

_SECOND = 10**9
_MINUTE = 60 * _SECOND


class Access:
    """Checks keys and the rate limit. Workers that are given the same `shared` folder share the limit."""

    def __init__(
        self, keys: list[str], per_minute: int | None, shared: Path | None, named_keys: Sequence[str] = ()
    ) -> None:
        callers = dict.fromkeys(keys, Caller("caller", Role.CALLER)) | dict(map(read_named_key, named_keys))
        self._digests = list(map(_digest, callers))
        self._callers = list(callers.values()) or [ANYONE]
        self._rate_limit = None if per_minute is None else _RateLimit(per_minute, shared)

    def admit(self, request: Request, *, perspective: bool = False) -> None:
        """Raise an `APIError` unless this request may go on."""
        self.admit_key(key_of(request) if self._digests else None, perspective=perspective)

    def admit_as(self, request: Request, role: Role) -> Caller:
        """Admit a request whose key has at least this role, and return who sent it."""
        caller = self.identify(request)
        if caller.role < role:
            message = f"This needs a key with the role {role}, and this key's is {caller.role}."
            raise api_error(403, "ROLE_NOT_ALLOWED", message)
        self.admit(request)
        return caller

    def identify(self, request: Request) -> Caller:
        """Return who sent a request, without counting it towards the rate limit."""
        return self._callers[self.check_key(key_of(request), perspective=False)]

    def admit_key(self, key: str | None, *, perspective: bool) -> None:
        caller = self.check_key(key, perspective=perspective)
        if self._rate_limit is not None:
            self._rate_limit.spend(caller)

    def check_key(self, key: str | None, *, perspective: bool) -> int:
        """Return the number of the caller whose key this is, without counting towards the rate limit."""
        if not self._digests:
            return 0
        # Digests have one length, and all are compared, so the time taken says nothing about any key.
        offered = _digest(key or "")
        matches = [hmac.compare_digest(offered, digest) for digest in self._digests]
        if not any(matches):
            raise _bad_key(bool(key), perspective)
        return matches.index(True)


def key_of(request: Request) -> str | None:
    return key_in(request.scope["query_string"].decode("latin-1"), request.headers)


def key_in(query: str, headers: Mapping[str, str]) -> str | None:
    """Find the key in a query string, or in headers whose names are in lower case."""
    if in_query := f"&{query}".partition("&key=")[2].partition("&")[0]:
        return unquote(in_query)
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-goog-api-key") or (token.strip() if scheme.lower() == "bearer" else None)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _bad_key(sent: bool, perspective: bool) -> APIError:
    if sent:
        code, reason, message = 400, "API_KEY_INVALID", "API key not valid. Please pass a valid API key."
    else:
        code, reason = 403, "API_KEY_MISSING"
        message = "This server needs an API key. Send it as 'Authorization: Bearer KEY' or as ?key=KEY."
    if perspective:
        return api_error(code, reason, message)
    return api_error(401, reason, message, {"WWW-Authenticate": "Bearer"})


class _RateLimit:
    """For each caller, a token bucket of a minute's requests, kept as the time when it is full again."""

    def __init__(self, per_minute: int, shared: Path | None) -> None:
        self._per_minute = per_minute
        path = ":memory:" if shared is None else shared / "rate-limit.sqlite"
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._db.executescript("""
            PRAGMA synchronous = OFF;
            PRAGMA journal_mode = MEMORY;
            CREATE TABLE IF NOT EXISTS bucket (caller INTEGER PRIMARY KEY, full_at INTEGER NOT NULL);
        """)

    def spend(self, caller: int) -> None:
        now, cost = time.monotonic_ns(), _MINUTE // self._per_minute
        latest = now + _MINUTE - cost
        spent = self._db.execute(
            """INSERT INTO bucket VALUES (:caller, :now + :cost)
            ON CONFLICT (caller) DO UPDATE SET full_at = max(full_at, :now) + :cost
            WHERE full_at <= :latest""",
            {"caller": caller, "now": now, "cost": cost, "latest": latest},
        ).rowcount
        if not spent:
            [(full_at,)] = self._db.execute("SELECT full_at FROM bucket WHERE caller = ?", (caller,))
            message = f"Quota exceeded: the limit is {self._per_minute:,} requests per minute."
            wait = math.ceil((full_at - latest) / _SECOND)
            raise api_error(429, "RATE_LIMIT_EXCEEDED", message, {"Retry-After": str(wait)})
