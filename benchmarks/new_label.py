"""Measure `comity adapt --new-label` against scikit-learn's TF-IDF logistic regression.

    python benchmarks/new_label.py DATA_FOLDER

Each task is learned from 200 rows and measured on up to 1,000 others, for several seeded splits. All but the
first tell one source of unlabelled comments from a like one.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline, make_union

import comity
from comity.adapting.learning import learn
from comity.model import storage
from comity.model.model import DEFAULT_MODE, Model
from comity.scorers.added_label import AddedLabel
from comity.tables.labelled import Labelled, read_labelled
from comity.text.batch import Batch
from comity.training.assembly.card import table

PAIRS = [
    ("app_reviews", "steam_reviews"),
    ("reddit_posts_support", "reddit_posts_rough"),
    ("youtube_israel_gaza", "youtube_ukraine_news"),
    ("nl-gxg-twitter", "nl-gxg-youtube"),
]
LEARNED_FROM, MEASURED_ON = 200, 1000


def pair(folder: Path, sources: tuple[str, str]) -> Labelled:
    wide, texts = ds.dataset(sorted(folder.glob("unlabelled/wide-*.parquet"))), []
    each = (LEARNED_FROM + MEASURED_ON) // 2
    for source in sources:
        found = wide.to_table(["text"], ds.field("source") == source)["text"]
        texts += found.take(np.random.default_rng(0).permutation(len(found))[:each]).to_pylist()
    return Labelled(texts, ("new",), np.repeat(np.float32([[1], [0]]), each, axis=0), None)


def aucs(model: Model, data: Labelled, seed: int) -> list[float]:
    """Return the AUC of the two peers, and Comity's. A label that it refuses counts as 0.5."""
    order = np.random.default_rng(seed).permutation(len(data.texts))
    known, other = data.take(order[:LEARNED_FROM]), data.take(order[LEARNED_FROM:])
    both = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    peers = (
        make_pipeline(TfidfVectorizer(), LogisticRegression()),
        make_pipeline(both, LogisticRegression(C=10)),
    )
    scores = [peer.fit(known.texts, known.targets[:, 0]).decision_function(other.texts) for peer in peers]
    added = learn(model, known, new_labels=data.labels).model.added
    ours = AddedLabel(added[0]).logits(Batch.of(other.texts))[:, 0] if added else np.zeros(len(other.texts))
    return [roc_auc_score(other.targets[:, 0], each) for each in (*scores, np.nan_to_num(ours, nan=-100))]


def relative_rate(plain: Model, extended: Model, texts: list[str]) -> float:
    """By the least CPU time of three turns each, on one thread."""
    detectors, seconds = [comity.Detector(each, DEFAULT_MODE, 1) for each in (plain, extended)], [[], []]
    for _ in range(4):
        for detector, own in zip(detectors, seconds, strict=True):
            start = time.process_time()
            detector.predict_proba(texts)
            own.append(time.process_time() - start)
    return min(seconds[0][1:]) / min(seconds[1][1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=3)
    options, model = parser.parse_args(), storage.read(storage.BUNDLED)

    spam = read_labelled(options.data / "own_labels/youtube_spam.parquet", labels=["spam"])
    tasks = {"YouTube spam": spam} | {" or ".join(each): pair(options.data, each) for each in PAIRS}
    rows = []
    for name, data in tasks.items():
        means = np.mean([aucs(model, data, seed) for seed in range(options.splits)], axis=0)
        rows.append([name, *(f"{each:.4f}" for each in means)])
    print(table(["Task", "TF-IDF of words", "Of words and characters", "Comity"], rows))

    refused = 0
    for random in map(np.random.default_rng, range(20)):
        data = tasks[" or ".join(PAIRS[0])].take(random.permutation(MEASURED_ON)[:LEARNED_FROM])
        noise = Labelled(data.texts, ("new",), random.permutation(data.targets), None)
        refused += not learn(model, noise, new_labels=["new"]).changed
    print(f"\nRandom labels were refused {refused} times in 20.")
    texts = pq.read_table(options.data / "jigsaw/dev.parquet")["comment_text"].to_pylist()[:2000]
    rate = relative_rate(model, learn(model, spam, new_labels=["spam"]).model, texts)
    print(f"With one new label, `balanced` has {rate:.2f} of its rate on Jigsaw's comments.")


if __name__ == "__main__":
    main()
