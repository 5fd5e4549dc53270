"""The detector and the language identifier, as the routes use them.

One text can cost a thousand times another of its length, and cannot be interrupted. So work is sorted into
lanes by the most that it could cost, each with its own threads, and nothing waits behind a far larger job.
"""

from collections.abc import Iterator, Sequence

from comity.detector import Detector, Result
from comity.language import foreign_language
from comity.server import limits
from comity.server.batching import Batcher
from comity.server.metrics import Metrics
from comity.spans import Span

# Work is counted in characters. A text costs this many more, since a network spends a millisecond on any.
_COST_OF_A_TEXT = 100
_SHORT = 2_000
_SLICE = 8_000

Scored = tuple[Result, str | None]
"""A verdict, and the language of the comment if it is not English."""
_Text = tuple[str, bool]
"""A text, and whether it is a whole comment."""


class Scoring:
    def __init__(self, detector: Detector, metrics: Metrics) -> None:
        self.detector = detector
        self._metrics = metrics
        self._short = Batcher(self._score, batch_cost=30_000, queue_cost=400_000, threads=3)
        self._long = Batcher(self._score, batch_cost=30_000, queue_cost=2_000_000)
        self._lists = Batcher(self._score, batch_cost=_SLICE, queue_cost=8_000_000)
        self._huge = Batcher(self._score, batch_cost=_SLICE, queue_cost=8_000_000)
        self._short_explanations = Batcher(self._explain, batch_cost=0, queue_cost=2_000_000)
        self._long_explanations = Batcher(self._explain, batch_cost=0, queue_cost=4_000_000)

    async def score(
        self, comments: Sequence[str], sentences: Sequence[str] = (), *, bulk: bool = False
    ) -> list[Scored]:
        """Score `comments`, then `sentences`, which are parts of them: not counted, nor checked for language.

        `bulk` says that this is one of many calls from the same request.
        """
        if len(comments) == 1 and not (sentences or bulk) and (cost := _cost(comments[0])) <= _SHORT:
            return (await self._short.run([([(comments[0], True)], cost)]))[0]  # The usual call, in brief.
        texts = [(text, True) for text in comments] + [(text, False) for text in sentences]
        slices = list(_slices(texts))
        if not bulk and len(slices) == 1 and slices[0][1] <= _SHORT:
            lane = self._short
        elif any(len(text) > limits.COMMENT_BYTES for text in comments):
            lane = self._huge
        else:
            lane = self._lists if bulk or len(texts) > 1 else self._long
        return [scored for answer in await lane.run(slices) for scored in answer]

    async def explain(self, comments: Sequence[str]) -> list[list[Span]]:
        short = all(len(text) <= _SHORT for text in comments)
        lane = self._short_explanations if short else self._long_explanations
        return await lane.run([(text, _cost(text)) for text in comments])

    def _explain(self, comments: list[str]) -> list[list[Span]]:
        return [self.detector.explain(text) for text in comments]

    def _score(self, slices: list[list[_Text]]) -> list[list[Scored]]:
        results = self.detector.stream([text for texts in slices for text, _ in texts])
        stages = dict.fromkeys(self.detector.stages, 0)
        answers: list[list[Scored]] = []
        for texts in slices:
            answers.append([])
            for text, is_comment in texts:
                result = next(results)
                stages[result.stage] += is_comment
                answers[-1].append((result, foreign_language(text) if is_comment else None))
        self._metrics.count_batch(stages)
        return answers


def _cost(text: str) -> int:
    return len(text) + _COST_OF_A_TEXT


def _slices(texts: list[_Text]) -> Iterator[tuple[list[_Text], int]]:
    start = total = 0
    for index, (text, _) in enumerate(texts):
        if total and total + _cost(text) > _SLICE:
            yield texts[start:index], total
            start, total = index, 0
        total += _cost(text)
    if total:
        yield texts[start:], total
