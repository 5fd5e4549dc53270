"""Doing the work of concurrent requests together, off the event loop."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from typing import Generic, NamedTuple, TypeVar

from comity.server.errors import APIError, overloaded

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_SLOW_BATCH_SECONDS = 0.004
_FADING = 0.9


class _Waiting(NamedTuple, Generic[Job]):
    job: Job
    cost: int
    since: float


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
        self._waiting: dict[asyncio.Future[Answer], _Waiting[Job]] = {}
        self._unfinished_cost = 0
        self._slow_timer: asyncio.TimerHandle | None = None

    async def run(self, jobs: Sequence[tuple[Job, int]]) -> list[Answer]:
        """Take on all of a request's jobs, each given with its cost, or refuse them all.

        A job joins the queue when the one before it is done, so large requests take turns.
        """
        total = sum(map(itemgetter(1), jobs))
        if total and self._unfinished_cost and not self._has_room(total):
            raise overloaded()
        loop, answers = asyncio.get_running_loop(), []
        self._unfinished_cost += total
        try:
            for job, cost in jobs:
                if self._idle_threads and not (self._waiting or self._slow_timer):
                    loop.call_soon(self._start, loop)  # After the other requests that have just come in.
                answer = loop.create_future()
                self._waiting[answer] = _Waiting(job, cost, time.monotonic())
                try:
                    answers.append(await answer)
                finally:
                    self._waiting.pop(answer, None)
        finally:
            self._unfinished_cost -= total
        return answers

    def _has_room(self, cost: int) -> bool:
        return self._unfinished_cost + cost <= self._queue_cost

    def _in_turn(self) -> Iterable[asyncio.Future[Answer]]:
        return self._waiting

    def _start(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._idle_threads and self._waiting and not self._slow_timer:
            self._idle_threads -= 1
            if self._idle_threads:
                self._slow_timer = loop.call_later(_SLOW_BATCH_SECONDS, self._start_next, loop)
            answers = self._next_batch()
            self._pool.submit(self._run_batch, loop, answers, list(map(self._waiting.pop, answers)))

    def _start_next(self, loop: asyncio.AbstractEventLoop) -> None:
        if self._slow_timer:
            self._slow_timer.cancel()
            self._slow_timer = None
        self._start(loop)

    def _run_batch(
        self,
        loop: asyncio.AbstractEventLoop,
        answers: list[asyncio.Future[Answer]],
        batch: list[_Waiting[Job]],
    ) -> None:
        loop.call_soon_threadsafe(self._finish, loop, answers, self._outcomes(batch))

    def _outcomes(self, batch: list[_Waiting[Job]]) -> Sequence[Answer | Exception]:
        return self._attempt([each.job for each in batch])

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
        for answer in self._in_turn():
            total += self._waiting[answer].cost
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


class CheapestFirst(Batcher[Job, Answer]):
    """A job waits only for those that cost no more, and for what is running.

    A job is refused at once if it would wait over `seconds`, at the pace that recent batches kept. If cheaper
    jobs go on passing it, it is given up when that time is over.
    """

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Answer]], *, batch_cost: int, seconds: float, threads: int
    ) -> None:
        super().__init__(work, batch_cost=batch_cost, queue_cost=0, threads=threads)
        self._seconds, self._threads = seconds, threads
        self._spent, self._done = 0.0, 1.0  # Fading sums of the seconds and the costs of finished batches.

    def _has_room(self, cost: int) -> bool:
        ahead = sum(each.cost for each in self._waiting.values() if each.cost <= cost)
        return ahead * self._spent / self._done / self._threads <= self._seconds

    def _in_turn(self) -> Iterable[asyncio.Future[Answer]]:
        first, *others = sorted(self._waiting, key=lambda answer: self._waiting[answer].cost)
        yield first
        earliest = time.monotonic() - self._seconds
        for answer in others:
            if self._waiting[answer].since < earliest and not answer.done():
                del self._waiting[answer]
                answer.set_exception(overloaded())
        yield from filter(self._waiting.__contains__, others)

    def _outcomes(self, batch: list[_Waiting[Job]]) -> Sequence[Answer | Exception]:
        started, outcomes = time.monotonic(), super()._outcomes(batch)
        self._spent = _FADING * self._spent + time.monotonic() - started
        self._done = _FADING * self._done + sum(each.cost for each in batch)
        return outcomes
