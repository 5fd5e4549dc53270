"""The words that account for a verdict, found by scoring a comment without them.

1. A word that is plainly toxic by itself is evidence, unless its sentence is clean without the others.
   Taking words out one at a time would miss two insults of which either is enough.
2. With those gone, each sentence that is still flagged loses the word that matters most, until it is clean.

Sentences are short and rounds are few, so the work grows only as the text does. The constants are calibrated
probabilities and log-odds, which keep their meaning from one model to the next.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from comity.explaining.phrasing import Range, Sentence, later_starts, sentences_of, word_ranges
from comity.explaining.scale import Readings, Scale
from comity.spans import STAND_IN, Span

PLAINLY_TOXIC = 0.9
NEARLY_AS_TELLING = 0.8
"""A word takes along a neighbour that matters this much, next to itself, as in "id iot"."""

_ROUNDS = 4
_THOROUGH_WORDS, _THOROUGH_SENTENCES = 48, 6
_TRIMMING_SLACK = 1.0
_DENYING_MARGIN = 2.0


def evidence(text: str, allowed: Sequence[Range], quick: Scale, thorough: Scale) -> list[Span]:
    """Return the spans of a text, outside the `allowed` ranges.

    `thorough` reads each sentence once, and makes a bounded number of trials. `quick` does the rest.
    """
    search = _Search(text, allowed, quick)
    sentences = list(sentences_of(text, search.words))
    search.blame_plain_words(sentences, thorough if len(search.plain) <= _THOROUGH_WORDS else quick)
    sentences = [sentence for sentence in sentences if search.left(sentence)]
    margins = thorough.read(map(search.without, sentences)).margins
    # Where nothing is flagged by itself, the worst sentence has to account for the verdict.
    count = max(int((margins >= 0).sum()), not search.found)
    worst = [sentences[row] for row in np.argsort(-margins, kind="stable")[:count]]
    search.clean(worst[:_THOROUGH_SENTENCES], thorough)
    search.clean(worst[_THOROUGH_SENTENCES:], quick)
    return _trimmed(text, search.found, quick)


class _Search:
    """A text from which words are being taken away."""

    def __init__(self, text: str, allowed: Sequence[Range], quick: Scale) -> None:
        self.words = word_ranges(text)
        self.found: list[Span] = []
        self._text, self._labels = text, quick.labels
        covered = bytearray(len(text))
        for start, end in allowed:
            covered[start:end] = b"\1" * (end - start)
        self._gone = {word for word, span in enumerate(self.words) if covered.find(1, *span) >= 0}

        distinct: dict[str, int] = {}
        rows = [distinct.setdefault(text[start:end], len(distinct)) for start, end in self.words]
        margins, labels, scores = quick.read(list(distinct))
        self._alone = Readings(margins[rows], labels[rows], scores[rows])
        plain = (self._alone.scores >= PLAINLY_TOXIC) & (self._alone.margins >= 0)
        self.plain = set(np.flatnonzero(plain).tolist()) - self._gone

    def left(self, sentence: Sentence) -> list[int]:
        return [word for word in sentence.words if word not in self._gone]

    def without(self, sentence: Sentence, also: Container[int] = ()) -> str:
        """Return a sentence with a stand-in for each word that is gone, and for those in `also`."""
        pieces, done = [], sentence.start
        for word in sentence.words:
            if word in also or word in self._gone:
                pieces += [self._text[done : self.words[word][0]], STAND_IN]
                done = self.words[word][1]
        return "".join([*pieces, self._text[done : sentence.end]])

    def blame_plain_words(self, sentences: list[Sentence], scale: Scale) -> None:
        """Try each in its sentence, which may deny it ("not an idiot") or mean it kindly ("I am gay")."""
        suspects = [
            (word, sentence) for sentence in sentences for word in sentence.words if word in self.plain
        ]
        trials = (self.without(s, self.plain.intersection(s.words) - {word}) for word, s in suspects)
        for (word, _), margin in zip(suspects, scale.read(trials).margins, strict=True):
            if margin >= -_DENYING_MARGIN:
                self._blame([word], self._alone, word)

    def clean(self, sentences: list[Sentence], scale: Scale) -> None:
        """Take one word or more from each sentence, until it is no longer flagged."""
        for done in range(_ROUNDS):
            if not sentences:
                return
            whole = scale.read(map(self.without, sentences))
            rows = [row for row, margin in enumerate(whole.margins) if margin >= 0 or not done]
            sentences = [sentences[row] for row in rows]
            for row, (words, margins) in zip(rows, self._trials(sentences, scale), strict=True):
                best, chosen = self._most_telling(words, whole.margins[row] - margins)
                self._blame(
                    chosen, *((self._alone, best) if self._alone.margins[best] >= 0 else (whole, row))
                )
            sentences = [sentence for sentence in sentences if self.left(sentence)]

    def _trials(
        self, sentences: list[Sentence], scale: Scale
    ) -> Iterator[tuple[list[int], NDArray[np.float64]]]:
        """Yield the words that each sentence has left, and its margin without each of them."""
        lefts = [self.left(sentence) for sentence in sentences]
        trials = (self.without(s, [word]) for s, left in zip(sentences, lefts, strict=True) for word in left)
        margins, done = scale.read(trials).margins, 0
        for left in lefts:
            yield left, margins[done : done + len(left)]
            done += len(left)

    def _most_telling(self, words: list[int], falls: NDArray[np.float64]) -> tuple[int, list[int]]:
        """Return the word that matters most, and that word with the neighbours that it takes along."""
        top = int((falls + self._alone.margins[words]).argmax())
        best, along = words[top], NEARLY_AS_TELLING * falls[top]
        near = zip(words, falls, strict=True)
        return best, [
            word for word, fall in near if word == best or (abs(word - best) == 1 and fall >= along > 0)
        ]

    def _blame(self, words: list[int], readings: Readings, row: int) -> None:
        self._gone.update(words)
        label, score = self._labels[readings.labels[row]], float(readings.scores[row])
        self.found.append(Span(self.words[words[0]][0], self.words[words[-1]][1], label, score))


def _trimmed(text: str, spans: list[Span], scale: Scale) -> list[Span]:
    """Take the "a" off "a m o r o n", but not the "i" off "i d i o t"."""
    options = [
        (row, start) for row, span in enumerate(spans) for start in later_starts(text, span.start, span.end)
    ]
    if options:
        before = scale.read(text[spans[row].start : spans[row].end] for row, _ in options).margins
        after = scale.read(text[start : spans[row].end] for row, start in options).margins
        for (row, start), as_toxic in zip(options, after > before - _TRIMMING_SLACK, strict=True):
            if as_toxic:
                spans[row] = replace(spans[row], start=start)
    return spans
