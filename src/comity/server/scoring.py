"""The model that is being served, and the queues in front of it.

Scoring cannot be interrupted, and one text can cost a thousand times another of its length. So each kind of
work has a queue with threads of its own. A comment that is likely to reach a costly stage moves on to a queue
in which the cheapest goes first.
"""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import Any, NamedTuple

from comity.conversations.runs import Line
from comity.detector import Detector
from comity.explaining.spans import Span
from comity.results import MessageResult, Result
from comity.server import limits
from comity.server.batching import Batcher, CheapestFirst
from comity.server.loading import Served
from comity.server.metrics import Metrics
from comity.text.batch import Batch
from comity.text.language import foreign_language

# Costs are in characters. Each text adds this many, since a network spends a millisecond on even a short one.
_COST_OF_A_TEXT = 100
_SHORT = 2_000
_SLICE = 8_000
_LINES_IN_A_TURN = 16

# In forecast microseconds.
_TURN = 15_000  # A batch that costs more is parted, and most of it moves on.
_TRIFLE = 2_000  # What stays of such a batch. Any more would hold up the comments that are not yet forecast.
_COSTLY_TURN = 25_000

Scored = tuple[Result, str | None]
"""A verdict, and the language that was identified."""
Identify = Callable[[str], str | None]


class _Slice(NamedTuple):
    """As many of a request's texts as are scored in one turn."""

    detector: Detector
    texts: Sequence[str]
    comments: int  # How many of the texts are whole comments. The rest are sentences.
    identify: Identify | None


