r"""Kernel ridge regression as the mean of a Gaussian process.

The function has the prior covariance :math:`s^2 k`, and the noise of a row of weight `w` has the
variance :math:`s^2 \alpha / w`. Variances here are in units of :math:`s^2`. Rows, targets and
solutions are multiplied by the roots of the weights, which makes the ridge the same for all.
"""

from typing import Protocol

import numpy as np

from likelier.core.inputs import as_dense
from likelier.core.threads import blocks
from likelier.core.types import Data, Matrix, Vector
from likelier.kernel_methods.cholesky import Cholesky
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.symmetric import Symmetric
from likelier.kernels.base import Kernel
from likelier.kernels.expansion import BLOCK_CELLS, Blocks


class Posterior(Protocol):
    #: The diagonal of the inverse of the Gram matrix plus the ridge.
    precisions: Vector

    def variance(self, X: Data) -> Vector:
        """Of the function at each row, without the noise."""


class OverFunctions:
    """For any kernel, through the Cholesky factor of its Gram matrix."""

    def __init__(self, kernel: Kernel, rows: Data, roots: Vector, ridge: float) -> None:
        self._kernel, self._values, self._roots = kernel, Blocks(kernel, rows), roots
        try:
            self._factor = Cholesky(Symmetric.of_kernel(kernel, rows, roots), ridge)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"With alpha={ridge:.3g} the Gram matrix is not positive definite, so the fit is "
                "not a Gaussian process. Raise alpha, or use likelier.Conformal for intervals."
            ) from None
        self.precisions = self._factor.inverse_diagonal()

    def variance(self, X: Data) -> Vector:
        def explained(values: Matrix) -> Vector:
            whitened = self._factor.forward(values * self._roots)
            return np.vecdot(whitened, whitened)

        found = self._values.fill(np.empty(X.shape[0]), X, explained)
        return np.maximum(self._kernel.diagonal(X) - found, 0.0)


class OverWeights:
    """For the linear kernel, as a sum of positive terms, which no offset makes cancel."""

    def __init__(self, system: Eigensystem, ridge: float) -> None:
        self._axes, self._shares = system.axes, ridge / (system.values + ridge)
        self.precisions = system.inverse_diagonal(np.array([ridge]))[0]

    def variance(self, X: Data) -> Vector:
        out = np.empty(X.shape[0])
        for part in blocks(len(out), BLOCK_CELLS // X.shape[1]):
            rows = as_dense(X[part])
            along = rows @ self._axes.T
            out[part] = along**2 @ self._shares
            if len(self._axes) < X.shape[1]:
                out[part] += np.square(rows - along @ self._axes).sum(axis=1)
        return out


def scale(
    posterior: Posterior, solutions: Matrix, weights: Vector, ridge: float
) -> tuple[Vector, float]:
    """Each target's :math:`s^2` that suits its leave-one-out errors, and the degrees of freedom.

    Unlike the most likely one, it holds when the kernel or the ridge does not suit the data. Whole
    weights count copies, of which one is left out. Any others are precisions.
    """
    copies = weights if (weights == np.round(weights)).all() else np.ones(len(weights))
    others = (1 - 1 / copies) / max(ridge, 1e-150)
    squares = solutions**2 / (others + posterior.precisions / copies)
    return squares.sum(axis=1) / copies.sum(), float(copies.sum())
