"""What Prometheus scrapes."""

import collections
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest, values
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.8, 2.5, 10)


def record_in(shared: Path) -> None:
    """Keep this process's metrics in a folder. The package would choose that on import, before a fork."""
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)
    values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]


class Metrics:
    """With several workers, each records in the `shared` folder and any of them reports the totals."""

    def __init__(self, stages: Sequence[str], shared: Path | None) -> None:
        own = CollectorRegistry()
        self._source = own if shared is None else MultiProcessCollector(None, str(shared))  # type: ignore[no-untyped-call]
        seconds = Histogram(
            "comity_request_seconds", "Time to answer.", ["route", "status"], buckets=_SECONDS, registry=own
        )
        comments = Counter("comity_comments", "Comments scored, by who answered.", ["stage"], registry=own)
        self._seconds = cache(seconds.labels)
        self._comments = cache(comments.labels)
        for stage in stages:
            self._comments(stage)  # Reported as zero until it answers.
        self._batches = Counter("comity_batches", "Batches that the comments were scored in.", registry=own)

    def time_request(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def count_batch(self, stages: Iterable[str]) -> None:
        """`stages` has the stage that answered each comment."""
        self._batches.inc()
        for stage, count in collections.Counter(stages).items():
            self._comments(stage).inc(count)

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        counts: dict[str, float] = {}
        for family in self._source.collect():
            yield family
            counts |= {
                s.labels["stage"]: s.value for s in family.samples if s.name == "comity_comments_total"
            }
        shares = GaugeMetricFamily(
            "comity_stage_share", "Share of all comments so far that a stage answered.", labels=["stage"]
        )
        for stage, count in counts.items():
            shares.add_metric([stage], count / (sum(counts.values()) or 1))
        yield shares
