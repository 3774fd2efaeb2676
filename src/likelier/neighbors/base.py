"""What every estimator that keeps its rows and asks for their neighbours has in common."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import derived
from likelier.core.checks import check_choice, check_integer
from likelier.core.inputs import as_graph, own_copy
from likelier.core.threads import using
from likelier.core.types import Data, Index, Matrix, Table
from likelier.kernels.base import Kernel
from likelier.kernels.estimator import KernelEstimator
from likelier.neighbors.metrics import effective_metric, resolve
from likelier.neighbors.search import ALGORITHMS, Search

GRAPH_MODES = ("connectivity", "distance")


class Neighbors(KernelEstimator):
    """The queries for the k nearest rows. With `X=None`, a fitted row is not its own neighbour."""

    _kernel_names = "metric", "effective_metric_"

    n_neighbors: int
    algorithm: str
    leaf_size: int
    metric: Any
    p: float
    metric_params: dict[str, Any] | None
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.pairwise
        return tags

    def kneighbors(
        self, X: Table = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest fitted rows, and their numbers, nearest first."""
        distances, rows = self._nearest(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Table = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a CSR matrix of ones or, with `mode="distance"`, of distances."""
        check_choice("mode", mode, GRAPH_MODES)
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(len(rows) + 1) * rows.shape[1]
        return as_graph(values, rows.ravel(), starts, self.n_samples_fit_)

    def _keep_rows(self, given: Table) -> None:
        if self.n_neighbors is not None:
            check_integer("n_neighbors", self.n_neighbors, at_least=1)
        check_integer("leaf_size", self.leaf_size, at_least=1)
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        self.effective_metric_, self.effective_metric_params_ = effective_metric(
            self.metric, self.p, self.metric_params
        )
        X = self._checked(self._fit_features(given))
        if isinstance(self.metric, Kernel):
            self.effective_metric_ = self._fitted_kernel(self.metric, X)
        if self.metric == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed distances must be a square matrix, not {X.shape}.")
        self.rows_, self.n_samples_fit_ = own_copy(X, given), X.shape[0]
        self._search  # noqa: B018 (built now, so that the first query is as quick as the rest)

    @derived
    def _search(self) -> Search:
        metric = resolve(self.effective_metric_, self.effective_metric_params_)
        return Search(self.rows_, metric, self.algorithm)

    def _checked(self, X: Data) -> Data:
        if self.effective_metric_ == "precomputed":
            if sparse.issparse(X):
                raise TypeError("Precomputed distances must be dense, not a sparse matrix.")
            if X.min() < 0:
                raise ValueError(f"Negative values in data cannot be distances: {X.min()}.")
        return X

    def _queries(self, X: Table) -> Data:
        if X is not None:
            return self._checked(self._new_features(X))
        check_is_fitted(self)
        return self.rows_

    def _nearest(self, X: Table, k: int, own: Index | None = None) -> tuple[Matrix, Index]:
        """If `X` is None, the neighbours of the fitted rows `own`, or of all, among the others."""
        queries, is_own = self._queries(X), X is None
        check_integer("n_neighbors", k, at_least=1)
        if k + is_own > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={k} is more than the {self.n_samples_fit_ - is_own} rows to choose "
                f"from: n_samples_fit = {self.n_samples_fit_}."
            )
        with using(self.n_jobs):
            queries = queries if own is None else queries[own]
            distances, rows = self._search.nearest(queries, int(k) + is_own)
        if not is_own:
            return distances, rows
        is_kept = rows != (np.arange(len(rows)) if own is None else own)[:, None]
        is_kept[is_kept.all(axis=1), -1] = False  # earlier copies crowded the row itself out
        return distances[is_kept].reshape(-1, k), rows[is_kept].reshape(-1, k)
