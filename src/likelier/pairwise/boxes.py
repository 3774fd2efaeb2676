"""A k-d tree as wide as the vector unit, and a walk through it from the nearest leaf outward.

A leaf is a panel of rows, and a node a panel of its children's bounding boxes, so that one pass
over the columns measures all of either. The arithmetic is direct differences in float64.
"""

from typing import NamedTuple

import numpy as np

from likelier.core.jit import inline, jit, read_only
from likelier.core.simd.lanes import (
    Lanes,
    aligned,
    as_written,
    bits,
    fill,
    greater,
    lanes_of,
    largest,
    load,
    magnitude,
    pop,
    positions,
    smallest,
    square,
    store,
    where,
)
from likelier.core.threads import blocks, checkpoint, parallel_map, tasks
from likelier.core.types import Index, Matrix, Vector

LANES = lanes_of(np.float64)

_CACHED_BYTES = 2**19
_ROW_BITS = 2**32 - 1
_ROWS_PER_TASK = 2**14
_SAMPLED_ROWS = 16


class Boxes(NamedTuple):
    """`rows` numbers the lanes of the `leaves`, with -1 for copies that fill up the last.

    The nodes of level `l` start at `levels[l]`; the children of its node `j` are those from
    `j * LANES` on the next level, or leaves. `norm` is 1, 2 or infinity.
    """

    leaves: Vector
    rows: Index
    lows: Vector
    highs: Vector
    levels: Index
    height: int
    norm: float


class Walk(NamedTuple):
    """For each level, the node that a walk is in and the bounds of its unvisited children."""

    nodes: Index
    bounds: Vector


