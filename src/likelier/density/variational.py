"""Gaussian mixtures by variational Bayes."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln

from likelier.core.base import derived, fitting
from likelier.core.checks import check_choice, check_number
from likelier.core.fold import fold
from likelier.core.types import Array, Matrix, Table, Vector
from likelier.density import scores
from likelier.density.gaussian_base import BaseGaussianMixture
from likelier.density.gaussian_steps import GaussianSteps, with_ridge
from likelier.families import gaussians
from likelier.families.covariances import Shape, divided
from likelier.families.gaussians import Gaussians, Spreads, diagonals, times
from likelier.families.priors import read_array, read_covariances
from likelier.families.wishart import Beliefs

_FIRST_LEAP = 25  # iterations; sooner, clusters that have not yet come apart would be merged
_LEAP_EVERY = 5
_NEAR = 25.0  # the squared Mahalanobis distance within which two components may be one


class _Sticks(NamedTuple):
    """The prior on the weights. Beliefs are Dirichlet: one for all, or one for each stick."""

    is_process: bool
    concentration: float

    def update(self, totals: Vector) -> Matrix:
        if not self.is_process:
            return self.concentration + totals[None]
        later = np.append(np.cumsum(totals[:0:-1])[::-1], 0)
        return np.column_stack([1 + totals, self.concentration + later])

    def expected(self, alphas: Matrix) -> tuple[Vector, float]:
        """The log weights' expectations, and the beliefs' divergence from the prior."""
        prior = self.update(np.zeros(len(alphas) if self.is_process else alphas.shape[1]))
        logs = digamma(alphas) - digamma(alphas.sum(axis=1, keepdims=True))
        after, before = (gammaln(a.sum(axis=1)).sum() - gammaln(a).sum() for a in (alphas, prior))
        return self._combine(logs), float(after - before + ((alphas - prior) * logs).sum())

    def weights(self, alphas: Matrix) -> Vector:
        weights = np.exp(self._combine(np.log(alphas / alphas.sum(axis=1, keepdims=True))))
        return weights / weights.sum()

    def _combine(self, logs: Matrix) -> Vector:
        return logs[:, 0] + np.append(0, np.cumsum(logs[:-1, 1])) if self.is_process else logs[0]


class _State(NamedTuple):
    alphas: Matrix
    beliefs: Beliefs

    def expected(self, sticks: _Sticks, prior: Beliefs) -> tuple[Gaussians, float]:
        log_weights, of_weights = sticks.expected(self.alphas)
        model, of_components = self.beliefs.expected(prior, log_weights)
        return model, of_weights + of_components


class _Steps(GaussianSteps):
    sticks: _Sticks
    prior: Beliefs

    def start(self, random: np.random.RandomState) -> _State:
        return self.maximise(self.first_spreads(random))

    def expect(self, state: _State) -> tuple[float, Spreads]:
        model, divergence = state.expected(self.sticks, self.prior)
        likelihood, spreads = gaussians.expect(self.X, self.weights, model, self.has_blanks)
        return likelihood - divergence, spreads

    def maximise(self, statistics: Spreads) -> _State:
        beliefs = self.prior.update(with_ridge(statistics, self.ridge), self.shape)
        return _State(self.sticks.update(statistics.totals), beliefs)

    def leaps(
        self, state: _State, statistics: Spreads, n_iter: int, is_due: bool
    ) -> Iterator[Spreads]:
        """Merges of two near components. Alone, EM takes hundreds of steps to empty one."""
        yield from super().leaps(state, statistics, n_iter, is_due)
        if not is_due and (n_iter < _FIRST_LEAP or n_iter % _LEAP_EVERY):
            return
        means, _, dfs, scales = state.beliefs
        model = Gaussians.of(means, divided(scales, dfs))
        distances = 2 * (model.offsets[:, None] - gaussians.log_joint(means, model))
        distances = np.minimum(distances, distances.T)
        is_used = statistics.totals > 0.1
        pairs = np.argwhere(np.triu((distances < _NEAR) & is_used & is_used[:, None], 1))
        pairs = pairs[np.argsort(distances[*pairs.T], kind="stable")][: 2 * self.k]
        if len(pairs) > 2 and not is_due:  # the nearest pair, and the others in turn
            pairs = pairs[[0, 1 + n_iter // _LEAP_EVERY % (len(pairs) - 1)]]
        trail, self._trail = self._trail, []  # for good, if a merge is taken
        for first, second in pairs:
            merged = Spreads(*(part.copy() for part in statistics))
            one, other = (Spreads(*(part[[k]] for part in statistics)) for k in (first, second))
            for part, (value,) in zip(merged, one.merge(other), strict=True):
                part[first] = value
            merged.totals[second] = merged.scatters[second] = 0
            yield self._largest_first(merged)
        if self.sticks.is_process and not is_used[: is_used.sum()].all():
            yield self._largest_first(statistics)
        self._trail = trail

    def _largest_first(self, spreads: Spreads) -> Spreads:
        """The order that stick-breaking finds most likely."""
        order = np.argsort(-spreads.totals, kind="stable")
        return Spreads(*(part[order] for part in spreads))

    def sample_covariance(self) -> Array:
        """The sample covariance, in the shape's layout. A blank is as uncertain as its column."""

        def summarise(block: Matrix, weights: Vector) -> Spreads:
            return gaussians.share(self.filled(block), weights[None], self.means[None], True)

        if self.shape.is_full:
            width = len(self.means)
            whole = fold(summarise, self.X, self.weights, cells=2**18 + 256 * width, size=width**2)
            covariances = whole.scatters / self.total
            diagonals(covariances)[:] = self.variances
        else:
            covariances = self.shape.pool(self.variances[None].copy())
        covariances *= self.total / (self.total - 1) if self.total >= 2 else 1
        if self.ridge and not gaussians.is_definite(covariances):
            diagonals(covariances)[:] += self.ridge
        return self.floored(covariances)


