r"""Kernel ridge regression as the mean of a Gaussian process.

The function has the prior covariance :math:`s^2 k`, and the noise of a row of weight `w` has the
variance :math:`s^2 \alpha / w`. Rows, targets and solutions are multiplied by the roots of the
weights, which makes the ridge the same for all.
"""

from abc import ABC, abstractmethod

import numpy as np

from likelier.core.inputs import as_dense
from likelier.core.placement.devices import Device, to_host
from likelier.core.threads import blocks
from likelier.core.types import Data, Matrix, Vector
from likelier.kernel_methods.cholesky import Cholesky
from likelier.kernel_methods.eigensystem import Eigensystem
from likelier.kernel_methods.symmetric import Symmetric
from likelier.kernels.base import Kernel
from likelier.kernels.expansion import BLOCK_CELLS, Blocks

_LEAST_RIDGE = 1e-150


class Posterior(ABC):
    """The process for some targets that share a ridge, each with its own :math:`s^2`.

    That is the one at which the leave-one-out errors have the variances claimed. Unlike the most
    likely one, it holds when the kernel or the ridge does not suit the data. Whole weights count
    copies, of which one is left out, and any others are precisions.
    """

    def __init__(self, solutions: Matrix, diagonal: Vector, weights: Vector, ridge: float) -> None:
        """`diagonal` is that of the inverse of the Gram matrix plus the ridge."""
        copies = weights if (weights == np.round(weights)).all() else np.ones(len(weights))
        others = (1 - 1 / copies) / max(ridge, _LEAST_RIDGE)
        self.dof, self._ridge = float(copies.sum()), ridge
        self._scales = (solutions / (others + diagonal / copies) * solutions).sum(axis=1) / self.dof

    def variances(self, X: Data) -> Matrix:
        """For each row and target, the square of a new value's scale."""
        return np.outer(self._of_function(X) + self._ridge, self._scales)

    @abstractmethod
    def _of_function(self, X: Data) -> Vector:
        """The variance at each row without the noise, in units of :math:`s^2`."""


class OverFunctions(Posterior):
    """For any kernel, through the Cholesky factor of its Gram matrix."""

    def __init__(
        self, kernel: Kernel, rows: Data, solutions: Matrix, weights: Vector, ridge: float
    ) -> None:
        self._kernel, self._values, self._device = kernel, Blocks(kernel, rows), Device.of(rows)
        self._roots = self._device.put(np.sqrt(weights))
        try:
            self._factor = Cholesky(Symmetric.of_kernel(kernel, rows, np.sqrt(weights)), ridge)
        except np.linalg.LinAlgError:
            raise ValueError(
                f"With alpha={ridge:.3g} the Gram matrix is not positive definite, so the fit is "
                "not a Gaussian process. Raise alpha, or use likelier.Conformal for intervals."
            ) from None
        super().__init__(solutions, to_host(self._factor.inverse_diagonal()), weights, ridge)

    def _of_function(self, X: Data) -> Vector:
        def explained(values: Matrix) -> Vector:
            whitened = self._factor.forward(values * self._roots)
            return self._device.xp.vecdot(whitened, whitened)

        found = self._values.fill(self._device.put(np.zeros(X.shape[0])), X, explained)
        return np.maximum(self._kernel.diagonal(to_host(X)) - to_host(found), 0.0)


class OverWeights(Posterior):
    """For the linear kernel, as a sum of positive terms, which no offset makes cancel."""

    def __init__(self, system: Eigensystem, targets: Matrix, weights: Vector, ridge: float) -> None:
        ridge = max(ridge, 2 * system.noise, _LEAST_RIDGE)  # least squares is the limit
        self._axes, self._shares = system.axes, ridge / (system.values + ridge)
        put = Device.of(system.values).put
        diagonal = to_host(system.inverse_diagonal(put(np.array([ridge]))))[0]
        super().__init__(to_host(system.solve(put(targets), ridge)), diagonal, weights, ridge)

    def _of_function(self, X: Data) -> Vector:
        out = np.empty(X.shape[0])
        for part in blocks(len(out), BLOCK_CELLS // X.shape[1]):
            rows = as_dense(X[part, :])
            along = rows @ self._axes.T
            out[part] = to_host(along**2 @ self._shares)
            if self._axes.shape[0] < X.shape[1]:
                rest = rows - along @ self._axes
                out[part] += to_host(Device.of(X).xp.vecdot(rest, rest))
        return out
