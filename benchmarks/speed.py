"""Time Comity beside alt-profanity-check and BERT-base, in one run on the same comments and cores.

    pip install ".[benchmark]"
    python benchmarks/speed.py DATA_FOLDER [--plot docs/speed.png | --languages]

Everyone starts from Python strings and ends with probabilities, after a warm-up. Everyone may use all the
cores that this process may: limit them with `taskset`. The first run downloads BERT-base (440 MB).
"""

import argparse
import platform
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

import comity
from comity.errors import needs_extra
from comity.evaluation.metrics import mean_auc
from comity.evaluation.timing import LATENCY_COMMENTS, call_latency, fair_sample, median_seconds
from comity.tables.labelled import read_labelled, read_texts

MODES = ("fast", "balanced", "accurate")
PEER = "alt-profanity-check"
ALONE = "fast, one thread"
BERT = "google-bert/bert-base-uncased"
XLMR = "FacebookAI/xlm-roberta-base"
BERT_BATCH = 8
LANGUAGES_SAMPLE = 3000
ROUNDS = 3
DETOXIFY_AUC = 0.9864  # As its authors publish it, on the whole test set.


def batch_rates(scorers: dict[str, Callable[[list[str]], object]], texts: list[str]) -> dict[str, float]:
    """Return comments a second. The scorers take turns, so that a slow spell of the machine hits them all."""
    for score in scorers.values():
        score(fair_sample(texts, 1000))
    times: dict[str, list[float]] = {name: [] for name in scorers}
    for _ in range(ROUNDS):
        for name, score in scorers.items():
            times[name].append(median_seconds(partial(score, texts), seconds=0.5, runs=1))
    return {name: len(texts) / statistics.median(taken) for name, taken in times.items()}


