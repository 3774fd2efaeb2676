"""`Lanes` of one register, for layers and classes that would leave wider ones mostly empty."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from likelier.core.jit import step
from likelier.core.simd.lanes import (
    FEATURES,
    LanesType,
    aligned,
    as_written,
    broadcast,
    call_llvm,
    lanes_of,
)
from likelier.core.types import Array, Precision, Vector

_PER_LANES = 4
#: A tile of a product is this many rows by as many registers as leave a few to spare.
TILE_ROWS, _TILE_REGISTERS = 6, 4 if "+avx512f" in FEATURES else 2
_INT32 = ir.IntType(32)


def whole_registers(count: int, dtype: Precision) -> int:
    """`count` rounded up to whole registers."""
    return count + -count % (lanes_of(dtype) // _PER_LANES)


def aligned_zeros(shape: tuple[int, ...], dtype: Precision) -> Array:
    array = aligned(math.prod(shape), dtype).reshape(shape)
    array[:] = 0.0
    return array


def _register(array: Any) -> LanesType:
    return LanesType(array.dtype, LanesType(array.dtype).count // _PER_LANES)


def _at(context: Any, builder: Any, array: Any, place: Any, vector: Any) -> Any:
    """A pointer to a register. `place` starts with the array and a flat offset."""
    data = context.make_array(array)(context, builder, place[0]).data
    return builder.bitcast(builder.gep(data, [place[1]]), vector.as_pointer())


def _first(builder: Any, count: Any, kind: LanesType) -> Any:
    """A mask of the first `count` lanes."""
    places = ir.Constant(ir.VectorType(count.type, kind.count), list(range(kind.count)))
    return builder.icmp_signed("<", places, broadcast(builder, count, kind.count))


@intrinsic
def span(typing: Any, array: Any) -> Any:
    """How many of an array's numbers a register holds, as a constant."""
    count = _register(array).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def zero(typing: Any) -> Any:
    """0, not as a literal, for which Numba would compile a function that takes it once more."""
    return types.intp(), lambda context, *_: context.get_constant(types.intp, 0)


