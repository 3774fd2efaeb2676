"""Mixtures of any parametric density."""

from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from likelier.core.base import fitting
from likelier.core.fold import Sums, fold
from likelier.core.types import Index, Matrix, Table, Vector
from likelier.density import scores, starts
from likelier.density.components import Components, as_density
from likelier.density.em import BaseMixture, Criteria, Steps
from likelier.density.parametric import ParametricDensity
from likelier.families.base import Fit, Parts, Statistics, log, take
from likelier.families.column_moments import moments_with_blanks

_SOFTNESS = 0.02  # of a row that starts in the other components, so that no probability starts at 0
_MAX_PLACED_LEVELS = 50


class _State(NamedTuple):
    weights: Vector
    fit: Fit


class _Steps(Steps):
    def __init__(self, template: ParametricDensity, X: Matrix, weights: Vector, k: int) -> None:
        self._template, self._family, self._k = template, template._family, k
        self._n_starts = 0
        self._has_prior = any(family.prior for family in self._family.members_or_self())
        is_present = weights > 0
        self._X, self._weights = (
            (X, weights) if is_present.all() else (X[is_present], weights[is_present])
        )

    def start(self, random: np.random.RandomState) -> _State:
        self._n_starts += 1
        method = "sharpened" if self._n_starts % 2 else "kmeans"
        parts = starts.first_shares(method, self._X, self._weights, self._k, self._place, random)
        parts = ((rows, (1 - _SOFTNESS) * shares) for rows, shares in parts)
        _, totals, found = reduce(
            Sums.merge, (self._sums(0, *part) for part in parts), self._spread
        )
        return self.maximise((totals, found.parts))

    @cached_property
    def _spread(self) -> Sums:
        """A little of every row in every component, also of those that a start does not sample."""
        shares = np.full((self._k, 1), _SOFTNESS / self._k)
        return fold(
            lambda block, weights: self._sums(0, block, shares * weights), self._X, self._weights
        )

    def expect(self, state: _State) -> tuple[float, tuple[Vector, Parts]]:
        log_weights = log(state.weights)[:, None]

        def summarise(block: Matrix, weights: Vector) -> Sums:
            logs, shares = scores.normalise(
                self._family.log_density(block, state.fit) + log_weights
            )
            return self._sums(float(weights @ logs), block, shares * weights)

        cells = 2**16 * self._X.shape[1] // max(self._X.shape[1], self._k)
        likelihood, totals, found = fold(
            summarise, self._X, self._weights, cells=cells, is_costly=True
        )
        prior = self._family.log_prior(state.fit) if self._has_prior else 0.0
        return (likelihood + prior) / totals.sum(), (totals, found.parts)

    def maximise(self, statistics: tuple[Vector, Parts]) -> _State:
        totals, fit = statistics[0], self._family.solve(statistics[1])
        self._template._check(fit, True, len(self._X), "Within one of the components: ")
        return _State(totals / totals.sum(), fit)

    def _sums(self, likelihood: float, block: Matrix, shares: Matrix) -> Sums:
        found = Statistics(self._family, self._family.statistics(block, shares))
        return Sums((likelihood, shares.sum(axis=1), found))

    def _place(self, X: Matrix, weights: Vector) -> Matrix:
        """Standardised numbers and indicators of the commonest levels, with a blank at the mean."""
        parts = []
        for values, levels in zip(X.T, self._template.levels_, strict=True):
            cells = values[:, None]
            if levels is not None:
                is_known = ~np.isnan(values)
                counts = np.bincount(values[is_known].astype(np.intp), weights[is_known], 1)
                common = np.argsort(-counts, kind="stable")[:_MAX_PLACED_LEVELS]
                cells = np.where(is_known[:, None], cells == common, np.nan)
            total, mean, scatter = moments_with_blanks(cells, weights)
            parts.append(
                np.nan_to_num((cells - mean) / (np.sqrt(scatter.sum() / (total[0] or 1)) or 1))
            )
        return np.hstack(parts)


class Mixture(Criteria, Components, BaseMixture):
    """A mixture of any parametric density, by EM: counts, latent classes, or a mixed table.

    A density that has a prior is estimated by its posterior's mode.

    Parameters
    ----------
    density : density, dict or None, default=None
        An unfitted density such as `Poisson()`. A dict by column, or None, is `Independent` of it.
    n_components : int, default=2
    tol : float, default=1e-6
        Stop when the log likelihood plus the log prior, per row, changes by less.
    max_iter : int, default=1000
    n_init : int, default=3
        The number of starts, by k-means, of which the best is kept.
    random_state : int, RandomState or None, default=None
    verbose : bool, default=0
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    components_ : list of fitted densities
        Their intervals take each row's share in them as known, so they are too narrow.
    lower_bound_, lower_bounds_ : float, list of float
        The objective at the start of the last iteration, and of each.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from likelier import Poisson
    >>> model = Mixture(Poisson(), random_state=0).fit([0, 1, 2, 1, 48, 52])
    >>> sorted(round(component.rate_, 6) for component in model.components_)
    [1.0, 50.0]
    """

    def __init__(
        self,
        density: Any = None,
        n_components: int = 2,
        *,
        tol: float = 1e-6,
        max_iter: int = 1000,
        n_init: int = 3,
        random_state: Any = None,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.density = density
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any = None, sample_weight: Any = None) -> Self:
        """Maximise the likelihood of the cells that are not blank, times any prior."""
        template = as_density(self.density)
        if not isinstance(template, ParametricDensity):
            raise ValueError(f"density must be a family such as Poisson(), not {self.density!r}.")
        rows, weights = self._read_first(template, X, sample_weight, "map")
        if any(family.estimate == "bayes" for family in template._family.members_or_self()):
            raise ValueError("A Mixture estimates by 'ml' or 'map'. Its density asks for 'bayes'.")
        self._check_counts(weights)
        self.weights_, fit = self._climb(_Steps(template, rows, weights, self.n_components))
        self.statistics_ = fit.statistics
        return self

    @property
    def components_(self) -> list[ParametricDensity]:
        check_is_fitted(self)
        return self._components

    def _count(self) -> int:
        return len(self.weights_)

    def _read(self, X: Table) -> Matrix:
        check_is_fitted(self)
        return self.template_._read(X)

    def _log_joint(self) -> scores.LogJoint:
        family, fit, log_weights = self.template_._family, self._fit, log(self.weights_)[:, None]
        return lambda rows: family.log_density(rows, fit) + log_weights

    def _for_shares(self, X: Table) -> tuple[Matrix, scores.LogJoint]:
        return self._without_unseen(self._read(X)), self._log_joint()

    def _draw(self, counts: Index, random: np.random.RandomState) -> Table:
        family = self.template_._family
        parts = [family.draw(take(self._fit, k), count, random) for k, count in enumerate(counts)]
        return self.template_._decode(np.vstack(parts))

    def _n_parameters(self) -> int:
        each = self.template_._family.count_parameters(self.n_features_in_)
        return len(self.weights_) * (each + 1) - 1
