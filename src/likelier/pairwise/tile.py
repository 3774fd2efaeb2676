"""One tile: a run of rows against a panel, through a function of their geometry."""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import step
from likelier.core.simd.lanes import as_written, exp2, fill, load, store, where, width
from likelier.core.types import Vector
from likelier.pairwise.source import Rows

#: (scale * <x, y> + offset) ** degree
POWER = 0
#: exp(-scale * |x - y|²), from norms and the inner product: fast, but cancels far from the origin
GAUSSIAN = 1
#: the same from the differences themselves
GAUSSIAN_DIRECT = 2

_LOG2_E = math.log2(math.e)


class Profile(NamedTuple):
    """Which function of a pair of rows a tile holds."""

    kind: int
    scale: float
    offset: float = 0.0
    degree: int = 1


@step
def tile(
    rows: Rows,
    first: int,
    last: int,
    panels: Vector,
    n_panels: int,
    profile: Profile,
    out: Vector,
    at: int,
    stride: int,
) -> None:
    """Write row `first + r` against all lanes of the panels at `out[at + r * stride:]`."""
    as_written()
    lanes, height = width(panels), rows.height
    values, columns, starts = rows.values, rows.columns, rows.starts
    zero = fill(panels, 0.0)

    for p in range(n_panels):
        panel, corner = p * (height + 1) * lanes, at + p * lanes - first * stride
        r = first
        while r < last:
            entry, end = starts[r], starts[r + 1]
            a = b = c = d = zero
            if profile.kind == GAUSSIAN_DIRECT:
                for k in range(height):
                    difference = load(panels, panel + k * lanes)
                    if rows.dense or (entry < end and columns[entry] == k):
                        difference = difference - values[np.uintp(entry)]
                        entry += 1
                    a += difference * difference
            elif not rows.dense:
                while entry < end:
                    line = load(panels, panel + columns[np.uintp(entry)] * lanes)
                    a += values[np.uintp(entry)] * line
                    entry += 1
            elif last - r < 4:
                for k in range(height):
                    a += values[np.uintp(entry + k)] * load(panels, panel + k * lanes)
            else:  # four rows share each load of the panel
                for k in range(height):
                    line = load(panels, panel + k * lanes)
                    a += values[np.uintp(entry + k)] * line
                    b += values[np.uintp(entry + height + k)] * line
                    c += values[np.uintp(entry + 2 * height + k)] * line
                    d += values[np.uintp(entry + 3 * height + k)] * line
                store(out, corner + r * stride, a)
                store(out, corner + (r + 1) * stride, b)
                store(out, corner + (r + 2) * stride, c)
                a = d
                r += 3
            store(out, corner + r * stride, a)
            r += 1

        if profile.kind == POWER:
            for r in range(first, last):
                base = profile.scale * load(out, corner + r * stride) + profile.offset
                power = zero + 1.0
                for _ in range(profile.degree):
                    power = power * base
                store(out, corner + r * stride, power)
        else:
            rate = -profile.scale * _LOG2_E
            slope, norm_rate = (-2.0 * rate, rate) if profile.kind == GAUSSIAN else (rate, 0.0)
            across = norm_rate * load(panels, panel + height * lanes)
            for r in range(first, last):
                x = slope * load(out, corner + r * stride) + (across + norm_rate * rows.norms[r])
                store(out, corner + r * stride, exp2(where(x > 0.0, zero, x)))