class Scoring:
    """To switch models, assign to `served`. A request reads it once, so it ends on the model it began on."""

    def __init__(self, served: Served, metrics: Metrics) -> None:
        self.served = served
        self._metrics = metrics
        self._short = CheapestFirst(
            self._score_if_cheap, batch_cost=_SLICE, seconds=limits.SECONDS_TO_WAIT, threads=3
        )
        self._long = Batcher(self._score_if_cheap, batch_cost=30_000, queue_cost=2_000_000)
        self._costly = CheapestFirst(
            self._score, batch_cost=_COSTLY_TURN, seconds=limits.SECONDS_TO_WAIT, threads=2
        )
        self._lists = Batcher(self._score, batch_cost=_SLICE, queue_cost=8_000_000)
        self._huge = Batcher(self._score, batch_cost=_SLICE, queue_cost=8_000_000)
        self._runs = Batcher(_call_each, batch_cost=0, queue_cost=8_000_000, threads=2)
        self._short_explanations = Batcher(_call_each, batch_cost=0, queue_cost=2_000_000)
        self._long_explanations = Batcher(_call_each, batch_cost=0, queue_cost=4_000_000)

    async def score(
        self,
        detector: Detector,
        comments: Sequence[str],
        sentences: Sequence[str] = (),
        *,
        bulk: bool = False,
        identify: Identify | None = foreign_language,
    ) -> list[Scored]:
        """Score `comments`, then `sentences`, which are parts of them: not counted, nor checked for language.

        `detector` is one of `served`'s. `bulk` says that this is one of many calls from the same request.
        `identify` is called on each comment, off the event loop.
        """
        slices = list(_slices(detector, comments, sentences, identify))
        if any(len(text) > limits.COMMENT_BYTES for text in comments):
            answers = await self._huge.run(slices)
        elif bulk or len(slices) != 1 or (slices[0][1] > _SHORT and len(slices[0][0].texts) > 1):
            answers = await self._lists.run(slices)
        else:
            (answer,) = await (self._short if slices[0][1] <= _SHORT else self._long).run(slices)
            answers = (
                await self._costly.run([(slices[0][0], answer)]) if isinstance(answer, int) else [answer]
            )
        return list(chain.from_iterable(answers))

    async def score_lines(
        self, detector: Detector, lines: Sequence[Line], identify: Identify | None = foreign_language
    ) -> list[tuple[MessageResult, str | None]]:
        """Score a chat's messages, each by itself and then with its author's last few."""
        alone = await self.score(detector, [line.text for line in lines], identify=identify)
        conversation = detector.conversation()

        def read_runs(start: int) -> list[MessageResult]:
            part = slice(start, start + _LINES_IN_A_TURN)
            results = conversation.extend(lines[part], [result for result, _ in alone[part]])
            _ = [result.unmeasured_language for result in results]  # Identified here, off the event loop.
            return results

        turns = [((read_runs, start), _SLICE) for start in range(0, len(lines), _LINES_IN_A_TURN)]
        results = chain.from_iterable(await self._runs.run(turns))
        return [(result, language) for result, (_, language) in zip(results, alone, strict=True)]

    async def explain(self, detector: Detector, comments: Sequence[str]) -> list[list[Span]]:
        return await self._explained(detector.explain, comments)

    async def mask(self, detector: Detector, comments: Sequence[str]) -> list[str]:
        return await self._explained(detector.mask, comments)

    async def _explained(self, method: Callable[[str], Any], comments: Sequence[str]) -> list[Any]:
        short = all(len(text) <= _SHORT for text in comments)
        queue = self._short_explanations if short else self._long_explanations
        return await queue.run([((method, text), _cost(text)) for text in comments])

    def _score_if_cheap(self, slices: list[_Slice]) -> list[list[Scored] | int]:
        """Return each slice's verdicts or, if it is to move on, its forecast cost."""
        workload, batch = self.served.workload, Batch.of([text for each in slices for text in each.texts])
        if 1e6 * workload.most_seconds(batch) <= _TURN:
            return [*self._score(slices)]
        seconds = iter(workload.seconds(batch).tolist())
        costs = [round(1e6 * sum(islice(seconds, len(each.texts)))) for each in slices]
        if sum(costs) <= _TURN:
            return [*self._score(slices)]
        order = sorted(range(len(slices)), key=costs.__getitem__)
        cheap = order[: bisect(list(accumulate(sorted(costs))), _TRIFLE)]
        scored = dict(zip(cheap, self._score([slices[at] for at in cheap]), strict=True)) if cheap else {}
        return [scored.get(at, cost) for at, cost in enumerate(costs)]

    def _score(self, slices: list[_Slice]) -> list[list[Scored]]:
        texts: dict[Detector, list[str]] = {}
        for each in slices:
            texts.setdefault(each.detector, []).extend(each.texts)
        results = {detector: detector.stream(batch) for detector, batch in texts.items()}
        answers, stages = [], []
        for each in slices:
            verdicts = list(islice(results[each.detector], len(each.texts)))
            stages += [verdict.stage for verdict in verdicts[: each.comments]]
            answers.append(
                [
                    _identified(verdict, text, each.identify) if index < each.comments else (verdict, None)
                    for index, (verdict, text) in enumerate(zip(verdicts, each.texts, strict=True))
                ]
            )
        self._metrics.count_batch(stages)
        return answers


def _identified(verdict: Result, text: str, identify: Identify | None) -> Scored:
    _ = verdict.unmeasured_language  # The first reading identifies it, which must not be on the event loop.
    return verdict, identify(text) if identify else None


def _call_each(jobs: list[tuple[Callable[[Any], Any], Any]]) -> list[Any]:
    return [function(argument) for function, argument in jobs]


def _cost(text: str) -> int:
    return len(text) + _COST_OF_A_TEXT


def _slices(
    detector: Detector, comments: Sequence[str], sentences: Sequence[str], identify: Identify | None
) -> Iterator[tuple[_Slice, int]]:
    """Yield each slice with its cost."""
    texts = [*comments, *sentences]
    start = total = 0
    for end, text in enumerate(texts, start=1):
        total += _cost(text)
        if end == len(texts) or total + _cost(texts[end]) > _SLICE:
            yield _Slice(detector, texts[start:end], max(0, len(comments) - start), identify), total
            start, total = end, 0
