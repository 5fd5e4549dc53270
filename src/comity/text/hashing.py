"""The hash of a word: 64-bit FNV-1a. Stored models depend on its exact values."""

import numpy as np

from comity.compiling.kernels import step
from comity.text.arrays import Bytes, Hashes

SEED = np.uint64(0xCBF29CE484222325)
PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@step
def extend(state: np.uint64, value: int | np.integer) -> np.uint64:
    return (state ^ np.uint64(value)) * PRIME


@step
def hash_of(text: Bytes, begin: int, end: int) -> np.uint64:
    state = SEED
    for at in range(begin, end):
        state = extend(state, text[at])
    return state


@step
def pair(first: np.uint64, second: np.uint64) -> np.uint64:
    """Hash two hashes, in order."""
    return ((first ^ (first >> np.uint64(29))) * _GOLDEN) ^ second


@step
def bucket(state: np.uint64, buckets: int) -> int:
    """Spread hashes evenly over `range(buckets)`."""
    high = (state * _GOLDEN) >> np.uint64(32)
    return np.int64((high * np.uint64(buckets)) >> np.uint64(32))  # type: ignore[return-value]


@step
def position(keys: Hashes, key: np.uint64) -> int:
    """Return the index of a key among sorted keys, or -1."""
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if keys[low] == key else -1


def hash_name(name: str) -> np.uint64:
    """Return `hash_of` for a constant, without compiling anything."""
    state = int(SEED)
    for byte in name.encode():
        state = (state ^ byte) * int(PRIME) % 2**64
    return np.uint64(state)
