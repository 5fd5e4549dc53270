"""How kernels are compiled: without the GIL, once, and cached on disk."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from comity.compiling.dispatcher import Dispatcher

P = ParamSpec("P")
R = TypeVar("R")


def _compile(function: Callable[P, R], **options: Any) -> Callable[P, R]:
    options |= {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Callable[P, R], Dispatcher(function, options))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, or that allocates arrays."""
    return _compile(function)


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a part of a kernel. It may not allocate, and so pays for no reference counts on its arrays."""
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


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