def bert_rate(name: str, texts: list[str], threads: int, budget: float) -> tuple[float, int]:
    """Estimate an encoder's comments a second on all the texts. Also return how many of them were run.

    All the texts are sorted by length and batched, and then whole batches are drawn. Batches made from a
    small sample would hold more padding than those of a full run, and make BERT look slower than it is.
    """
    with needs_extra("benchmark"):
        import torch
        import transformers

    torch.set_num_threads(threads)
    transformers.logging.set_verbosity_error()  # The classifier is untrained, which changes no timing.
    transformers.logging.disable_progress_bar()
    tokenise = partial(transformers.AutoTokenizer.from_pretrained(name), truncation=True)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=6).eval()

    def run(batches: Sequence[tuple[str, ...]]) -> None:
        with torch.inference_mode():
            for batch in batches:
                network(**tokenise(list(batch), padding=True, return_tensors="pt")).logits.sigmoid()

    tokens = dict(zip(texts, map(len, tokenise(texts)["input_ids"]), strict=True))
    ordered = sorted(texts, key=tokens.__getitem__)
    batches = [tuple(ordered[at : at + BERT_BATCH]) for at in range(0, len(ordered), BERT_BATCH)]

    def padded(some: Sequence[tuple[str, ...]]) -> int:
        return sum(len(batch) * tokens[batch[-1]] for batch in some)

    def whole_run_seconds(some: Sequence[tuple[str, ...]]) -> float:
        return median_seconds(partial(run, some), seconds=0, runs=1) * padded(batches) / padded(some)

    pilot = [batches[len(batches) * 2 // 3]]
    run(pilot)
    count = max(1, round(len(batches) * budget / whole_run_seconds(pilot)))
    drawn = fair_sample(batches, count, size=lambda batch: padded([batch]))
    return len(texts) / whole_run_seconds(drawn), sum(map(len, drawn))


def check_seconds(text: str) -> float:
    """Time a whole `comity check` process, after a first run that fills the cache of compiled kernels."""
    command = [sys.executable, "-m", "comity", "check", "--", text]
    run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
    run()
    return median_seconds(run, seconds=0, runs=5)


def show(name: str, figure: str, remark: str = "") -> None:
    print(f"  {name:<44}{figure:>12}  {remark}".rstrip(), flush=True)


def show_ratio(name: str, ratio: float) -> None:
    show(name, f"{ratio:,.1f}x")


def plot(test_file: Path, rates: dict[str, float], path: Path) -> None:
    """Draw each detector's quality on the test file against its measured speed."""
    with needs_extra("benchmark"):
        from matplotlib.figure import Figure
        from profanity_check import predict_prob

    test = read_labelled(test_file, weight_column="weight")
    scores = {mode: comity.load(mode).predict_proba(test.texts) for mode in MODES}
    scores[PEER] = np.tile(predict_prob(test.texts)[:, None], len(test.labels))
    aucs = {name: mean_auc(test.targets, found, test.weights) for name, found in scores.items()}
    figure = Figure((7.5, 3.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    axes.plot([rates[mode] for mode in MODES], [aucs[mode] for mode in MODES], "o-", color="#1f6f8b")
    axes.plot([rates[PEER], rates[BERT]], [aucs[PEER], DETOXIFY_AUC], "s", color="grey")
    titles = {mode: f"Comity {mode}" for mode in MODES} | {BERT: "BERT-base\n(Detoxify's published AUC)"}
    for name, auc in (aucs | {BERT: DETOXIFY_AUC}).items():
        place = {"xytext": (0, -8), "textcoords": "offset points", "ha": "center", "va": "top", "size": 9}
        axes.annotate(titles.get(name, name), (rates[name], auc), **place)
    axes.set(
        xscale="log", xlabel="Comments a second, in a batch", ylabel="Mean AUC on part of Jigsaw's test set"
    )
    axes.margins(0.15)
    axes.grid(alpha=0.25)
    figure.savefig(path)


def report(file: Path, rows: int | None, bert_seconds: float) -> dict[str, float]:
    """Print the timings, and return everyone's comments a second."""
    with needs_extra("benchmark"):
        from profanity_check import predict_prob

    texts = read_texts(file)
    texts = texts if rows is None else fair_sample(texts, rows)
    if not texts:
        raise comity.InputError(f"{file} has no comments to time.")
    detectors = {mode: comity.load(mode) for mode in MODES}
    cores = detectors["fast"].threads
    print(f"{len(texts):,} comments of {file}; {cores} cores, {platform.machine()}, {platform.system()}")

    print(f"\nBatch, comments a second (median of {ROUNDS} rounds)")
    scorers = {PEER: predict_prob, ALONE: comity.load("fast", threads=1).predict_proba}
    rates = batch_rates(scorers | {mode: d.predict_proba for mode, d in detectors.items()}, texts)
    for name, rate in rates.items():
        show(name, f"{rate:,.0f}")
    bert, ran = bert_rate(BERT, texts, cores, bert_seconds)
    show(f"BERT-base, sorted batches of {BERT_BATCH}", f"{bert:,.2f}", f"estimated from {ran:,} comments")

    sample = fair_sample(texts, LATENCY_COMMENTS)
    print(f"\nOne comment, warm, median ms ({len(sample):,} comments)")
    medians = {}
    singly: dict[str, Callable[[str], object]] = {PEER: lambda text: predict_prob([text])}
    for name, score in (singly | {mode: d.score for mode, d in detectors.items()}).items():
        measured = call_latency(score, sample)
        medians[name] = measured.median_ms
        show(name, f"{measured.median_ms:.4f}", f"99th percentile {measured.p99_ms:.4f}")

    # A later stage has more to load, so each is timed on a comment that it answers.
    print("\nWhole `comity check` process, median seconds")
    examples = {detectors["balanced"].score(text).stage: text for text in sample}
    for stage in filter(examples.__contains__, detectors["balanced"].stages):
        show(f"answered by the {stage}", f"{check_seconds(examples[stage]):.2f}")

    print("\nTimes as fast")
    show_ratio(f"fast / {PEER}, batch", rates["fast"] / rates[PEER])
    show_ratio("  the same with fast on one thread", rates[ALONE] / rates[PEER])
    show_ratio(f"fast / {PEER}, one comment", medians[PEER] / medians["fast"])
    show_ratio("balanced / BERT-base, batch", rates["balanced"] / bert)
    show_ratio("accurate / BERT-base, batch", rates["accurate"] / bert)
    return rates | {BERT: bert}


def report_languages(folder: Path, rows: int | None, bert_seconds: float) -> None:
    """The same for other languages, beside XLM-R base, which is the multilingual Detoxify's architecture."""
    texts = [text for file in sorted(folder.glob("*.parquet")) for text in read_texts(file)[-1000:]]
    texts = fair_sample(texts, rows or LANGUAGES_SAMPLE)
    detectors = {mode: comity.load(mode) for mode in MODES[:2]}
    rates = batch_rates({mode: detector.predict_proba for mode, detector in detectors.items()}, texts)
    xlmr, ran = bert_rate(XLMR, texts, detectors["fast"].threads, bert_seconds)
    print(f"{len(texts):,} comments of {folder}, in comments a second")
    show("XLM-R base", f"{xlmr:,.2f}", f"estimated from {ran:,} comments")
    for mode, rate in rates.items():
        show(mode, f"{rate:,.0f}", f"{rate / xlmr:,.0f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder that holds jigsaw/dev.parquet")
    parser.add_argument("--rows", type=int, help="use a sample of this many comments, for a quick look")
    parser.add_argument("--bert-seconds", type=float, default=30, help="about how long BERT-base is timed")
    parser.add_argument("--plot", type=Path, help="also draw speed against quality on jigsaw/test.parquet")
    parser.add_argument("--languages", action="store_true", help="time languages/eval beside XLM-R instead")
    options = parser.parse_args()
    try:
        if options.languages:
            report_languages(options.data / "languages" / "eval", options.rows, options.bert_seconds)
            return
        rates = report(options.data / "jigsaw" / "dev.parquet", options.rows, options.bert_seconds)
        if options.plot:
            plot(options.data / "jigsaw" / "test.parquet", rates, options.plot)
    except (comity.ComityError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
