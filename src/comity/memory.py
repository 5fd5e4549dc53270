"""Giving freed memory back to the system."""

import ctypes
import platform
from functools import cache


def trim() -> None:
    """Call this after loading something large. glibc would keep the tens of megabytes that loading freed."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _has_glibc() -> bool:
    """Where there is none, finding that out reads the whole of Python's executable."""
    return platform.libc_ver()[0] == "glibc"
