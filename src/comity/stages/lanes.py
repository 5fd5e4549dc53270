"""Vector instructions for short rows.

LLVM vectorises a loop only from some dozens of items on, and leaves a table's row to scalar code. These work
on `LANES` columns at once, on any CPU, and need rows that `padded` has widened to a multiple of that.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES = 8


def padded(table: NDArray[Any]) -> NDArray[Any]:
    extra = -table.shape[1] % LANES
    return np.pad(table, ((0, 0), (0, extra))) if extra else table


def _lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """A pointer to the items of a contiguous array from `start` on, as one vector."""
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def raise_to(typing: Any, top: Any, column: Any, table: Any, start: Any) -> Any:
    """`top[column:] = maximum(top[column:], table.flat[start:])`, for int8."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _lanes(context, builder, top, *arguments[:2])
        old = builder.load(target, align=1)
        new = builder.load(_lanes(context, builder, table, *arguments[2:]), align=1)
        builder.store(builder.select(builder.icmp_signed(">", new, old), new, old), target, align=1)

    return types.void(top, types.intp, table, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_to(typing: Any, total: Any, column: Any, table: Any, start: Any) -> Any:
    """`total[column:] += table.flat[start:]`, from int8 into wider integers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _lanes(context, builder, total, *arguments[:2])
        old = builder.load(target, align=1)
        new = builder.load(_lanes(context, builder, table, *arguments[2:]), align=1)
        builder.store(builder.add(old, builder.sext(new, old.type)), target, align=1)

    return types.void(total, types.intp, table, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_scaled(typing: Any, total: Any, column: Any, table: Any, start: Any, factor: Any) -> Any:
    """`total.flat[column:] += factor * table.flat[start:]`, for float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _lanes(context, builder, total, *arguments[:2])
        old = builder.load(target, align=1)
        new = builder.load(_lanes(context, builder, table, *arguments[2:4]), align=1)
        factors = ir.Constant(old.type, None)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.IntType(32)(lane))
        builder.store(builder.fadd(old, builder.fmul(factors, new)), target, align=1)

    return types.void(total, types.intp, table, types.intp, types.float32), generate
