"""Doing the work of concurrent requests together, off the event loop."""

import asyncio
from collections import deque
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
        self._waiting: deque[tuple[Job, int, asyncio.Future[Answer]]] = deque()
        self._unfinished_cost = 0
        self._draining: asyncio.Task[None] | None = None

    def submit(self, job: Job, cost: int) -> asyncio.Future[Answer]:
        if self._unfinished_cost and self._unfinished_cost + cost > self._queue_cost:
            raise overloaded()
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, cost, answer))
        self._unfinished_cost += cost
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return answer

    async def _drain(self) -> None:
        while self._waiting:
            jobs: list[Job] = []
            answers, total = [], 0
            while self._waiting and (not jobs or total + self._waiting[0][1] <= self._batch_cost):
                job, cost, answer = self._waiting.popleft()
                jobs.append(job)
                answers.append(answer)
                total += cost
            outcomes = await asyncio.get_running_loop().run_in_executor(self._thread, self._attempt, jobs)
            self._unfinished_cost -= total
            for answer, outcome in zip(answers, outcomes, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answer.set_exception(outcome)
                else:
                    answer.set_result(outcome)

    def _attempt(self, jobs: list[Job]) -> Sequence[Answer | Exception]:
        try:
            return self._work(jobs)
        except Exception as error:
            if len(jobs) == 1 or isinstance(error, Refusal):
                return [error] * len(jobs)
        # One at a time, so that only the job at fault fails.
        return [self._attempt([job])[0] for job in jobs]
