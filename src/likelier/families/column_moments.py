"""Weighted moments of each column's cells that are not blank."""

import numpy as np

from likelier.core.fold import fold
from likelier.core.jit import jit, read_only
from likelier.core.moments import Moments
from likelier.core.types import Array, Matrix, Vector


def moments_with_blanks(X: Matrix, weights: Vector) -> Moments:
    """There is a total weight for each column. A constant column has no scatter."""
    found = fold(lambda block, own: by_component(block, own[None]), X, weights, cells=2**17)
    return Moments(*(part[0] for part in found))


def by_component(X: Matrix, weights: Matrix) -> Moments:
    """The same for each line of `weights`, on one block of rows."""
    out = np.zeros((4, len(weights), X.shape[1]))
    _moments(read_only(X), read_only(weights), out)
    return Moments(out[0], out[1] + out[2], out[3])


@jit
def _moments(X: Vector, weights: Vector, out: Array) -> None:
    """The total; one of the column's own values; the mean's distance from that; and the scatter."""
    width = out.shape[2]
    n_rows = len(X) // width
    for k in range(out.shape[1]):
        totals, pivots, shifts, scatters = out[0, k], out[1, k], out[2, k], out[3, k]
        for i in range(n_rows):
            weight = weights[k * n_rows + i]
            for j in range(width if weight > 0 else 0):
                x = X[np.uintp(i * width + j)]
                pivots[j] = x if (totals[j] == 0) & (x == x) else pivots[j]
                totals[j] += weight if x == x else 0.0
                shifts[j] += weight * (x - pivots[j]) if x == x else 0.0
        for j in range(width):
            shifts[j] /= totals[j] if totals[j] > 0 else 1.0
        for i in range(n_rows):
            weight = weights[k * n_rows + i]
            for j in range(width if weight > 0 else 0):
                gap = X[np.uintp(i * width + j)] - (pivots[j] + shifts[j])
                scatters[j] += weight * gap * gap if gap == gap else 0.0
