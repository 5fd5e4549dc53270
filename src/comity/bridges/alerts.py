"""Telling moderators of a threat, a block or someone who may need help, in their Discord or Slack."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from comity.bridges.platform import is_blocked
from comity.bridges.posting import call
from comity.bridges.sending import Destination
from comity.review.intake.storing import Receipt
from comity.review.items import Item

BURST = 5
"""This many posts may follow each other closely. After them, there is one each `INTERVAL_SECONDS`."""
INTERVAL_SECONDS = 30.0
QUOTED_CHARACTERS = 200
_LEAST_GAP_SECONDS = 1.0  # Slack's own limit.
_LISTED = 4
_CHARACTERS_IN_A_POST = 2_000  # Discord's limit.
_SUPPRESS_EMBEDS = 4

# Most urgent first: what to call one comment, and several.
_KINDS = {
    "support": ("Someone may need help", "from people who may need help"),
    "threat": ("A threat is waiting", "with threats"),
    "blocked": ("The policy blocks a comment", "that the policy blocks"),
}
_DISCORD_PATH = re.compile(r"/api(/v\d+)?/webhooks/[^/]+/[^/]+/?$")
# Look-alikes for what could ping, make a link, or end the code block that holds a quotation.
_INERT = str.maketrans("@<>`&", "＠‹›ˋ＆")


class Alerts(Destination):
    """`page` is the address of the review page. `with_text` adds the start of each comment."""

    name = "alert"
    batch_size = 5_000

    def __init__(self, url: str, page: str, with_text: bool) -> None:
        self._url, self._page, self._with_text = url, page, with_text
        self._rested_at = 0.0

    def wants(self, receipt: Receipt) -> bool:
        return _kind(receipt) is not None

    def still_wants(self, item: Item) -> bool:
        return item.decision is None and _kind(item) is not None

    async def send(self, batch: Sequence[Item]) -> float:
        """All that has gathered goes into one post, so the busier it gets, the more each post sums up."""
        is_discord = _DISCORD_PATH.search(urlsplit(self._url).path)
        reply = await call(
            "POST", self._url, {}, (_for_discord if is_discord else _for_slack)(self._lines(batch))
        )
        now = time.monotonic()
        self._rested_at = max(self._rested_at, now) + INTERVAL_SECONDS
        return max(reply.wait, _LEAST_GAP_SECONDS, self._rested_at - now - (BURST - 1) * INTERVAL_SECONDS)

    def _lines(self, batch: Sequence[Item]) -> list[tuple[str, str | None]]:
        """Return each line of a post, and the quotation to go below it."""
        by_urgency = [(kind, item) for kind in _KINDS for item in batch if _kind(item) == kind]
        lines: list[tuple[str, str | None]] = []
        if len(batch) > 1:
            counts = Counter(kind for kind, _ in by_urgency)
            parts = ", ".join(f"{count:,} {_KINDS[kind][1]}" for kind, count in counts.items())
            lines.append((f"{len(batch):,} comments have arrived: {parts}. <{self._page}>", None))
        floods: dict[str, tuple[str, Item]] = {}
        for kind, item in by_urgency:
            floods.setdefault(item.copy_of or item.id, (kind, item))
        for id, (kind, item) in list(floods.items())[:_LISTED]:
            text = item.run_text or item.text
            line = f"{_KINDS[kind][0]}: <{self._page}#item={quote(id, safe='')}>"
            lines.append((line, _quoted(text) if text and self._with_text else None))
        return lines


def _kind(verdict: Receipt | Item) -> str | None:
    if verdict.queue == "support":
        return "support"
    if "threat" in verdict.labels:
        return "threat"
    return "blocked" if is_blocked(verdict) else None


def _quoted(text: str) -> str:
    start = "".join(each if each.isprintable() else " " for each in text[:QUOTED_CHARACTERS])
    return start.translate(_INERT).replace("://", ":∕∕") + ("…" if len(text) > QUOTED_CHARACTERS else "")


def _for_discord(lines: list[tuple[str, str | None]]) -> dict[str, Any]:
    parts = [f"{line}\n```\n{quoted}\n```" if quoted else line for line, quoted in lines]
    while len(content := "\n".join(parts)) > _CHARACTERS_IN_A_POST and parts[1:]:
        parts.pop()
    return {
        "content": content[:_CHARACTERS_IN_A_POST],
        "allowed_mentions": {"parse": []},
        "flags": _SUPPRESS_EMBEDS,
    }


def _for_slack(lines: list[tuple[str, str | None]]) -> dict[str, Any]:
    post = {"text": "\n".join(line for line, _ in lines), "unfurl_links": False, "unfurl_media": False}
    if not any(quoted for _, quoted in lines):
        return post
    texts: list[dict[str, Any]] = []
    for line, quoted in lines:
        texts.append({"type": "mrkdwn", "text": line})
        if quoted:
            texts.append({"type": "plain_text", "text": quoted, "emoji": False})
    return post | {"blocks": [{"type": "section", "text": text} for text in texts]}
