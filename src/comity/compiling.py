"""How kernels are compiled: without the GIL, once, and cached on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def _sources_digest() -> int:
    package = Path(__file__).parent
    files = sorted([*package.glob("text/*.*"), *package.glob("stages/*.*"), Path(__file__)])
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


_DIGEST = _sources_digest()


def _compile(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    # Numba names a cache entry after its function and renews it only when that function's own file changes,
    # although the entry also holds the code and tables of whatever the function calls.
    function.__qualname__ += f"_{_DIGEST:08x}"
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # No writable cache folder: compile in each process.
        compiled.enable_caching()
    return cast(Callable[P, R], compiled)


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, or that allocates arrays."""
    return _compile(function)


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a part of a kernel. It may not allocate, and so pays for no reference counts on its arrays."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
