"""Least squares and ridge from a triangular factor, which is also their sufficient statistic.

The factor comes from the Gram matrix where that leaves enough digits, which takes one fast pass.
Otherwise it comes from QR factorisations of blocks of rows, which lose half as many digits.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from likelier.core.checks import check_memory
from likelier.core.fold import fold
from likelier.core.origin import spaced_rows
from likelier.core.types import Data, Matrix, Vector
from likelier.recipe.design import Design, NotFiniteError

# The Gram matrix costs twice the digits of the scaled columns' condition number. Up to the first
# limit that is too few to matter; up to the second, a pass over the residuals wins them back.
# A ridge, whose estimates are biased by design, is allowed more.
_REFINE_CONDITION, _MAX_CONDITION, _RIDGE_ALLOWANCE = 50, 2e3, 25
_GRAM_LIMIT = 3e6
#: Singular values of the centred, scaled columns under this share of the largest count as zero.
RANK_TOLERANCE = 1e-12
_INPUT_ROUNDING = 2.0**-52


class Solution(NamedTuple):
    theta: Matrix
    #: Each target's sum of squared residuals, plus the penalty.
    rss: Vector
    #: `root @ root.T` is the inverse of the penalised Gram matrix. Its columns number the rank.
    root: Matrix
    #: Columns that span the changes of `theta` that change no score, each scaled to the data.
    null: Matrix


@dataclass(frozen=True)
class Triangle:
    """R, Qᵀ(Y - y_origin) and what is left of Y, for the weighted design stacked on its penalty."""

    origin: Vector
    y_origin: Vector
    intercept: bool
    ridge: float
    R: Matrix
    projected: Matrix
    rss: Vector

    def with_rows(self, design: Design, Y: Matrix) -> Self:
        """The factor for more rows, whose design has this one's origin."""
        size, shifted = len(self.R), Y - self.y_origin

        def summarise(block: Data, weights: Vector, Y: Matrix) -> _Upper:
            return _Upper.of(design.dense(block, np.sqrt(weights), Y))

        cells = max(2**16, 4 * size**2) * design.X.size // (design.n_rows * design.X.shape[1])
        with np.errstate(all="ignore"):
            new = fold(summarise, design.X, design.weights, shifted, cells=cells, size=size**2)
            upper = _Upper(np.hstack([self.R, self.projected])).merge(new).R
        if not np.isfinite(upper).all():
            raise NotFiniteError
        rss = self.rss + (upper[size:, size:] ** 2).sum(axis=0)
        return replace(self, R=upper[:size, :size], projected=upper[:size, size:], rss=rss)

    def solve(self) -> Solution:
        """Where columns are collinear, the solution that is shortest in standardised columns."""
        R, lead, rss = self.R, int(self.intercept), self.rss
        # Far from zero, a column's own rounding may be more than the tolerance.
        rounding = _INPUT_ROUNDING * np.abs(self.origin * R[0, 0])
        # The first row of R takes out the mean, so the rest is the factor of centred columns.
        centred, target = R[lead:, lead:], self.projected[lead:]
        scale = np.sqrt((centred * centred).sum(axis=0))
        if self.ridge or (1e3 * (RANK_TOLERANCE * scale + rounding) < scale / condition(R)).all():
            root, null = lapack.dtrtri(R)[0], np.empty((len(R), 0))
            theta = lapack.dtrtrs(R, self.projected)[0]
        else:
            is_flat = scale <= RANK_TOLERANCE * np.linalg.norm(R[:, lead:], axis=0) + rounding
            scale[is_flat] = 1.0
            left, values, right = linalg.svd(centred * ~is_flat / scale)
            noise = RANK_TOLERANCE * values[0] + np.abs(right) @ (rounding * ~is_flat / scale)
            kept = values > noise
            unseen = right[~kept] * (
                np.abs(right[~kept]) > np.clip(30 * noise[~kept, None], 1e-7, 1e-2)
            )
            root, null = (right[kept] * ~is_flat / scale).T / values[kept], (unseen / scale).T
            theta = root @ (left[:, kept].T @ target)
            rss = rss + ((left[:, ~kept].T @ target) ** 2).sum(axis=0)
            if lead:
                mean = R[0, 1:] / R[0, 0]
                theta = np.vstack([self.projected[0] / R[0, 0] - mean @ theta, theta])
                root = np.block([[1 / R[0, 0], -mean @ root], [np.zeros((len(root), 1)), root]])
                null = np.vstack([-mean @ null, null])
        theta[:lead] += self.y_origin
        return Solution(theta.T, rss, root, null)


