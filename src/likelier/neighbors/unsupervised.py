"""Neighbour queries on their own."""

from itertools import pairwise
from typing import Any, Self

import numpy as np

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_number
from likelier.core.inputs import as_graph
from likelier.core.threads import using
from likelier.core.types import Array, Index, Table, Vector
from likelier.neighbors.base import GRAPH_MODES, Neighbors


class NearestNeighbors(Neighbors):
    """The exact nearest rows, or all rows within a radius.

    The answer is that of direct differences in float64, and ties go to the lowest row.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
    algorithm : "auto", "kd_tree", "ball_tree" or "brute", default="auto"
        "auto" tries a tree on a sample of the rows. All give the same answer.
    leaf_size : int, default=30
        No effect: a leaf is as wide as the processor's vector unit.
    metric : str, callable or Kernel, default="minkowski"
        Also "euclidean", "manhattan", "chebyshev", "cosine", "haversine", "precomputed" and more.
        A kernel stands for its `distance`. With a string kernel, `X` is a list of strings.
    p : float, default=2
        The power of the Minkowski distance.
    metric_params : dict, default=None
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    rows_ : ndarray or sparse array of shape (n_samples_fit_, n_coded_columns)
    n_samples_fit_ : int
    effective_metric_, effective_metric_params_
        The metric by its plainest name, such as "euclidean" for "minkowski" with `p=2`.

    Examples
    --------
    >>> NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [4, 3]]).kneighbors([[0, 0]])
    (array([[0., 5.]]), array([[0, 1]]))
    """

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Keep a copy of the rows, and index them."""
        if self.radius is not None:
            check_number("radius", self.radius, at_least=0, infinite=True)
        self._keep_rows(X)
        return self

    def radius_neighbors(
        self,
        X: Table = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """For each row, arrays of the distances up to `radius` and of the fitted rows at them.

        They are in the order of the fitted rows, or nearest first with `sort_results`.
        """
        distances, rows, starts = self._within(X, radius, sort_results)
        rows = _ragged(rows.astype(np.intp), starts)
        return (_ragged(distances, starts), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Table = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """`radius_neighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        check_choice("mode", mode, GRAPH_MODES)
        distances, rows, starts = self._within(X, radius, sort_results)
        values = distances if mode == "distance" else np.ones(len(rows))
        return as_graph(values, rows, starts, self.n_samples_fit_)

    def _within(self, X: Table, radius: float | None, sort: bool) -> tuple[Vector, Index, Index]:
        queries, radius = self._queries(X), self.radius if radius is None else radius
        check_number("radius", radius, at_least=0, infinite=True)
        with using(self.n_jobs):
            found = self._search.within(queries, radius)
        distances, rows, starts = found.data, found.indices, found.indptr
        if X is not None and not sort:
            return distances, rows, starts
        owners = np.repeat(np.arange(found.shape[0]), np.diff(starts))
        kept = np.lexsort([distances, owners]) if sort else np.arange(len(rows))
        if X is None:
            kept = kept[rows[kept] != owners]
            starts = np.searchsorted(owners[kept], np.arange(len(starts)))
        return distances[kept], rows[kept], starts


def _ragged(values: Vector, starts: Index) -> Array:
    pieces = (values[start:end] for start, end in pairwise(starts.tolist()))
    return np.fromiter(pieces, object, len(starts) - 1)
