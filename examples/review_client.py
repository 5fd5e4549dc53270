"""A platform's side of the review queue, with nothing but the standard library.

    COMITY_KEY=... python examples/review_client.py http://127.0.0.1:8000

It sends two comments, and then prints each decision as moderators make it.
"""

import base64
import hmac
import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen


class ReviewClient:
    def __init__(self, url: str, key: str | None = None) -> None:
        self._url = f"{url.rstrip('/')}/v1/review"
        self._headers = {"Content-Type": "application/json"} | (
            {"Authorization": f"Bearer {key}"} if key else {}
        )

    def send(self, comments: list[dict[str, str]]) -> list[dict[str, Any]]:
        """Return a verdict for each comment. After a failure, it is safe to send them again."""
        return self._call("/items", {"items": comments})["items"]

    def catch_up(self, cursor_file: Path, apply: Callable[[dict[str, Any]], None]) -> None:
        """Apply each new decision. The cursor is saved afterwards, so a crash repeats one and loses none."""
        cursor = int(cursor_file.read_text() or 0) if cursor_file.exists() else 0
        while decisions := self._call(f"/decisions?cursor={cursor}")["decisions"]:
            for decision in decisions:
                apply(decision)
                cursor = decision["cursor"]
                cursor_file.write_text(str(cursor))

    def _call(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        with urlopen(Request(self._url + path, data, self._headers), timeout=60) as response:
            return json.load(response)


def verified(body: bytes, headers: Mapping[str, str], secret: str) -> dict[str, Any]:
    """Return the decision in a webhook's call. Raise ValueError if it is forged, or over five minutes old."""
    key = base64.b64decode(secret[6:] + "==") if secret.startswith("whsec_") else secret.encode()
    id, sent, signatures = (headers.get(f"webhook-{name}", "") for name in ("id", "timestamp", "signature"))
    expected = b"v1," + base64.b64encode(hmac.digest(key, f"{id}.{sent}.".encode() + body, "sha256"))
    signed = any(hmac.compare_digest(expected, each) for each in signatures.encode().split())
    if not signed or abs(time.time() - int(sent)) > 300:
        raise ValueError("This call is not from Comity.")
    return json.loads(body)


if __name__ == "__main__":
    client = ReviewClient(sys.argv[1], os.environ.get("COMITY_KEY"))
    comments = [
        {"id": "1", "text": "Thanks, that fixed it.", "author": "ana", "channel": "help"},
        {"id": "2", "text": "You absolute idiot.", "author": "bo", "reply_to": "Thanks, that fixed it."},
    ]
    for verdict in client.send(comments):
        print(verdict["id"], verdict["action"], flush=True)
    while True:
        client.catch_up(Path("cursor.txt"), lambda each: print(each["id"], each["decision"], flush=True))
        time.sleep(2)
