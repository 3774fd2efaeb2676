"""Fitting a generalised linear model by maximum likelihood or MAP, and saying how sure it is."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import lapack

from likelier.core.exceptions import SeparationWarning, warn
from likelier.core.types import Array, Index, Matrix, Vector
from likelier.linear import separation
from likelier.linear.base import NO_THEORY_FOR_L1, NOT_IDENTIFIABLE, SEPARATED, LinearModel
from likelier.linear.inference import measures, normal_prior, sandwich
from likelier.linear.uncertainty import Uncertainty
from likelier.recipe.least_squares import NormalEquations, condition
from likelier.recipe.newton import cholesky, minimise
from likelier.recipe.objective import Minimum, Objective
from likelier.recipe.optimum import MAX_HESSIAN, find_optimum
from likelier.recipe.penalties import Penalty

_MAX_CONDITION = 1e3  # of the columns, beyond which the fit is made in orthonormal combinations


class LikelihoodModel(LinearModel):
    """A linear model whose loss is a negative log-likelihood."""

    _streams = True
    tol: float
    max_iter: int
    std_errors: str
    _separation_remedy = "Add a penalty."

    def _fit_penalised(self, objective: Objective) -> Matrix:
        """The MAP parameters. Under an L2 penalty the Hessian gives the posterior's spread."""
        found = find_optimum(objective, self._start(objective), self.tol, self.max_iter)
        self._finish(found)
        if objective.penalty.is_smooth and found.point.hessian is not None:
            prior = normal_prior(f"{1 / objective.penalty.l2[-1]:g}", objective.design)
            notes = {"method": "posterior, by Laplace's approximation", "prior": prior}
            root = inverse_root(found.point.hessian, len(found.theta))
            self.uncertainty_ = self._uncertainty(objective, root, notes)
        return found.theta

    def _fit_unpenalised(
        self,
        objective: Objective,
        counts: Vector,
        clusters: Index | None,
        is_robust: bool,
        saturated: float = 0.0,
    ) -> Matrix:
        """The maximum-likelihood parameters, with warnings for those that do not exist.

        `saturated` is the log-likelihood at a loss of zero.
        """
        design = objective.design
        if objective.n_parameters > MAX_HESSIAN:
            found = find_optimum(objective, self._start(objective), self.tol / 100, self.max_iter)
            self._finish(found)
            return found.theta

        triangle = NormalEquations(design, np.empty((design.n_rows, 0))).triangle(0.0)
        columns = triangle.solve()
        is_lost = design.moved_by(columns.null)
        self._warn_of_collinearity(is_lost)
        # Always from the same start: separation shows only on the way toward it.
        working, start, basis = _conditioned(objective, objective.start(), triangle.R, columns.root)
        unit = min(objective.loss.base_curvature(objective.y, design.weights), 1.0)
        least = separation.LEAST_GAIN * unit * design.weights.mean()
        found = minimise(
            self._likelihood(working),
            start,
            self.tol,
            self.max_iter,
            use_hessian=True,
            absolute=least,
        )
        self._finish(found)
        point, n_outputs = working.at(found.theta, True), len(start)

        def in_terms(root: Matrix, notes: dict[str, Any]) -> Uncertainty:
            return self._uncertainty(
                objective, basis @ root.reshape(n_outputs, basis.shape[1], -1), notes
            )

        root = inverse_root(point.matrix, n_outputs)
        problems = np.tile(np.where(is_lost, NOT_IDENTIFIABLE, ""), (max(n_outputs - 1, 1), 1))
        if separation.is_diverging(design, triangle.R, (found.theta - found.point.theta) @ basis.T):
            is_separated = separation.separated_terms(in_terms(root, {}), columns.root / unit**0.5)
            problems = np.where(is_separated, SEPARATED, problems)
            self._warn_of_separation(objective, is_separated.sum(axis=0) > 0)

        (method, prior), rank = self._method(), basis.shape[1] * len(problems)
        if is_robust or clusters is not None:
            loss = objective.loss
            slopes = working.design.by_row(
                lambda *both: loss(*both).slope.T, found.theta, objective.y
            )
            root, name, _ = sandwich(working.design, slopes, root, counts, clusters, rank)
            method += f", with {name}"
        fit = measures(saturated - point.value, rank, counts.sum())
        known = in_terms(root, {"method": method, "prior": prior, **fit})
        self.uncertainty_ = replace(known, problems=problems if (problems != "").any() else None)
        return found.theta @ basis.T

    def _method(self) -> tuple[str, str]:
        """What an unpenalised fit is called, and its prior."""
        return "maximum likelihood", "none"

    def _likelihood(self, objective: Objective) -> Objective:
        """The cost that an unpenalised fit minimises."""
        return objective

    def _finish(self, found: Minimum) -> None:
        self.n_iter_: Any = found.iterations
        self._warn_unless(found.converged)

    def _uncertainty(
        self, objective: Objective, root: Matrix, notes: dict[str, Any]
    ) -> Uncertainty:
        """With several outputs, only differences are defined: they are taken from the first."""
        design = objective.design
        roots = root.reshape(objective.loss.n_outputs, design.n_terms, -1)
        return Uncertainty(
            design.origin,
            design.intercept,
            roots if len(roots) == 1 else roots[1:] - roots[0],
            notes,
        )

    def _warn_of_separation(self, objective: Objective, is_separated: Vector) -> None:
        if not is_separated.any():
            return
        culprits = (
            separation.lone_separators(objective.design, self._classes_of(objective)) & is_separated
        )
        cause = (
            f"{self._listed(culprits)} alone separates"
            if culprits.any()
            else "a combination of columns separates"
        )
        warn(
            f"The terms {self._listed(is_separated)} have no finite estimate: {cause} some rows "
            f"perfectly. {self._separation_remedy}",
            SeparationWarning,
        )

    def _classes_of(self, objective: Objective) -> list[Array]:
        """A mask of the rows of each class, if the target has classes."""
        return []

    def _refuse_robust_errors(self, clusters: Any) -> None:
        if self.std_errors == "robust" or clusters is not None:
            raise ValueError("std_errors='robust' and clusters are for fits without a penalty.")

    def _why_unknown(self) -> str:
        if getattr(self, "l1_ratio", 0) or getattr(self, "penalty", None) == "l1":
            return NO_THEORY_FOR_L1
        return "with this many coefficients it is fitted without their covariance matrix."


def _conditioned(
    objective: Objective, start: Matrix, R: Matrix, root: Matrix
) -> tuple[Objective, Matrix, Matrix]:
    """The cost and its start in a basis of well-conditioned terms, and that basis."""
    if condition(R) < _MAX_CONDITION and root.shape == R.shape:
        return objective, start, np.eye(len(R))
    design, penalty = objective.design.in_basis(root), Penalty.on_weights(root.shape[1], False)
    return replace(objective, design=design, penalty=penalty), start @ R.T @ (R @ root), root


def inverse_root(hessian: Matrix, n_outputs: int) -> Matrix:
    """`S` with `S @ S.T` the inverse of a Hessian."""
    return lapack.dtrtri(cholesky(hessian, n_outputs))[0]
