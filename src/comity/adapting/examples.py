"""Labelled comments as a correction is fitted on them: the texts that the model reads, and their n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from comity.evaluation.regression import Sparse
from comity.model.logits import log_odds
from comity.model.model import Model
from comity.model.reading import worst
from comity.scorers.linear import LARGEST_WINDOW, Ngrams, count_ngrams
from comity.text.arrays import Doubles, Floats
from comity.text.batch import Batch, batches
from comity.text.tokenising.words import split_batch

# On six sites, trigrams alone did as well as 2 to 4 characters, which are three times the work.
NGRAMS = Ngrams(words=2, characters=3, buckets=2**18, shortest=3)
_MOST_TEXTS = 200  # Of one comment.


@dataclass(frozen=True)
class Examples:
    """A comment scores as the highest of its texts. A short comment is its only text."""

    counts: Sparse  # (texts, n-grams)
    owners: NDArray[np.intp]  # The comment of each text, in order.
    logits: Doubles  # (texts, labels), from the model as it is
    targets: Floats  # (comments, labels)
    weights: Doubles  # (comments, labels); 0 where the target is unknown, or the comment has no words

    @classmethod
    def of(
        cls,
        model: Model,
        comments: Sequence[str],
        scores: Floats,
        targets: Floats,
        weights: Doubles,
        threads: int,
    ) -> Self:
        """`scores` are the model's on the comments."""
        unsplit = replace(model, reading=replace(model.reading, splitting=None)).cascade()
        found, owners, logits, done = [], [], [], 0
        for batch in batches(comments):
            texts, offsets = model.reading.texts(batch)
            own = np.repeat(np.arange(batch.size), np.diff(offsets))
            kept = np.flatnonzero(np.arange(len(own)) - np.searchsorted(own, own) < _MOST_TEXTS)
            texts, own = texts.take(kept), own[kept]
            several = np.flatnonzero(np.bincount(own)[own] > 1)
            apart = scores[done + own]
            if len(several):
                apart[several] = unsplit.run(texts.take(several), threads)[0]
            found += _ngram_counts(texts)
            owners.append(done + own)
            logits.append(log_odds(apart))
            done += batch.size
        columns, counts = zip(*found, strict=True)
        rows = np.repeat(np.arange(len(found)), list(map(len, columns)))
        matrix = Sparse(rows, np.concatenate(columns), np.concatenate(counts), (len(found), NGRAMS.columns))
        owner, logit = np.concatenate(owners), np.concatenate(logits)
        # Under the rules of format 2, context can lower a comment's score below that of its worst passage. So
        # does pooling while that passage is mild, but no longer once a correction has raised it.
        top, splitting = highest(logit, owner), model.reading.splitting
        mild = log_odds(np.array(splitting.worst_from if splitting else 0, np.float32))
        logit += np.where(top < mild, 0, log_odds(scores) - top)[owner]
        has_words = np.bincount(owner[rows], minlength=done) > 0  # The others always score 0.
        return cls(matrix, owner, logit, targets, (weights * has_words)[:, None] * ~np.isnan(targets))


def tempered(weights: Doubles) -> Doubles:
    """Return the square roots of each column of weights, scaled so that those above 0 average 1.

    A few heavy rows would drown what the others show about words. Where the weights undo a sampling by the
    model's scores, this adds little bias, since the chance of a label given the text is the same either way.
    """
    roots = np.sqrt(weights)
    scaled: Doubles = roots * np.count_nonzero(roots, axis=0) / np.maximum(roots.sum(axis=0), 1e-300)
    return scaled


def highest(values: Doubles, owners: NDArray[np.intp]) -> Doubles:
    """From a row for each text to a row for each comment, with the highest of its values."""
    return worst(values, np.searchsorted(owners, np.arange(owners[-1] + 2)))


def _ngram_counts(texts: Batch) -> list[tuple[NDArray[np.int32], Floats]]:
    """Count in each text's first window, which is all of any but a very long one."""
    words, offsets = split_batch(texts)
    ends = np.minimum(offsets[1:], offsets[:-1] + LARGEST_WINDOW)
    return [count_ngrams(*words, *span, NGRAMS[:]) for span in zip(offsets[:-1], ends, strict=True)]
