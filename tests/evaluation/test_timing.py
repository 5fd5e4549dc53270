import statistics
from types import SimpleNamespace

import numpy as np
import pytest

from comity.errors import InputError
from comity.evaluation import timing


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a test moves it."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(timing, "perf_counter", lambda: clock.now)
    return clock


def test_latency_leaves_out_the_warm_up_and_spreads_over_trial_means(clock):
    calls = []

    def score(text):
        trial = len(calls) // 2
        calls.append(text)
        clock.now += len(text) * trial / 1000 if trial else 60

    measured = timing.latency(SimpleNamespace(score=score), ["a", "abc"])
    every_call = [length * trial for length in (1, 3) for trial in range(1, 11)]
    assert (measured.trials, measured.comments, len(calls)) == (10, 2, 22)
    assert measured.mean_ms == pytest.approx(11)
    assert measured.std_ms == pytest.approx(statistics.stdev(range(2, 22, 2)))
    assert measured.median_ms == pytest.approx(statistics.median(every_call))
    assert measured.p99_ms == pytest.approx(np.percentile(every_call, 99))


@pytest.mark.parametrize(("seconds", "runs", "median"), [(0, 3, 2), (13, 1, 2.5), (0, 1, 9)])
def test_a_job_runs_until_both_its_count_and_its_time_are_reached(clock, seconds, runs, median):
    times = iter([9, 1, 2, 3])

    def job():
        clock.now += next(times)

    assert timing.median_seconds(job, seconds=seconds, runs=runs) == median


def test_a_sample_is_repeatable_shuffled_and_covers_every_length():
    texts = ["x" * length for length in np.random.default_rng(0).permutation(1000)]
    sample = timing.fair_sample(texts, 50)
    assert sorted(len(text) // 20 for text in sample) == list(range(50))
    assert sample == timing.fair_sample(texts, 50) != sorted(sample)


def test_a_sample_never_repeats_a_comment():
    assert sorted(timing.fair_sample(["b", "a", "cc"], 500)) == ["a", "b", "cc"]


@pytest.mark.parametrize(("texts", "comments"), [([], 5), (["a"], 0)])
def test_nothing_to_time_is_an_error(texts, comments):
    with pytest.raises(InputError, match="comments"):
        timing.latency(SimpleNamespace(score=len), texts, comments=comments)
