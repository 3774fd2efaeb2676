"""Rows under several Gaussians: their log densities, and the moments that an EM step needs."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from likelier.core.fold import Sums, fold
from likelier.core.types import Array, Matrix, Vector
from likelier.families import complete_rows, incomplete_rows

_LOG_2PI = np.log(2 * np.pi)
_DEPENDENT = 1e-13  # of a column's variance, left after regression on the earlier ones
_WORK_PER_BLOCK = 2**23


class Singular(ValueError):
    """A covariance matrix that is not positive definite, from this column on."""

    def __init__(self, column: int) -> None:
        super().__init__(f"The covariance is singular at column {column}.")
        self.column = column


class Gaussians(NamedTuple):
    """Component `k` has the log density `offsets[k] - |roots[k] @ (x - means[k])|² / 2`.

    `roots` are lower triangular matrices, or the diagonals of diagonal ones.
    """

    offsets: Vector
    means: Matrix
    roots: Array

    @classmethod
    def of(cls, means: Matrix, covariances: Array, log_weights: Vector | float = 0.0) -> Self:
        """Covariances are matrices or diagonals; an axis of length 1 is shared."""
        return cls.from_roots(means, whitening(covariances), log_weights)

    @classmethod
    def from_roots(cls, means: Matrix, roots: Array, log_weights: Vector | float = 0.0) -> Self:
        k, d = means.shape
        roots = np.array(np.broadcast_to(roots, (k, d, d)[: roots.ndim]), np.float64, order="C")
        offsets = log_weights + log_determinants(roots) - d / 2 * _LOG_2PI
        return cls(offsets, np.array(means, np.float64, order="C"), roots)


class Spreads(NamedTuple):
    """Each component's weight, mean, and scatter about that: a matrix, or its diagonal."""

    totals: Vector
    means: Matrix
    scatters: Array

    def merge(self, other: Self) -> Self:
        totals = self.totals + other.totals
        share, shift = other.totals / np.where(totals > 0, totals, 1), other.means - self.means
        between = times(self.totals * share, squares(shift, self.scatters.ndim == 3))
        means = self.means + share[:, None] * shift
        return type(self)(totals, means, self.scatters + other.scatters + between)


def times(factors: Vector, arrays: Array) -> Array:
    """Each component's array times its factor."""
    return (factors * arrays.T).T


def squares(rows: Matrix, is_full: bool) -> Array:
    return rows[:, :, None] * rows[:, None, :] if is_full else rows**2


def diagonals(arrays: Array) -> Matrix:
    """A view of the diagonals of matrices, or arrays that are diagonals already."""
    return np.einsum("kii->ki", arrays) if arrays.ndim == 3 else arrays


def log_determinants(roots: Array) -> Vector:
    return np.log(diagonals(roots)).sum(axis=1)


def whitening(covariances: Array) -> Array:
    """The inverses of the Cholesky factors. The test for singularity ignores the columns' units."""
    variances = diagonals(covariances)
    if not (variances > 0).all():
        raise Singular(int((variances > 0).all(axis=0).argmin()))
    if covariances.ndim == 2:
        return covariances**-0.5
    roots = np.empty(covariances.shape)
    for k, covariance in enumerate(covariances):
        factor, failed_at = dpotrf(covariance, lower=True)
        if failed_at:
            raise Singular(failed_at - 1)
        roots[k] = dtrtri(factor, lower=True, overwrite_c=True)[0]
    is_dependent = (diagonals(roots) ** 2 * variances * _DEPENDENT > 1).any(axis=0)
    if is_dependent.any():
        raise Singular(int(is_dependent.argmax()))
    return roots


def is_definite(covariances: Array) -> bool:
    try:
        whitening(covariances)
    except Singular:
        return False
    return True


def log_joint(X: Matrix, gaussians: Gaussians) -> Matrix:
    """A line of log densities for each component. Blanks are integrated out."""
    out = complete_rows.log_joint(X, *gaussians)
    if len(rows := np.flatnonzero(np.isnan(out[0]))):
        out[:, rows] = incomplete_rows.expect(X[rows], np.zeros(len(rows)), *gaussians).logs
    return out


def fill_blanks(X: Matrix, gaussians: Gaussians) -> Matrix:
    """`X` with each blank's mean, given the rest of its row, under the mixture."""
    return incomplete_rows.expect(X, np.zeros(len(X)), *gaussians).filled


def expect(
    X: Matrix, weights: Vector, gaussians: Gaussians, has_blanks: bool
) -> tuple[float, Spreads]:
    """The weighted log likelihood, and the moments of the rows as the components share them."""
    offsets, means, roots = gaussians
    padded = complete_rows.pad(roots)

    def summarise(block: Matrix, weights: Vector, anchors: Matrix) -> Sums:
        if has_blanks and (is_blank := np.isnan(block).any(axis=1)).any():
            found = incomplete_rows.expect(block[is_blank], weights[is_blank], *gaussians, anchors)
            rest = summarise(block[~is_blank], weights[~is_blank], anchors)
            return rest.merge(Sums((found.likelihood, found.sums)))
        return Sums(complete_rows.expect(block, weights, offsets, means, padded, anchors))

    def about(anchors: Matrix) -> tuple[float, Spreads]:
        likelihood, sums = fold(partial(summarise, anchors=anchors), X, weights, **options)
        return likelihood, _centre(sums, anchors, roots.ndim == 3)

    options = _fold_options(X, roots.size)
    likelihood, spreads = about(means)
    # Sums about the old means lose digits if the new ones are very far from them.
    moved = times(spreads.totals, (spreads.means - means) ** 2)
    if (moved * 1e-6 > diagonals(spreads.scatters)).any():
        return about(spreads.means)
    return likelihood, spreads


def share(X: Matrix, weights: Matrix, anchors: Matrix, is_full: bool) -> Spreads:
    """The moments of complete rows under given weights, from a point near each component."""
    return _centre(complete_rows.share(X, weights, anchors, is_full), anchors, is_full)


def _fold_options(X: Matrix, size: int) -> dict:
    rows = max(_WORK_PER_BLOCK // (size + 16 * X.shape[1] + 500), 4 * complete_rows.BLOCK)
    cells = (rows - rows % complete_rows.BLOCK) * X.shape[1]
    return {"cells": cells, "size": size, "is_costly": True}


def _centre(sums: Array, anchors: Matrix, is_full: bool) -> Spreads:
    """From weighted sums of products of [1, x - anchor]: a lower triangle, or two lines of it."""
    totals, size = sums[:, 0, 0], anchors.shape[1] + 1
    firsts = sums[:, 1:size, 0] if is_full else sums[:, 0, 1:size]
    shifts = firsts / np.where(totals > 0, totals, 1)[:, None]
    if is_full:
        lower = np.tril(sums[:, 1:size, 1:size])
        products = lower + np.tril(lower, -1).swapaxes(1, 2)
    else:
        products = sums[:, 1, 1:size]
    scatters = products - times(totals, squares(shifts, is_full))
    np.maximum(diagonals(scatters), 0, out=diagonals(scatters))
    return Spreads(totals.copy(), anchors + shifts, scatters)
