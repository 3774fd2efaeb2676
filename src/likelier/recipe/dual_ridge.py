"""Ridge regression on wide dense data, through one share for each row.

The weights are the rows times their shares. The equations for the shares are factorised in float32,
which takes half the time, and iterative refinement on float64 residuals brings back every digit.
"""

import numpy as np
from scipy.linalg import lapack

from likelier.core.checks import check_memory
from likelier.core.fold import Sums, fold
from likelier.core.threads import thread_count
from likelier.core.types import Matrix, Vector
from likelier.recipe.design import Design

_MAX_REFINEMENTS = 6
_ACCURACY = 1e-10
_MIN_PIVOT = 1e-4
_MAX_CELLS = 2**23


@np.errstate(all="ignore")
def dual_ridge(design: Design, Y: Matrix, ridge: float) -> Matrix | None:
    """The parameters, or None if the rows are too ill-conditioned for this method."""
    roots, lead = np.sqrt(design.weights), int(design.intercept)
    factor = _factor(design, roots, ridge)
    if factor is None:
        return None

    def solve(right: Matrix) -> Matrix:
        scale = np.abs(right).max(axis=1, keepdims=True) + np.finfo(float).tiny
        return lapack.spotrs(factor, (right / scale).T)[0].T * scale

    # `shares` are divided by the roots of the weights. With an intercept they sum to zero.
    of_intercept = solve(roots[None])
    shares, theta = np.zeros(Y.T.shape), np.zeros((Y.shape[1], design.n_terms))
    theta[:, :lead] = (design.weights @ Y / design.weights.sum())[:, None]
    residual, previous = roots * (Y.T - lead * theta[:, :1]), 0.0
    for _ in range(_MAX_REFINEMENTS):
        change = solve(residual)
        shift = lead * ((shares + change) @ roots / (of_intercept @ roots))[:, None]
        change -= shift * of_intercept
        shares += change
        theta[:, :lead] += shift
        (sums,) = design.sum(
            lambda block, _, part: (design.adjoint(block, part.T),), (shares * roots).T
        )
        theta[:, lead:] = sums[:, lead:]
        size = np.nan_to_num(np.abs(change).max(axis=1) / np.abs(shares).max(axis=1)).max()
        if size**2 <= _ACCURACY * previous:  # the next change would be smaller by as much again
            return theta
        residual, previous = roots * (Y.T - design.all_scores(theta)) - ridge * shares, size
    return None


def _factor(design: Design, roots: Vector, ridge: float) -> Matrix | None:
    size = design.n_rows**2
    check_memory(24.0 * size, f"The inner products of {design.n_rows:,} rows", "Use fewer rows.")

    @np.errstate(all="ignore")
    def square(columns: Matrix, origin: Vector) -> Sums:
        part = np.subtract(columns.T, origin, out=np.empty(columns.T.shape, np.float32))
        return Sums([part @ part.T])

    cells = max(2**18, size, min(design.X.size // thread_count() + design.n_rows, _MAX_CELLS))
    (products,) = fold(square, design.X.T, design.origin, cells=cells, size=size)
    single = roots.astype(np.float32)
    products *= single * single[:, None]
    if design.intercept:  # since the shares sum to zero, this changes only the conditioning
        products += single * (single * (products.trace() / len(roots) / (single @ single)))[:, None]
    products.flat[:: len(products) + 1] += ridge
    factor, failed = lapack.spotrf(products.T, overwrite_a=True)
    pivots = factor.diagonal() ** 2
    return factor if not failed and pivots.min() > max(_MIN_PIVOT * pivots.max(), 1e-25) else None
