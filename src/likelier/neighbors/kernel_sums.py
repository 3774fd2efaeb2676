"""The logarithm of a weighted sum of kernels, from a tree of the rows."""

import math

import numpy as np

from likelier.core.jit import inline, jit, read_only
from likelier.core.simd.lanes import (
    Lanes,
    as_written,
    exp2,
    fill,
    greater,
    load,
    root,
    smallest,
    total,
    where,
)
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Index, Matrix, Vector
from likelier.neighbors.windows import EPANECHNIKOV, EXPONENTIAL, GAUSSIAN, LINEAR, SINE, TOPHAT
from likelier.pairwise.boxes import (
    LANES,
    Boxes,
    Walk,
    build,
    measure,
    new_walk,
    next_leaf,
    visiting_order,
)

#: The share of a sum that the rows which are left out may make up, at most.
NEGLIGIBLE = 1e-9

_LOG2_E = math.log2(math.e)


class KernelSums:
    """The weights are positive, and sum to 1."""

    def __init__(self, X: Matrix, weights: Vector, p: float) -> None:
        self._tree = build(X, p)
        self._weights = np.where(self._tree.rows >= 0, weights[self._tree.rows], 0.0)
        self._lightest = float(weights.min())

    def log_sums(
        self, queries: Matrix, window: int, bandwidth: float, share: float, leave_out: bool = False
    ) -> Vector:
        """`share` is what may be neglected. `leave_out` skips the rows that equal the query."""
        tree, out = self._tree, np.empty(len(queries))
        # The nearest row alone outweighs all those whose kernels are this far under its own.
        depth = -math.log(self._lightest) - math.log(share)
        settings = self._weights, window, 1 / bandwidth, bandwidth, depth, leave_out

        def run(part: slice) -> None:
            order = visiting_order(tree, queries[part])
            _log_sums(tree, new_walk(tree), read_only(queries[part]), order, *settings, out[part])

        parallel_map(run, tasks(len(queries), 200 + len(tree.rows) * (1 + tree.height / 5)))
        return out


@jit
def _log_sums(
    tree: Boxes,
    walk: Walk,
    queries: Vector,
    order: Index,
    weights: Vector,
    window: int,
    inverse: float,
    bandwidth: float,
    depth: float,
    leave_out: bool,
    out: Vector,
) -> None:
    as_written()
    is_squared, is_compact = tree.norm == 2.0, window > EXPONENTIAL
    for query in order:
        # For a kernel exp(-energy), `sums` is in units of the kernel at the `least` energy so far.
        sums, least, leaf = fill(weights, 0.0), np.inf, -1
        limit = np.inf if not is_compact else bandwidth * bandwidth if is_squared else bandwidth
        while True:
            leaf = next_leaf(tree, walk, queries, query, limit, leaf < 0)
            if leaf < 0:
                break
            measured = measure(tree, leaf, queries, query)
            if leave_out:
                measured = where(measured > 0.0, measured, np.inf)
            if is_compact:
                gap = (bandwidth - (root(measured) if is_squared else measured)) * inverse
                sums += load(weights, leaf * LANES) * _compact(window, gap)
                continue
            energy = _energy(window, measured, is_squared, inverse)
            lowest = smallest(energy)
            if lowest < least:
                sums, least = sums * math.exp(lowest - least), lowest
                reach = (least + depth) * (1 + 2.0**-40)
                limit = bandwidth * (math.sqrt(2 * reach) if window == GAUSSIAN else reach)
                limit = limit * limit if is_squared else limit
            sums += load(weights, leaf * LANES) * exp2((least - energy) * _LOG2_E)
        out[query] = math.log(total(sums)) - (0.0 if is_compact else least)


@inline
def _energy(window: int, measured: Lanes, is_squared: bool, inverse: float) -> Lanes:
    """Minus the logarithm of a kernel that has no end."""
    if window == GAUSSIAN:
        return (measured if is_squared else measured * measured) * (inverse * inverse / 2)
    return (root(measured) if is_squared else measured) * inverse


@inline
def _compact(window: int, gap: Lanes) -> Lanes:
    """A kernel that ends at r = 1, as a function of 1 - r, which keeps its digits at the edge."""
    gap = greater(gap, 0.0)
    if window == TOPHAT:
        return where(gap > 0.0, 1.0, gap)
    if window == LINEAR:
        return gap
    if window == EPANECHNIKOV:
        return gap * (2.0 - gap)
    series = 0.0 * gap
    for j in range(len(SINE)):
        series = series * (gap * gap) + SINE[len(SINE) - 1 - j]
    return gap * series