def build(X: Matrix, norm: float) -> Boxes:
    n_rows, height = X.shape
    counts = [-(-n_rows // LANES)]
    while len(counts) == 1 or counts[0] > 1:
        counts.insert(0, -(-counts[0] // LANES))
    levels, line = np.cumsum([0, *counts[:-1]]), height * LANES

    rows = np.full(counts[-1] * LANES, -1)
    rows[:n_rows] = arrange(X, LANES)
    leaves, flat = aligned(counts[-1] * line, np.float64), read_only(X)
    lows, highs = (aligned(levels[-1] * line, np.float64) for _ in range(2))
    lows[:], highs[:] = np.inf, -np.inf  # a missing child is infinitely far from everything

    def fill_leaves(part: slice) -> None:
        _transpose(flat, rows, part.start, part.stop, height, leaves)
        at = levels[-2] * line
        _enclose(leaves, leaves, part.start, part.stop, height, lows[at:], highs[at:])

    parallel_map(fill_leaves, tasks(counts[-1], 3 * line, LANES))
    for level in range(len(levels) - 2, 0, -1):
        below, at = levels[level] * line, levels[level - 1] * line
        _enclose(lows[below:], highs[below:], 0, counts[level], height, lows[at:], highs[at:])
    return Boxes(leaves, rows, lows, highs, levels, height, float(norm))


def arrange(X: Matrix, smallest_cell: int) -> Index:
    """An order of the rows in which each aligned run of a power of two is a cell of a k-d tree."""
    flat, keys = read_only(X), np.arange(len(X), dtype=np.int64)

    def halve(keys: Vector, stop: int) -> None:
        size = 1 << (len(keys) - 1).bit_length()
        while size > stop:
            checkpoint()
            _set_keys(flat, X.shape[1], keys, size)
            whole, half = len(keys) - len(keys) % size, size // 2
            keys[:whole].reshape(-1, size).partition(half)
            if len(keys) - whole > half:
                keys[whole:].partition(half)
            size = half

    halve(keys, _ROWS_PER_TASK)
    parallel_map(lambda part: halve(keys[part], smallest_cell), blocks(len(X), _ROWS_PER_TASK))
    return (keys & _ROW_BITS).astype(np.intp, copy=False)


def visiting_order(tree: Boxes, queries: Matrix) -> Index:
    """An order in which each query finds the leaves of the last one still in the cache."""
    is_worth_sorting = tree.leaves.nbytes > _CACHED_BYTES and len(queries) > 256
    return arrange(queries, 16) if is_worth_sorting else np.arange(len(queries))


def new_walk(tree: Boxes) -> Walk:
    depth = len(tree.levels) - 1
    return Walk(np.zeros(depth, np.intp), aligned(depth * LANES, np.float64))


@jit
def _set_keys(X: Vector, height: int, keys: Vector, size: int) -> None:
    """Above each row's number, put its value in the column that varies most within its cell."""
    for first in range(0, len(keys), size):
        count = size if first + size < len(keys) else len(keys) - first
        widest, most, centre = 0, -1.0, 0.0
        for k in range(height):
            pivot = X[np.uintp((keys[first] & _ROW_BITS) * height + k)]
            shift = squares = seen = 0.0
            for i in range(first, first + count, count // _SAMPLED_ROWS + 1):
                value = X[np.uintp((keys[np.uintp(i)] & _ROW_BITS) * height + k)] - pivot
                shift, squares, seen = shift + value, squares + value * value, seen + 1.0
            if squares - shift * shift / seen > most:
                widest, most, centre = k, squares - shift * shift / seen, pivot + shift / seen
        for i in range(first, first + count):
            row = keys[np.uintp(i)] & _ROW_BITS
            key = np.float64(X[np.uintp(row * height + widest)] - centre).view(np.int64)
            key ^= (key >> 63) & (2**63 - 1)  # now integers are in the order of the numbers
            keys[np.uintp(i)] = key & ~_ROW_BITS | row


@jit
def _transpose(X: Vector, rows: Index, first: int, last: int, height: int, leaves: Vector) -> None:
    as_written()
    for leaf in range(first, last):
        row = 0
        for lane in range(LANES):
            row = rows[leaf * LANES + lane] if rows[leaf * LANES + lane] >= 0 else row
            for k in range(height):
                leaves[np.uintp((leaf * height + k) * LANES + lane)] = X[np.uintp(row * height + k)]


@jit
def _enclose(
    inner_lows: Vector,
    inner_highs: Vector,
    first: int,
    last: int,
    height: int,
    lows: Vector,
    highs: Vector,
) -> None:
    as_written()
    for child in range(first, last):
        for k in range(height):
            at = np.uintp((child // LANES * height + k) * LANES + child % LANES)
            lows[at] = smallest(load(inner_lows, (child * height + k) * LANES))
            highs[at] = largest(load(inner_highs, (child * height + k) * LANES))


@inline
def _extend(sofar: Lanes, difference: Lanes, norm: float) -> Lanes:
    if norm == 2.0:
        return sofar + square(difference)
    return sofar + magnitude(difference) if norm == 1.0 else greater(sofar, magnitude(difference))


@inline
def measure(tree: Boxes, leaf: int, queries: Vector, query: int) -> Lanes:
    """The distances from a query to a leaf's rows. Euclidean ones are squared."""
    height, sofar = tree.height, fill(tree.leaves, 0.0)
    for k in range(height):
        line = load(tree.leaves, (leaf * height + k) * LANES)
        sofar = _extend(sofar, line - queries[np.uintp(query * height + k)], tree.norm)
    return sofar


@inline
def next_leaf(
    tree: Boxes, walk: Walk, queries: Vector, query: int, limit: float, is_first: bool
) -> int:
    """A leaf not yet visited whose box `measure`s no more than `limit`, or -1 if none is left.

    A box is measured by the same steps as a row, so rounding cannot put a row nearer than its box.
    """
    height, lowest = tree.height, len(walk.nodes) - 1
    level, is_new = 0 if is_first else lowest, is_first
    while level >= 0:
        node = walk.nodes[np.uintp(level)]
        bounds = fill(walk.bounds, 0.0) if is_new else load(walk.bounds, level * LANES)
        top = (tree.levels[np.uintp(level)] + node) * height
        for k in range(height if is_new else 0):
            value, at = queries[np.uintp(query * height + k)], (top + k) * LANES
            outside = greater(load(tree.lows, at) - value, value - load(tree.highs, at))
            bounds = _extend(bounds, greater(outside, 0.0), tree.norm)
        nearest = smallest(bounds)
        is_new = nearest <= limit and nearest < np.inf
        if not is_new:
            level -= 1
            continue
        lane = pop(bits(bounds <= nearest))[0]
        is_taken = magnitude(positions(walk.bounds) - lane) < 0.5
        store(walk.bounds, level * LANES, where(is_taken, np.inf, bounds))
        if level == lowest:
            return node * LANES + lane
        level += 1
        walk.nodes[np.uintp(level)] = node * LANES + lane
    return -1
