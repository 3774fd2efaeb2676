"""Poisson regression."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import special, stats
from sklearn.metrics import d2_tweedie_score

from likelier.core.base import fitting
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import collected
from likelier.core.placement.partitioned import per_row
from likelier.core.progress import progress
from likelier.core.targets import read_numbers, read_weights
from likelier.core.types import Matrix, Table, Vector
from likelier.linear.base import LinearRegressor
from likelier.linear.inference import read_clusters, repeats
from likelier.linear.likelihood import LikelihoodModel
from likelier.recipe.design import Design
from likelier.recipe.losses import Poisson
from likelier.recipe.objective import Objective
from likelier.recipe.penalties import Penalty


class PoissonRegressor(LinearRegressor, LikelihoodModel):
    r"""Regression of counts, with standard errors and rate ratios.

    .. math:: \min_{w, b} \frac{1}{n} \sum_i
        -\log \text{Poisson}(y_i \mid e^{\langle w, x_i \rangle + b}) + \tfrac12 \alpha \|w\|^2

    For rates, give `fit` an `exposure` for each count.

    Parameters
    ----------
    alpha : float, default=1.0
        0 is maximum likelihood.
    std_errors : "model" or "robust", default="model"
        Without a penalty. "robust" stays right if the counts vary more than a Poisson's.
    fit_intercept, solver, max_iter, tol, warm_start, verbose, n_jobs
        As for `LogisticRegression`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
    intercept_ : float
    n_iter_ : int

    Examples
    --------
    >>> model = PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.summary()["rate_ratio"].round(4).to_dict()
    {'intercept': 2.0, 'x0': 3.0}
    """

    _ratio = "rate_ratio"
    _averages_loss = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
        std_errors: str = "model",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.std_errors = std_errors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    @fitting
    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        clusters: Any = None,
        exposure: Any = None,
    ) -> Self:
        """Fit. `clusters` labels groups of rows whose errors may be related.

        `exposure` is how long, or how widely, each count was gathered. Predictions are then rates
        for one unit of it.
        """
        check_number("alpha", self.alpha, at_least=0)
        check_number("tol", self.tol, at_least=0)
        check_integer("max_iter", self.max_iter, at_least=1)
        check_choice("solver", self.solver, ("lbfgs", "newton-cholesky"))
        check_choice("warm_start", self.warm_start, (True, False))
        with (
            self._training(X, unpenalised=not self.alpha) as X,
            progress("PoissonRegressor", 1, bool(self.verbose)) as advance,
        ):
            weights, y = read_weights(sample_weight, X.shape[0]), self._read_counts(y, X.shape[0])
            exposure = 1.0 if exposure is None else _read_exposure(exposure, len(y))
            counts = repeats(weights)
            if not weights @ y:
                raise ValueError("Every count is zero, so the rate has no finite logarithm.")
            groups = read_clusters(self.std_errors, clusters, len(y))
            design = Design(X, weights * exposure, self.fit_intercept)
            penalty = Penalty.on_weights(
                X.shape[1], design.intercept, l2=self.alpha * weights.sum()
            )
            objective = Objective(design, y / exposure, Poisson(), penalty)
            if self.alpha:
                self._refuse_robust_errors(clusters)
                theta = self._fit_penalised(objective)
            else:
                saturated = weights @ per_row(_at_its_own_mean, y)
                is_robust = self.std_errors == "robust"
                theta = self._fit_unpenalised(objective, counts, groups, is_robust, saturated)
            self._set_coefficients(design, theta, True)
            self._measure_dispersion(objective, theta, counts.sum())
            advance(1)
        return self

    def predict(self, X: Table) -> Vector:
        """The expected count at each row."""
        return np.exp(super().predict(X))

    def score(self, X: Table, y: Any, sample_weight: Any = None) -> float:
        """The share of the deviance that is explained."""
        y, mean, weights = collected(y, self.predict(X), sample_weight)
        return float(d2_tweedie_score(y, mean, sample_weight=weights, power=1))

    def predict_dist(self, X: Table) -> Any:
        """The distribution of a new count, as a frozen negative binomial.

        Its variance counts the uncertainty of the coefficients, and any clear overdispersion.
        """
        known, X = self._known(), self._new_features(X)
        mean = np.exp(self._scores(X))
        assert known.noise is not None
        excess = np.maximum(
            known.noise - 1 + mean * np.expm1(np.minimum(known.variance(X)[0], 30)), 1e-9
        )
        return stats.nbinom(np.maximum(mean / excess, 1e-300), 1 / (1 + excess))

    def predict_interval(self, X: Table, level: float = 0.95) -> Matrix:
        """The central interval of `predict_dist`. It ends on counts, so it may cover more."""
        check_number("level", level, above=0, below=1)
        return np.column_stack(self.predict_dist(X).interval(level))

    def _measure_dispersion(self, objective: Objective, theta: Matrix, n: float) -> None:
        """Pearson's estimate of the variance as a multiple of the mean, if it is clearly over 1."""
        if self.uncertainty_ is None:
            return
        design, dof = objective.design, max(n - objective.design.n_terms, 1)
        mean = np.maximum(np.exp(design.by_row(np.ravel, theta)), np.finfo(float).tiny)
        pearson = float(design.weights @ ((objective.y - mean) ** 2 / mean))
        notes, dispersion = self.uncertainty_.notes, 1.0
        if special.chdtrc(dof, pearson) < 0.01:
            dispersion = pearson / dof
            notes = {**notes, "overdispersion": dispersion}
        self.uncertainty_ = replace(self.uncertainty_, notes=notes, noise=np.array([dispersion]))

    def _read_counts(self, y: Any, n_rows: int) -> Vector:
        y = read_numbers(type(self).__name__, y, n_rows)
        if y.min() < 0:
            row = np.flatnonzero(y < 0)[0]
            raise ValueError(f"Counts cannot be negative, and y has {y[row]} in row {row}.")
        return y


def _at_its_own_mean(y: Vector) -> Vector:
    """The log-likelihood of each count."""
    return special.xlogy(y, y) - y - special.gammaln(y + 1)


def _read_exposure(exposure: Any, n_rows: int) -> Vector:
    values = per_row(np.asarray, exposure, np.float64)
    if values.shape != (n_rows,) or not (np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"exposure must be a positive, finite number for each of the {n_rows} rows."
        )
    return values
