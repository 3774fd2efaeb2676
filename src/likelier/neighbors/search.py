"""Exact neighbour queries, by whichever method suits the data. All methods give the same answer."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from likelier.core.checks import check_memory
from likelier.core.inputs import as_dense
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Data, Index, Matrix
from likelier.kernels.base import Kernel
from likelier.neighbors.found import Searcher, nearest_found, pairs_found
from likelier.neighbors.metrics import Norm, Pairwise
from likelier.neighbors.scan_search import MatrixSearch, SparseSearch
from likelier.neighbors.tile_search import TileSearch
from likelier.neighbors.tree_search import TreeSearch
from likelier.pairwise import boxes
from likelier.pairwise.coarse import frame_for, is_in_range, share_of_doubt

Result = TypeVar("Result")

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute")

_NARROW = 6  # columns up to which a tree always wins
_TRIAL_ROWS = 2048
_TRIAL_QUERIES = 12
_FIRST_ROOM = 2**16


class Search:
    """An index of the rows of `X` under a metric."""

    def __init__(self, X: Data, metric: Norm | Kernel | Pairwise, algorithm: str = "auto") -> None:
        self._n_rows = X.shape[0]
        self._searcher: Searcher
        if isinstance(metric, Norm):
            self._norm = metric
            self._searcher = _choose(metric.embed(X, False), metric.p, algorithm)
        elif isinstance(metric, Kernel):
            self._norm, squares = Norm(np.nan), metric.squared_distances_to(X)
            self._searcher = MatrixSearch(
                lambda queries: np.sqrt(squares(queries)), self._n_rows, 10.0 * self._n_rows
            )
        else:
            self._norm, rows = Norm(np.nan), as_dense(X)
            self._searcher = MatrixSearch(
                lambda queries: metric(queries, rows), len(rows), 5.0 * (len(rows) + rows.size)
            )

    def nearest(self, queries: Data, k: int) -> tuple[Matrix, Index]:
        """The distances to each query's `k` nearest rows, and their numbers; nearest first."""
        n_queries = queries.shape[0]
        check_memory(
            16.0 * n_queries * k,
            f"{k:,} neighbours for each of {n_queries:,} rows",
            "Ask for fewer, or query the rows in batches.",
        )
        distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), np.intp)

        def run(part: slice, embedded: Data) -> None:
            found = nearest_found(embedded.shape[0], k)
            self._searcher.search(embedded, found)
            if found.rows.min() < 0:
                raise ValueError("Some distances are too large for float64. Rescale the columns.")
            distances[part] = self._norm.outward(found.distances).reshape(-1, k)
            rows[part] = found.rows.reshape(-1, k)

        self._in_parts(run, queries, k * (40 + k))
        return distances, rows

    def within(self, queries: Data, radius: float) -> Any:
        """A CSR matrix of the distances up to `radius`, zeros included, from queries to rows."""
        needed = [_FIRST_ROOM]
        wider = self._norm.inward(radius) * (1 + 2.0**-48)

        def run(part: slice, embedded: Data) -> Any:
            while True:  # the second time, it is known how many there are
                found = pairs_found(wider, needed[0])
                self._searcher.search(embedded, found)
                count = int(found.n_pairs[0])
                if count <= len(found.rows):
                    break
                needed[0] = count + count // 2
                check_memory(
                    32.0 * count * queries.shape[0] / embedded.shape[0],
                    f"The neighbours within radius={radius}",
                    "Use a smaller radius, or query the rows in batches.",
                )
            distances = self._norm.outward(found.distances[:count])
            kept = np.flatnonzero(distances <= radius)
            entries = distances[kept], (found.queries[kept], found.rows[kept])
            return sparse.csr_array(entries, (embedded.shape[0], self._n_rows))

        return sparse.vstack(self._in_parts(run, queries, self._n_rows / 10), "csr")

    def _in_parts(
        self, run: Callable[[slice, Data], Result], queries: Data, extra_cost: float
    ) -> list[Result]:
        parts = tasks(queries.shape[0], self._searcher.cost + extra_cost, 4)
        return parallel_map(lambda part: run(part, self._norm.embed(queries[part], True)), parts)


def _choose(X: Data, p: float, algorithm: str) -> Searcher:
    if sparse.issparse(X):
        return SparseSearch(X, p)
    if algorithm in ("kd_tree", "ball_tree") or (algorithm == "auto" and X.shape[1] <= _NARROW):
        return TreeSearch(X, p)
    share, resolution = _trial(X, p) if algorithm == "auto" else (1.0, np.inf)
    penalty = min(2 + X.shape[1] / 2, 30)  # what a row costs in a tree, in rows of a tile
    if p == 2 and share * penalty > 1:
        frame = frame_for(X)
        if resolution > 10 * share_of_doubt(frame.error):
            tiles = TileSearch(X, frame)
            if is_in_range(tiles.panels):
                return tiles
    return TreeSearch(X, p, sweep=share > 0.3)


def _trial(X: Matrix, p: float) -> tuple[float, float]:
    """Try a tree on a sample of the rows.

    Gives the share of all rows that a query would read, and the neighbours' typical distance as a
    share of their distance from the middle of the data. Coarse tiles must resolve that.
    """
    size = min(len(X) // 16, _TRIAL_ROWS)
    if size < 4 * boxes.LANES:
        return 1.0, np.inf
    sample = np.ascontiguousarray(X[:: len(X) // size])
    queries = np.ascontiguousarray(X[1 :: len(X) // _TRIAL_QUERIES])
    found = nearest_found(len(queries), 4)
    leaves = TreeSearch(sample, p).count_leaves(queries, found) / len(queries)
    share = leaves * boxes.LANES / len(sample)
    # The less a tree prunes on the sample, the less its share falls as the rows grow.
    share *= (len(sample) / len(X)) ** max(1 - share, 0)
    gaps = found.distances[3::4]
    lengths = np.linalg.norm(queries - np.median(queries, axis=0), axis=1)
    is_clear = (gaps > 0) & (lengths > 0)
    return share, np.median(gaps[is_clear] / lengths[is_clear]) if is_clear.any() else np.inf
