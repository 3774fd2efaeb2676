"""Search by a tree: for few columns, and for the norms that inner products cannot give."""

import math

import numpy as np

from likelier.core.inputs import as_dense
from likelier.core.jit import jit, read_only
from likelier.core.simd.lanes import as_written, bits, pop, store
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.neighbors.found import Found, minkowski, offer, reach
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

_SLACK = 1 + 2.0**-40  # for rounding between a distance and what the tree measures
_QUERIES_PER_SWEEP = 32


class TreeSearch:
    """With `sweep`, every leaf is read, by several queries at a time while it is in the cache."""

    def __init__(self, X: Matrix, p: float, sweep: bool = False) -> None:
        # Any other p is screened by the next of these norms, which is never greater.
        self.tree = build(X, 1.0 if p <= 1 else 2.0 if p <= 2 else np.inf)
        self._X, self._p, self._sweep = read_only(X), p, sweep
        n_rows, height = X.shape
        visited = min(n_rows, LANES * 2 ** min(height, 40))
        self.cost = 300 + visited * height * (0.3 if p == self.tree.norm else 10)

    def search(self, queries: Data, found: Found) -> None:
        self.count_leaves(as_dense(queries), found)

    def count_leaves(self, queries: Matrix, found: Found) -> int:
        """Search, and say how many leaves that read."""
        order = visiting_order(self.tree, queries)
        group = _QUERIES_PER_SWEEP if self._sweep else 1
        scratch = new_walk(self.tree), np.empty(LANES)
        return _search(
            self.tree, self._X, self._p, read_only(queries), order, group, found, *scratch
        )


@jit
def _search(
    tree: Boxes,
    X: Vector,
    p: float,
    queries: Vector,
    order: Index,
    group: int,
    found: Found,
    walk: Walk,
    line: Vector,
) -> int:
    as_written()
    height, is_squared, visits = tree.height, tree.norm == 2.0, 0
    for first in range(0, len(order), group):
        leaf, limit = -1, np.inf
        while True:
            if group == 1:
                leaf = next_leaf(tree, walk, queries, order[first], limit, leaf < 0)
            else:
                leaf = leaf + 1 if (leaf + 1) * LANES < len(tree.rows) else -1
            if leaf < 0:
                break
            for position in range(
                first, first + group if first + group < len(order) else len(order)
            ):
                query = order[np.uintp(position)]
                limit = _SLACK * reach(found, query)
                measured = measure(tree, leaf, queries, query)
                hits = bits(measured <= (limit * limit if is_squared else limit))
                store(line, 0, measured)
                while hits:
                    lane, hits = pop(hits)
                    row, distance = tree.rows[np.uintp(leaf * LANES + lane)], line[np.uintp(lane)]
                    if row < 0:
                        break
                    if p != tree.norm:
                        distance = minkowski(X, row * height, queries, query * height, height, p)
                    elif is_squared:
                        distance = math.sqrt(distance)
                    offer(found, query, row, distance)
                limit = _SLACK * reach(found, query)
                limit = limit * limit if is_squared else limit
                visits += 1
    return visits
