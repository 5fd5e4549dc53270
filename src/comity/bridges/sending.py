"""Emptying the outbox: each entry is sent at least once, as fast as its destination allows."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from comity.bridges.posting import NotSentError
from comity.review import items, outbox, store
from comity.review.intake.storing import Receipt
from comity.review.items import Item

_POLL_SECONDS = 0.25
_SECONDS_AFTER_A_FAILURE = 1.0
_LONGEST_RETRY_SECONDS = 300.0

log = logging.getLogger("comity.bridges")


class Destination(ABC):
    """Something that is told of comments: a platform, or the moderators' chat."""

    name: ClassVar[str]
    batch_size: ClassVar[int] = 1

    @abstractmethod
    def wants(self, receipt: Receipt) -> bool:
        """Whether to put a comment that has just arrived into the outbox."""

    def still_wants(self, item: Item) -> bool:
        """Whether to send it, now that its turn has come."""
        return True

    @abstractmethod
    async def send(self, batch: Sequence[Item]) -> float:
        """Return the seconds to wait before the next call, or raise `NotSentError`."""


async def send_next(path: Path, destination: Destination) -> float:
    """Send the entries that have waited longest. Return the seconds until it is worth looking again."""
    batch = await asyncio.to_thread(_next_batch, path, destination)
    if not batch:
        return _POLL_SECONDS
    cause = retry_in = None
    try:
        wait = await _send(destination, list(batch.values()))
    except NotSentError as error:
        cause, wait = str(error), max(error.wait, _SECONDS_AFTER_A_FAILURE)
        if error.is_temporary:
            attempts = min(entry.attempts for entry in batch)
            retry_in = max(wait, min(2.0 ** min(attempts, 10), _LONGEST_RETRY_SECONDS))
        again = "when the server next starts" if retry_in is None else f"in {retry_in:.0f} s"
        log.warning("A call to %s failed. %s It is tried again %s.", destination.name, cause, again)

    def record() -> None:
        with store.writing(path) as db:
            outbox.record(db, batch, cause, retry_in)
            outbox.pause(db, destination.name, wait)

    await asyncio.to_thread(record)
    return 0


async def _send(destination: Destination, batch: Sequence[Item]) -> float:
    try:
        return await destination.send(batch)
    except NotSentError:
        raise
    except Exception as error:  # It too must show in the overview, and not hold up the entries behind it.
        raise NotSentError(f"The call failed with {type(error).__name__}.") from error


def _next_batch(path: Path, destination: Destination) -> dict[outbox.Entry, Item]:
    while True:
        with store.reading(path) as db:
            entries = outbox.due(db, destination.name, destination.batch_size)
            batch = {entry: items.item_of(items.find(db, entry.id)) for entry in entries}
        if not (unwanted := [entry for entry, item in batch.items() if not destination.still_wants(item)]):
            return batch
        with store.writing(path) as db:
            outbox.withdraw(db, unwanted)
