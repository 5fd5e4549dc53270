"""One comment under a policy: its spans, its rude words, and how much of it is flagged."""

import numpy as np

from comity.explaining.scale import Scale
from comity.explaining.search import evidence
from comity.explaining.spans import Range, Span, decoded, merged
from comity.policy.applying import AppliedPolicy, Outcome
from comity.text.batch import Batch
from comity.text.sentences import sentences_of

BLOCKED_TERM = "blocked_term"
"""The label of a blocked term's span, where the policy gives the term none."""

_PLAINLY_CLEAN = 0.05
_THOROUGH_SENTENCES = 64


def explain(applied: AppliedPolicy, comment: Batch, threads: int) -> list[Span]:
    outcome = applied.judge(comment, threads)
    spans, allowed = _terms(applied, comment, outcome)
    scores, review = outcome.scores[0], applied.rules.review
    explained = outcome.applies[0] & (scores >= review)
    if not (explained.any() or spans):
        explained = np.isfinite(review) & (scores >= _PLAINLY_CLEAN)
    if explained.any():
        thresholds = {applied.labels[column]: review[column] for column in np.flatnonzero(explained)}
        text = decoded(comment)[0]
        spans += evidence(text, allowed, *_scales(applied, thresholds, threads, text, outcome))
    return merged(spans)


def rude_words(applied: AppliedPolicy, comment: Batch, threads: int) -> list[Span]:
    outcome = applied.judge(comment, threads)
    spans, allowed = _terms(applied, comment, outcome)
    if (outcome.applies[0] & (outcome.scores[0] >= applied.rules.review)).any():
        text = decoded(comment)[0]
        review = {label: applied.policy.review.get(label, np.inf) for label in applied.labels}
        quick, thorough = _scales(applied, review, threads, text, outcome)
        spans += evidence(text, allowed, quick, thorough, applied.cascades.rudeness.within(text))
    return spans


def flagged_share(applied: AppliedPolicy, text: str, threads: int) -> float:
    """For a flagged text. Only its most suspect sentences go past the first stage."""
    sentences = [text[start:end] for start, end in sentences_of(text)]
    if len(sentences) < 2:
        return float(len(sentences))
    batch = Batch.of(sentences)
    quick = applied.judge(batch, threads, applied.cascades.first_stage)
    rules = quick.rules
    if applied.cascades.whole is not applied.cascades.first_stage:
        suspects = np.argsort(-quick.scores.max(axis=1), kind="stable")[:_THOROUGH_SENTENCES]
        rules[suspects] = applied.judge(batch.take(suspects), threads).rules
    return float(np.average(applied.rules.severity[rules] > 0, weights=list(map(len, sentences))))


def _scales(
    applied: AppliedPolicy, thresholds: dict[str, float], threads: int, text: str, outcome: Outcome
) -> tuple[Scale, Scale]:
    """Return the quick and the thorough one. A search often returns to a text, such as the whole comment."""
    cascades = applied.cascades
    known = {} if len(outcome.matches) else {text: outcome.every_score[0]}  # An allowed term was not read.
    thorough = cascades.scale(cascades.whole, thresholds, threads).remembering(known)
    return cascades.scale(cascades.first_stage, thresholds, threads), thorough


def _terms(applied: AppliedPolicy, comment: Batch, outcome: Outcome) -> tuple[list[Span], list[Range]]:
    """Return the spans of the blocked terms, and the ranges of the allowed ones."""
    if applied.terms is None:
        return [], []
    ranges = comment.in_code_points(outcome.matches[:, 2:])
    blocked, label = outcome.matches[:, 1] >= applied.terms.allowed, applied.rules.term_label or BLOCKED_TERM
    return [Span(start, end, label, 1.0) for start, end in ranges[blocked].tolist()], ranges[
        ~blocked
    ].tolist()
