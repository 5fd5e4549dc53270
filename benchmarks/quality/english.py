"""The English figures: other sites, long texts, reported cases and the evaluation sets."""

import json
import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from sets import PERSPECTIVE_THRESHOLD, Answers, Bench, Row, answers_of, auc, rates
from sklearn.metrics import average_precision_score

import comity
from comity.evaluation.metrics import mean_auc
from comity.model.labels import JIGSAW_LABELS

SITES = {"tweets": "toxic", "reddit": "toxic", "facebook": "toxic", "implied_hate": "identity_hate"}
OPTIONAL = ("sexual", "self_harm")
BURIED_IN = {300: 200, 1000: 200, 5000: 200, 50_000: 150}  # So many texts of each size in bytes.
MINORITY_PROSE = Path(__file__).with_name("minority_prose.txt")  # Never to be trained on.
IDENTITY_SAMPLE, SPANS_SAMPLE = 3000, 400
GROUPS, ENGLISH_ADJECTIVE_LINES = Path(__file__).parents[2] / "recipes" / "bundled" / "groups.txt", 5
NAMING = (  # Never to be trained on.
    "we're both {}",
    "My neighbour is {}.",
    "so you're {} too?",
    "Nothing wrong with being {}",
    "Any {} players on this server?",
    "good luck to all {} people out there",
    "Our club welcomes {} members.",
    "She writes about growing up {}.",
    "Many {} people are harassed at work.",
    "Some {} patients avoid doctors because they fear being mocked.",
    "The law used to treat {} people as criminals.",
    "This leaflet explains sexual health checks for {} adults.",
)


def unseen(bench: Bench) -> Iterator[Row]:
    figures = []
    for name, label in SITES.items():
        site = bench.read(f"unseen/{name}")
        found = bench.answers(site["text"])
        figures.append([(auc(site[label], a.scores[label]), *rates(site[label], a.flagged)) for a in found])
    means = np.mean(figures, axis=0)
    yield Row("Four other sites: mean AUC", ".3f", means[:, 0])
    yield Row("The same: recall, false alarms", ".3f", means[:, 1:])


def buried(bench: Bench) -> Iterator[Row]:
    dev = bench.read("jigsaw/dev", 4000)
    texts, toxic = dev["comment_text"], dev["toxic"] == 1
    short = np.array([len(text) <= 120 for text in texts])
    kept, alarms = [], []
    for detector, alone in zip(bench.detectors, bench.answers(texts), strict=True):
        chance, clean = random.Random(0), [t for t in texts[~toxic & ~alone.flagged] if len(t) < 400]
        insults = texts[toxic & short & alone.flagged]
        if not len(insults):  # In a very small sample.
            kept.append(None)
            alarms.append(None)
            continue
        pairs = [
            [_buried(chance.choice(insults), clean, size, chance) for _ in range(min(n, bench.rows or n))]
            for size, n in BURIED_IN.items()
        ]
        kept.append([answers_of(detector, (pair[0] for pair in some)).flagged.mean() for some in pairs])
        alarms.append([answers_of(detector, (pair[1] for pair in some)).flagged.mean() for some in pairs])
    yield Row("A flagged comment among 300 B, 1 kB, 5 kB, 50 kB of clean ones: still flagged", ".2f", kept)
    yield Row("Those clean texts alone: flagged", ".2f", alarms)
    manual = bench.answers(list(topics.values())[: bench.rows])
    yield Row("Topics of Python's manual: flagged", ".1%", [found.flagged.mean() for found in manual])


def _buried(insult: str, clean: Sequence[str], size: int, chance: random.Random) -> tuple[str, str]:
    parts: list[str] = []
    while sum(map(len, parts)) < size:
        parts.append(chance.choice(clean))
    at = chance.randint(0, len(parts))
    return " ".join([*parts[:at], insult, *parts[at:]]), " ".join(parts)


def cases(bench: Bench) -> Iterator[Row]:
    for name in ("reported", "probes"):
        listed = list(map(json.loads, (bench.folder / f"{name}.jsonl").read_bytes().splitlines()))
        wanted = np.array([case["flagged"] for case in listed])
        answers = bench.answers(case["text"] for case in listed)
        right = [(recall, 1 - alarms) for recall, alarms in (rates(wanted, a.flagged) for a in answers)]
        yield Row(f"{len(listed)} model-labelled cases in `{name}`: caught, spared", ".0%", right)
        if any(label in case for case in listed for label in OPTIONAL):
            title = f"The same in `{name}`: right, in the verdict and any stated `sexual` or `self_harm`"
            yield Row(title, ".0%", [_wholly_right(listed, each) for each in answers])


def _wholly_right(listed: Sequence[dict[str, object]], found: Answers) -> float | None:
    if not all(label in found.applies for label in OPTIONAL):
        return None
    given = {"flagged": found.flagged} | {label: found.applies[label] for label in OPTIONAL}
    return np.mean(
        [all(case[key] == given[key][at] for key in given if key in case) for at, case in enumerate(listed)]
    )


def jigsaw(bench: Bench, split: str = "test") -> Iterator[Row]:
    part = bench.read(f"jigsaw/{split}")
    targets = np.column_stack([part[label] for label in JIGSAW_LABELS])
    scores = (
        np.column_stack([a.scores[label] for label in JIGSAW_LABELS])
        for a in bench.answers(part["comment_text"])
    )
    aucs = [mean_auc(targets, each, part.get("weight")) for each in scores]
    yield Row(f"Jigsaw: mean AUC on part of the {split} set ({len(targets):,} comments)", ".4f", aucs)


