"""Wide data in the coordinates of its own rows.

An L2 penalty treats all directions alike, so the weights that it leads to lie in the span of the
rows. With n rows and d > n columns, a fit on n coordinates in that span is exact, and needs no d².
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg

from likelier.core.checks import check_memory
from likelier.core.fold import Sums, fold
from likelier.core.inputs import as_dense
from likelier.core.origin import spaced_rows
from likelier.core.threads import thread_count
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
        n_rows = design.n_rows
        rows, shift, products = _inner_products(design)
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
            rows = as_dense(rows) - shift
            left, values, right = linalg.svd(rows, full_matrices=False, check_finite=False)
            rank = max(1, int(np.count_nonzero(values > 1e-14 * values[0])))
            features = left[:, :rank] * values[:rank]
            rows = right[:rank]
            shift = 0 * shift
            mixing = np.eye(rank)
        reduced = Design(
            np.ascontiguousarray(features), design.weights, design.intercept, np.zeros(rank)
        )
        return cls(rows, shift, mixing), reduced

    def detached(self) -> Self:
        """A copy for a model to keep: `rows` may be the caller's own array."""
        return replace(self, rows=self.rows.copy())

    def expand(self, theta: Matrix) -> Matrix:
        """Parameters in these coordinates as parameters of the original design."""
        lead = theta.shape[1] - self.mixing.shape[1]
        shares = theta[:, lead:] @ self.mixing.T
        weights = shares @ self.rows - np.outer(shares.sum(axis=1), self.shift)
        return np.hstack([theta[:, :lead], weights])

    def project(self, X: Data) -> Matrix:
        """The coordinates of some vectors."""
        return (as_dense(X @ self.rows.T) - (X @ self.shift)[:, None]) @ self.mixing


def _inner_products(design: Design) -> tuple[Data, Vector, Matrix]:
    """The rows about the origin as `rows - shift`, and their inner products."""
    rows, shift, size = design.X, design.rest, design.n_rows**2
    check_memory(48.0 * size, f"The inner products of {design.n_rows:,} rows", "Use fewer rows.")
    with np.errstate(all="ignore"):
        if design.is_sparse:
            products = (rows @ rows.T).toarray()
        else:
            if 2 * shift @ shift > np.mean((spaced_rows(rows) - shift) ** 2) * len(shift):
                rows, shift = rows - shift, 0 * shift  # a copy, since centring later would cancel
            square = np.errstate(all="ignore")(lambda part: Sums([part.T @ part]))
            cells = max(2**18, rows.size // thread_count() + len(rows))
            products = fold(square, rows.T, cells=cells, size=size)[0]
        along = rows @ shift
        products -= along + (along - shift @ shift)[:, None]
    if not np.isfinite(products.trace()):
        raise NotFiniteError
    return rows, shift, products
