"""The figures for languages other than English."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sets import Bench, Row, auc, rates
from sklearn.metrics import f1_score

EXAMPLES = Path(__file__).parents[2] / "recipes" / "bundled" / "examples"
UNSEEN = {
    "cs-fb-election": "toxic",
    "hi-constraint2021": "toxic",
    "hi-Latn-trac2": "toxic",
    "it-haspeede-facebook": "identity_hate",
}
SAMPLE, HATECHECK_SAMPLE = 3000, 5000


def unseen(bench: Bench) -> Iterator[Row]:
    aucs = []
    for name, label in UNSEEN.items():
        site = bench.read(f"languages/unseen/{name}")
        aucs.append([auc(site[label], each.scores[label]) for each in bench.answers(site["text"])])
    yield Row("Four unseen sites in Czech, Hindi and Italian: mean AUC", ".3f", np.mean(aucs, axis=0))


def sites(bench: Bench) -> Iterator[Row]:
    figures = []
    for name in ("es-goldstd", "fr-toxifrench", "ko-apeach"):
        site = bench.read(f"languages/eval/{name}", SAMPLE)
        found, stored = bench.answers(site["text"]), site.get("perspective_toxicity")
        theirs = None if stored is None else auc(site["toxic"], stored)
        yield Row(
            f"`{name}`: AUC", ".3f", [auc(site["toxic"], each.scores["toxic"]) for each in found], theirs
        )
        figures.append([rates(site["toxic"], each.flagged) for each in found])
    yield Row("Those three: recall, false alarms", ".2f", np.mean(figures, axis=0))


def wikipedia(bench: Bench) -> Iterator[Row]:
    comments = bench.read("eval/other_languages", SAMPLE)
    rows = [comments["lang"] == language for language in ("es", "it", "tr")]
    found = bench.answers(comments["text"])
    aucs = [[auc(comments["toxic"][own], each.scores["toxic"][own]) for own in rows] for each in found]
    yield Row("Wikipedia in Spanish, Italian, Turkish: AUC", ".3f", aucs)


def textdetox(bench: Bench) -> Iterator[Row]:
    comments = bench.read("languages/eval/textdetox")
    found = bench.answers(comments["text"])
    for language in np.unique(comments["language"]):
        own = comments["language"] == language
        stored = (column[own] for name, column in comments.items() if name.startswith("perspective"))
        best = max(f1_score(comments["toxic"][own], verdicts) for verdicts in stored)
        ours = [f1_score(comments["toxic"][own], each.flagged[own]) for each in found]
        yield Row(f"TextDetox, {language}: F1", ".2f", ours, best)


def hatecheck(bench: Bench) -> Iterator[Row]:
    cases = bench.read("languages/eval/hatecheck", HATECHECK_SAMPLE)
    scores = [each.scores["identity_hate"] for each in bench.answers(cases["text"])]
    yield Row("Multilingual HateCheck: AUC", ".3f", [auc(cases["identity_hate"], each) for each in scores])
    for language in np.unique(cases["language"]):
        own = cases["language"] == language
        yield Row(
            f"The same, {language}", ".2f", [auc(cases["identity_hate"][own], each[own]) for each in scores]
        )


def examples(bench: Bench) -> Iterator[Row]:
    """The model-labelled examples that were set aside before training."""
    for file in sorted(EXAMPLES.glob("*.tsv")):
        with file.open(encoding="utf-8", newline="") as lines:
            listed = list(csv.DictReader(lines, delimiter="\t"))
        for split, title in (("test", file.stem), ("test-kind", f"{file.stem}, kinds left out whole")):
            if rows := [row for row in listed if row["split"] == split]:
                wanted = np.array([row["toxic"] == "1" for row in rows])
                right = [
                    np.mean(each.flagged == wanted) for each in bench.answers(row["text"] for row in rows)
                ]
                yield Row(f"Model-labelled examples, {title}: right, of {len(rows)}", ".0%", right)
