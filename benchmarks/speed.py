"""Time Comity beside other detectors, in one run on the same comments and cores.

    pip install ".[benchmark]"
    python benchmarks/speed.py DATA_FOLDER [--set jigsaw] [--model my-model] [--save]

Everyone starts from Python strings and ends with probabilities, after a warm-up. Everyone may use all the
cores that this process may: limit them with `taskset`. The first run downloads Detoxify's weights (440 MB)
and XLM-R base (1.1 GB).
"""

import argparse
import platform
import re
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import peers
import results
from publish import speed_section
from results import DETOXIFY, MODES, ONE_THREAD, PROFANITY_CHECK

import comity
from comity.evaluation.timing import LATENCY_COMMENTS, call_latency, fair_sample, median_seconds
from comity.model import storage
from comity.tables.labelled import read_texts

SETS = ("jigsaw", "game_chat", "languages")
LANGUAGES_SAMPLE = 3000
ROUNDS = 3


def batch_rates(scorers: dict[str, Callable[[list[str]], object]], texts: list[str]) -> dict[str, float]:
    """Return comments a second. The scorers take turns, so that a slow spell of the machine hits them all."""
    for score in scorers.values():
        score(fair_sample(texts, 1000))
    times: dict[str, list[float]] = {name: [] for name in scorers}
    for _ in range(ROUNDS):
        for name, score in scorers.items():
            times[name].append(median_seconds(partial(score, texts), seconds=0.5, runs=1))
    return {name: len(texts) / statistics.median(taken) for name, taken in times.items()}


def encoder_rate(encoder: peers.Encoder, texts: list[str], budget: float) -> tuple[float, int]:
    """Estimate an encoder's comments a second on all the texts. Also return how many of them were run.

    All the texts are sorted by length and batched, and then whole batches are drawn. Batches made from a
    small sample would hold more padding than those of a full run, and make it look slower than it is.
    """
    tokens = encoder.token_counts(texts)
    batches = peers.sorted_batches(texts, tokens)

    def padded(some: Sequence[tuple[str, ...]]) -> int:
        return sum(len(batch) * tokens[batch[-1]] for batch in some)

    def whole_run_seconds(some: Sequence[tuple[str, ...]]) -> float:
        seconds = median_seconds(lambda: [encoder.run(batch) for batch in some], seconds=0, runs=1)
        return seconds * padded(batches) / padded(some)

    pilot = [batches[len(batches) * 2 // 3]]
    encoder.run(*pilot)
    count = max(1, round(len(batches) * budget / whole_run_seconds(pilot)))
    drawn = fair_sample(batches, count, size=lambda batch: padded([batch]))
    return len(texts) / whole_run_seconds(drawn), sum(map(len, drawn))


def check_seconds(text: str, folder: Path) -> float:
    """Time a whole `comity check` process, after a first run that fills the cache of compiled kernels."""
    command = [sys.executable, "-m", "comity", "check", "--model", str(folder), "--", text]
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    run()
    return median_seconds(run, seconds=0, runs=5)


def comments_of(name: str, data: Path, rows: int | None) -> list[str]:
    if name == "languages":
        files = sorted((data / "languages" / "eval").glob("*.parquet"))
        texts, rows = [text for file in files for text in read_texts(file)[-1000:]], rows or LANGUAGES_SAMPLE
    else:
        texts = read_texts(
            data / {"jigsaw": "jigsaw/dev.parquet", "game_chat": "eval/game_chat.parquet"}[name]
        )
    if not texts:
        raise comity.InputError(f"{data} has no comments of the set {name} to time.")
    return texts if rows is None else fair_sample(texts, rows)


def measure(name: str, texts: list[str], folder: Path, peer_seconds: float) -> dict[str, Any]:
    """Time every mode in a batch, beside a transformer. Jigsaw's comments also get the other timings."""
    model = storage.read(folder)
    if missing := [mode for mode in MODES if mode not in model.modes]:
        raise comity.InputError(f"{folder} has no mode {missing[0]}. Time it with `comity benchmark`.")
    detectors = {mode: comity.Detector(model, mode) for mode in MODES}
    scorers = {mode: detector.predict_proba for mode, detector in detectors.items()}
    measured = {"processor": processor(), "cores": detectors["fast"].threads, "comments": len(texts)}
    if name == "jigsaw":
        profanity, alone = peers.ProfanityCheck().predict_prob, comity.Detector(model, "fast", threads=1)
        scorers |= {ONE_THREAD: alone.predict_proba, PROFANITY_CHECK: profanity}
        measured |= one_at_a_time(detectors, profanity, fair_sample(texts, LATENCY_COMMENTS), folder)
    rates = batch_rates(scorers, texts)
    peer, weights = ("XLM-R base", peers.XLM_R) if name == "languages" else (DETOXIFY, peers.DETOXIFY_WEIGHTS)
    rates[peer], ran = encoder_rate(peers.Encoder(weights, measured["cores"]), texts, peer_seconds)
    rivals = dict.fromkeys(MODES, peer)
    if PROFANITY_CHECK in rates:
        rivals |= dict.fromkeys(("fast", ONE_THREAD), PROFANITY_CHECK)
    return measured | {
        "peer": peer,
        "peer_comments": ran,
        "rates": {detector: round(rate, 2) for detector, rate in rates.items()},
        "times_as_fast": {own: {other: round(rates[own] / rates[other], 2)} for own, other in rivals.items()},
    }


def one_at_a_time(
    detectors: dict[str, comity.Detector],
    profanity: Callable[[list[str]], object],
    sample: list[str],
    folder: Path,
) -> dict[str, Any]:
    scorers = {mode: detector.score for mode, detector in detectors.items()}
    scorers[PROFANITY_CHECK] = lambda text: profanity([text])
    latencies = {name: call_latency(score, sample) for name, score in scorers.items()}
    # A later stage has more to load, so a process is timed on a comment that each stage answers.
    examples = {detectors["balanced"].score(text).stage: text for text in sample}
    return {
        "median_and_p99_ms": {
            name: [round(t.median_ms, 4), round(t.p99_ms, 4)] for name, t in latencies.items()
        },
        "check_seconds": sorted(round(check_seconds(text, folder), 2) for text in examples.values()),
    }


def processor() -> str:
    about = Path("/proc/cpuinfo")
    found = re.search(r"^model name\s*: (.+)", about.read_text(), re.MULTILINE) if about.exists() else None
    return found[1] if found else platform.processor() or platform.machine()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--set", action="append", choices=SETS, help="the comments to time; default: all")
    parser.add_argument("--model", type=Path, default=storage.BUNDLED, help="a model folder with all modes")
    parser.add_argument("--rows", type=int, help="use a sample of this many comments, for a quick look")
    parser.add_argument(
        "--peer-seconds", type=float, default=30, help="about how long a transformer is timed"
    )
    results.add_save_option(parser)
    options = parser.parse_args()
    if results.is_published(options.save) and (options.rows or options.model != storage.BUNDLED):
        parser.error("published figures are of the bundled model, whole: give --save another file")
    try:
        for name in options.set or SETS:
            texts = comments_of(name, options.data, options.rows)
            measured = measure(name, texts, options.model, options.peer_seconds)
            print(speed_section(name, measured), end="\n\n", flush=True)
            if options.save:
                stored = results.read(options.save)
                stored["speed"][name] = measured
                results.write(stored, options.save)
    except (comity.ComityError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
