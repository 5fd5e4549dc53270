"""Giving freed memory back to the system."""

import ctypes
import platform


def trim() -> None:
    """Call this after loading something large. glibc would keep the tens of megabytes that loading freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
