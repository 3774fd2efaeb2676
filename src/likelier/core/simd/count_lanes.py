"""Counting with bit sets in vector lanes, and the logarithms that turn counts into scores."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from likelier.core.jit import inline
from likelier.core.simd.lanes import Lanes, LanesType, call_llvm

_MANTISSA = 52
_TWO_TO_52 = 0x4330000000000000
_ROOT_OF_HALF = 0x3FE6A09E667F3BCD


def _as_float(builder: Any, small: Any) -> Any:
    """Integers under 2**52 as float64, through their bits: AVX2 cannot convert them."""
    count = small.type.count
    floats = ir.VectorType(ir.DoubleType(), count)
    marked = builder.or_(small, ir.Constant(small.type, [_TWO_TO_52] * count))
    return builder.fsub(builder.bitcast(marked, floats), ir.Constant(floats, [2.0**52] * count))


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    """The number of bits that are set in an integer."""
    return types.intp(word), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def count_common(typing: Any, words: Any, masks: Any) -> Any:
    """In each lane, as a float64, the number of bits that two 64-bit integers share."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common = builder.and_(*values)
        return _as_float(
            builder, call_llvm(builder, f"ctpop.v{words.count}i64", common.type, [common])
        )

    return LanesType(types.float64)(words, masks), emit


@intrinsic
def logarithm(typing: Any, lanes: Any) -> Any:
    """The natural logarithm of positive float64 lanes. That of 0 is finite, so 0 log 0 is 0."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats, integers = values[0].type, ir.VectorType(ir.IntType(64), lanes.count)

        def each(value: float, kind: Any = floats) -> Any:
            return ir.Constant(kind, [value] * lanes.count)

        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        # x = 2**e m, with m between the roots of 1/2 and 2; log m = 2 atanh((m - 1) / (m + 1)).
        shift = each((1023 << _MANTISSA) - _ROOT_OF_HALF, integers)
        moved = builder.add(builder.bitcast(values[0], integers), shift)
        biased = _as_float(builder, builder.lshr(moved, each(_MANTISSA, integers)))
        fraction = builder.and_(moved, each(2**_MANTISSA - 1, integers))
        m = builder.bitcast(builder.add(fraction, each(_ROOT_OF_HALF, integers)), floats)
        s = builder.fdiv(builder.fsub(m, each(1.0)), builder.fadd(m, each(1.0)))
        squared, series = builder.fmul(s, s), each(2 / 19)
        for power in range(17, 0, -2):
            series = multiply_add(series, squared, each(2 / power))
        exponent = builder.fsub(biased, each(1023.0))
        return multiply_add(exponent, each(math.log(2)), builder.fmul(series, s))

    return lanes(lanes), emit


@inline
def log_gamma(x: Lanes) -> Lanes:
    """log Γ(x) less a constant, for positive lanes: Stirling's series at x + 8, to about 1e-13."""
    ends = x * (x + 7.0)
    product = ends * (ends + 6.0) * (ends + 10.0) * (ends + 12.0)  # x (x + 1) ... (x + 7)
    z = x + 8.0
    w = 1.0 / (z * z)
    series = ((((w * (1 / 1188) - 1 / 1680) * w + 1 / 1260) * w - 1 / 360) * w + 1 / 12) / z
    return (z - 0.5) * logarithm(z) - z + series - logarithm(product)
