"""What the support vector classifier and regressor share."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from likelier.core.base import derived
from likelier.core.checks import check_choice, check_integer, check_number
from likelier.core.exceptions import warn
from likelier.core.inputs import as_dense
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.kernels.estimator import KernelEstimator
from likelier.kernels.expansion import Expansion
from likelier.kernels.specification import as_kernel
from likelier.svm.dual import Solution
from likelier.svm.solver import Settings


class KernelMachine(KernelEstimator):
    """Decision functions of the form `kernel(X, support_vectors_) @ weights + intercept_`."""

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    shrinking: bool
    tol: float
    cache_size: float
    max_iter: int
    n_jobs: int | None

    def _settings(self, unit: float = 1.0) -> Settings:
        """The solver's settings, checked, with the tolerance in multiples of `unit`."""
        check_number("tol", self.tol, above=0)
        check_number("cache_size", self.cache_size, above=0)
        check_integer("max_iter", self.max_iter, at_least=-1)
        check_choice("shrinking", self.shrinking, (True, False))
        return Settings(self.tol * unit, self.max_iter, self.cache_size * 1e6, self.shrinking)

    def _fit_kernel(self, X: Data, weights: Vector) -> None:
        kernel = as_kernel(self.kernel, self.gamma, self.degree, self.coef0)
        self.kernel_ = self._fitted_kernel(kernel, X, weights)
        self.shape_fit_ = X.shape

    def _adopt(
        self, X: Data, tol: float, solutions: list[Solution], support: Index, dual: Matrix
    ) -> None:
        """Set the fitted attributes, and warn if any solution fell short of the tolerance."""
        like_X = type(X) if sparse.issparse(X) else np.asarray
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if self.kernel_ is None else X[support]
        self.dual_coef_ = like_X(dual)
        self.intercept_ = np.array([solution.intercept for solution in solutions])
        if solutions[0].weights is not None:
            self.coef_ = like_X(np.array([solution.weights for solution in solutions]))

        worst = max(solutions, key=lambda solution: solution.gap)
        self.fit_status_ = int(not worst.gap <= tol)
        if self.fit_status_:
            remedy = (
                "Raise max_iter."
                if 0 <= self.max_iter <= worst.iterations
                else "The kernel's values or C are too large for float64 to reach it. "
                "Scale the columns (likelier.TableEncoder does), lower C, or raise tol."
            )
            warn(
                f"{type(self).__name__} stopped after {worst.iterations:,} iterations with an "
                f"optimality gap of {worst.gap:.2g}, above the tolerance {tol:.2g}. " + remedy,
                ConvergenceWarning,
            )

    def _output_weights(self, dual: Matrix) -> Any:
        """`dual_coef_` as a CSR matrix of support vectors by decision functions."""
        return sparse.csr_array(dual.T)

    @derived
    def _function(self) -> Any:
        """The decision functions, without their intercepts."""
        if hasattr(self, "coef_"):
            weights = as_dense(self.coef_).T
            return lambda X: X @ weights
        weights, support = self._output_weights(as_dense(self.dual_coef_)), self.support_
        if self.kernel_ is None:
            return lambda X: as_dense(X[:, support] @ weights)
        return Expansion(self.kernel_, self.support_vectors_, weights)
