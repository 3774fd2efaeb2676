"""What the regressors with a squared loss share."""

from typing import Any, Self

import numpy as np

from likelier.core.exceptions import CollinearityWarning, warn
from likelier.core.fold import Sums, fold
from likelier.core.placement.partitioned import per_row
from likelier.core.targets import read_numbers, read_weights
from likelier.core.types import Matrix, Table, Vector
from likelier.linear.base import NOT_IDENTIFIABLE, Predictive
from likelier.linear.inference import measures, normal_prior
from likelier.linear.uncertainty import Uncertainty
from likelier.recipe.design import Design
from likelier.recipe.dual_ridge import dual_ridge
from likelier.recipe.least_squares import NormalEquations, Solution, Triangle
from likelier.recipe.losses import Squared
from likelier.recipe.objective import Objective
from likelier.recipe.optimum import find_optimum
from likelier.recipe.penalties import Penalty
from likelier.recipe.row_space import RowSpace

_ALWAYS_NARROW = 256  # columns
_MAX_SPARSE_FACTOR = 1500  # terms; beyond this, iterating on a sparse matrix is quicker
_DEFAULT_MAX_ITER = 1000


def is_wide(design: Design) -> bool:
    """Whether a matrix of columns by columns would be larger than the data."""
    return design.is_whole and design.X.shape[1] > max(design.n_rows, _ALWAYS_NARROW)


def needs_iteration(design: Design) -> bool:
    return design.is_sparse and (is_wide(design) or design.n_terms > _MAX_SPARSE_FACTOR)


def each_target(design: Design, Y: Matrix, penalty: Penalty) -> list[Objective]:
    return [Objective(design, per_row(np.ascontiguousarray, y), Squared(), penalty) for y in Y.T]


