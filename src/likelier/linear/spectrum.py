"""Ridge regression at every strength at once, from the singular values of the centred columns."""

import numpy as np
from scipy import linalg

from likelier.core.types import Array, Data, Matrix, Vector
from likelier.linear.squares import is_wide
from likelier.recipe.design import Design
from likelier.recipe.least_squares import NormalEquations
from likelier.recipe.row_space import RowSpace

_NO_EIGENVALUE = 1e-24  # as a share of the largest
_FULL_LEVERAGE = 1 - 1e-8


class Spectrum:
    """The eigenvalues `values` of the centred Gram matrix, and the targets along its eigenvectors.

    It is accurate for strengths from `least` up. Wide data is first reduced to its `space` of rows.
    """

    space: RowSpace | None

    def __init__(self, design: Design, Y: Matrix, least: float) -> None:
        self.space, self._design = RowSpace.of(design) if is_wide(design) else (None, design)
        self._Y, lead = Y, int(design.intercept)
        self._can_interpolate = design.is_whole and design.n_terms >= np.count_nonzero(
            design.weights
        )
        self.equations = NormalEquations(self._design, Y)
        triangle = self.equations.triangle(least)
        R, projected = triangle.R, triangle.projected
        # The factor's own decomposition keeps the small eigenvalues that its square would lose.
        left, roots, right = linalg.svd(R[lead:, lead:], check_finite=False)
        self.values = np.maximum(roots**2 - least, 0.0)
        self._along = roots[:, None] * (left.T @ projected[lead:])
        self._least, self._least_rss = least, triangle.rss

        #: The eigenvectors, as columns of parameters that leave the mean score unchanged.
        self.vectors = np.vstack([-(R[:lead, lead:] / R[0, 0]) @ right.T, right.T])
        self._mean = np.zeros((Y.shape[1], len(R)))
        self._mean[:, :lead] = (projected[:lead] / R[0, 0] + triangle.y_origin).T if lead else 0.0

    def components(self, alpha: Array | float) -> Matrix:
        """The weights along each eigenvector, with a column for each target. `alpha` broadcasts."""
        total = self.values[:, None] + alpha
        return self._along / np.where(total > 0, total, np.inf)

    def theta(self, alpha: Array | float) -> Matrix:
        return self._mean + (self.vectors @ self.components(alpha)).T

    def expand(self, theta: Matrix) -> Matrix:
        """Parameters from `theta` for the design as it was given."""
        return theta if self.space is None else self.space.expand(theta)

    def rss(self, alpha: Array | float) -> Vector:
        """Each target's sum of squared residuals, without the penalty."""
        now, least = self.components(alpha), self.components(self._least)
        penalised = self._least_rss + (alpha - self._least) * (now * least).sum(axis=0)
        return np.maximum(penalised - alpha * (now**2).sum(axis=0), 0.0)

    def leave_one_out(self, alphas: Vector, keep: bool) -> tuple[Matrix, Array]:
        """By target and strength: the weighted sum of squared errors, and with `keep` each row's.

        A row's error when it is left out is its residual divided by one minus its leverage.
        """
        design, n_targets = self._design, self._Y.shape[1]
        inverse = 1 / (self.values + alphas[:, None])
        components = (self._along.T[:, None, :] * inverse).reshape(-1, len(self.values))
        base = design.intercept / design.weights.sum()

        def summarise(block: Data, weights: Vector, Y: Matrix) -> tuple[Matrix, list[Array]]:
            squares, kept = np.zeros((n_targets, len(alphas))), []
            for piece in design.pieces(block, max(design.n_terms, len(components))):
                along = design.scores(block[piece], self.vectors.T)
                centred = Y[piece].T - self._mean[:, :1]
                errors = centred[:, None, :] - (components @ along).reshape(
                    n_targets, len(alphas), -1
                )
                if self._can_interpolate:
                    rows, residuals, shares = self._interpolated(
                        along, weights[piece], base, alphas
                    )
                slack = 1 - (base + inverse @ np.square(along, out=along)) * weights[piece]
                if self._can_interpolate:
                    errors[:, :, rows], slack[:, rows] = residuals, shares
                errors /= slack
                squares += errors**2 @ weights[piece]
                kept += [errors.transpose(2, 0, 1)] * keep
            return squares, kept

        squares, kept = design.sum(summarise, self._Y)
        return squares, np.concatenate(kept or [np.empty(0)])

    def _interpolated(
        self, along: Matrix, weights: Vector, base: float, alphas: Vector
    ) -> tuple[Array, Array, Matrix]:
        """The rows that least squares fits exactly, their residuals, and 1 - their leverages.

        Both vanish with the strength, so as differences they would be all rounding. Here they are
        sums of what the penalty takes from each eigenvector.
        """
        kept = self.values > max(self._least, _NO_EIGENVALUE * self.values[0])
        values, along = self.values[kept], along[kept]
        rows = np.flatnonzero((base + (1 / values) @ along**2) * weights > _FULL_LEVERAGE)
        taken, along = alphas[:, None] / (values + alphas[:, None]) / values, along[:, rows]
        residuals = (self._along[kept].T[:, None, :] * taken) @ along
        return rows, residuals, taken @ along**2 * weights[rows]