class NormalEquations:
    """A design's Gram matrix and its products with the targets, from one pass."""

    def __init__(self, design: Design, Y: Matrix) -> None:
        size = design.n_terms + Y.shape[1]
        check_memory(
            48.0 * size**2, f"The Gram matrix of {size:,} columns", "Use fewer columns, or Ridge."
        )
        self._design, self._Y = design, Y
        sample = spaced_rows(Y)
        self._y_origin = sample.sum(axis=0) / len(sample) * design.intercept

        def summarise(block: Data, weights: Vector, Y: Matrix) -> tuple[Matrix]:
            return (design.gram(block, weights, Y - self._y_origin),)

        (self._gram,) = design.sum(summarise, Y, size=size**2)
        if not np.isfinite(self._gram.trace()):
            raise NotFiniteError

    def triangle(self, ridge: float) -> Triangle:
        """The factor for a penalty of `ridge` times the squared weights."""
        design, size = self._design, self._design.n_terms
        penalty = np.full(size, ridge)
        penalty[: design.intercept] = 0.0
        fixed = design.origin, self._y_origin, design.intercept, ridge

        R, failed = lapack.dpotrf(self._gram[:size, :size] + np.diag(penalty))
        estimate = np.inf if failed else condition(R) / (_RIDGE_ALLOWANCE if ridge else 1)
        if estimate < _MAX_CONDITION:
            cross, squares = self._gram[:size, size:], self._gram.diagonal()[size:]
            projected = lapack.dtrtrs(R, cross, trans=1)[0] if cross.size else cross
            rss = squares - (projected**2).sum(axis=0)
            # A very good fit cancels in that difference.
            if cross.size and (estimate > _REFINE_CONDITION or (rss < 1e-5 * squares).any()):
                projected, rss = self._refined(R, projected, penalty)
            return Triangle(*fixed, R, projected, rss)
        nothing = np.zeros((size, self._Y.shape[1]))
        return Triangle(*fixed, np.diag(np.sqrt(penalty)), nothing, nothing[0]).with_rows(
            design, self._Y
        )

    def _refined(self, R: Matrix, projected: Matrix, penalty: Vector) -> tuple[Matrix, Vector]:
        """One step of iterative refinement, from the residuals themselves."""
        design, theta = self._design, lapack.dtrtrs(R, projected)[0].T

        def summarise(block: Data, weights: Vector, Y: Matrix) -> tuple[Vector, Matrix]:
            residuals = (Y - self._y_origin).T - design.scores(block, theta)
            return residuals**2 @ weights, design.adjoint(block, residuals * weights)

        squares, pull = design.sum(summarise, self._Y)
        correction = lapack.dtrtrs(R, (pull - theta * penalty).T, trans=1)[0]
        rss = squares + theta**2 @ penalty - (correction**2).sum(axis=0)
        return projected + correction, np.maximum(rss, 0.0)


def is_beyond_gram(design: Design) -> bool:
    """Whether some columns differ, but by less than their Gram matrix can resolve."""
    triangle = NormalEquations(design, np.empty((design.n_rows, 0))).triangle(0.0)
    standardised = np.linalg.norm(triangle.R, axis=0)[:, None] * triangle.solve().root
    return bool(np.abs(standardised).max(initial=0) > _GRAM_LIMIT)


def condition(R: Matrix) -> float:
    """An estimate of the condition number of a triangular factor with its columns scaled."""
    scale = np.sqrt((R * R).sum(axis=0))
    if not scale.all():
        return np.inf
    reciprocal = lapack.dtrcon(R / scale)[0]
    # The estimate is in the 1-norm, which grows with the size even when the columns are unrelated.
    return 1 / (reciprocal * np.sqrt(len(R))) if reciprocal else np.inf


class _Upper(NamedTuple):
    R: Matrix

    @classmethod
    def of(cls, rows: Matrix) -> Self:
        return cls(np.asarray(np.linalg.qr(np.asarray(rows), mode="r")))

    def merge(self, other: Self) -> Self:
        return self.of(np.vstack([self.R, other.R]))
