"""A policy's allowed and blocked terms, checked and indexed for `matching`."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from comity.policy.file import Policy, policy_error
from comity.policy.matching import SKELETON, Index, find_terms, folded, opening_bits, substitute
from comity.policy.spelling import NO_MATCH
from comity.spans import STAND_IN
from comity.text import vocabulary
from comity.text.arrays import Bytes, Int32s
from comity.text.batch import Batch

MAX_TERM_CHARACTERS = 100
MAX_TERM_WORDS = 12

_LETTER = re.compile(rb"[a-z0-9\x80-\xff]")
_WORD = re.compile(rb"[a-z0-9@!$\x80-\xff]+")
_BETWEEN_WORDS = re.compile(rb"(?<=[^\s_-])[\s_-]+(?=[^\s_-])")
_REPEATS = re.compile(rb"(.)(?=\1)")
_BYTES_PER_THREAD = 500_000


class Terms:
    """Terms are numbered from 0, the allowed ones first."""

    def __init__(self, policy: Policy) -> None:
        self.allowed = len(policy.allowed)
        allowed = [_spelling(term, "terms.allowed", policy) for term in policy.allowed]
        blocked = [_spelling(term, "terms.blocked", policy) for term in policy.blocked]
        as_allowed = dict(zip(allowed, policy.allowed, strict=True))
        for spelling, term in zip(blocked, policy.blocked, strict=True):
            if spelling in as_allowed:
                raise policy_error(
                    policy.path,
                    f"terms.allowed has {as_allowed[spelling]!r} and terms.blocked has {term!r}, "
                    "which is the same term. Keep it in one list.",
                )
        self._index = _index(allowed + blocked)

    def find(self, batch: Batch, threads: int) -> Int32s:
        """Return the matches in a batch, as `find_terms` does."""
        threads = min(threads, batch.size, len(batch.data) // _BYTES_PER_THREAD)
        if threads < 2:
            return find_terms(*batch[:3], self._index)
        size = -(-batch.size // threads)

        def find_from(first: int) -> Int32s:
            matches = find_terms(*batch.take(slice(first, first + size))[:3], self._index)
            matches[:, 0] += first
            return matches

        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(find_from, range(0, batch.size, size))))

    def without_allowed(self, batch: Batch, matches: Int32s) -> Batch:
        """Put a harmless word in place of each allowed term among `matches`."""
        allowed = matches[matches[:, 1] < self.allowed]
        if not len(allowed):
            return batch
        data, offsets = substitute(*batch[:3], allowed, _array(STAND_IN.encode()))
        data.flags.writeable = False  # As other batches are, or Numba would compile every kernel again.
        return Batch(data, offsets[:-1], offsets[1:])


def _spelling(term: str, key: str, policy: Policy) -> bytes:
    """Fold a term as comments are folded, with one space wherever its words may be parted or joined."""
    text = folded(_array(term[:MAX_TERM_CHARACTERS].encode())).tobytes()
    spelling = _BETWEEN_WORDS.sub(b" ", text.lower().strip())
    if len(term) > MAX_TERM_CHARACTERS or len(_WORD.findall(spelling)) > MAX_TERM_WORDS:
        problem = (
            f"is over the limit of {MAX_TERM_CHARACTERS} characters or {MAX_TERM_WORDS} words. Shorten it."
        )
    elif not _LETTER.search(spelling):
        problem = "has no letter, digit or emoji. Terms are plain text, not patterns."
    else:
        return spelling
    raise policy_error(policy.path, f"{key} has {term[:MAX_TERM_CHARACTERS]!r}, which {problem}")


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
