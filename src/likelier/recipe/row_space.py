"""Wide data in the coordinates of its own rows.

An L2 penalty treats all directions alike, so the weights that it leads to lie in the span of the
rows. With n rows and d > n columns, a fit on n coordinates in that span is exact, and needs no d².
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from likelier.core.checks import check_memory
from likelier.core.fold import Sums, fold
from likelier.core.types import Data, Matrix, Vector
from likelier.recipe.design import Design, NotFiniteError

# Inner products square the condition number. Past this ratio of pivots they leave too few digits.
_MIN_PIVOT = 1e-8


@dataclass(frozen=True)
class RowSpace:
    """The orthonormal basis `(rows - shift).T @ mixing`."""

    rows: Data
    shift: Vector
    mixing: Matrix

    @classmethod
    def of(cls, design: Design) -> tuple[Self, Design]:
        """The span of a design's rows about its origin, and the design in those coordinates."""
        X, origin, n_rows = design.X, design.rest, design.n_rows
        check_memory(
            48.0 * n_rows**2, f"The inner products of {n_rows:,} rows", "Use fewer rows, or Ridge."
        )
        rows, shift = (X, origin) if design.is_sparse else (X - origin, np.zeros(len(origin)))
        products = _inner_products(rows, shift)
        if not np.isfinite(products.trace()):
            raise NotFiniteError
        largest = products.diagonal().max()
        lower, order, rank, _ = linalg.lapack.dpstrf(products, tol=1e-14 * largest, lower=True)
        lower, order = np.tril(lower[:, :rank]), order - 1
        is_accurate = (
            rank >= max(n_rows - 1, 1) and lower[rank - 1, rank - 1] ** 2 > _MIN_PIVOT * largest
        )
        if is_accurate or (design.is_sparse and rank):
            features, mixing = np.empty((n_rows, rank)), np.zeros((n_rows, rank))
            features[order] = lower
            mixing[order[:rank]] = linalg.lapack.dtrtri(lower[:rank], lower=True)[0].T
        else:
            rows = rows.toarray() - shift if design.is_sparse else rows
            left, values, right = linalg.svd(rows, full_matrices=False, check_finite=False)
            rank = max(1, np.count_nonzero(values > 1e-14 * values[0]))
            features, rows, shift, mixing = (
                left[:, :rank] * values[:rank],
                right[:rank],
                0 * shift,
                np.eye(rank),
            )
        reduced = Design(
            np.ascontiguousarray(features), design.weights, design.intercept, np.zeros(rank)
        )
        return cls(rows, shift, mixing), reduced

    def expand(self, theta: Matrix) -> Matrix:
        """Parameters in these coordinates as parameters of the original design."""
        lead = theta.shape[1] - self.mixing.shape[1]
        shares = theta[:, lead:] @ self.mixing.T
        weights = shares @ self.rows - np.outer(shares.sum(axis=1), self.shift)
        return np.hstack([theta[:, :lead], weights])

    def project(self, X: Data) -> Matrix:
        """The coordinates of some vectors."""
        products = X @ self.rows.T
        products = products.toarray() if sparse.issparse(products) else products
        return (products - (X @ self.shift)[:, None]) @ self.mixing


def _inner_products(rows: Data, shift: Vector) -> Matrix:
    if sparse.issparse(rows):
        along = rows @ shift
        return (rows @ rows.T).toarray() - along - along[:, None] + shift @ shift
    size = len(rows) ** 2
    return fold(lambda part: Sums([part.T @ part]), rows.T, cells=max(2**18, size), size=size)[0]
