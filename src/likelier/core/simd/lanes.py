"""Explicit vector arithmetic for compiled loops.

A `Lanes` value is a few vector registers' worth of float32 or float64. It supports `+`, `-`, `*`,
`/`, `<`, `<=` and `>`, with another `Lanes` or with a scalar, which takes the lanes' precision. One
source therefore serves both precisions, and LLVM maps it to whatever vector unit the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from likelier.core.types import Array, Precision

Lanes: TypeAlias = Any

FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Four registers: enough independent work to hide the latency of a multiply-add.
_BYTES = 256 if "+avx512f" in FEATURES else 128 if "+avx" in FEATURES else 64
_CACHE_LINE = 64
_PREFETCHED_LINES = 16


def lanes_of(dtype: Precision) -> int:
    """The number of lanes at a precision."""
    return _BYTES // np.dtype(dtype).itemsize


def padded(count: int, dtype: Precision) -> int:
    """`count` rounded up to whole `Lanes`."""
    return count + -count % lanes_of(dtype)


def aligned(size: int, dtype: type[np.number[Any]]) -> Array:
    """An uninitialised flat array that starts on a cache line, so that no load straddles two."""
    buffer = np.empty(size + _CACHE_LINE, dtype)
    start = -buffer.ctypes.data % _CACHE_LINE // buffer.itemsize
    return buffer[start : start + size]


class LanesType(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or _BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype} x {self.count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def _kind(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _spread(context: Any, builder: Any, value: Any, given: Any, kind: LanesType) -> Any:
    """`value` as lanes of `kind`: a scalar is cast and copied to every lane."""
    if isinstance(given, LanesType):
        return value
    return broadcast(builder, context.cast(builder, value, given, kind.dtype), kind.count)


def broadcast(builder: Any, scalar: Any, count: int) -> Any:
    """The code that copies a scalar to `count` lanes."""
    blank = ir.Constant(ir.VectorType(scalar.type, count), ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    everywhere = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
    return builder.shuffle_vector(first, blank, everywhere)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    kind = _kind(*kinds)
    return [_spread(context, builder, v, k, kind) for v, k in zip(values, kinds, strict=True)]


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any], compares: bool = False) -> None:
    @type_callable(operation)
    def infer(context: Any) -> Any:
        def result(a: Any, b: Any) -> Any:
            kind = _kind(a, b)
            return LanesType(types.boolean, kind.count) if kind and compares else kind

        return result

    @lower_builtin(operation, LanesType, LanesType)
    @lower_builtin(operation, LanesType, types.Number)
    @lower_builtin(operation, types.Number, LanesType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature.args, values))


_FUSE = ("contract",)
_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), compares=True)
_define(operator.le, lambda builder, a, b: builder.fcmp_ordered("<=", a, b), compares=True)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), compares=True)


def lesser(a: Lanes, b: Lanes) -> Lanes:
    """The lesser in each lane; `b` where either is NaN."""


def greater(a: Lanes, b: Lanes) -> Lanes:
    """The greater in each lane; `b` where either is NaN."""


_define(lesser, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(greater, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def call_llvm(builder: Any, name: str, result: Any, values: Any, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, fastmath=flags)


def _suffix(lanes: LanesType) -> str:
    return f"v{lanes.count}f{lanes.dtype.bitwidth}"


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = signature.args[0]
    data = context.make_array(array)(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    pointer = context.get_value_type(LanesType(array.dtype)).as_pointer()
    return builder.bitcast(builder.gep(data, [offset]), pointer)


@intrinsic
def as_written(typing: Any) -> Any:
    """Keep LLVM from unrolling and vectorising the caller's loops.

    Loops over `Lanes` gain nothing from that, and compile a quarter faster without it.
    """

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), emit


@intrinsic
def width(typing: Any, array: Any) -> Any:
    """The number of lanes at the precision of `array`, as a constant."""
    count = LanesType(array.dtype).count
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The lanes that start at a flat `offset` of a contiguous array. Bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=1)

    return LanesType(array.dtype)(array, offset), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes, or a scalar in every lane, at a flat `offset` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = _spread(context, builder, values[2], lanes, LanesType(array.dtype))
        builder.store(value, _address(context, builder, signature, values), align=1)
        return context.get_dummy_value()

    return types.none(array, offset, lanes), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """Start to bring `count` numbers into the cache, for a loop that jumps about in memory."""
    per_line = _CACHE_LINE * 8 // array.dtype.bitwidth

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, size = _address(context, builder, signature, values), values[2]
        start = builder.bitcast(start, context.get_data_type(array.dtype).as_pointer())
        most = size.type(_PREFETCHED_LINES * per_line)  # by then the processor follows by itself
        end = builder.add(size, size.type(per_line - 1))
        end = builder.select(builder.icmp_signed("<", end, most), end, most)
        with cgutils.for_range_slice(builder, size.type(0), end, size.type(per_line)) as (at, _):
            line = builder.bitcast(builder.gep(start, [at]), cgutils.voidptr_t)
            to_read_soon = map(ir.IntType(32), (0, 3, 1))
            call_llvm(builder, "prefetch.p0", ir.VoidType(), [line, *to_read_soon])
        return context.get_dummy_value()

    return types.none(array, offset, types.intp), emit


@intrinsic
def fill(typing: Any, array: Any, scalar: Any) -> Any:
    """Lanes at the precision of `array` that all hold `scalar`."""
    kind = LanesType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[1], scalar, kind)

    return kind(array, scalar), emit


@intrinsic
def positions(typing: Any, array: Any) -> Any:
    """The lanes 0, 1, 2, ... at the precision of `array`."""
    kind = LanesType(array.dtype)

    def emit(context: Any, *_: Any) -> Any:
        return ir.Constant(context.get_value_type(kind), [float(i) for i in range(kind.count)])

    return kind(array), emit


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where a comparison holds, and `b` in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(values[0], *_operands(context, builder, (a, b), values[1:]))

    return _kind(a, b)(mask, a, b), emit


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A comparison as an unsigned integer, in which bit `i` stands for lane `i`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.uint64(mask), emit


@intrinsic
def pop(typing: Any, hits: Any) -> Any:
    """The lowest lane in some `bits`, and the others."""
    result = types.Tuple([types.intp, types.uint64])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (x,) = values
        rest = builder.and_(x, builder.sub(x, x.type(1)))
        return context.make_tuple(builder, result, [builder.cttz(x, ir.IntType(1)(0)), rest])

    return result(types.uint64), emit


def _reduction(name: str, start: tuple[float, ...], flags: tuple[str, ...]) -> Any:
    def reduce(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            number = values[0].type.element
            operands = [*map(number, start), *values]
            return call_llvm(
                builder, f"vector.reduce.{name}.{_suffix(lanes)}", number, operands, flags
            )

        return lanes.dtype(lanes), emit

    return intrinsic(reduce)


def _elementwise(name: str) -> Any:
    def apply(typing: Any, lanes: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return call_llvm(builder, f"{name}.{_suffix(lanes)}", values[0].type, values)

        return lanes(lanes), emit

    return intrinsic(apply)


#: The greatest, the least and the sum of the lanes, none of which is NaN.
largest = _reduction("fmax", (), ("nnan", "nsz"))
smallest = _reduction("fmin", (), ("nnan", "nsz"))
total = _reduction("fadd", (0.0,), ("reassoc", "nsz"))
#: The absolute value and the square root of each lane.
magnitude = _elementwise("fabs")
root = _elementwise("sqrt")


@intrinsic
def square(typing: Any, lanes: Any) -> Any:
    """`lanes * lanes`, rounded before anything is added to it, as it is without multiply-adds."""
    return lanes(lanes), lambda _, builder, __, values: builder.fmul(
        *values, *values, flags=["nsz"]
    )


@intrinsic
def exp2(typing: Any, lanes: Any) -> Any:
    """2**x for x <= 0, to about two units in the last place.

    Results under 2**-64 (float32) or 2**-1000 (float64) are 0: subnormal numbers are slow.
    """
    bits = lanes.dtype.bitwidth
    mantissa, degree, floor = (23, 4, -64.0) if bits == 32 else (52, 11, -1000.0)
    # 2**f = 1 + f * p(f) on [-1/2, 1/2]. The form makes 2**0 exactly 1.
    nodes = np.cos(np.pi * (np.arange(32) + 0.5) / 32) / 2
    series = np.polyfit(nodes, np.expm1(np.log(2) * nodes) / nodes, degree)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (x,) = values
        integers = ir.VectorType(ir.IntType(bits), lanes.count)

        def constant(value: float) -> Any:
            return ir.Constant(x.type, [float(value)] * lanes.count)

        # Adding 1.5 * 2**mantissa rounds x to an integer, which is left in the lowest bits.
        shifted = builder.fadd(x, constant(1.5 * 2**mantissa))
        fraction = builder.fsub(x, builder.fsub(shifted, constant(1.5 * 2**mantissa)))
        power = constant(series[0])
        for coefficient in [*series[1:], 1.0]:
            product = builder.fmul(power, fraction, flags=_FUSE)
            power = builder.fadd(product, constant(coefficient), flags=_FUSE)
        exponent = builder.shl(
            builder.bitcast(shifted, integers), ir.Constant(integers, [mantissa] * lanes.count)
        )
        result = builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), x.type)
        return builder.select(builder.fcmp_ordered(">", x, constant(floor)), result, constant(0))

    return lanes(lanes), emit
