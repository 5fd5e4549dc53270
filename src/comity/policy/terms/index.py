"""A policy's allowed and blocked terms, checked and indexed for `matching`."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from comity.errors import InputError
from comity.policy.policy import Policy
from comity.policy.terms.matching import SKELETON, Index, find_terms, opening_bits, substitute
from comity.policy.terms.normalising import cleaned, cleaned_with_sources, needs_cleaning, prepared
from comity.policy.terms.spelling import NO_MATCH
from comity.scorers.threads import each
from comity.text.arrays import Bytes, Int32s
from comity.text.batch import Batch
from comity.text.tokenising import vocabulary

MAX_TERM_CHARACTERS = 100
MAX_TERM_WORDS = 12

_LETTER = re.compile(rb"[a-z0-9\x80-\xff]")
_WORD = re.compile(rb"[a-z0-9@!$\x80-\xff]+")
_BETWEEN_WORDS = re.compile(rb"(?<=[^\s_-])[\s_-]+(?=[^\s_-])")
_REPEATS = re.compile(rb"(.)(?=\1)")
_DIGITS = np.frombuffer(b"0123456789", np.uint8)
_BYTES_PER_THREAD = 500_000


class Terms:
    """Terms are numbered from 0, the allowed ones first."""

    def __init__(self, policy: Policy) -> None:
        self.allowed = len(policy.allowed)
        terms = policy.allowed + policy.blocked
        spellings = _spellings(terms)
        for number, term in enumerate(terms):
            _check(term, spellings[number], "terms.allowed" if number < self.allowed else "terms.blocked")
        as_allowed = dict(zip(spellings, policy.allowed, strict=False))
        for spelling, term in zip(spellings[self.allowed :], policy.blocked, strict=True):
            if spelling in as_allowed:
                raise InputError(
                    f"terms.allowed has {as_allowed[spelling]!r} and terms.blocked has {term!r}, "
                    "which is the same term. Keep it in one list."
                )
        # Among Latin words, cleaning reads a word such as "сука" as the Latin letters that it looks like.
        others = [number for number, term in enumerate(terms) if not term.isascii()]
        among_latin = _spellings([terms[number] for number in others], among_latin=True)
        self._numbers = np.array([*others, *range(len(terms))], np.int32)
        self._index = _index(among_latin + spellings)

    def find(self, batch: Batch, threads: int) -> Int32s:
        """Return a row for each match, in order: its comment, its term, and its range of bytes there."""
        threads = min(threads, batch.size, len(batch.data) // _BYTES_PER_THREAD)
        if threads < 2:
            return self._find(batch)
        size = -(-batch.size // threads)

        def find_from(first: int) -> Int32s:
            matches = self._find(batch.take(slice(first, first + size)))
            matches[:, 0] += first
            return matches

        return np.concatenate(each(find_from, range(0, batch.size, size), threads))

    def _find(self, batch: Batch) -> Int32s:
        unclean = needs_cleaning(batch.data, batch.starts, batch.ends)
        matches = find_terms(
            batch.data, batch.starts, np.where(unclean, batch.starts, batch.ends), self._index
        )
        if unclean.any():
            matches = np.concatenate([matches, self._find_cleaned(batch, np.flatnonzero(unclean))])
            matches = matches[np.argsort(matches[:, 0], kind="stable")]
        matches[:, 1] = self._numbers[matches[:, 1]]
        return matches

    def _find_cleaned(self, batch: Batch, rows: NDArray[np.intp]) -> Int32s:
        clean = cleaned(batch.take(rows))
        # Keeping track of sources makes cleaning several times slower, and few comments have a match.
        rows = rows[np.unique(find_terms(clean.data, clean.starts, clean.ends, self._index)[:, 0])]
        if not len(rows):
            return np.empty((0, 4), np.int32)
        clean, sources = cleaned_with_sources(batch.take(rows))
        matches = find_terms(clean.data, clean.starts, clean.ends, self._index)
        starts = clean.starts[matches[:, 0]]
        matches[:, 0] = rows[matches[:, 0]]
        matches[:, 2], matches[:, 3] = (
            sources[starts + matches[:, 2], 0],
            sources[starts + matches[:, 3] - 1, 1],
        )
        # Cleaning parts a name from its number, but "noob99" is one word here, as it is in a plain comment.
        ends = batch.starts[matches[:, 0]] + matches[:, 3]
        last, following = batch.data[ends - 1], batch.data.take(ends, mode="clip")
        runs_on = (last < 128) & np.isin(following, _DIGITS) & (ends < batch.ends[matches[:, 0]])
        return matches[~runs_on]

    def without_allowed(self, batch: Batch, matches: Int32s, stand_in: str) -> Batch:
        """Put `stand_in` in place of each allowed term among `matches`."""
        allowed = matches[matches[:, 1] < self.allowed]
        if not len(allowed):
            return batch
        data, offsets = substitute(*batch[:3], allowed, _array(stand_in.encode()))
        data.flags.writeable = False  # As other batches are, or Numba would compile every kernel again.
        return Batch(data, offsets[:-1], offsets[1:])


def _spellings(terms: Sequence[str], among_latin: bool = False) -> list[bytes]:
    """Read terms as comments are read, with one space wherever their words may be parted or joined."""
    if not terms:
        return []
    terms = [term[:MAX_TERM_CHARACTERS] for term in terms]
    leads = ["ab" * len(term) + " " if among_latin else "" for term in terms]
    clean = cleaned(Batch.of([lead + term for lead, term in zip(leads, terms, strict=True)]))
    spellings = (
        prepared(clean.data[start + len(lead) : end])[0].tobytes()
        for lead, start, end in zip(leads, clean.starts.tolist(), clean.ends.tolist(), strict=True)
    )
    return [_BETWEEN_WORDS.sub(b" ", spelling.strip()) for spelling in spellings]


def _check(term: str, spelling: bytes, key: str) -> None:
    if len(term) > MAX_TERM_CHARACTERS or len(_WORD.findall(term.lower().encode())) > MAX_TERM_WORDS:
        problem = (
            f"is over the limit of {MAX_TERM_CHARACTERS} characters or {MAX_TERM_WORDS} words. Shorten it."
        )
    elif not _LETTER.search(spelling):
        problem = "has no letter, digit or emoji. Terms are plain text, not patterns."
    else:
        return
    raise InputError(f"{key} has {term[:MAX_TERM_CHARACTERS]!r}, which {problem}")


def _index(spellings: list[bytes]) -> Index:
    first_term: dict[bytes, int] = {}  # By skeleton.
    next_term = np.full(len(spellings), NO_MATCH, np.int32)
    singles: set[bytes] = set()
    pairs: set[bytes] = set()
    for spelling, term in {spelling: term for term, spelling in enumerate(spellings)}.items():
        words = _WORD.findall(spelling)
        skeleton = _REPEATS.sub(b"", b"".join(words).translate(SKELETON))
        next_term[term], first_term[skeleton] = first_term.get(skeleton, NO_MATCH), term
        # A comment may run any of a phrase's words together.
        singles.add(b"".join(words))
        words = words[:MAX_TERM_WORDS]  # Only unspaced scripts have more, and those never run together.
        for cut in range(1, len(words)):
            first = b"".join(words[:cut]) + b" "
            pairs.update(first + b"".join(words[cut:end]) for end in range(cut + 1, len(words) + 1))
    beginnings = {skeleton[:size] for skeleton in first_term for size in range(1, len(skeleton))}
    return Index(
        opening_bits(_spaced(singles), _spaced(pairs)),
        vocabulary.index(_spaced([*first_term, *(beginnings - first_term.keys())]))[0],
        np.array(list(first_term.values()), np.int32),
        next_term,
        _array(b"".join(spellings)),
        np.cumsum([0, *map(len, spellings)], dtype=np.int32),
    )


def _spaced(words: Iterable[bytes]) -> Bytes:
    return _array(b"".join(word + b" " for word in words))


def _array(data: bytes) -> Bytes:
    return np.frombuffer(data, np.uint8)
