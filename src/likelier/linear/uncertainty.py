"""What a linear model keeps in order to give standard errors and intervals without its data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special

from likelier.core.checks import check_number
from likelier.core.inputs import as_dense
from likelier.core.threads import blocks
from likelier.core.types import Array, Data, Matrix, Vector
from likelier.recipe.row_space import RowSpace

_CELLS_PER_BLOCK = 2**20


@dataclass(frozen=True)
class Uncertainty:
    """A normal or Student distribution of the intercept at `origin` and the weights.

    `roots[k] @ roots[k].T` is the scale matrix for output k. If there is a `space`, the weights are
    in its coordinates, and have the variance `outside` in every direction that it lacks.
    """

    origin: Vector
    intercept: bool
    roots: Array
    #: What the summary says of itself: at least "method" and "prior".
    notes: dict[str, Any]
    #: For Student's distribution; infinite for the normal.
    dof: float = np.inf
    #: For each output, the variance of a new target about its mean, or its multiple of a Poisson's.
    noise: Vector | None = None
    #: For each output and term: "", or why the term has no estimate.
    problems: Array | None = None
    #: For each output, a factor on the scale matrix. Outputs can then share one root.
    scales: Vector | None = None
    space: RowSpace | None = None
    outside: float = 0.0

    def reach(self, level: float) -> float:
        """Half the width of a central interval, in standard errors."""
        check_number("level", level, above=0, below=1)
        return -float(special.stdtrit(self.dof, (1 - level) / 2))

    def p_values(self, ratios: Array) -> Array:
        return 2 * special.stdtr(self.dof, -np.abs(ratios))

    def spread(self, X: Data) -> Array:
        """S[k, i] @ S[l, i] is the covariance of outputs k and l at row i, within `space`."""
        spread = self._about_origin(X) @ self.roots[:, self.intercept :]
        return spread + self.roots[:, :1] if self.intercept else spread

    def variance(self, X: Data) -> Matrix:
        """Each output's squared scale at each row."""
        parts = [
            (self.spread(X[part]) ** 2).sum(axis=2) + self.outside_variance(X[part])
            for part in self.blocks(X)
        ]
        return self._scaled(np.hstack(parts))

    def outside_variance(self, X: Data) -> Vector:
        """The variance of a score that is due to the directions that `space` lacks."""
        if self.space is None:
            return np.zeros(X.shape[0])
        if sparse.issparse(X):
            length = (
                np.asarray(X.power(2).sum(axis=1)).ravel()
                - 2 * X @ self.origin
                + self.origin @ self.origin
            )
        else:
            length = ((X - self.origin) ** 2).sum(axis=1)
        return self.outside * np.maximum(length - (self._about_origin(X) ** 2).sum(axis=1), 0.0)

    def std_errors(self) -> Matrix:
        """Each output's scale for the intercept at zero, if there is one, and for each weight."""
        lead, width = int(self.intercept), len(self.origin)
        if self.space is None:
            variances = (self.roots[:, lead:] ** 2).sum(axis=2)
        else:
            units = sparse.eye_array(width, format="csr")
            inside = (self.space.project(units[part]) for part in self.blocks(units))
            variances = np.hstack(
                [
                    ((c @ self.roots[:, lead:]) ** 2).sum(axis=2)
                    + self.outside * (1 - (c**2).sum(axis=1))
                    for c in inside
                ]
            )
        return np.sqrt(
            np.hstack([self.variance(np.zeros((1, width)))[:, :lead], self._scaled(variances)])
        )

    def blocks(self, X: Data) -> list[slice]:
        width = self.roots.shape[0] * max(self.roots.shape[1:])
        return blocks(
            X.shape[0], _CELLS_PER_BLOCK // max(width, 0 if sparse.issparse(X) else X.shape[1])
        )

    def _scaled(self, variances: Matrix) -> Matrix:
        return variances if self.scales is None else variances * self.scales[:, None]

    def _about_origin(self, X: Data) -> Matrix:
        if self.space is None:
            return np.asarray(as_dense(X)) - self.origin
        if sparse.issparse(X):
            return self.space.project(X) - self.space.project(self.origin[None])
        return self.space.project(X - self.origin)
