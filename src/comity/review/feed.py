"""Giving decisions back to the platform, in order: when it asks, or by a webhook."""

import base64
import hashlib
import hmac
import http.client
import json
import sqlite3
import time
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from comity.errors import InputError
from comity.review import store
from comity.review.items import Decision, decision_of

_TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Delivery:
    pending: int
    """Decisions that the webhook has not yet accepted."""
    error: str | None
    """Why the last call failed, if it did."""


def after(path: Path, cursor: int, limit: int) -> list[Decision]:
    with store.reading(path) as db:
        if cursor > latest(db):
            raise store.ConflictError(
                f"The cursor {cursor} is past the last decision, so it is another database's. Start from 0."
            )
        rows = db.execute(
            """SELECT id, queue, choice, moderator, time,
                decision.number AS decision, decision.labels AS decided_labels
            FROM decision CROSS JOIN item ON item.number = decision.item
            WHERE decision.number > ? ORDER BY decision.number LIMIT ?""",
            (cursor, limit),
        )
        return list(map(decision_of, rows))


def latest(db: sqlite3.Connection) -> int:
    """The cursor of the last decision."""
    return int(db.execute("SELECT coalesce(max(number), 0) FROM decision").fetchone()[0])


def delivery(db: sqlite3.Connection) -> Delivery | None:
    """The webhook's state, or None if there has never been one."""
    delivered = store.setting(db, "delivered")
    return (
        None if delivered is None else Delivery(latest(db) - delivered, store.setting(db, "delivery_error"))
    )


def signing_key(secret: str) -> bytes:
    """After `whsec_` comes the key in base64, as in Standard Webhooks. Any other secret is the key itself."""
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except ValueError:
        raise InputError("The webhook's secret starts with whsec_, but the rest is not base64.") from None


@dataclass(frozen=True)
class Webhook:
    """Posts each decision at least once, signed as Standard Webhooks specifies."""

    path: Path
    url: str = field(repr=False)
    secret: str = field(repr=False)

    def start(self) -> None:
        """A first webhook begins with the next decision. A later one goes on where the last stopped."""
        signing_key(self.secret)
        with store.writing(self.path) as db:
            store.set_setting(db, "delivered", store.setting(db, "delivered", latest(db)))

    def send_next(self) -> Delivery:
        """Try to deliver the oldest pending decision, if there is one."""
        with store.reading(self.path) as db:
            delivered = store.setting(db, "delivered")
        for decision in after(self.path, delivered, 1):
            error = self._post(decision)
            with store.writing(self.path) as db:
                delivered = delivered if error else decision.cursor
                store.set_setting(db, "delivered", delivered)
                store.set_setting(db, "delivery_error", error)
                return Delivery(latest(db) - delivered, error)
        return Delivery(0, None)

    def _post(self, decision: Decision) -> str | None:
        """Return why the call failed, if it did. A redirect is a failure."""
        body = json.dumps(asdict(decision)).encode()
        id, now = f"decision_{hashlib.sha256(body).hexdigest()[:24]}", str(int(time.time()))
        signature = hmac.digest(signing_key(self.secret), f"{id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        url = urlsplit(self.url)
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        try:
            with closing(kind(url.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
                connection.request(
                    "POST", url._replace(scheme="", netloc="", fragment="").geturl(), body, headers
                )
                status = connection.getresponse().status
        except (OSError, UnicodeError) as error:
            return str(getattr(error, "strerror", None) or error)
        except http.client.HTTPException:
            return "The reply was not HTTP"
        return None if 200 <= status < 300 else f"The reply had status {status}"
