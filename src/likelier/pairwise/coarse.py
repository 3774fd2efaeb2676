"""Tiles of squared distances in 16 bits, with a bound on their error.

They only screen: whatever the bound cannot rule out is decided in float64. A row is measured from
an origin among the data, stretched to a fixed length and rounded to integers. Its rounding error is
then a share of its own length, so that an outlier costs the other rows nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, jit, read_only, step
from likelier.core.origin import spaced_rows, typical_row
from likelier.core.simd.integer_lanes import add_pairs, as_float
from likelier.core.simd.lanes import (
    Lanes,
    aligned,
    as_written,
    fill,
    lanes_of,
    load,
    prefetch,
    store,
)
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Index, Matrix, Vector

LANES = lanes_of(np.float32)

_LENGTH = 32_000.0  # of a rounded row: its entries fit 16 bits, and inner products 32
_FLOAT_ERROR = 6 * 2.0**-24  # of a tile's last steps, as a share of (|x| + |y|)²
_UNDERFLOW = 1e-30
_FARTHEST = 1e18  # longer rows are shortened to this, so that their squares fit float32


class Frame(NamedTuple):
    """Coarse rows are `(x - origin) * scale`, each off by at most `error` times its length."""

    origin: Vector
    scale: float
    error: float


class Coarse(NamedTuple):
    """Rounded rows, in groups of `lanes`, with a line of `codes` for each two columns of a group.

    A row is its integers times its step, and `norms` are the squared lengths of that.
    """

    codes: Vector
    steps: Vector
    norms: Vector
    height: int
    lanes: int


def frame_for(X: Matrix) -> Frame:
    origin = typical_row(X)
    spread = np.sort(np.abs(spaced_rows(X) - origin).max(axis=1))
    typical = spread[len(spread) // 2] or spread[-1] or 1.0
    return Frame(origin, 1 / max(float(typical), 1e-300), 0.51 * math.sqrt(X.shape[1]) / _LENGTH)


def coarsen(X: Matrix, frame: Frame, index: Index | None = None, lanes: int = 1) -> Coarse:
    """The rows `index` of `X`: one by one, to be broadcast, or as panels of `LANES`.

    The last panel is filled up with copies of the last row.
    """
    index = np.arange(len(X)) if index is None else index
    size, height = len(index) + -len(index) % lanes, (X.shape[1] + 1) // 2
    codes = aligned(size * (height + 2), np.int32)
    floats = codes[size * height :].view(np.float32)
    out, flat = Coarse(codes, floats[:size], floats[size:], height, lanes), read_only(X)

    def run(part: slice) -> None:
        row = np.zeros(2 * height, np.int16)
        _round(flat, index, part.start, part.stop, frame, row, row.view(np.int32), out)

    parallel_map(run, tasks(size, 10 + X.shape[1] / 2, lanes))
    return out


@jit
def _round(
    X: Vector,
    index: Index,
    first: int,
    last: int,
    frame: Frame,
    row: Vector,
    pairs: Vector,
    out: Coarse,
) -> None:
    origin, codes, lanes = frame.origin, out.codes, out.lanes
    for r in range(first, last):
        if r + 8 < len(index):
            prefetch(X, index[np.uintp(r + 8)] * len(origin), len(origin))
        at, length = index[r if r < len(index) else len(index) - 1] * len(origin), 0.0
        for k in range(len(origin)):
            value = (X[np.uintp(at + k)] - origin[k]) * frame.scale
            length += value * value
        length = math.sqrt(length)
        stretch, norm = frame.scale * _LENGTH / length if length > _UNDERFLOW else 0.0, 0.0
        for k in range(len(origin)):
            value = np.rint((X[np.uintp(at + k)] - origin[k]) * stretch)
            row[k] = np.int32(value)
            norm += value * value
        lane = r & (lanes - 1)
        for k in range(out.height):
            codes[np.uintp((r - lane) * out.height + lane + k * lanes)] = pairs[k]
        unit = (length if length < _FARTHEST else _FARTHEST) / _LENGTH
        out.steps[r], out.norms[r] = unit, norm * unit * unit


def is_in_range(rows: Coarse) -> bool:
    """Whether the error bound holds for all these rows. It does unless some were shortened."""
    return bool(rows.steps.max() < 0.99 * _FARTHEST / _LENGTH)


@step
def tile(rows: Coarse, chosen: Index, count: int, panels: Coarse, panel: int, out: Vector) -> None:
    """Squared distances from the rows `chosen[:count]` to a panel, a line of `out` for each."""
    as_written()
    codes, lines, height = rows.codes, panels.codes, rows.height
    top, zero = panel * height * LANES, fill(lines, 0)
    steps, norms = -2.0 * load(panels.steps, panel * LANES), load(panels.norms, panel * LANES)
    for j in range(0, count - 3, 4):  # four rows share each load of the panel
        p, q = chosen[np.uintp(j)], chosen[np.uintp(j + 1)]
        r, s = chosen[np.uintp(j + 2)], chosen[np.uintp(j + 3)]
        a = b = c = d = zero
        for k in range(height):
            line = load(lines, top + k * LANES)
            a = add_pairs(a, line, fill(lines, codes[np.uintp(p * height + k)]))
            b = add_pairs(b, line, fill(lines, codes[np.uintp(q * height + k)]))
            c = add_pairs(c, line, fill(lines, codes[np.uintp(r * height + k)]))
            d = add_pairs(d, line, fill(lines, codes[np.uintp(s * height + k)]))
        store(out, j * LANES, _finish(a, rows, p, steps, norms))
        store(out, (j + 1) * LANES, _finish(b, rows, q, steps, norms))
        store(out, (j + 2) * LANES, _finish(c, rows, r, steps, norms))
        store(out, (j + 3) * LANES, _finish(d, rows, s, steps, norms))
    for j in range(count - count % 4, count):
        p, a = chosen[np.uintp(j)], zero
        for k in range(height):
            line = load(lines, top + k * LANES)
            a = add_pairs(a, line, fill(lines, codes[np.uintp(p * height + k)]))
        store(out, j * LANES, _finish(a, rows, p, steps, norms))


@inline
def _finish(products: Lanes, rows: Coarse, row: int, steps: Lanes, norms: Lanes) -> Lanes:
    at = np.uintp(row)
    return as_float(products) * rows.steps[at] * steps + (norms + rows.norms[at])


@inline
def doubt(distance: Lanes, length: Lanes, error: float) -> Lanes:
    """How far a coarse squared distance can be from the true one, for lanes or for numbers.

    `distance` is the root of either, and `length` that of one of the two rows' norms. The other
    row is no longer than their sum.
    """
    reach = 1.05 * (2.0 * length + distance)
    return (
        reach * (2.0 * error * distance + 2.0 * (error * error + _FLOAT_ERROR) * reach) + _UNDERFLOW
    )


def share_of_doubt(error: float) -> float:
    """A looser bound on distances themselves, as a share of `2 * length + distance`."""
    return 1.05 * (error + math.sqrt(_FLOAT_ERROR))
