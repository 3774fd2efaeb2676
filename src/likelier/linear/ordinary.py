"""Ordinary least squares."""

from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from scipy import linalg

from likelier.core.base import fitting, updating
from likelier.core.checks import check_choice, check_number
from likelier.core.moments import moments
from likelier.core.types import Index, Matrix, Table, Vector
from likelier.linear.inference import read_clusters, repeats, sandwich
from likelier.linear.squares import SquaredLossModel
from likelier.recipe.design import Design, NotFiniteError
from likelier.recipe.least_squares import NormalEquations, Solution, Triangle
from likelier.recipe.row_space import RowSpace


class LinearRegression(SquaredLossModel):
    r"""Ordinary least squares, with standard errors.

    .. math:: \min_{w, b} \sum_i s_i (y_i - \langle w, x_i \rangle - b)^2

    Where columns are collinear it warns, and gives the solution that is shortest in standardised
    columns.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        `X` is never changed.
    tol : float, default=1e-6
        For large sparse data, which is solved by iteration.
    n_jobs : int, default=None
        Threads; None is all of them.
    positive : bool, default=False
        Whether to keep the weights from being negative.
    std_errors : "model" or "robust", default="model"
        "robust" does not assume that the noise has one variance. `fit` takes `clusters` too.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,) or (n_targets, n_terms)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
        The rank of the centred columns. Not for large sparse data, or under `positive`.
    singular_ : ndarray
        Their singular values. Not for wide data either.

    Examples
    --------
    >>> model = LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 3, 5])
    >>> model.summary()[["estimate", "std_error"]].round(3)
               estimate  std_error
    term
    intercept       1.2      0.529
    x0              1.2      0.283
    """

    _runs_on_devices = True

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        std_errors: str = "model",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.std_errors = std_errors

    @fitting
    def fit(self, X: Table, y: Any, sample_weight: Any = None, clusters: Any = None) -> Self:
        """Fit. `clusters` labels groups of rows whose errors may be related."""
        self._check_parameters()
        with self._training(X, unpenalised=True) as X:
            design, (Y, is_flat) = self._design(X, sample_weight), self._read_targets(y, X.shape[0])
            groups = read_clusters(self.std_errors, clusters, len(Y))
            theta, _ = self._solve(design, Y, 0.0, positive=self.positive, tol=self.tol / 1e4)
            self._set_coefficients(design, theta, is_flat)
            self._report_collinearity(design)
            if self.std_errors == "robust" or groups is not None:
                errors = design.by_row(lambda scores, Y: scores.T - Y, theta, Y)
                self._make_robust(design, errors, groups)
        return self

    @updating
    def partial_fit(self, X: Table, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit on all rows so far."""
        self._check_parameters()
        if self.positive or self.std_errors == "robust":
            raise ValueError(
                "positive=True and std_errors='robust' need all rows at once. Use fit."
            )
        return self._add_rows(X, y, sample_weight, 0.0)

    @property
    def singular_(self) -> Vector:
        if getattr(self, "statistics_", None) is None:
            raise AttributeError("singular_ needs a fit with no more columns than rows.")
        lead = int(self.fit_intercept)
        return linalg.svdvals(cast(Triangle, self.statistics_).R[lead:, lead:])

    def _solve_wide(self, design: Design, Y: Matrix, ridge: float) -> Matrix:
        """The shortest solution in standardised columns, as for narrow data."""
        with np.errstate(all="ignore"):
            columns = moments(design.X, design.weights)
        scatter = columns.scatter if design.intercept else design.scatter
        if not np.isfinite(scatter.sum()):
            raise NotFiniteError
        rows, scale = np.flatnonzero(design.weights), np.sqrt(np.where(scatter > 0, scatter, 1.0))
        standard = Design(
            (design.X[rows] - design.origin) / scale, design.weights[rows], design.intercept
        )
        space, reduced = RowSpace.of(standard)
        solution = NormalEquations(reduced, Y[rows]).triangle(0.0).solve()
        self.rank_ = solution.root.shape[1] - design.intercept
        weights, intercepts = standard.coefficients(space.expand(solution.theta))
        return np.column_stack([intercepts, weights / scale])[:, 1 - design.intercept :]

    def _check_parameters(self) -> None:
        check_number("tol", self.tol, at_least=0)
        check_choice("copy_X", self.copy_X, (True, False))
        check_choice("positive", self.positive, (True, False))

    def _adopt(self, design: Design, triangle: Triangle, counts: Vector) -> Solution:
        solution, lead = super()._adopt(design, triangle, counts), int(design.intercept)
        self.rank_ = solution.root.shape[1] - lead
        return solution

    def _make_robust(self, design: Design, errors: Matrix, clusters: Index | None) -> None:
        known, counts = self._known(), repeats(design.weights)
        found = [
            sandwich(design, error[:, None], known.roots[0], counts, clusters, known.roots.shape[2])
            for error in errors.T
        ]
        _, name, n_clusters = found[0]
        self.uncertainty_ = replace(
            known,
            roots=np.array([root for root, _, _ in found]),
            scales=None,
            notes={**known.notes, "method": f"least squares, with {name}"},
            dof=known.dof if n_clusters is None else float(n_clusters - 1),
        )
