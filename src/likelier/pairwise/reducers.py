"""What is made of tiles: a stored matrix, or its product with coefficients."""

from typing import Any

import numpy as np
from numba import intp  # a bare literal would compile `tile` again for that value

from likelier.core.jit import jit
from likelier.core.simd.lanes import aligned, as_written, fill, lanes_of, load, padded, store, width
from likelier.core.threads import blocks, parallel_map, thread_count
from likelier.core.types import Index, Matrix, Vector
from likelier.pairwise.source import Rows, Source, pack, panel_size
from likelier.pairwise.tile import Profile, tile

#: Rows in a tile. A product sums this many terms at the tile's precision, and the rest in float64.
TILE_ROWS = 32

# Multiply-adds in a task: enough to pay for waking a thread, few enough to notice Ctrl-C.
_TASK_WORK = (2**23, 2**29)


def matrix(
    rows: Rows,
    source: Source,
    index: Index,
    profile: Profile,
    symmetric: bool,
    room: Vector | None = None,
) -> Matrix:
    """The matrix of `rows` by the rows `index` of `source`, with columns padded to whole lanes.

    If both sides are the same rows, `symmetric` computes one triangle and mirrors it. The
    result is written at the start of `room`, if that is given.
    """
    dtype, n_rows = rows.values.dtype.type, len(rows.norms)
    stride = padded(len(index), dtype)
    out = aligned(n_rows * stride, dtype) if room is None else room[: n_rows * stride]

    def run(part: slice) -> None:
        panel = aligned(panel_size(rows, lanes_of(dtype)), dtype)
        _store(rows, source, index, part.start, part.stop, profile, symmetric, panel, out, stride)

    parallel_map(run, _tasks(rows, len(index))[::-1])  # a triangle's longest columns first
    return out.reshape(n_rows, stride)


def product(rows: Rows, source: Source, index: Index, profile: Profile, weights: Vector) -> Vector:
    """For each of the rows `index` of `source`, its weighted sum over `rows`."""
    dtype = rows.values.dtype.type
    out, weights = np.zeros(padded(len(index), dtype)), weights.astype(dtype)

    def run(part: slice) -> None:
        _sum(rows, source, index, part.start, part.stop, profile, weights, *_scratch(rows), out)

    parallel_map(run, _tasks(rows, len(index)))
    return out[: len(index)]


def products(rows: Rows, source: Source, index: Index, profile: Profile, weights: Any) -> Matrix:
    """`product` for every column of a CSR matrix of weights at once, in float64."""
    out = np.empty((len(index), weights.shape[1]))
    entries = weights.data, weights.indices, weights.indptr

    def run(part: slice) -> None:
        sums = aligned(weights.shape[1] * lanes_of(np.float64), np.float64)
        _sums(
            rows, source, index, part.start, part.stop, profile, entries, *_scratch(rows), sums, out
        )

    parallel_map(run, _tasks(rows, len(index)))
    return out


def _scratch(rows: Rows) -> tuple[Vector, Vector]:
    """Room for a panel and a tile."""
    dtype = rows.values.dtype.type
    size = panel_size(rows, lanes_of(dtype))
    buffer = aligned(size + TILE_ROWS * lanes_of(dtype), dtype)
    return buffer[:size], buffer[size:]


def _tasks(rows: Rows, count: int) -> list[slice]:
    """Runs of whole panels. Each result comes from one task, so the split cannot change it."""
    work = len(rows.values) + 16 * len(rows.norms) + 1
    size = min(max(count // (8 * thread_count()), _TASK_WORK[0] // work), _TASK_WORK[1] // work)
    return blocks(count, padded(size + 1, rows.values.dtype.type))


@jit
def _store(
    rows: Rows,
    source: Source,
    index: Index,
    first: int,
    last: int,
    profile: Profile,
    symmetric: bool,
    panel: Vector,
    out: Vector,
    stride: int,
) -> None:
    as_written()
    for left in range(first, last, width(panel)):
        right = left + width(panel) if left + width(panel) < last else last
        pack(source, index, left, right, rows, panel)
        n_rows = right if symmetric else len(rows.norms)
        for top in range(0, n_rows, TILE_ROWS):
            bottom = top + TILE_ROWS if top + TILE_ROWS < n_rows else n_rows
            tile(rows, top, bottom, panel, intp(1), profile, out, top * stride + left, stride)
            for j in range(left, right if symmetric else left):
                for i in range(top, bottom if bottom < j else j):
                    out[np.uintp(j * stride + i)] = out[np.uintp(i * stride + j)]


@jit
def _sum(
    rows: Rows,
    source: Source,
    index: Index,
    first: int,
    last: int,
    profile: Profile,
    weights: Vector,
    panel: Vector,
    values: Vector,
    out: Vector,
) -> None:
    as_written()
    lanes, n_rows = width(panel), len(weights)
    for left in range(first, last, lanes):
        pack(source, index, left, left + lanes if left + lanes < last else last, rows, panel)
        for top in range(0, n_rows, TILE_ROWS):
            bottom = top + TILE_ROWS if top + TILE_ROWS < n_rows else n_rows
            tile(rows, top, bottom, panel, intp(1), profile, values, intp(0), lanes)
            total = fill(values, 0.0)
            for r in range(bottom - top):
                total += weights[np.uintp(top + r)] * load(values, r * lanes)
            store(values, 0, total)
            for lane in range(lanes):
                out[np.uintp(left + lane)] += values[lane]


@jit
def _sums(
    rows: Rows,
    source: Source,
    index: Index,
    first: int,
    last: int,
    profile: Profile,
    entries: tuple[Vector, Index, Index],
    panel: Vector,
    values: Vector,
    sums: Vector,
    out: Matrix,
) -> None:
    as_written()
    weights, outputs, starts = entries
    lanes, n_rows = width(panel), len(rows.norms)
    for left in range(first, last, lanes):
        right = left + lanes if left + lanes < last else last
        pack(source, index, left, right, rows, panel)
        for output in range(out.shape[1]):
            store(sums, output * lanes, 0.0)
        for top in range(0, n_rows, TILE_ROWS):
            bottom = top + TILE_ROWS if top + TILE_ROWS < n_rows else n_rows
            tile(rows, top, bottom, panel, intp(1), profile, values, intp(0), lanes)
            for r in range(top, bottom):
                line = load(values, (r - top) * lanes)
                for entry in range(starts[r], starts[r + 1]):
                    at = outputs[np.uintp(entry)] * lanes
                    store(sums, at, load(sums, at) + weights[np.uintp(entry)] * line)
        for lane in range(right - left):
            for output in range(out.shape[1]):
                out[left + lane, output] = sums[np.uintp(output * lanes + lane)]