class SquaredLossModel(Predictive):
    """Least squares with an L2 penalty that may be zero, by the method that suits the data."""

    _streams = True
    statistics_: Triangle | None
    counts_: Vector

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_targets(self, y: Any, n_rows: int) -> tuple[Matrix, bool]:
        """The targets as columns, and whether they came as a flat list."""
        y = read_numbers(type(self).__name__, y, n_rows, several=True)
        return y.reshape(n_rows, -1), y.ndim == 1

    def _solve(
        self,
        design: Design,
        Y: Matrix,
        ridge: float,
        *,
        positive: bool = False,
        tol: float = 0.0,
        max_iter: int | None = None,
    ) -> tuple[Matrix, int]:
        """The parameters and the iterations taken. It sets the uncertainty where it can."""
        self.statistics_, self.uncertainty_ = None, None
        if positive or needs_iteration(design):
            penalty = Penalty.on_weights(
                design.X.shape[1], design.intercept, l2=ridge, positive=positive
            )
            objectives = each_target(design, Y, penalty)
            limit = _DEFAULT_MAX_ITER if max_iter is None else max_iter
            found = [find_optimum(each, each.start(), tol, limit) for each in objectives]
            self._warn_unless(all(each.converged for each in found))
            return np.vstack([each.theta for each in found]), max(each.iterations for each in found)
        if is_wide(design):
            return self._solve_wide(design, Y, ridge), 1
        return self._adopt(
            design, NormalEquations(design, Y).triangle(ridge), count_observations(design.weights)
        ).theta, 1

    def _report_collinearity(self, design: Design) -> None:
        """For a fit without a penalty."""
        if self.uncertainty_ is not None and self.uncertainty_.problems is not None:
            self._warn_of_collinearity(self.uncertainty_.problems[0] != "")
        elif design.n_terms > design.n_rows and not getattr(self, "positive", False):
            message = (
                "With more terms than rows the coefficients are not identifiable. Add a penalty."
            )
            warn(message, CollinearityWarning)

    def _solve_wide(self, design: Design, Y: Matrix, ridge: float) -> Matrix:
        if (theta := dual_ridge(design, Y, ridge)) is not None:
            return theta
        space, reduced = RowSpace.of(design)
        return space.expand(NormalEquations(reduced, Y).triangle(ridge).solve().theta)

    def _add_rows(self, X: Table, y: Any, sample_weight: Any, ridge: float) -> Self:
        """`partial_fit`: fold more rows into the triangular factor."""
        is_first = not hasattr(self, "coef_")
        with self._training(X, unpenalised=not ridge, is_batch=True) as X:
            Y, is_flat = self._read_targets(y, X.shape[0])
            weights = read_weights(sample_weight, X.shape[0])
            if is_first:
                design = Design(X, weights, self.fit_intercept)
                triangle = NormalEquations(design, Y).triangle(ridge)
                counts = count_observations(weights)
            else:
                before = self._continuable(ridge, Y)
                design = Design(X, weights, self.fit_intercept, before.origin)
                triangle = before.with_rows(design, Y)
                counts = self.counts_ + count_observations(weights)
            self._set_coefficients(design, self._adopt(design, triangle, counts).theta, is_flat)
        return self

    def _continuable(self, ridge: float, Y: Matrix) -> Triangle:
        before = self.statistics_
        if before is None:
            raise ValueError(f"This fit kept no statistics to add rows to: {self._why_unknown()}")
        if (before.ridge, before.intercept) != (ridge, self.fit_intercept):
            raise ValueError("alpha and fit_intercept cannot change between calls of partial_fit.")
        if Y.shape[1] != len(before.rss):
            raise ValueError(f"y has {Y.shape[1]} targets, and earlier rows had {len(before.rss)}.")
        return before

    def _adopt(self, design: Design, triangle: Triangle, counts: Vector) -> Solution:
        """Solve, and keep the factor and the distribution of the parameters."""
        self.statistics_, self.counts_ = triangle, counts
        solution, (n_rows, total, n_fractional, log_weight) = triangle.solve(), counts
        n, log_precision = (n_rows, log_weight) if n_fractional else (total, 0.0)  # as `repeats`
        rank, problems = solution.root.shape[1], None
        if triangle.ridge:
            dof = n - design.intercept
            notes: dict[str, Any] = {
                "method": "posterior (Student's t), with the noise variance integrated out",
                "prior": normal_prior(f"of the noise / {triangle.ridge:g}", design),
            }
        else:
            dof = n - rank
            with np.errstate(divide="ignore"):
                log_likelihood = (
                    log_precision - n * (np.log(2 * np.pi * solution.rss / n) + 1)
                ) / 2
            notes = {
                "method": "least squares",
                "prior": "none",
                "residual_dof": int(dof),
                **measures(log_likelihood, rank, n),
            }
            if solution.null.size:
                is_lost = design.moved_by(solution.null)
                problems = np.tile(np.where(is_lost, NOT_IDENTIFIABLE, ""), (len(solution.rss), 1))
        self.uncertainty_ = None
        if dof > 0:
            variance = solution.rss / dof
            root = solution.root[None]
            self.uncertainty_ = Uncertainty(
                design.origin,
                design.intercept,
                root,
                notes,
                float(dof),
                variance * n / total,
                problems,
                scales=variance,
            )
        return solution

    def _why_unknown(self) -> str:
        if getattr(self, "positive", False):
            return "no theory gives them under positive=True."
        if self.statistics_ is not None:
            return "it has as many terms as rows, so nothing is left to measure the noise by."
        return (
            "with this many columns, or an alpha for each target, it keeps no matrix of columns by "
            "columns. BayesianRidge does not need one."
        )


def count_observations(weights: Vector) -> Vector:
    """Sums that add over batches: rows that count, weight, fractional weights, and log weight."""
    return fold(_count_block, weights, cells=2**22)[0]


def _count_block(weights: Vector) -> Sums:
    if weights.min() == weights.max() == 1:
        return Sums((np.array([len(weights), len(weights), 0.0, 0.0]),))
    positive = weights[weights > 0]
    fractional, logs = (positive != np.rint(positive)).sum(), np.log(positive).sum()
    return Sums((np.array([len(positive), positive.sum(), fractional, logs]),))
