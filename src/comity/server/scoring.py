"""The detector and the language identifier, as the routes use them."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from comity.detector import Detector, Result
from comity.language import foreign_language
from comity.server.batching import Batcher
from comity.server.metrics import Metrics

# Work is counted in characters, and each text costs this many more.
_COST_OF_A_TEXT = 100
_COSTLIEST_QUICK_JOB = 32_000


class Scored(NamedTuple):
    comments: list[Result]
    foreign_languages: list[str | None]
    sentences: list[Result]


class _Job(NamedTuple):
    comments: Sequence[str]
    sentences: Sequence[str]


class Scoring:
    """Has a lane for bulk work, so that a comment which someone is waiting to post never queues behind it."""

    def __init__(self, detector: Detector, metrics: Metrics) -> None:
        self.detector = detector
        self._metrics = metrics
        self._quick = Batcher(self._run, batch_cost=100_000, queue_cost=1_000_000)
        self._bulk = Batcher(self._run, batch_cost=1_000_000, queue_cost=10_000_000)

    def score(
        self, comments: Sequence[str], sentences: Sequence[str] = (), *, bulk: bool = False
    ) -> asyncio.Future[Scored]:
        """`sentences` are parts of the comments: they are scored, but not counted or checked for language."""
        texts = [*comments, *sentences]
        cost = sum(map(len, texts)) + _COST_OF_A_TEXT * len(texts)
        lane = self._bulk if bulk or cost > _COSTLIEST_QUICK_JOB else self._quick
        return lane.submit(_Job(comments, sentences), cost)

    def _run(self, jobs: list[_Job]) -> list[Scored]:
        results = self.detector.stream([text for job in jobs for texts in job for text in texts])
        answers = [
            Scored(
                list(islice(results, len(job.comments))),
                list(map(foreign_language, job.comments)),
                list(islice(results, len(job.sentences))),
            )
            for job in jobs
        ]
        self._metrics.count_batch(Counter(result.stage for answer in answers for result in answer.comments))
        return answers
