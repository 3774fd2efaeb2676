"""Inner products of 16-bit integers, which x86 computes twice as fast as those of float32."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from likelier.core.simd.lanes import FEATURES, LanesType, call_llvm

_INT = ir.IntType(32)
# The widest instruction that multiplies pairs and adds them up, and the lanes that it fills.
_INSTRUCTIONS = {
    "+avx512bw": ("x86.avx512.pmaddw.d.512", 16),
    "+avx2": ("x86.avx2.pmadd.wd", 8),
    "+sse2": ("x86.sse2.pmadd.wd", 4),
}
_INSTRUCTION = next((found for name, found in _INSTRUCTIONS.items() if name in FEATURES), None)


@intrinsic
def add_pairs(typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """`sums` plus the inner products of `a` and `b`. Each int32 lane of those holds two int16."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        products = _portable if _INSTRUCTION is None else _native
        return builder.add(values[0], products(builder, *values[1:]))

    return sums(sums, a, b), emit


@intrinsic
def as_float(typing: Any, lanes: Any) -> Any:
    """int32 lanes as float32."""
    kind = LanesType(types.float32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.sitofp(values[0], context.get_value_type(kind))

    return kind(lanes), emit


def _native(builder: Any, a: Any, b: Any) -> Any:
    assert _INSTRUCTION is not None
    name, count = _INSTRUCTION

    def pick(first: Any, second: Any, start: int, size: int) -> Any:
        lanes = ir.Constant(ir.VectorType(_INT, size), list(range(start, start + size)))
        return builder.shuffle_vector(first, second, lanes)

    halves = ir.VectorType(ir.IntType(16), 2 * count)
    registers = [
        call_llvm(
            builder,
            name,
            ir.VectorType(_INT, count),
            [builder.bitcast(pick(x, x, start, count), halves) for x in (a, b)],
        )
        for start in range(0, a.type.count, count)
    ]
    while len(registers) > 1:
        pairs = zip(registers[::2], registers[1::2], strict=True)
        registers = [pick(x, y, 0, 2 * x.type.count) for x, y in pairs]
    return registers[0]


def _portable(builder: Any, a: Any, b: Any) -> Any:
    shift = ir.Constant(a.type, [16] * a.type.count)
    low = [builder.ashr(builder.shl(x, shift), shift) for x in (a, b)]
    high = [builder.ashr(x, shift) for x in (a, b)]
    return builder.add(builder.mul(*low), builder.mul(*high))
