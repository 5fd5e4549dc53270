"""Doing the work of concurrent requests together, off the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Generic, TypeVar

from comity.server.errors import APIError, overloaded

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_SLOW_BATCH_SECONDS = 0.004


class Batcher(Generic[Job, Answer]):
    """Runs `work` in threads of its own. A job that finds nothing running starts at once, and those that
    arrive meanwhile make up the next batch. A spare thread takes that batch only if the running one proves
    slow, since two threads would otherwise halve every batch and gain nothing.

    `work` returns an answer for each job. If it raises an `APIError`, every job of the batch fails with it.
    """

    def __init__(
        self,
        work: Callable[[list[Job]], Sequence[Answer]],
        *,
        batch_cost: int,
        queue_cost: int,
        threads: int = 1,
    ) -> None:
        self._work = work
        self._batch_cost = batch_cost
        self._queue_cost = queue_cost
        self._pool = ThreadPoolExecutor(threads)
        self._idle_threads = threads
        self._waiting: dict[asyncio.Future[Answer], tuple[Job, int]] = {}
        self._unfinished_cost = 0
        self._slow_timer: asyncio.TimerHandle | None = None

    async def run(self, jobs: Sequence[tuple[Job, int]]) -> list[Answer]:
        """Take on all of a request's jobs, each given with its cost, or refuse them all.

        A job joins the queue when the one before it is done, so large requests take turns.
        """
        total = sum(map(itemgetter(1), jobs))
        if total and self._unfinished_cost and self._unfinished_cost + total > self._queue_cost:
            raise overloaded()
        loop, answers = asyncio.get_running_loop(), []
        self._unfinished_cost += total
        try:
            for job in jobs:
                if self._idle_threads and not (self._waiting or self._slow_timer):
                    loop.call_soon(self._start, loop)  # After the other requests that have just come in.
                answer = loop.create_future()
                self._waiting[answer] = job
                try:
                    answers.append(await answer)
                finally:
                    self._waiting.pop(answer, None)
        finally:
            self._unfinished_cost -= total
        return answers

    def _start(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._idle_threads and self._waiting and not self._slow_timer:
            self._idle_threads -= 1
            if self._idle_threads:
                self._slow_timer = loop.call_later(_SLOW_BATCH_SECONDS, self._start_next, loop)
            answers = self._next_batch()
            self._pool.submit(self._run_batch, loop, answers, [self._waiting.pop(a)[0] for a in answers])

    def _start_next(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._slow_timer:
            self._slow_timer.cancel()
            self._slow_timer = None
        self._start(loop)

    def _run_batch(
        self, loop: asyncio.AbstractEventLoop, answers: list[asyncio.Future[Answer]], jobs: list[Job]
    ) -> None:
        loop.call_soon_threadsafe(self._finish, loop, answers, self._attempt(jobs))

    def _finish(
        self,
        loop: asyncio.AbstractEventLoop,
        answers: list[asyncio.Future[Answer]],
        outcomes: Sequence[Answer | Exception],
    ) -> None:
        self._idle_threads += 1
        self._start_next(loop)
        for answer, outcome in zip(answers, outcomes, strict=True):
            if answer.cancelled():
                continue
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)

    def _next_batch(self) -> list[asyncio.Future[Answer]]:
        answers: list[asyncio.Future[Answer]] = []
        total = 0
        for answer, (_, cost) in self._waiting.items():
            total += cost
            if answers and total > self._batch_cost:
                break
            answers.append(answer)
        return answers

    def _attempt(self, jobs: list[Job]) -> Sequence[Answer | Exception]:
        try:
            return self._work(jobs)
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, APIError):
                return [error] * len(jobs)
        # One at a time, so that only the job at fault fails.
        return [self._attempt([job])[0] for job in jobs]
