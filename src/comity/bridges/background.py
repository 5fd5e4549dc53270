"""What goes on for a community while a server runs: the Discord bot, and emptying the outbox."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from comity.bridges.community import Community
from comity.bridges.platform import Platform, queue_removals, watch_removals
from comity.bridges.sending import log, send_next
from comity.errors import ComityError
from comity.review import notices, outbox, store
from comity.review.intake.storing import Submission

if TYPE_CHECKING:
    from comity.bridges.discord import Discord

Submit = Callable[[list[Submission]], Awaitable[None]]

WAITING_MESSAGES = 20_000
"""The most of the bot's messages that may wait to be scored."""
_MESSAGES_AT_A_TIME = 200
_POLL_SECONDS = 0.5
_TIDYING_SECONDS = 3_600.0
_SECONDS_AFTER_A_FAULT = 5.0


@asynccontextmanager
async def running(community: Community, path: Path, submit: Submit) -> AsyncIterator[None]:
    """Every worker enters this block. One of them does the work, and another takes over if it dies."""
    watch_removals(path, bool(community.acting))
    with store.writing(path) as db:
        outbox.forget_stale(db)
        for destination in community.destinations:  # The restart may have been to put a key right.
            outbox.retry_failed(db, destination.name)
    if community.discord is None:
        notices.put(path, "discord", None)
    task = asyncio.create_task(_repeat(partial(_work, community, path, submit)))
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _work(community: Community, path: Path, submit: Submit) -> float:
    if not (community.destinations or community.discord):
        return await asyncio.to_thread(_tidy, path)
    with suppress(Timeout), FileLock(f"{path.resolve()}-bridges", blocking=False):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_repeat(partial(asyncio.to_thread, _tidy, path)))
            tasks.create_task(_repeat(partial(asyncio.to_thread, _follow_removals, path, community.acting)))
            for destination in community.destinations:
                tasks.create_task(_repeat(partial(send_next, path, destination)))
            if community.discord:
                _start_bot(tasks, community.discord, path, submit)
    return _POLL_SECONDS


def _start_bot(tasks: asyncio.TaskGroup, bot: "Discord", path: Path, submit: Submit) -> None:
    """Messages wait in one line, since a run is read in the order in which its messages came."""
    waiting: asyncio.Queue[Submission] = asyncio.Queue(WAITING_MESSAGES)

    def receive(message: Submission) -> None:
        try:
            waiting.put_nowait(message)
        except asyncio.QueueFull:
            log.error("The message %s was not read, since too many are waiting.", message.id)

    async def submit_waiting() -> float:
        first = await waiting.get()
        await submit(
            [first, *(waiting.get_nowait() for _ in range(min(waiting.qsize(), _MESSAGES_AT_A_TIME)))]
        )
        return 0

    async def report(problem: str | None) -> None:
        if problem:
            log.error("%s", problem)
        with suppress(store.StoreError):
            await asyncio.to_thread(notices.put, path, "discord", problem)

    tasks.create_task(bot.listen(receive, report))
    tasks.create_task(_repeat(submit_waiting))


def _tidy(path: Path) -> float:
    with store.writing(path) as db:
        outbox.forget_stale(db)
    return _TIDYING_SECONDS


def _follow_removals(path: Path, platforms: Sequence[Platform]) -> float:
    queue_removals(path, platforms)
    return _POLL_SECONDS


async def _repeat(step: Callable[[], Awaitable[float]]) -> None:
    """Take a step again and again, whatever goes wrong in one. It returns the seconds to wait."""
    while True:
        try:
            pause = await step()
        except ComityError as error:
            log.error("%s", error)
            pause = _SECONDS_AFTER_A_FAULT
        except Exception as error:  # Its message could quote a comment or a key.
            frames = "".join(traceback.format_tb(error.__traceback__))
            log.error("A bridge failed with %s:\n%s", type(error).__name__, frames.rstrip())
            pause = _SECONDS_AFTER_A_FAULT
        await asyncio.sleep(pause)
