"""A guard for a streamed reply, which holds each sentence back until it has been judged."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from time import monotonic
from typing import NamedTuple

from comity.conversations.runs import Score, is_abuse
from comity.errors import Flagged, InputError
from comity.text.sentences import sentences_of

MAX_HELD = 1_000
"""The most characters that are held back. A longer sentence is judged in parts."""

_OVERLAP = 150  # What two such parts share, so that no phrase is given out before it has been read whole.
_SHORT_SENTENCE = 20
_CONTEXT = 60
_PASSAGE = 300
_BURST_SECONDS = 0.02
_PROMPT_CHARACTERS = 300
_GOES_ON = 'x"'  # Stands for the text to come, which may go on with a word or close a quotation.


class _Sentence(NamedTuple):
    text: str
    """What to give out, if none of the readings is flagged."""
    readings: list[str]
    passage: str
    """The latest text, up to the end of this sentence."""


def guard(score: Score, pieces: Iterable[str | None]) -> Iterator[str]:
    if not isinstance(pieces, Iterable):
        raise InputError(f"guard() takes an iterable of strings, not {type(pieces).__name__}. Try aguard().")
    reply = _Reply()
    for piece in pieces:
        if reply.add(piece) and (sentences := reply.take()):
            yield from _cleared(*reply.judge(score, sentences))
    yield from _cleared(*reply.judge(score, reply.take(ended=True)))


async def aguard(score: Score, pieces: AsyncIterable[str | None]) -> AsyncIterator[str]:
    if not isinstance(pieces, AsyncIterable):
        raise InputError(
            f"aguard() takes an async iterable of strings, not {type(pieces).__name__}. Try guard()."
        )
    reply = _Reply()
    async for piece in pieces:
        if reply.add(piece) and (sentences := reply.take()):
            for text in _cleared(*await asyncio.to_thread(reply.judge, score, sentences)):
                yield text
    for text in _cleared(*await asyncio.to_thread(reply.judge, score, reply.take(ended=True))):
        yield text


def _cleared(text: str, stop: Flagged | None) -> Iterator[str]:
    if text:
        yield text
    if stop is not None:
        raise stop


class _Reply:
    """Cuts a reply into sentences. Where it cuts depends on the text alone, and not on how that arrives."""

    def __init__(self) -> None:
        self._held = self._before = self._passage = ""
        self._given = self._batch = 0
        self._burst_until = 0.0

    def add(self, piece: str | None) -> bool:
        """Hold a piece, and return whether it is time to look for sentences.

        Sentences that come in a burst are judged together, which is far cheaper than one by one.
        """
        if isinstance(piece, str):
            self._held += piece
        elif piece is not None:
            raise InputError(
                f"A piece of the reply is {type(piece).__name__}, not text. Pass each chunk's text."
            )
        return len(self._held) > self._batch or monotonic() > self._burst_until

    def take(self, ended: bool = False) -> list[_Sentence]:
        """Remove and return the sentences that are complete."""
        held, sentences, start = self._held, [], 0
        while start < len(held):
            first, ahead = start, held[start : start + MAX_HELD]
            is_last = ended and start + MAX_HELD >= len(held)
            for end in _ends(ahead, is_last):
                sentences.append(self._sentence(held[start : first + end]))
                start = first + end
            if start == first and len(held) - start > MAX_HELD:
                read = _whole_words(ahead)
                sentences.append(self._sentence(read)._replace(text=_whole_words(read[:-_OVERLAP])))
                start, self._before = start + len(sentences[-1].text), ""
            elif first + MAX_HELD >= len(held):
                break
        self._held = held[start:]
        return sentences

    def judge(self, score: Score, sentences: list[_Sentence]) -> tuple[str, Flagged | None]:
        """Return the text up to the first flagged sentence, and the error for that one."""
        readings = [(index, text) for index, sentence in enumerate(sentences) for text in sentence.readings]
        stop = None
        for (index, text), result in zip(readings, score([text for _, text in readings]), strict=True):
            # A motto or a line of code is too little to tell the reply's language by.
            if is_abuse(result) or (result.flagged and _is_foreign(score, sentences[index].passage)):
                sentences, stop = sentences[:index], Flagged(result, text)
                break
        cleared = "".join([sentence.text for sentence in sentences])
        self._given += len(cleared)
        self._batch = min(self._given - _PROMPT_CHARACTERS, MAX_HELD)
        self._burst_until = monotonic() + _BURST_SECONDS
        return cleared, stop

    def _sentence(self, text: str) -> _Sentence:
        """A short sentence, or one after a mere line break, is also read with the words before it."""
        before, own = self._before, text.strip()
        runs_on = len(own) < _SHORT_SENTENCE or before.rstrip()[-1:].isalnum()
        if own:
            self._before = _last_words(before + text)
        readings = [own, before + own] if before and runs_on else [own]
        self._passage = (self._passage + text)[-_PASSAGE:]
        return _Sentence(text, readings if own else [], self._passage)


def _is_foreign(score: Score, text: str) -> bool:
    [result] = score([text])
    return result.unmeasured_language is not None


def _ends(text: str, ended: bool) -> list[int]:
    """Return where each complete sentence ends, with the space after it."""
    starts = [start for start, _ in sentences_of(text if ended else text + _GOES_ON)[1:]]
    return [start for start in starts if start <= len(text)] + [len(text)] * ended


def _whole_words(text: str) -> str:
    """Drop a last word that may have been cut. Text with no space near its end is kept whole."""
    return text[: text.rfind(" ", -_OVERLAP) + 1] or text


def _last_words(text: str) -> str:
    text = text.rstrip() + " "
    return text if len(text) <= _CONTEXT else text[text.find(" ", -_CONTEXT, -1) + 1 or -_CONTEXT :]
