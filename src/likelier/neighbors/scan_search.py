"""Search one query at a time through all rows: for sparse matrices, and for any other metric."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.jit import jit, read_only, step
from likelier.core.origin import centred, typical_row
from likelier.core.threads import blocks, checkpoint
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.neighbors.found import Found, minkowski, nearest_found, offer, reach
from likelier.pairwise.distances import squared_norms

_CELLS_PER_BLOCK = 2**17


class _Lines(NamedTuple):
    """A compressed sparse matrix."""

    values: Vector
    indices: Index
    starts: Index


def _lines(matrix: Any) -> _Lines:
    indices, starts = (read_only(np.asarray(a, np.intp)) for a in (matrix.indices, matrix.indptr))
    return _Lines(read_only(matrix.data), indices, starts)


class SparseSearch:
    """Euclidean distances are screened by inner products, which visit only shared columns."""

    def __init__(self, X: Any, p: float) -> None:
        self._rows, self._p, self._origin = _lines(X), p, typical_row(X)
        shifted = centred(X, self._origin)
        self._columns, self._norms = _lines(shifted.tocsc()), squared_norms(shifted)
        self._longest = int(np.diff(X.indptr).max())
        self.cost = 2.0 * X.shape[0] + X.nnz * (0.1 if p == 2 else 10)

    def search(self, queries: Data, found: Found) -> None:
        queries = sparse.csr_array(queries)
        shifted = _lines(centred(queries, self._origin))
        room = self._longest + int(np.diff(queries.indptr).max())
        scratch = np.empty(len(self._norms)), np.empty(2 * room), nearest_found(1, max(found.k, 1))
        sides = self._rows, self._columns, self._norms, _lines(queries), shifted
        _search_sparse(*sides, self._p, (room + len(self._origin)) * 2.0**-51, found, *scratch)


class MatrixSearch:
    """`distances(queries)` gives the distance from each of a few queries to every row."""

    def __init__(self, distances: Callable[[Data], Matrix], n_rows: int, cost: float) -> None:
        self._distances, self._n_rows, self.cost = distances, n_rows, cost

    def search(self, queries: Data, found: Found) -> None:
        for part in blocks(queries.shape[0], _CELLS_PER_BLOCK // self._n_rows):
            checkpoint()
            distances = np.asarray(self._distances(queries[part]), np.float64)
            if not (distances >= 0).all():
                bad = distances[~(distances >= 0)][0]
                raise ValueError(f"The metric gave {bad}, and a distance must be 0 or more.")
            _offer_all(read_only(distances), self._n_rows, part.start, found)


@jit
def _offer_all(distances: Vector, n_rows: int, offset: int, found: Found) -> None:
    for query in range(len(distances) // n_rows):
        for row in range(n_rows):
            offer(found, offset + query, row, distances[query * n_rows + row])


@jit
def _search_sparse(
    rows: _Lines,
    columns: _Lines,
    norms: Vector,
    queries: _Lines,
    shifted: _Lines,
    p: float,
    error: float,
    found: Found,
    products: Vector,
    merged: Vector,
    shortlist: Found,
) -> None:
    half = len(merged) // 2
    for query in range(len(queries.starts) - 1):
        norm = 0.0
        for row in range(len(products)):
            products[row] = 0.0
        for entry in range(shifted.starts[query], shifted.starts[query + 1]):
            value, column = shifted.values[entry], shifted.indices[entry]
            norm += value * value
            for other in range(columns.starts[column], columns.starts[column + 1]):
                at = np.uintp(other)
                products[np.uintp(columns.indices[at])] += value * columns.values[at]

        limit = reach(found, query) ** 2
        if p == 2 and found.k:
            limit = _kth_bound(norms, products, norm, error, shortlist)
        for row in range(len(norms)):
            # No norm with p <= 2 is less than the Euclidean one.
            if p <= 2 and (1 - error) * (norm + norms[row]) - 2 * products[row] > limit:
                continue
            a, a_end = queries.starts[query], queries.starts[query + 1]
            b, b_end = rows.starts[row], rows.starts[row + 1]
            size = 0
            while a < a_end or b < b_end:
                in_a = b == b_end or (a < a_end and queries.indices[a] <= rows.indices[b])
                in_b = a == a_end or (b < b_end and rows.indices[b] <= queries.indices[a])
                merged[size] = queries.values[a] if in_a else 0.0
                merged[half + size] = rows.values[b] if in_b else 0.0
                a, b, size = a + in_a, b + in_b, size + 1
            offer(found, query, row, minkowski(merged, 0 * size, merged, half, size, p))
            limit = min(limit, reach(found, query) ** 2)


@step
def _kth_bound(norms: Vector, products: Vector, norm: float, error: float, least: Found) -> float:
    """The k-th least upper bound, which spares merging the rows that would only be overtaken."""
    for place in range(least.k):
        least.distances[place] = np.inf
    for row in range(len(norms)):
        offer(least, 0 * row, row, (1 + error) * (norm + norms[row]) - 2 * products[row])
    return least.distances[least.k - 1]
