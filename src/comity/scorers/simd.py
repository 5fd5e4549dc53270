"""Vector instructions for adding up short rows of a table.

LLVM vectorises a loop only from some dozens of items on, and leaves a table's row to scalar code. These keep
several columns in registers while they run through the rows, on any CPU. All arrays must be contiguous, and
tables as wide as `padded` makes them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

LANES, WIDE_LANES, WIDEST_LANES = 8, 32, 64
_CACHE_LINE = 64


def padded(table: NDArray[Any], lanes: int = LANES) -> NDArray[Any]:
    extra = -table.shape[1] % lanes
    return np.pad(table, ((0, 0), (0, extra))) if extra else table


def aligned(table: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that begins a cache line. A vector that straddles two takes twice as long to load."""
    room = np.empty(table.nbytes + _CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % _CACHE_LINE :][: table.nbytes].view(table.dtype).reshape(table.shape)
    copy[:] = table
    return copy


class _Code:
    """Writes the code of an intrinsic whose first arguments are `table, rows, column`."""

    def __init__(self, lanes: int, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.lanes, self.builder, self.column = lanes, builder, arguments[2]
        self.table, self.rows, *self.others = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
            if isinstance(kind, types.Array)
        )

    def _at(self, array: Any, start: Any) -> Any:
        first = self.builder.gep(array.data, [self.builder.add(start, self.column)])
        return self.builder.bitcast(first, ir.VectorType(array.data.type.pointee, self.lanes).as_pointer())

    def item(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array.data, [index]))

    def fold(self, results: list[Any], update: Any) -> None:
        """For each row, replace the results' vectors with `update(index, row, *vectors)`."""
        builder = self.builder
        targets = [self._at(array, self.column.type(0)) for array in results]
        held = [cgutils.alloca_once_value(builder, builder.load(target, align=1)) for target in targets]
        with cgutils.for_range(builder, self.rows.nitems) as loop:
            number = builder.sext(self.item(self.rows, loop.index), self.column.type)
            start = builder.mul(number, builder.extract_value(self.table.shape, 1))
            row = builder.load(self._at(self.table, start), align=1)
            for place, value in zip(held, update(loop.index, row, *map(builder.load, held)), strict=True):
                builder.store(value, place)
        for target, place in zip(targets, held, strict=True):
            builder.store(builder.load(place), target, align=1)


def _pooler(lanes: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def pool(typing: Any, table: Any, rows: Any, column: Any, top: Any, total: Any) -> Any:
        """For `lanes` int8 columns, raise `top` to the rows' maximum and add their sum to `total`."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def update(_: Any, row: Any, highest: Any, so_far: Any) -> list[Any]:
                higher = builder.select(builder.icmp_signed(">", row, highest), row, highest)
                return [higher, builder.add(so_far, builder.sext(row, so_far.type))]

            code = _Code(lanes, context, builder, signature, arguments)
            code.fold(code.others, update)

        return types.void(table, rows, types.intp, top, total), generate

    return pool


def _adder(lanes: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def add(typing: Any, table: Any, rows: Any, column: Any, factors: Any, total: Any) -> Any:
        """For `lanes` columns of a float32 table, `total += factors @ table[rows]`."""

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def update(index: Any, row: Any, so_far: Any) -> list[Any]:
                factor, spread = code.item(code.others[0], index), ir.Constant(row.type, None)
                for lane in range(lanes):
                    spread = builder.insert_element(spread, factor, ir.IntType(32)(lane))
                return [builder.fadd(so_far, builder.fmul(spread, row))]

            code = _Code(lanes, context, builder, signature, arguments)
            code.fold(code.others[1:], update)

        return types.void(table, rows, types.intp, factors, total), generate

    return add


pool_rows, pool_wide_rows = _pooler(LANES), _pooler(WIDE_LANES)
add_rows, add_widest_rows = _adder(LANES), _adder(WIDEST_LANES)