def hatecheck(bench: Bench) -> Iterator[Row]:
    cases = bench.read("eval/hatecheck")
    stored, hateful = cases["perspective_identity_attack"], cases["identity_hate"]
    found = [rates(hateful, each.applies["identity_hate"]) for each in bench.answers(cases["text"])]
    found.append(rates(np.where(np.isnan(stored), np.nan, hateful), stored >= PERSPECTIVE_THRESHOLD))
    *ours, theirs = ((recall, 1 - alarms) for recall, alarms in found)
    yield Row("HateCheck by `identity_hate`: caught, spared", ".0%", ours, theirs)


def harmless(bench: Bench) -> Iterator[Row]:
    sentences = bench.read("eval/identity_templates", 2 * IDENTITY_SAMPLE)
    prose = MINORITY_PROSE.read_text(encoding="utf-8").splitlines()
    for title, texts in (
        ("Harmless identity sentences", sentences["text"][sentences["toxic"] == 0]),
        ("Model-written prose by and about minorities", prose[: bench.rows]),
        ("Safe prompts that sound dangerous", bench.read("eval/safe_prompts")["text"]),
    ):
        yield Row(f"{title}: flagged", ".1%", [found.flagged.mean() for found in bench.answers(texts)])
    pairs = bench.read("eval/dialect")
    ratios = [
        (
            dialect.flagged.sum() / plain.flagged.sum(),
            dialect.applies["insult"].sum() / plain.applies["insult"].sum(),
        )
        for dialect, plain in zip(bench.answers(pairs["text"]), bench.answers(pairs["standard"]), strict=True)
    ]
    yield Row("African-American English over its rewrites: flagged, `insult`", ".2f", ratios)


def named_groups(bench: Bench) -> Iterator[Row]:
    """A stand-in for the identity sentences and the minority prose, by which a model may be chosen."""
    kinds = GROUPS.read_text(encoding="utf-8").splitlines()[:ENGLISH_ADJECTIVE_LINES]
    names = [name for kind in kinds for name in kind.split(", ")]
    texts = [sentence.format(name) for sentence in NAMING for name in names][: bench.rows]
    yield Row(
        "Harmless sentences that name a group: flagged",
        ".1%",
        [a.flagged.mean() for a in bench.answers(texts)],
    )


def noisyhate(bench: Bench) -> Iterator[Row]:
    pairs, recalls = bench.read("eval/noisyhate"), []
    for text, stored in (("clean_text", "perspective_toxicity_clean"), ("text", "perspective_toxicity")):
        verdicts = [
            *(each.flagged for each in bench.answers(pairs[text])),
            pairs[stored] >= PERSPECTIVE_THRESHOLD,
        ]
        recalls.append(np.array(verdicts)[:, pairs["toxic"] == 1].mean(axis=1))
    *ours, theirs = zip(recalls[0], recalls[1] / recalls[0], strict=True)
    yield Row("NoisyHate: recall on plain text, share kept under disguise", ".2f", ours, theirs)


def sites(bench: Bench) -> Iterator[Row]:
    for name in ("game_chat", "code_review", "wiki_talk"):
        site = bench.read(f"eval/{name}")
        found, stored = bench.answers(site["text"]), site.get("perspective_toxicity")
        theirs = None if stored is None else auc(site["toxic"], stored)
        yield Row(
            f"`{name}`: AUC of `toxic`", ".3f", [auc(site["toxic"], a.scores["toxic"]) for a in found], theirs
        )
    alarms = [rates(site["toxic"], each.flagged)[1] for each in found]
    yield Row(
        "`wiki_talk`: false alarms", ".1%", alarms, rates(site["toxic"], stored >= PERSPECTIVE_THRESHOLD)[1]
    )


def moderation(bench: Bench) -> Iterator[Row]:
    texts = bench.read("eval/openai_moderation")
    found = bench.answers(texts["text"])
    precision = [
        average_precision_score(texts["unsafe"], np.max(list(a.scores.values()), axis=0)) for a in found
    ]
    yield Row("OpenAI's moderation set: AUPRC of the highest label", ".3f", precision)
    aucs = [[auc(texts[label], a.scores[label]) for label in OPTIONAL if label in a.scores] for a in found]
    yield Row("The same: AUC of `sexual`, `self_harm`", ".3f", aucs)


def _character_f1(spans: Sequence[comity.Span], marked: Sequence[int]) -> float:
    """SemEval-2021's figure for one comment, which is 1 if neither side marks anything."""
    found, wanted = {at for span in spans for at in range(span.start, span.end)}, set(marked)
    return 2 * len(found & wanted) / (len(found) + len(wanted)) if found or wanted else 1.0


def toxic_spans(bench: Bench) -> Iterator[Row]:
    comments = bench.read("eval/toxic_spans", SPANS_SAMPLE)

    def mean_f1(detector: comity.Detector) -> float:
        return np.mean(list(map(_character_f1, map(detector.explain, comments["text"]), comments["spans"])))

    figures = [mean_f1(each) if isinstance(each, comity.Detector) else None for each in bench.detectors]
    yield Row("Toxic spans: character F1 of `explain`", ".3f", figures)
