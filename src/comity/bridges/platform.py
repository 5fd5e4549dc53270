"""What the bridges share: which comments are acted on, how they are named, and how a webhook is verified."""

import hmac
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from comity.bridges.sending import Destination
from comity.review import feed, outbox, store
from comity.review.intake.storing import Receipt, Submission
from comity.review.items import Item

UNDO_SECONDS = 5.0
"""A moderator's removal waits this long, since a message that was deleted cannot be brought back."""
_DECISIONS_AT_A_TIME = 1_000
_ID = re.compile(r"(?:discord:\d+|discourse|mastodon:\d+):\d+:[0-9a-f]{12}")


def is_reserved(id: str) -> bool:
    """Whether a bridge would act on a comment with this id. Only a bridge may send such a one."""
    return _ID.fullmatch(id) is not None


def is_blocked(verdict: Receipt | Item) -> bool:
    """Someone who may need help is never penalised, whatever the policy says."""
    return verdict.action == "block" and verdict.queue != "support"


class Platform(Destination):
    """Acts on those of its own comments that a policy blocked or a moderator removed."""

    action: ClassVar[str]
    """What it does, as the end of a sentence."""
    lacks: str | None = None
    """The variable that has yet to be set for it to act."""

    def __init__(self, secret: str) -> None:
        self._secret = secret

    @abstractmethod
    async def act(self, item: Item) -> float:
        """Return the seconds to wait before the next call, or raise `NotSentError`."""

    async def send(self, batch: Sequence[Item]) -> float:
        return await self.act(*batch)

    def wants(self, receipt: Receipt) -> bool:
        return self.owns(receipt.id) and is_blocked(receipt)

    def still_wants(self, item: Item) -> bool:
        if item.decision is None:
            return is_blocked(item)
        return item.decision.decision == "remove" and item.queue != "support"

    def owns(self, id: str) -> bool:
        return is_reserved(id) and id.startswith(f"{self.name}:")

    def id_of(self, *address: int, text: str) -> str:
        """Name a comment by the platform's numbers for it, and by its text, so that an edit is a new one.

        The digest has a key, because ids outlive texts and a short text could be guessed from a plain one.
        """
        digest = hmac.digest(self._secret.encode(), text.encode(), "sha256").hex()[:12]
        return ":".join(map(str, (self.name, *address, digest)))

    @staticmethod
    def address_in(id: str) -> list[int]:
        return [int(number) for number in id.split(":")[1:-1]]


class SignedWebhook(Platform, ABC):
    """A platform that posts its events, with the SHA-256 HMAC of the body in a header."""

    signature_header: ClassVar[str]

    def verify(self, headers: Mapping[str, str], body: bytes) -> bool:
        expected = "sha256=" + hmac.digest(self._secret.encode(), body, "sha256").hex()
        return hmac.compare_digest(headers.get(self.signature_header, "").encode(), expected.encode())

    @abstractmethod
    def read(self, headers: Mapping[str, str], event: dict[str, Any]) -> Submission | None:
        """Return None for an event that has nothing to judge. Raise pydantic's error for a malformed one."""


def watch_removals(path: Path, act: bool) -> None:
    """Call this at the start. What moderators removed while the bridges only watched is never acted on."""
    with store.writing(path) as db:
        cursor = store.setting(db, "removals_seen")
        store.set_setting(
            db, "removals_seen", (feed.latest(db) if cursor is None else cursor) if act else None
        )


def queue_removals(path: Path, platforms: Sequence[Platform]) -> None:
    """Put what moderators have removed since the last call into the outbox."""
    with store.reading(path) as db:
        cursor = store.setting(db, "removals_seen")
    if cursor is None or not (decisions := feed.after(path, cursor, _DECISIONS_AT_A_TIME)):
        return
    with store.writing(path) as db:
        for decision in decisions:
            for platform in platforms:
                if decision.decision == "remove" and platform.owns(decision.id):
                    outbox.add(db, platform.name, decision.id, UNDO_SECONDS)
        store.set_setting(db, "removals_seen", decisions[-1].cursor)
