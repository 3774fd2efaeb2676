"""Densities that assume no shape: a kernel on every row, or the ball that holds k rows."""

from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import Density, derived, fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import as_table, dense_only
from likelier.core.origin import typical_row
from likelier.core.targets import read_weights
from likelier.core.threads import using
from likelier.core.types import Matrix, Table, Vector
from likelier.neighbors import windows
from likelier.neighbors.bandwidth import RULES, by_rule
from likelier.neighbors.base import Neighbors
from likelier.neighbors.kernel_sums import NEGLIGIBLE, KernelSums
from likelier.neighbors.metrics import NORMS
from likelier.neighbors.search import ALGORITHMS

_KERNEL_NORMS = {**NORMS, "minkowski": 2.0}


class KernelDensity(Density):
    r"""A kernel on each row.

    .. math:: p(x) = \frac{\sum_i w_i K(\|(x - x_i) / h\|)}{\sum_i w_i \prod_j h_j}

    Log densities are right to about 1e-9, however far from the data.

    Parameters
    ----------
    bandwidth : "scott", "silverman", "loo", float or array, default="scott"
        The rules scale with each column's standard deviation, and widen a kernel to the Gaussian's
        spread. "loo" multiplies Scott's by the factor with the best leave-one-out likelihood.
        Numbers are in the columns' units: one for all, or one for each.
    kernel : str, default="gaussian"
        Or "tophat", "epanechnikov", "exponential", "linear" or "cosine".
    metric : "euclidean", "manhattan" or "chebyshev", default="euclidean"
        "minkowski" is the Euclidean norm.
    rtol : float, default=0
        A relative error to allow for speed, beyond 1e-9.
    atol, algorithm, breadth_first, leaf_size
        No effect: the result is within any `atol`, by one kind of tree.
    metric_params : None
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    bandwidth_ : float or ndarray of shape (n_coded_columns,)
        A float only if `bandwidth` is one.
    rows_ : ndarray of shape (n_samples, n_coded_columns)
        The rows that have any weight.
    weights_ : ndarray of shape (n_samples,)
        Their weights, as shares of 1.

    Examples
    --------
    >>> model = KernelDensity(kernel="tophat", bandwidth=0.5).fit([[0.0], [4.0]])
    >>> np.exp(model.score_samples([[0.2], [2.0]]))
    array([0.5, 0. ])
    """

    def __init__(
        self,
        *,
        bandwidth: Any = "scott",
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.algorithm = algorithm
        self.kernel = kernel
        self.metric = metric
        self.atol = atol
        self.rtol = rtol
        self.breadth_first = breadth_first
        self.leaf_size = leaf_size
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep a copy of the rows, and choose the bandwidth. A flat list is one column."""
        self._check_parameters()
        X = self._fit_features(as_table(dense_only(self, X))[0])
        weights = read_weights(sample_weight, len(X))
        is_kept = weights / weights.sum() > 0
        self.rows_, weights = X[is_kept], weights[is_kept]
        self.weights_ = weights / weights.sum()
        self.bandwidth_: Any = self._choose_bandwidth(weights)
        return self

    def score_samples(self, X: Table) -> Vector:
        """The log density at each row."""
        check_is_fitted(self)
        X = dense_only(self, X)
        X = self._new_features(as_table(X)[0] if self.n_features_in_ == 1 else X)
        window, dimension, p = self._shape()
        unit = 1.0 if np.ndim(self.bandwidth_) else self.bandwidth_
        with using(self.n_jobs):
            sums = self._sums.log_sums(self._scaled(X), window, unit, max(self.rtol, NEGLIGIBLE))
        volume = np.log(self.bandwidth_).mean() * dimension
        return sums - (volume + windows.log_mass(window, dimension, p))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Matrix:
        """New rows from the density, in the coded columns."""
        check_is_fitted(self)
        check_integer("n_samples", n_samples, at_least=0)
        random, (window, dimension, p) = check_random_state(random_state), self._shape()
        centres = self.rows_[random.choice(len(self.rows_), n_samples, p=self.weights_)]
        return centres + self.bandwidth_ * windows.draw(window, n_samples, dimension, p, random)

    def _shape(self) -> tuple[int, int, float]:
        return windows.WINDOWS.index(self.kernel), self.rows_.shape[1], _KERNEL_NORMS[self.metric]

    def _scaled(self, X: Matrix) -> Matrix:
        # With one bandwidth the rows stay as they are, so that one on a kernel's edge stays on it.
        return (X - self._origin) / self.bandwidth_ if np.ndim(self.bandwidth_) else X

    @derived
    def _origin(self) -> Vector:
        return typical_row(self.rows_)

    @derived
    def _sums(self) -> KernelSums:
        return KernelSums(self._scaled(self.rows_), self.weights_, _KERNEL_NORMS[self.metric])

    def _choose_bandwidth(self, weights: Vector) -> Any:
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth, unless it is numbers,", self.bandwidth, RULES)
            return by_rule(self.bandwidth, self.rows_, weights) / windows.spread(*self._shape())
        for value in np.ravel(self.bandwidth).tolist():
            check_number("bandwidth", value, above=0)
        if np.shape(self.bandwidth) not in ((), self.rows_.shape[1:]):
            raise ValueError(
                f"bandwidth has shape {np.shape(self.bandwidth)}, and X has "
                f"{self.rows_.shape[1]} columns. Give one number, or one for each."
            )
        return np.array(self.bandwidth, float) if np.ndim(self.bandwidth) else float(self.bandwidth)

    def _check_parameters(self) -> None:
        check_choice("kernel", self.kernel, windows.WINDOWS)
        check_choice("metric", self.metric, _KERNEL_NORMS)
        check_choice("metric_params", self.metric_params or None, (None,))
        check_choice("algorithm", self.algorithm, ALGORITHMS)
        check_choice("breadth_first", self.breadth_first, (True, False))
        check_integer("leaf_size", self.leaf_size, at_least=1)
        check_number("atol", self.atol, at_least=0)
        check_number("rtol", self.rtol, at_least=0, at_most=1)


class KNeighborsDensity(Density, Neighbors):
    r"""The share of the rows in the smallest ball that holds k of them, over its volume.

    .. math:: p(x) = \frac{k}{n V_d \, r_k(x)^d}

    It adapts to the local spacing of the rows, but its tails are too heavy to integrate to 1, so it
    has no `sample`. The other parameters and attributes are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int, default=None
        By default, the square root of the number of rows.
    metric : "minkowski", "euclidean", "manhattan" or "chebyshev", default="minkowski"

    Attributes
    ----------
    n_neighbors_ : int

    Examples
    --------
    >>> np.exp(KNeighborsDensity(2).fit([[0.0], [1.0], [2.0], [9.0]]).score_samples([[0.5]]))
    array([0.5])
    """

    def __init__(
        self,
        n_neighbors: Any = None,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None) -> Self:
        """Keep a copy of the rows, and index them."""
        check_choice("metric", self.metric, ["minkowski", *NORMS])
        check_choice("metric_params", self.metric_params or None, (None,))
        self._keep_rows(X)
        if (self.n_neighbors or 0) > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} is more than n_samples={self.n_samples_fit_}."
            )
        self.n_neighbors_ = self.n_neighbors or round(np.sqrt(self.n_samples_fit_))
        return self

    def kneighbors(
        self, X: Table = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each row's nearest fitted rows, and their numbers, nearest first."""
        check_is_fitted(self)
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        return super().kneighbors(X, k, return_distance)

    def score_samples(self, X: Table) -> Vector:
        """The log density at each row. It is infinite where k fitted rows equal the row."""
        radii = self.kneighbors(X)[0][:, -1]
        p, dimension = NORMS.get(self.effective_metric_, self.p), self.rows_.shape[1]
        with np.errstate(divide="ignore"):
            volumes = dimension * np.log(radii) + windows.log_ball_volume(dimension, p)
        return np.log(self.n_neighbors_ / self.n_samples_fit_) - volumes
