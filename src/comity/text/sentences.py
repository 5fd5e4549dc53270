"""Sentences and passages, in text that `comity.text.normalising.cleaning` has cleaned.

A passage is a sentence or, where that is long or has no full stop, one of its overlapping windows.
"""

import re

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Int64s
from comity.text.batch import MAX_TEXT_BYTES, Batch
from comity.text.extent import extent
from comity.text.hashing import hash_name, hash_of, position
from comity.text.normalising.chat import byte_set
from comity.text.normalising.cleaning import clean_with_sources

_SPACE, _DOT, _QUOTE = b' ."'
_STOP, _CLOSING = byte_set(b".!?"), byte_set(b".!?\"')]*")
_NOTABLE = byte_set(b'.!?"')
_LETTER = byte_set(b"abcdefghijklmnopqrstuvwxyz")
_TITLES = np.sort(np.array([hash_name(title) for title in "mr mrs ms dr st sr sra vs prof".split()]))
_LONGEST_QUOTATION = 160  # In bytes.
_LINE = re.compile(r"\S(?:[^\n]*\S)?")


def passages_of(batch: Batch, words: int, overlap: int, by_sentence: bool = True) -> tuple[Batch, Int64s]:
    """Return the passages of all comments. Comment `i` has those from `firsts[i]` to `firsts[i + 1]`.

    A passage has at most `words` words, where two Chinese or Japanese characters count as one. An empty
    comment has one empty passage. Unless `by_sentence`, a whole comment is taken as one sentence.
    """
    starts, ends, firsts = _passages(batch.data, batch.starts, batch.ends, words, overlap, by_sentence)
    return batch._replace(starts=starts, ends=ends), firsts


def sentences_of(text: str) -> list[tuple[int, int]]:
    """Return the range of code points of each sentence, for people to see. A line break ends one too."""
    batch = Batch.of([text])
    cleaned, sources = clean_with_sources(batch)
    found, _ = passages_of(cleaned, MAX_TEXT_BYTES, 0)
    cuts = [0, *batch.in_code_points(sources[found.starts[1:], 0]).tolist(), len(text)]
    return [line.span() for at in range(len(cuts) - 1) for line in _LINE.finditer(text, *cuts[at : at + 2])]


@step
def _is_abbreviation(text: Bytes, begin: int, dot: int) -> bool:
    first = dot
    while first > max(begin, dot - 5) and _LETTER[text[first - 1]]:
        first -= 1
    if first > begin and text[first - 1] != _SPACE and text[first - 1] != _DOT:
        return False
    return dot - first == 1 or position(_TITLES, hash_of(text, first, dot)) >= 0


@step
def _quotation_end(text: Bytes, at: int) -> int:
    """The closing mark of a short quotation that opens at `at`, or else `at`."""
    if (at and text[at - 1] != _SPACE) or at + 1 == len(text) or text[at + 1] == _SPACE:
        return at
    for end in range(at + 2, min(at + _LONGEST_QUOTATION, len(text))):
        if text[end] == _QUOTE:
            return end if text[end - 1] != _SPACE else at
    return at


@step
def _sentence_end(text: Bytes, begin: int) -> int:
    """A sentence runs on through a quotation, an abbreviation and an ellipsis."""
    at = begin
    while at < len(text):
        if not _NOTABLE[text[at]]:
            at += 1
        elif text[at] == _QUOTE:
            at = _quotation_end(text, at) + 1
        else:
            end = at + 1
            while end < len(text) and _CLOSING[text[end]]:
                end += 1
            if end == len(text):
                break
            runs_on = text[at] == _DOT and (text[at + 1] == _DOT or _is_abbreviation(text, begin, at))
            if text[end] == _SPACE and at > begin and not runs_on:
                return end
            at = end
    return len(text)


@step
def _most_words(sentence: Bytes) -> int:
    """An upper bound on what `_word_starts` counts, in a loop that vectorises."""
    spaces = wide = 0
    for at in range(len(sentence)):
        spaces, wide = spaces + (sentence[at] == _SPACE), wide + (sentence[at] >= 0xE3)
    return 1 + int(spaces) + (len(sentence) + 9 * int(wide)) // 24


@step
def _spaced_starts(text: Bytes, starts: Int64s) -> int:
    """List where the runs between spaces begin, and then the end. Branch-free: spaces come at random."""
    count, starts[0] = np.uint64(1), 0
    for at in range(len(text) - 1):
        starts[count] = at + 1
        count += np.uint64(text[at] == _SPACE)
    starts[count] = len(text)
    return int(np.int64(count))


@step
def _word_starts(text: Bytes, spaced: Int64s, starts: Int64s) -> int:
    """List where words begin. Text without spaces gets a start for every two ideographs, or 24 bytes."""
    count, wide = 0, False
    for at in range(len(text)):
        wide |= text[at] >= 0xE3
    for run in range(_spaced_starts(text, spaced)):
        starts[count], count, weight = spaced[run], count + 1, 0
        if wide or spaced[run + 1] - spaced[run] > 24:
            for at in range(spaced[run] + 1, spaced[run + 1]):
                weight += 10 if 0xE3 <= text[at - 1] <= 0xE9 else 1
                if weight >= 24 and text[at] & 0xC0 != 0x80:
                    starts[count], count, weight = at, count + 1, 0
    starts[count] = len(text)
    return count


@kernel
def _passages(
    data: Bytes, starts: Int64s, ends: Int64s, words: int, overlap: int, by_sentence: bool
) -> tuple[Int64s, Int64s, Int64s]:
    total, longest = extent(starts, ends)
    begins, stops = np.empty(total + len(starts), np.int64), np.empty(total + len(starts), np.int64)
    spaced, word_starts = np.empty(longest + 2, np.int64), np.empty(longest + 2, np.int64)
    firsts, count = np.zeros(len(starts) + 1, np.int64), 0
    for i in range(len(starts)):
        text, begin = data[starts[i] : ends[i]], 0
        while begin < len(text) or count == firsts[i]:
            end = _sentence_end(text, begin) if by_sentence else len(text)
            sentence, origin = text[begin:end], starts[i] + begin
            if _most_words(sentence) <= words:
                begins[count], stops[count] = origin, starts[i] + end
                begin, count = end + 1, count + 1
                continue
            size = _word_starts(sentence, spaced, word_starts)
            windows = 1 if size <= words else (size - overlap - 1) // (words - overlap) + 1
            for window in range(windows):
                first = (size - overlap) * window // windows
                last = (size - overlap) * (window + 1) // windows + overlap
                stop = word_starts[last] - (last < size and sentence[word_starts[last] - 1] == _SPACE)
                begins[count], stops[count] = origin + word_starts[first], origin + stop
                count += 1
            begin = end + 1
        firsts[i + 1] = count
    return begins[:count].copy(), stops[:count].copy(), firsts
