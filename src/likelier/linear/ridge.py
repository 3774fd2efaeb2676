"""Ridge regression, with its strength given or chosen by cross-validation."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from likelier.core.base import fitting, updating
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.inputs import check_features
from likelier.core.placement.partitioned import NeedsAllRows
from likelier.core.types import Data, Matrix, Table, Vector
from likelier.linear.spectrum import Spectrum
from likelier.linear.squares import SquaredLossModel, count_observations, needs_iteration
from likelier.recipe.design import Design

_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")


def _strengths(name: str, given: Any, **limits: Any) -> Vector:
    values = np.atleast_1d(np.asarray(given, dtype=object))
    if values.ndim != 1 or not len(values):
        raise ValueError(f"{name} must be a number or a flat list of them, not {given!r}.")
    for value in values:
        check_number(name, value, **limits)
    return values.astype(np.float64)


class Ridge(SquaredLossModel):
    r"""Least squares with an L2 penalty: the most probable weights under a normal prior.

    .. math:: \min_{w, b} \sum_i s_i (y_i - \langle w, x_i \rangle - b)^2 + \alpha \|w\|^2

    `summary` and `predict_dist` give the posterior under that prior.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1.0
    fit_intercept : bool, default=True
    max_iter : int, default=None
    tol : float, default=1e-4
        For large sparse data and `positive`, which are solved by iteration.
    positive : bool, default=False
        Whether to keep the weights from being negative.
    copy_X, solver, random_state
        Accepted, and without effect: the method is chosen from the data.
    n_jobs : int, default=None
        Threads; None is all of them.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : ndarray of shape (n_targets,)
    solver_ : str
        "direct" or "iterative".

    Examples
    --------
    >>> Ridge(alpha=2.0).fit([[-1], [1]], [-1, 1]).coef_
    array([0.5])
    """

    _runs_on_devices = _flattens_a_column = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Fit. A row of weight 2 counts as two rows."""
        alphas = self._checked_alphas()
        with self._training(X, unpenalised=not alphas.any()) as X:
            design, (Y, is_flat) = self._design(X, sample_weight), self._read_targets(y, X.shape[0])
            if len(alphas) not in (1, Y.shape[1]):
                raise ValueError(f"alpha has {len(alphas)} values, and y has {Y.shape[1]} targets.")
            theta, iterations = np.empty((Y.shape[1], design.n_terms)), np.empty(Y.shape[1], int)
            distinct = set(alphas.tolist())
            for alpha in distinct:
                chosen = slice(None) if len(distinct) == 1 else alphas == alpha
                options: Any = {
                    "positive": self.positive,
                    "tol": self.tol,
                    "max_iter": self.max_iter,
                }
                theta[chosen], iterations[chosen] = self._solve(
                    design, Y[:, chosen], alpha, **options
                )
        if len(distinct) > 1:
            self.statistics_ = self.uncertainty_ = None
        self._set_coefficients(design, theta, is_flat)
        self.n_iter_ = iterations
        if not alphas.any():
            self._report_collinearity(design)
        self.solver_ = "iterative" if self.positive or needs_iteration(design) else "direct"
        return self

    @updating
    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit on all rows so far."""
        alphas = self._checked_alphas()
        if self.positive or np.ptp(alphas):
            raise ValueError("positive=True and an alpha for each target need all rows. Use fit.")
        return self._add_rows(X, y, sample_weight, alphas[0])

    def _checked_alphas(self) -> Vector:
        check_number("tol", self.tol, at_least=0)
        check_choice("solver", self.solver, _SOLVERS)
        check_choice("copy_X", self.copy_X, (True, False))
        check_choice("positive", self.positive, (True, False))
        if self.max_iter is not None:
            check_integer("max_iter", self.max_iter, at_least=1)
        return _strengths("alpha", self.alpha, at_least=0)


class RidgeCV(SquaredLossModel):
    """Ridge regression with the strength that predicts held-out rows best.

    By default every row is left out in turn. That is exact, and takes one factorisation for all
    strengths.

    Parameters
    ----------
    alphas : array-like, default=(0.1, 1.0, 10.0)
    fit_intercept : bool, default=True
    scoring : str or callable, default=None
        By default the negative mean squared error, or R² if `cv` is given.
    cv : int or splitter, default=None
        Folds to use in place of leaving one out.
    gcv_mode : str, default=None
        Accepted, and without effect.
    store_cv_results : bool, default=False
    alpha_per_target : bool, default=False
    n_jobs : int, default=None

    Attributes
    ----------
    alpha_, best_score_ : float or ndarray of shape (n_targets,)
    coef_, intercept_
        As for `Ridge`.
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        If stored: each left-out row's weighted squared error, or under `scoring` its prediction.
    """

    _flattens_a_column = True

    def __init__(
        self,
        alphas: Any = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Choose the strength and fit. A weighted row is left out whole."""
        check_choice("gcv_mode", self.gcv_mode, (None, "auto", "svd", "eigen"))
        for name in ("store_cv_results", "alpha_per_target"):
            check_choice(name, getattr(self, name), (True, False))
            if getattr(self, name) and self.cv is not None:
                raise ValueError(f"{name}=True needs leave-one-out, which is cv=None.")
        alphas = _strengths(
            "alphas", self.alphas, **{"above" if self.cv is None else "at_least": 0}
        )
        with self._training(X) as X:
            design, (Y, is_flat) = self._design(X, sample_weight), self._read_targets(y, X.shape[0])
            if not design.is_whole and (self.cv or self.scoring or self.store_cv_results):
                raise NeedsAllRows("Leave cv, scoring and store_cv_results alone.")
            if self.cv is None:
                theta = self._leave_one_out(design, Y, alphas, sample_weight is not None, is_flat)
            else:
                self._search(X, Y, alphas, None if sample_weight is None else design.weights)
                theta, _ = self._solve(design, Y, self.alpha_, tol=1e-6)
        self._set_coefficients(design, theta, is_flat)
        return self

    def _search(self, X: Data, Y: Matrix, alphas: Vector, weights: Vector | None) -> None:
        check_features(self, X)
        ridge = Ridge(fit_intercept=self.fit_intercept)
        search = GridSearchCV(
            ridge,
            {"alpha": alphas},
            scoring=self.scoring,
            cv=self.cv,
            refit=False,
            error_score="raise",
        )
        search.fit(
            X,
            Y[:, 0] if Y.shape[1] == 1 else Y,
            **({} if weights is None else {"sample_weight": weights}),
        )
        self.alpha_ = float(search.best_params_["alpha"])
        self.best_score_ = float(search.best_score_)

    def _leave_one_out(
        self, design: Design, Y: Matrix, alphas: Vector, is_weighted: bool, is_flat: bool
    ) -> Matrix:
        spectrum, weights = Spectrum(design, Y, alphas.min()), design.weights
        if np.count_nonzero(weights) < 2:
            raise ValueError("RidgeCV needs rows to leave out, and there is 1 sample.")
        per_target = self.alpha_per_target and Y.shape[1] > 1
        keep = self.store_cv_results or self.scoring is not None
        squares, errors = spectrum.leave_one_out(alphas, keep)
        if self.scoring is None:
            scores = -squares / np.count_nonzero(weights)
            scores = scores if per_target else scores.mean(axis=0, keepdims=True)
            results = errors**2 * weights[:, None, None] if keep else errors
        else:
            results = Y[:, :, None] - errors
            scorer = check_scoring(self, self.scoring)
            options = {"sample_weight": weights} if is_weighted else {}
            targets = range(Y.shape[1]) if per_target else [0 if Y.shape[1] == 1 else slice(None)]
            scores = np.array(
                [
                    [
                        scorer(_Given(), results[:, t, a], Y[:, t], **options)
                        for a in range(len(alphas))
                    ]
                    for t in targets
                ]
            )
        if self.store_cv_results:
            self.cv_results_ = results[:, 0] if is_flat else results

        chosen, best = alphas[scores.argmax(axis=1)], scores.max(axis=1)
        self.alpha_, self.best_score_ = (
            (chosen, best) if per_target else (float(chosen[0]), float(best[0]))
        )
        self.statistics_ = None
        if per_target or spectrum.space is not None:
            return spectrum.expand(spectrum.theta(chosen))
        return self._adopt(
            design, spectrum.equations.triangle(chosen[0]), count_observations(weights)
        ).theta


class _Given(RegressorMixin, BaseEstimator):
    """A stand-in that lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Matrix) -> Matrix:
        return predictions
