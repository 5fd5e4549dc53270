"""How kernels are compiled: without the GIL, once, and cached on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

P = ParamSpec("P")
R = TypeVar("R")


def _sources_digest() -> int:
    package = Path(__file__).parent
    patterns = ("text/*.py", "text/tables/*", "scorers/*.py", "policy/*.py")
    files = [file for pattern in patterns for file in sorted(package.glob(pattern))]
    files.append(Path(__file__))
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
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, table: Any, row: Any) -> Any:
    """Start to bring a row of a table into the CPU's cache, without waiting for it. Any number is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, number = context.make_array(table)(context, builder, arguments[0]), ir.IntType(32)
        offset = builder.mul(arguments[1], builder.extract_value(array.strides, 0))
        address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, number(0), number(3), number(1)])  # To be read, kept, as data.

    return numba.void(table, numba.intp), generate
