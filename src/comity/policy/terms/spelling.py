"""Whether a stretch of folded text spells a term, plainly or in disguise."""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes
from comity.text.normalising.spacing import FEWEST_SPACED
from comity.text.tokenising import vocabulary

NO_MATCH = -1
GAP, SYMBOL, LETTER = range(3)
SYMBOLS = b"@!$"
"""These may stand for letters (`sh!t`), or be the punctuation around a word (`@name`, `no!`)."""

KIND = np.array(
    [LETTER if bytes([b]).isalnum() or b > 127 else SYMBOL if b in SYMBOLS else GAP for b in range(256)],
    np.uint8,
)
STANDS_FOR = vocabulary.STANDS_FOR.tobytes().translate(bytes.maketrans(b"89", b"bg")).lower()
"""The normaliser's look-alikes, and two more that are safe when the word to be spelled is known."""

_LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)
_STANDS_FOR = np.frombuffer(STANDS_FOR, np.uint8)
_SPACE, _BANG, _APOSTROPHE, _DOT, _ONE, _NINE, _QUERY, _A, _I, _L, _U = b" !'.19?ailu"
_WIDEST_SPACING = 4


@step
def byte_at(text: Bytes, at: int) -> int:
    """Return a byte in lower case. Beyond either end of the text there are spaces."""
    return np.int64(_LOWER[text[at]]) if 0 <= at < len(text) else _SPACE  # type: ignore[return-value]


@step
def with_punctuation(term: Bytes, begin: int, end: int) -> tuple[int, int]:
    """Widen the range of a term's words by the punctuation at its ends, as in `.net` and `c++`."""
    before = after = 0
    while KIND[term[before]] == GAP:
        before += 1
    while KIND[term[-1 - after]] == GAP:
        after += 1
    return begin - before, end + after


@step
def disguises(term: Bytes, text: Bytes, begin: int, end: int) -> int:
    """Count the changes by which `text[begin:end]` spells `term`, or return NO_MATCH."""
    if begin < 0 or end > len(text):
        return NO_MATCH
    at, done, changes = begin, 0, 0
    lettered = numbered = spaced = False
    while at < end:
        wanted, byte = term[done] if done < len(term) else NO_MATCH, byte_at(text, at)
        if wanted == _SPACE:
            at, done = _past_word_gap(text, at, end), done + 1
        elif byte == wanted or _stands_for(text, at, wanted):
            changes += byte != wanted
            lettered |= KIND[byte] == LETTER and byte > _NINE
            numbered |= KIND[byte] == LETTER and byte <= _NINE
            at, done = at + 1, done + 1
        elif KIND[byte] != GAP and done and _is_stretched(text, at):
            at, changes = at + 1, changes + 1
        else:
            at, changes, spaced = _next_lone(text, at - 1, 1), changes + 1, True
            if at == NO_MATCH or at >= end or len(term) < FEWEST_SPACED:
                return NO_MATCH
    # With no letter at all, @$$ is still a word. But 455 is a number, and 1000 is not 10 stretched.
    if done < len(term) or (changes and not lettered and (numbered or len(term) < FEWEST_SPACED)):
        return NO_MATCH
    if spaced and (_spelling_goes_on(text, begin, -1) or _spelling_goes_on(text, end - 1, 1)):
        return NO_MATCH
    return changes


@step
def _stands_for(text: Bytes, at: int, letter: int) -> bool:
    byte = byte_at(text, at)
    if byte == _BANG and KIND[byte_at(text, at + 1)] != LETTER:
        return False
    return bool(_STANDS_FOR[byte] == letter or (byte == _ONE and letter == _L))


@step
def _is_stretched(text: Bytes, at: int) -> bool:
    """Whether a letter repeats the last, in a run of three or more. Two may be another word: god, good."""
    byte = byte_at(text, at)
    return byte == byte_at(text, at - 1) and (byte == byte_at(text, at - 2) or byte == byte_at(text, at + 1))


@step
def _past_word_gap(text: Bytes, at: int, end: int) -> int:
    """Pass over what parts two words of a phrase. It may be nothing, but not the end of a sentence."""
    gap = at
    while gap < end and _is_stretched(text, gap):
        gap += 1
    if KIND[byte_at(text, gap)] != GAP:
        return at
    spelled_out = _is_lone(text, gap - 1)
    while gap < end and KIND[text[gap]] == GAP:
        if (
            (text[gap] == _DOT or text[gap] == _QUERY)
            and byte_at(text, gap + 1) <= _SPACE
            and not spelled_out
        ):
            break
        gap += 1
    return gap


@step
def _is_lone(text: Bytes, at: int) -> bool:
    """Whether a letter stands by itself, which the s of "it's" does not."""
    before, after = byte_at(text, at - 1), byte_at(text, at + 1)
    if before == _APOSTROPHE:
        before = byte_at(text, at - 2)
    return bool(KIND[byte_at(text, at)] != GAP and KIND[before] != LETTER and KIND[after] != LETTER)


@step
def _next_lone(text: Bytes, at: int, direction: int) -> int:
    """Return the lone letter that comes next to the lone letter at `at`, or NO_MATCH."""
    other = at + direction
    while KIND[byte_at(text, other)] == GAP and abs(other - at) <= _WIDEST_SPACING:
        other += direction
    return other if abs(other - at) > 1 and _is_lone(text, at) and _is_lone(text, other) else NO_MATCH


@step
def _spelling_goes_on(text: Bytes, edge: int, direction: int) -> bool:
    """Whether spaced letters run on past `edge` with the same spacing, as in "c l a s s"."""
    outer, inner = _next_lone(text, edge, direction), _next_lone(text, edge, -direction)
    if outer == NO_MATCH or inner == NO_MATCH or outer - edge != edge - inner or KIND[text[outer]] != LETTER:
        return False
    if text[min(edge, outer) + 1] != text[min(edge, inner) + 1]:
        return False
    is_word = byte_at(text, outer) in (_A, _I, _U)
    return not is_word or _next_lone(text, outer, direction) != NO_MATCH
