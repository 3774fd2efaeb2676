"""Eigenvalues of a Gram matrix, which give ridge regression at every strength at once."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from likelier.core.checks import check_memory
from likelier.core.placement.devices import namespace, to_host
from likelier.core.threads import checkpoint, thread_count
from likelier.kernel_methods.lanczos import directly
from likelier.kernel_methods.symmetric import Symmetric, check_size

_EPS = 2.0**-52
_MIN_THREADED_WORK = 2**29


class Eigensystem(NamedTuple):
    """Falling `values`, and their `vectors` as rows. Values within `noise` of zero are rounding.

    Any vectors that it lacks have the value zero. If it comes from columns, `axes` has the
    direction among them of each vector.
    """

    values: Any
    vectors: Any
    noise: float
    axes: Any = None

    @classmethod
    def of_gram(cls, matrix: Symmetric, centre: bool = False, count: int | None = None) -> Self:
        """With a `count`, it holds only that many of the greatest."""
        check_size(matrix.size, 5)
        xp, dense = matrix.xp, matrix.dense()
        for axis in (0, 1) if centre else ():
            dense -= xp.mean(dense, axis=axis, keepdims=True)
        with _all_threads(matrix.size**3):
            values, vectors, *_ = directly(dense, count or matrix.size)
        return cls(values, vectors, matrix.noise)

    @classmethod
    def of_columns(cls, X: Any) -> Self:
        """That of `X @ X.T`, from singular values: they keep the digits that squaring loses."""
        xp, (n_rows, n_columns) = namespace(X), X.shape
        check_memory(
            48.0 * n_rows * n_columns,
            f"Decomposing {n_rows:,} rows of {n_columns:,} columns",
            "With a linear kernel, likelier.Ridge or likelier.PCA does this in less.",
        )
        with _all_threads(n_rows * n_columns * min(X.shape)):
            left, roots, axes = xp.linalg.svd(X, full_matrices=False)
        if not roots[0] < 1e150:
            raise ValueError("The kernel's values overflow float64. Rescale the columns.")
        return cls(roots**2, left.T, (16 * _EPS * float(roots[0])) ** 2, axes)

    def on_host(self) -> Self:
        return type(self)(*map(to_host, self))

    def inverted(self, ridge: float) -> Any:
        """One over `values + ridge`, and zero where that is rounding."""
        xp, totals = namespace(self.values), self.values + ridge
        return 1 / xp.where(xp.abs(totals) > self.noise, totals, xp.full_like(totals, xp.inf))

    def solve(self, targets: Any, ridge: float) -> Any:
        """Rows of targets times the pseudo-inverse of the matrix plus the ridge."""
        along = targets @ self.vectors.T
        found = along * self.inverted(ridge) @ self.vectors
        if self._is_thin and ridge > 0:
            found += (targets - along @ self.vectors) / ridge
        return found

    def weights(self, targets: Any, ridge: float) -> Any:
        """`solve` times the columns, without the cancellation of that product."""
        return targets @ self.vectors.T * (self.values**0.5 * self.inverted(ridge)) @ self.axes

    def inverse_diagonal(self, ridges: Any) -> Any:
        """The diagonal of the inverse of the matrix plus each of some positive ridges."""
        xp, squares = namespace(self.values), self.vectors**2
        found = 1 / (self.values + ridges[:, None]) @ squares
        if self._is_thin:
            found += xp.clip(1 - xp.sum(squares, axis=0), min=0.0) / ridges[:, None]
        return found

    def leave_one_out(self, targets: Any, ridges: Any) -> Any:
        """For each ridge, the sum of squared errors of predicting each row from the others.

        A row's error is its entry of the solution over its entry of the inverse's diagonal.
        """
        xp, along = namespace(self.values), targets @ self.vectors.T
        outside = targets - along @ self.vectors if self._is_thin else 0.0
        diagonals, sums = self.inverse_diagonal(ridges), []
        for k in range(ridges.shape[0]):
            checkpoint()
            found = along / (self.values + ridges[k]) @ self.vectors + outside / ridges[k]
            sums.append(xp.sum((found / diagonals[k, :]) ** 2))
        return xp.stack(sums)

    @property
    def least_ridge(self) -> float:
        """The least ridge that clearly outweighs rounding and any negative eigenvalue."""
        return max(1e3 * self.noise, -2 * float(self.values[-1]), 1e-150)

    def best_ridge(self, targets: Any) -> float:
        """The ridge with the least leave-one-out error, to within 4%."""
        xp, values = namespace(self.values), self.values
        positive = values[values > self.noise]
        if not positive.shape[0]:
            return max(self.least_ridge, 1.0)
        low = np.log(max(self.least_ridge, 1e-4 * float(positive[-1])))
        high = max(np.log(1e3 * float(positive[0])), low)
        count = int(high - low) + 2
        for _ in range(3):
            logs, count = np.linspace(low, high, count), 9
            errors = self.leave_one_out(targets, xp.asarray(np.exp(logs), device=values.device))
            best, step = logs[int(xp.argmin(errors))], logs[1] - logs[0]
            low, high = max(best - step, low), min(best + step, high)
        return float(np.exp(best))

    @property
    def _is_thin(self) -> bool:
        return self.vectors.shape[0] < self.vectors.shape[1]


def _all_threads(work: float) -> AbstractContextManager[object]:
    """LAPACK's work cannot be split among the library's threads, so it gets as many of its own."""
    if work < _MIN_THREADED_WORK or thread_count() == 1:
        return nullcontext()
    return threadpool_limits(thread_count(), "blas")