class BayesianGaussianMixture(BaseGaussianMixture):
    """A mixture of Gaussians by variational Bayes, which empties the components it does not need.

    Besides its usual steps it tries merging near components, and keeps a merge that raises the
    lower bound. It takes weights and blanks. The parameters and attributes that are not listed are
    those of `GaussianMixture`.

    Parameters
    ----------
    n_components : int, default=1
        The most that may be used.
    tol : float, default=1e-3
        Stop when the lower bound, which is a sum over the rows, changes by less.
    reg_covar : "auto" or float, default="auto"
        "auto" puts a floor under the default `covariance_prior`. A number is added to the variances
        of each component's rows.
    weight_concentration_prior_type : str, default="dirichlet_process"
        Or "dirichlet_distribution".
    weight_concentration_prior : float, default=None
        Less favours fewer components. By default, `1 / n_components`.
    mean_precision_prior, mean_prior, degrees_of_freedom_prior, covariance_prior : default=None
        The normal-inverse-Wishart prior. By default 1, the columns' means, the number of columns,
        and the columns' covariance.

    Attributes
    ----------
    lower_bound_, lower_bounds_ : float, list of float
        The lower bound on the log evidence, with all its constants.
    weight_concentration_, mean_precision_, degrees_of_freedom_
        The posterior, with `means_` and `covariances_`. Each `*_prior_` is the prior as used.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 2)) + 9 * (np.arange(400) % 2)[:, None]
    >>> BayesianGaussianMixture(n_components=5, random_state=0).fit(X).weights_.round(2)
    array([0.5, 0.5, 0. , 0. , 0. ])
    """

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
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
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Maximise the lower bound. A weight counts as that many rows."""
        steps, earlier = _Steps(self, *self._read_first(X, sample_weight)), None
        steps.strictness = 1.0  # `tol` is not divided among the rows here
        self._settle_priors(steps)
        steps.sticks, steps.prior = self._priors()
        if "converged_" in self._earlier:
            self._earlier_components(steps)
            earlier = self._state(self._earlier), self._earlier["lower_bound_"]
        self._climb(steps, earlier)
        return self

    def _adopt(self, steps: _Steps, state: _State) -> None:
        alphas, (means, self.mean_precision_, dfs, scales) = state
        self.weight_concentration_ = (
            tuple(alphas.T.copy()) if steps.sticks.is_process else alphas[0]
        )
        self.degrees_of_freedom_ = float(dfs[0]) if self.covariance_type == "tied" else dfs
        self._set_components(steps.sticks.weights(alphas), means, divided(scales, dfs))

    def _settle_priors(self, steps: _Steps) -> None:
        kinds = ("dirichlet_process", "dirichlet_distribution")
        check_choice("weight_concentration_prior_type", self.weight_concentration_prior_type, kinds)
        d, shape = len(steps.means), steps.shape

        def number(name: str, default: float, above: float = 0) -> float:
            value = default if getattr(self, name) is None else getattr(self, name)
            check_number(name, value, above=above)
            return float(value)

        self.weight_concentration_prior_ = number("weight_concentration_prior", 1 / steps.k)
        self.mean_precision_prior_ = number("mean_precision_prior", 1)
        self.degrees_of_freedom_prior_ = number(
            "degrees_of_freedom_prior", d, (d - 1) * shape.is_full
        )
        mean = steps.means if self.mean_prior is None else self.mean_prior
        self.mean_prior_ = read_array("mean_prior", mean, (d,))
        size = {"diag": (d,), "spherical": ()}.get(shape.kind, (d, d))
        if self.covariance_prior is None:
            self.covariance_prior_ = steps.sample_covariance().reshape(size)[()]
        else:
            self.covariance_prior_ = read_array("covariance_prior", self.covariance_prior, size)[()]
            read_covariances("covariance_prior", self._priors()[1].scales)

    def _priors(self) -> tuple[_Sticks, Beliefs]:
        is_process = self.weight_concentration_prior_type == "dirichlet_process"
        counts, dfs = np.array([[self.mean_precision_prior_], [self.degrees_of_freedom_prior_]])
        scales = np.atleast_1d(self.covariance_prior_)[None]
        beliefs = Beliefs(self.mean_prior_[None], counts, dfs, scales)
        return _Sticks(is_process, self.weight_concentration_prior_), beliefs

    def _state(self, fitted: dict[str, Any]) -> _State:
        alphas, dfs = fitted["weight_concentration_"], np.atleast_1d(fitted["degrees_of_freedom_"])
        scales = times(dfs, Shape(self.covariance_type).inward(fitted["covariances_"]))
        beliefs = Beliefs(fitted["means_"], fitted["mean_precision_"], dfs, scales)
        return _State(np.transpose(alphas) if isinstance(alphas, tuple) else alphas[None], beliefs)

    @derived
    def _expected(self) -> Gaussians:
        return self._state(self.__dict__).expected(*self._priors())[0]

    def _for_shares(self, X: Table) -> tuple[Matrix, scores.LogJoint]:
        """The variational shares, under which an emptied component claims no outlier."""
        return self._read(X), lambda rows: gaussians.log_joint(rows, self._expected)
