"""The words that account for a verdict, found by scoring a comment without them.

1. A word that is plainly toxic by itself is evidence, unless its sentence is clean without the others.
   Taking words out one at a time would miss two insults of which either is enough.
2. With those gone, each sentence that is still flagged loses the word that matters most, until it is clean.

Sentences are short and rounds are few, so the work grows only as the text does. The constants are calibrated
probabilities and log-odds, which keep their meaning from one model to the next.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from comity.explaining.phrasing import Sentence, later_starts, short_sentences, word_ranges
from comity.explaining.rudeness import RudePart
from comity.explaining.scale import Readings, Scale
from comity.explaining.spans import Range, Span, with_stand_ins

NEARLY_AS_TELLING = 0.8
"""A word takes along a neighbour that matters this much, next to itself, as in "id iot"."""

_PLAINLY_TOXIC = 0.5  # A word alone seldom scores as high as it does in a sentence.
_ROUNDS = 4
_WORDS_RETRIED = 6  # After the first round, only so many of a sentence's words are tried again.
_WORDS_TESTED = 4  # For rudeness, in each round.
_FURTHEST_NEIGHBOUR = 3  # In an unspaced script, where a word is several characters.
_TRIMMING_SLACK = 1.0
_DENYING_MARGIN = 2.0
_SLOT_MARGIN = 0.6  # What a stand-in may leave: "you are a" is suspect whatever follows.

# All that the thorough scale reads: plain words in their sentences, sentences, and then the words of a few.
_THOROUGH_PLAIN_WORDS, _THOROUGH_SENTENCES, _THOROUGH_CLEANED, _THOROUGH_TRIALS = 12, 12, 3, 60


def evidence(
    text: str, allowed: Sequence[Range], quick: Scale, thorough: Scale, rude_part: RudePart | None = None
) -> list[Span]:
    """Return the spans of a text, outside the `allowed` ranges. With `rude_part`, only rude words are spans.

    `thorough` reads at most 150 short sentences, however long the text is. `quick` does the rest.
    """
    search = _Search(text, allowed, quick, rude_part)
    sentences = list(short_sentences(text, search.words))
    search.blame_plain_words(sentences, thorough if len(search.plain) <= _THOROUGH_PLAIN_WORDS else quick)

    sentences = [sentence for sentence in sentences if search.left(sentence)]
    margins = quick.read(map(search.without, sentences)).margins
    suspects = np.argsort(-margins, kind="stable")[:_THOROUGH_SENTENCES]
    margins[suspects] = thorough.read(search.without(sentences[row]) for row in suspects).margins
    # Where nothing is flagged by itself, the worst sentence has to account for the verdict.
    margins -= [_SLOT_MARGIN * (len(search.left(sentence)) < len(sentence.words)) for sentence in sentences]
    count = max(int((margins >= 0).sum()), not search.found and rude_part is None)
    worst = [sentences[row] for row in np.argsort(-margins, kind="stable")[:count]]

    trials = accumulate(len(search.left(sentence)) for sentence in worst[:_THOROUGH_CLEANED])
    affordable = sum(total <= _THOROUGH_TRIALS for total in trials)
    search.clean(worst[:affordable], thorough)
    search.clean(worst[affordable:], quick)
    return _trimmed(text, search.found, quick)


class _Search:
    """A text from which words are being taken away."""

    def __init__(self, text: str, allowed: Sequence[Range], quick: Scale, rude_part: RudePart | None) -> None:
        self.words = word_ranges(text, quick)
        self.found: list[Span] = []
        self._text, self._labels, self._rude_part = text, quick.labels, rude_part
        covered = bytearray(len(text))
        for start, end in allowed:
            covered[start:end] = b"\1" * (end - start)
        self._gone = {word for word, span in enumerate(self.words) if covered.find(1, *span) >= 0}

        self._stand_in = quick.stand_in
        self._alone = quick.read_distinct(text[start:end] for start, end in self.words)
        plain = (self._alone.scores >= _PLAINLY_TOXIC) & (self._alone.margins >= 0)
        self.plain = set(np.flatnonzero(plain).tolist()) - self._gone

    def left(self, sentence: Sentence) -> list[int]:
        return [word for word in sentence.words if word not in self._gone]

    def without(self, sentence: Sentence, also: Container[int] = ()) -> str:
        """Return a sentence with a stand-in for each word that is gone, and for those in `also`."""
        gone = (self.words[word] for word in sentence.words if word in also or word in self._gone)
        return with_stand_ins(self._text, gone, sentence.start, sentence.end, self._stand_in)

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
        suspects = {sentence: self.left(sentence) for sentence in sentences}
        for done in range(_ROUNDS):
            if not suspects:
                return
            whole = scale.read(map(self.without, suspects))
            rows = [row for row, margin in enumerate(whole.margins) if margin >= _SLOT_MARGIN or not done]
            pending = list(suspects.items())
            pending, suspects = [pending[row] for row in rows], {}
            for row, (sentence, words), margins in zip(
                rows, pending, self._trials(pending, scale), strict=True
            ):
                falls = dict(zip(words, (whole.margins[row] - margins).tolist(), strict=True))
                ranked = sorted(words, key=lambda word: -falls[word] - self._alone.margins[word])
                for best in ranked[:_WORDS_TESTED]:
                    reading = (self._alone, best) if self._alone.margins[best] >= 0 else (whole, row)
                    if self._blame(self._with_neighbours(best, falls), *reading):
                        if rest := [word for word in ranked if word not in self._gone]:
                            suspects[sentence] = rest[:_WORDS_RETRIED]
                        break

    def _trials(
        self, pending: list[tuple[Sentence, list[int]]], scale: Scale
    ) -> Iterator[NDArray[np.float64]]:
        """Yield each sentence's margins without each of these words."""
        trials = (self.without(sentence, [word]) for sentence, words in pending for word in words)
        margins, done = scale.read(trials).margins, 0
        for _, words in pending:
            yield margins[done : done + len(words)]
            done += len(words)

    def _with_neighbours(self, best: int, falls: dict[int, float]) -> list[int]:
        """Return a word with the neighbours that it takes along. A mask takes none across a space."""
        words = [best]
        for step in (-1, 1):
            for word in range(best + step, best + step * (_FURTHEST_NEIGHBOUR + 1), step):
                if not falls.get(word, 0) >= NEARLY_AS_TELLING * falls[best] > 0:
                    break
                touching = self.words[min(word, word - step)][1] == self.words[max(word, word - step)][0]
                if not touching and (self._rude_part is not None or word != best + step):
                    break
                words.append(word)
        return sorted(words)

    def _blame(self, words: list[int], readings: Readings, row: int) -> bool:
        """Make these words a span, unless they have to be rude and are not."""
        whole = self.words[words[0]][0], self.words[words[-1]][1]
        part = whole if self._rude_part is None else self._rude_part(*whole)
        if part is not None:
            self._gone.update(words)
            self.found.append(Span(*part, self._labels[readings.labels[row]], float(readings.scores[row])))
        return part is not None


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