@intrinsic
def copies(typing: Any, array: Any, scalar: Any) -> Any:
    """A register that holds `scalar` in every lane, at the precision of `array`."""
    kind = _register(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return broadcast(builder, values[1], kind.count)

    return kind(array, array.dtype), emit


@intrinsic
def places(typing: Any, array: Any) -> Any:
    """The register 0, 1, 2, ..."""
    kind = _register(array)

    def emit(context: Any, *_: Any) -> Any:
        return ir.Constant(context.get_value_type(kind), [float(i) for i in range(kind.count)])

    return kind(array), emit


@intrinsic
def read(typing: Any, array: Any, offset: Any) -> Any:
    """The register at a flat `offset`. Bounds are not checked."""
    kind = _register(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(kind)
        return builder.load(_at(context, builder, array, values, vector), align=1)

    return kind(array, types.intp), emit


@intrinsic
def write(typing: Any, array: Any, offset: Any, register: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _at(context, builder, array, values, values[2].type), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, _register(array)), emit


def _some(array: Any, kind: LanesType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(LanesType(array.dtype, kind.count))
        start = _at(context, builder, array, values, vector)
        operands = [start, _INT32(1), _first(builder, values[2], kind), ir.Constant(vector, None)]
        name = f"masked.load.v{kind.count}f{array.dtype.bitwidth}.p0"
        found = call_llvm(builder, name, vector, operands)
        return builder.fpext(found, context.get_value_type(kind))

    return kind(array, types.intp, types.intp), emit


@intrinsic
def read_some(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """`read`, with zeros in place of all but the first `count` numbers, which alone it touches."""
    return _some(array, _register(array))


@intrinsic
def read_doubles(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """`read_some` into a register of float64, from an array of either precision."""
    return _some(array, _register(types.float64[:]))


@intrinsic
def write_some(typing: Any, array: Any, offset: Any, count: Any, register: Any) -> Any:
    """`write` the first `count` lanes."""
    kind = _register(array)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _at(context, builder, array, values, values[3].type)
        name = f"masked.store.v{kind.count}f{array.dtype.bitwidth}.p0"
        with builder.if_else(builder.icmp_signed(">=", values[2], values[2].type(kind.count))) as (
            whole,
            part,
        ):
            with whole:  # a masked store is slow on some processors
                builder.store(values[3], start, align=1)
            with part:
                mask = _first(builder, values[2], kind)
                call_llvm(builder, name, ir.VoidType(), [values[3], start, _INT32(1), mask])
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, kind), emit


@intrinsic
def _tile(typing: Any, C: Any, A: Any, B: Any, numbers: Any) -> Any:
    """Some rows and registers of `product`, with every sum held in a register."""
    count = _register(C).count

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        c, c_row, a, a_row, a_step, b, b_step, last, depth, size = cgutils.unpack_tuple(
            builder, values[3]
        )
        vector, number = context.get_value_type(_register(C)), c.type
        left = context.make_array(A)(context, builder, values[1]).data
        # Rows past the last repeat it.
        rows = [
            builder.select(builder.icmp_signed("<", number(i), last), number(i), last)
            for i in range(TILE_ROWS)
        ]
        starts = [builder.gep(left, [builder.add(a, builder.mul(row, a_row))]) for row in rows]

        def registers(array: Any, value: Any, offset: Any, n: int) -> list[Any]:
            offsets = (builder.add(offset, number(j * count)) for j in range(n))
            return [_at(context, builder, array, (value, at), vector) for at in offsets]

        for n in range(1, _TILE_REGISTERS + 1):
            with builder.if_then(builder.icmp_signed("==", size, number(n))):
                nil = ir.Constant(vector, None)
                sums = [[cgutils.alloca_once_value(builder, nil) for _ in range(n)] for _ in rows]
                with cgutils.for_range(builder, depth) as loop:
                    offset = builder.add(b, builder.mul(loop.index, b_step))
                    line = [builder.load(at, align=1) for at in registers(B, values[2], offset, n)]
                    for start, own in zip(starts, sums, strict=True):
                        factor = builder.load(builder.gep(start, [builder.mul(loop.index, a_step)]))
                        factor = broadcast(builder, factor, count)
                        for total, part in zip(own, line, strict=True):
                            term = builder.fmul(factor, part, flags=["contract"])
                            term = builder.fadd(builder.load(total), term, flags=["contract"])
                            builder.store(term, total)
                for row, own in zip(rows, sums, strict=True):
                    offset = builder.add(c, builder.mul(row, c_row))
                    for total, at in zip(own, registers(C, values[0], offset, n), strict=True):
                        builder.store(builder.load(total), at, align=1)
        return context.get_dummy_value()

    return types.none(C, A, B, types.UniTuple(types.intp, 10)), emit


@step
def product(C: Vector, A: Vector, B: Vector, layout: Any, m: int, n: int, depth: int) -> None:
    """C = A @ B, for m rows and n columns. BLAS takes longer to pack matrices of this size.

    `layout` is the offset and row stride of C; the offset, row and column strides of A; and the
    offset and row stride of B. B is read, and C is written, up to a register past a row's end.
    Columns go from last to first, so that the next row of an unpadded C is written over the spill.
    Each sum is taken in order, so the result does not depend on how rows are shared out.
    """
    as_written()
    c, c_row, a, a_row, a_step, b, b_step = layout
    reach = _TILE_REGISTERS * span(C)
    first = (n - 1) // reach * reach
    size = (n - first - 1) // span(C) + 1
    while first >= 0:
        i = zero()
        while i < m:
            to, left = c + i * c_row + first, a + i * a_row
            numbers = to, c_row, left, a_row, a_step, b + first, b_step, m - 1 - i, depth, size
            _tile(C, A, B, numbers)
            i += TILE_ROWS
        first, size = first - reach, _TILE_REGISTERS
