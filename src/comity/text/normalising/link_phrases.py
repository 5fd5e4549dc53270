"""What a link says in words, as `www.you-are-an-idiot` does.

Most links only name something: a site, a book or a film. So a part of a link is a phrase only if it addresses
the reader, is as long as a sentence, or is a host's name of several words.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np

from comity.compiling.kernels import kernel, step
from comity.text.arrays import Bytes, Int64s
from comity.text.batch import Batch
from comity.text.extent import extent
from comity.text.normalising.cleaning import clean
from comity.text.normalising.link_openings import OPENING
from comity.text.normalising.links import URL_HASH
from comity.text.tokenising.words import split_batch

_SENTENCE_WORDS = 4
_SHORTEST_LINK = 10

_OPENING = re.compile(f"^.*?{OPENING}+")
_PARTS = re.compile(r"[/?#&=]")
_ENDING = re.compile(r"(?:\.(?:com|org|net|co|uk|io|html?|php)){1,2}\W*$", re.IGNORECASE)
_WORDS = re.compile(r"[^\W_]+")
_READER = re.compile(r"you(?!tu|ng|th|t\b)|\bur?\b", re.IGNORECASE)

_SPACE, _COLON, _SLASH, _DOT, _W, _HYPHEN, _UNDERSCORE, _AMPERSAND, _LESS, _BRACKET = b" :/.w-_&<["


def link_phrases(batch: Batch) -> tuple[list[int], list[str]]:
    """Return the phrases in the comments' links, and the row of each."""
    suspects = _suspects(batch.data, batch.starts, batch.ends)
    if not len(suspects):
        return [], []
    rows, starts, ends = suspects.T.copy()
    runs = Batch(batch.data, starts, ends)
    words, offsets = split_batch(clean(runs))
    links = np.unique(np.searchsorted(offsets, np.flatnonzero(words.hashes == URL_HASH), "right") - 1)
    found = zip(rows[links].tolist(), runs.take(links).texts(), strict=True)
    phrases = dict.fromkeys((row, phrase) for row, link in found for phrase in _phrases(link))
    return [row for row, _ in phrases], [phrase for _, phrase in phrases]


def _phrases(link: str) -> Iterator[str]:
    for index, part in enumerate(_PARTS.split(_OPENING.sub("", link, count=1))):
        words = _WORDS.findall(_ENDING.sub("", unquote(part)))
        phrase, wordy_host = " ".join(words), index == 0 and ("-" in part or "_" in part)
        if wordy_host or sum(map(str.isalpha, words)) >= _SENTENCE_WORDS or _READER.search(phrase):
            yield phrase


@step
def _may_hold_link(text: Bytes) -> bool:
    """Whether it has `://` or `ww.`, or joined words and a possible disguise. Branch-free, to vectorise."""
    opens = joined = disguised = False
    for at in range(len(text) - 2):
        byte, second, third = text[at], text[at + 1], text[at + 2]
        opens |= (byte == _COLON) & (second == _SLASH)
        opens |= (byte | 0x20 == _W) & (second | 0x20 == _W) & (third == _DOT)
        joined |= (second == _HYPHEN) | (second == _UNDERSCORE) | ((second == _DOT) & (third > _SPACE))
        disguised |= (byte > 127) | (byte == _AMPERSAND) | (byte == _LESS) | (byte == _BRACKET)
    return opens or (joined and disguised)


@kernel
def _suspects(data: Bytes, starts: Int64s, ends: Int64s) -> Int64s:
    """Return the row, start and end of each run between spaces that may hold a link, perhaps in disguise."""
    total, _ = extent(starts, ends)
    found, count = np.empty((total // _SHORTEST_LINK + 1, 3), np.int64), 0
    for row in range(len(starts)):
        text, begin = data[starts[row] : ends[row]], 0
        if not _may_hold_link(text):
            continue
        for end in range(len(text) + 1):
            if end == len(text) or text[end] <= _SPACE:
                if end - begin >= _SHORTEST_LINK and _may_hold_link(text[begin:end]):
                    found[count, 0], found[count, 1], found[count, 2] = (
                        row,
                        starts[row] + begin,
                        starts[row] + end,
                    )
                    count += 1
                begin = end + 1
    return found[:count]
