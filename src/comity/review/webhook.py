"""Posting each decision to the platform, signed as Standard Webhooks specifies."""

import base64
import hashlib
import hmac
import http.client
import json
import time
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from comity.errors import InputError
from comity.review import store
from comity.review.feed import Delivery, after, latest
from comity.review.items import Decision

_TIMEOUT_SECONDS = 15
_PREFIX = "whsec_"


def signing_keys(secret: str) -> list[bytes]:
    """Return the keys to sign with.

    After `whsec_` comes the key in base64. Any other secret is the key itself, but the standard's libraries
    take it for base64, so one that can be read that way gives both keys.
    """
    prefixed = secret.startswith(_PREFIX)
    keys = [] if prefixed else [secret.encode()]
    with suppress(ValueError):
        digits = secret.removeprefix(_PREFIX).rstrip("=")
        keys.append(base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True))
    if not (keys and keys[0]):
        raise InputError(
            f"The webhook's secret must have its key after {_PREFIX}, in base64. "
            "`openssl rand -base64 32` makes one."
        )
    return list(filter(None, keys))


@dataclass(frozen=True)
class Webhook:
    """Posts each decision at least once, and in order."""

    path: Path
    url: str = field(repr=False)
    secret: str = field(repr=False)

    def start(self) -> None:
        """A first webhook begins with the next decision. A later one goes on where the last stopped."""
        signing_keys(self.secret)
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
        signed = f"{id}.{now}.".encode() + body
        signatures = (hmac.digest(key, signed, "sha256") for key in signing_keys(self.secret))
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": " ".join(f"v1,{base64.b64encode(each).decode()}" for each in signatures),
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
