"""Words in scripts that have no spaces, found with the model in place of a dictionary.

Each character is a word, except that a short run which the model flags by itself is kept together.
"""

import re
from collections.abc import Iterator

import numpy as np

from comity.explaining.scale import Scale
from comity.explaining.spans import Range

# Korean has spaces, but comments often leave them out.
UNSPACED = (
    "\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar, Khmer
    "\u3005\u3040-\u30ff\uff66-\uff9f"  # Kana
    "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"  # Ideographs
    "\u3131-\u318e\uac00-\ud7a3"  # Hangul
)

_UNSPACED = re.compile(f"[{UNSPACED}]")
_CHARACTER = re.compile(rf"[{UNSPACED}]\W*|[^{UNSPACED}]+")  # With its vowel and tone marks.
_LONGEST_WORD = 4
_LOG_ODDS_PER_CHARACTER = 1.5  # What one more character has to add, to be part of a word.


def is_unspaced(text: str, at: int) -> bool:
    return bool(_UNSPACED.match(text, at))


def segmented(text: str, words: list[Range], scale: Scale) -> list[Range]:
    """Return `words` with those in unspaced scripts cut and joined again."""
    if not _UNSPACED.search(text):
        return words
    units = [unit.span() for word in words for unit in _CHARACTER.finditer(text, *word)]
    runs = list(_runs(text, units))
    margins = scale.read_distinct(text[units[run[0]][0] : units[run[-1]][1]] for run in runs).margins
    worth = margins - _LOG_ODDS_PER_CHARACTER * np.array([len(run) for run in runs])
    taken: set[int] = set()
    joined = []
    for row in np.argsort(-worth, kind="stable"):
        if margins[row] >= 0 and taken.isdisjoint(run := runs[row]):
            taken.update(run)
            joined.append((units[run[0]][0], units[run[-1]][1]))
    return sorted(joined + [unit for index, unit in enumerate(units) if index not in taken])


def parts_of(text: str, start: int, end: int) -> list[Range]:
    """Return the runs of two characters or more that may be words inside a word, the shortest first."""
    units = [unit.span() for unit in _CHARACTER.finditer(text, start, end)]
    runs = sorted((run for run in _runs(text, units) if 1 < len(run) < len(units)), key=len)
    return [(units[run[0]][0], units[run[-1]][1]) for run in runs]


def _runs(text: str, units: list[Range]) -> Iterator[range]:
    for first in range(len(units)):
        for last in range(first, min(first + _LONGEST_WORD, len(units))):
            if not is_unspaced(text, units[last][0]) or (
                last > first and units[last - 1][1] != units[last][0]
            ):
                break
            yield range(first, last + 1)
