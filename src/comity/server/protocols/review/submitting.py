"""The one way by which a server's comments enter the queue, from its own route or from a bridge."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from comity.detector import Detector
from comity.errors import ComityError
from comity.review import retention
from comity.review.intake import storing
from comity.review.intake.judging import Runs, by_policy
from comity.review.intake.storing import Destinations, Judged, Receipt, Submission
from comity.review.store import ConflictError, NotFoundError, StoreError
from comity.server.batching import Batcher
from comity.server.errors import APIError, api_error, invalid, log
from comity.server.protocols.bodies import check_sizes
from comity.server.protocols.review.switching import Switcher
from comity.server.protocols.review.upkeep import repeating
from comity.server.scoring import Scored, Scoring
from comity.server.settings import Settings
from comity.text.language import language_of

_COST_OF_A_ROW = 1_000
_FORGETTING_SECONDS = 5.0


class Submitter:
    def __init__(
        self,
        settings: Settings,
        scoring: Scoring,
        switcher: Switcher,
        shared: Path | None,
        destinations: Destinations,
    ) -> None:
        self._path, self._sample = Path(settings.feedback_db), settings.review_sample
        self._scoring, self._switcher, self._destinations = scoring, switcher, destinations
        self._writer = Batcher(self._store, batch_cost=8_000_000, queue_cost=64_000_000)
        self._runs = Runs(self._path, shared)

    @asynccontextmanager
    async def running(self, app: object) -> AsyncIterator[None]:
        """The lifespan of the review routes."""
        async with self._switcher.running(app):
            with repeating(self._forget_old):
                yield

    async def submit(self, comments: Sequence[Submission]) -> list[Receipt]:
        """Judge and store comments, or raise an `APIError`. They are on the disk when this returns."""
        check_sizes([comment.text for comment in comments])
        model, served = self._switcher.current
        detector, scored = served.detector, dict[int, Scored]()
        for reader, places in by_policy(detector, comments).items():
            texts = [comments[place].text for place in places]
            verdicts = await self._scoring.score(reader, texts, identify=language_of)
            scored.update(zip(places, verdicts, strict=True))
        judged = [Judged(comment, *scored[place], model) for place, comment in enumerate(comments)]
        cost = sum(len(each.text) + len(each.reply_to or "") + _COST_OF_A_ROW for each in comments)
        [receipts] = await self._writer.run([((detector, judged), cost)])
        return receipts

    def erase_author(self, author: str) -> int:
        self._runs.forget_author(author)
        return retention.erase_author(self._path, author)

    def _store(self, requests: list[tuple[Detector, list[Judged]]]) -> list[list[Receipt]]:
        """Requests that arrive together share one commit."""
        judged = []
        try:
            for detector, together in groupby(requests, itemgetter(0)):
                judged += self._runs.read(detector, [each for _, request in together for each in request])
            receipts = iter(storing.add(self._path, judged, self._sample, self._destinations))
        except StoreError as error:
            raise refusal(error) from None
        return [[next(receipts) for _ in request] for _, request in requests]

    def _forget_old(self) -> float:
        self._runs.forget_old()
        return _FORGETTING_SECONDS


def refusal(error: ComityError) -> APIError:
    if isinstance(error, StoreError):
        log.error("%s", error)
        return api_error(507, "NOT_STORED", f"The review database cannot be used: {error.cause}.")
    if isinstance(error, NotFoundError):
        return api_error(404, "NOT_FOUND", str(error))
    return api_error(409, "CONFLICT", str(error)) if isinstance(error, ConflictError) else invalid(str(error))
