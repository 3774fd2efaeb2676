"""Gaussian mixtures by maximum likelihood."""

from typing import Any, NamedTuple, Self

import numpy as np

from likelier.core.base import fitting
from likelier.core.types import Array, Matrix, Table, Vector
from likelier.density.em import Criteria
from likelier.density.gaussian_base import BaseGaussianMixture
from likelier.density.gaussian_steps import GaussianSteps
from likelier.families import gaussians
from likelier.families.base import log
from likelier.families.covariances import Shape
from likelier.families.gaussians import Gaussians, Spreads, diagonals
from likelier.families.priors import read_array, read_covariances


class _Parameters(NamedTuple):
    weights: Vector
    means: Matrix
    covariances: Array


class _Steps(GaussianSteps):
    def __init__(self, mixture: "GaussianMixture", X: Matrix, weights: Vector) -> None:
        super().__init__(mixture, X, weights)
        self._given: dict[str, Array] = {}
        k, d = self.k, X.shape[1]
        if mixture.weights_init is not None:
            shares = self._given["weights"] = read_array("weights_init", mixture.weights_init, (k,))
            if shares.min() < 0 or abs(shares.sum() - 1) > 1e-6:
                raise ValueError(f"weights_init must be shares that sum to 1, not {shares}.")
        if mixture.means_init is not None:
            self._given["means"] = read_array("means_init", mixture.means_init, (k, d))
        if mixture.precisions_init is not None:
            given = read_array(
                "precisions_init", mixture.precisions_init, self.shape.outer_shape(k, d)
            )
            roots = read_covariances("precisions_init", self.shape.inward(given))
            self._given["covariances"] = roots.mT @ roots if self.shape.is_full else roots**2

    def start(self, random: np.random.RandomState) -> _Parameters:
        if len(self._given) == len(_Parameters._fields):
            return _Parameters(**self._given)
        return self.maximise(self.first_spreads(random, self._given.get("means")))._replace(
            **self._given
        )

    def expect(self, state: _Parameters) -> tuple[float, Spreads]:
        model = Gaussians.of(state.means, state.covariances, log(state.weights))
        likelihood, spreads = gaussians.expect(self.X, self.weights, model, self.has_blanks)
        return likelihood / self.total, spreads

    def maximise(self, statistics: Spreads) -> _Parameters:
        (totals, means, _), covariances = statistics, self.covariances(statistics)
        diagonals(covariances)[:] += self.ridge
        return _Parameters(totals / totals.sum(), means, self.floored(covariances))


class GaussianMixture(Criteria, BaseGaussianMixture):
    r"""A mixture of Gaussians, by EM. It takes weights and blanks.

    .. math:: p(x) = \sum_k \pi_k \, N(x \mid \mu_k, \Sigma_k)

    Parameters
    ----------
    n_components : int, default=1
    covariance_type : "full", "tied", "diag" or "spherical", default="full"
    tol : float, default=1e-3
        Stop when the mean log likelihood changes by less.
    reg_covar : "auto" or float, default="auto"
        "auto" is a floor of a millionth of each column's variance, or less where groups lie far
        apart; it leaves a covariance above it as it is. A number is added to every variance.
    max_iter : int, default=100
    n_init : int, default=1
        The number of starts, of which the most likely is kept.
    init_params : "kmeans", "k-means++", "random" or "random_from_data", default="kmeans"
        Except for "spherical", k-means sees standardised columns.
    weights_init, means_init, precisions_init : arrays, default=None
        Given only means, the weights and covariances start from the rows nearest to each.
    random_state : int, RandomState or None, default=None
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit.
    verbose : bool, default=0
    verbose_interval : int, default=10
        No effect: the progress bar shows every iteration.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    means_ : ndarray of shape (n_components, n_coded_columns)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Of shape (k, d, d), (d, d), (k, d) or (k,), by `covariance_type`.
    lower_bound_, lower_bounds_ : float, list of float
        The mean log likelihood at the start of the last iteration, and of each.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> X = [[0, 0], [2, 2], [1, 0], [1, 2], [100, 50], [102, 50], [101, 52]]
    >>> model = GaussianMixture(2, random_state=0).fit(X)
    >>> model.impute([[3, np.nan]]).round(6)
    array([[3., 3.]])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Maximise the likelihood of the cells that are not blank."""
        steps, earlier = _Steps(self, *self._read_first(X, sample_weight)), None
        if "converged_" in self._earlier:
            weights = self._earlier["weights_"]
            (means, covariances) = self._earlier_components(steps)
            earlier = _Parameters(weights, means, covariances), self._earlier["lower_bound_"]
        self._climb(steps, earlier)
        return self

    def _adopt(self, steps: _Steps, state: _Parameters) -> None:
        self._set_components(*state)

    def _n_parameters(self) -> int:
        k, d = self.means_.shape
        return k - 1 + k * d + Shape(self.covariance_type).count_parameters(k, d)
