"""`unless`: a label does not apply when words of another label are its only cause.

With `toxic` unless `obscene`, the comment is scored again without its swear words. "This is fucking great" is
then clean, while "go fucking die" is still toxic.
"""

from collections.abc import Sequence
from itertools import compress

from comity.explaining.phrasing import word_ranges
from comity.explaining.scale import Scale, Score
from comity.explaining.spans import with_stand_ins
from comity.text.arrays import Floats


def scores_without(cause: Scale, texts: Sequence[str], scores: Floats, score: Score, stand_in: str) -> Floats:
    """Return what `scores` become when `texts` lose the words that `cause` flags by themselves."""
    rest = [_without(cause, text, stand_in) for text in texts]
    changed = [row for row, text in enumerate(texts) if rest[row] != text]
    scores = scores.copy()
    scores[changed] = score([rest[row] for row in changed])
    # The cause remains where it is a phrase, or a word that only a later stage knows. It then explains all.
    scores[(scores >= cause.thresholds).any(axis=1)] = 0
    return scores


def _without(cause: Scale, text: str, stand_in: str) -> str:
    words = word_ranges(text, cause)
    margins = cause.read_distinct(text[start:end] for start, end in words).margins
    return with_stand_ins(text, compress(words, margins >= 0), 0, len(text), stand_in)
