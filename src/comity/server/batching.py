"""Doing the work of concurrent requests together, off the event loop."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from comity.server.refusals import Refusal, overloaded

Job = TypeVar("Job")
Answer = TypeVar("Answer")


class Batcher(Generic[Job, Answer]):
    """Runs `work` in a thread of its own. No timer is involved: a job that finds the thread idle starts at
    once, and those that arrive while it is busy make up the next batch.

    `work` returns an answer for each job. If it raises a refusal, that is the answer to them all.
    """

    def __init__(
        self, work: Callable[[list[Job]], Sequence[Answer]], *, batch_cost: int, queue_cost: int
    ) -> None:
        self._work = work
        self._batch_cost = batch_cost
        self._queue_cost = queue_cost
        self._thread = ThreadPoolExecutor(1)
        self._waiting: dict[asyncio.Future[Answer], tuple[Job, int]] = {}
        self._unfinished_cost = 0
        self._draining: asyncio.Task[None] | None = None

    async def run(self, jobs: Sequence[tuple[Job, int]]) -> list[Answer]:
        """Take on all of a request's jobs, each given with its cost, or refuse them all.

        A job joins the queue when the one before it is done, so large requests take turns.
        """
        total = sum(cost for _, cost in jobs)
        if total and self._unfinished_cost and self._unfinished_cost + total > self._queue_cost:
            raise overloaded()
        self._unfinished_cost += total
        try:
            return [await self._queued(job) for job in jobs]
        finally:
            self._unfinished_cost -= total

    async def _queued(self, job: tuple[Job, int]) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = job
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        try:
            return await answer
        finally:
            self._waiting.pop(answer, None)

    async def _drain(self) -> None:
        while self._waiting:
            answers = self._next_batch()
            jobs = [self._waiting.pop(answer)[0] for answer in answers]
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._attempt, jobs)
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
            if len(jobs) == 1 or isinstance(error, Refusal):
                return [error] * len(jobs)
        # One at a time, so that only the job at fault fails.
        return [self._attempt([job])[0] for job in jobs]
