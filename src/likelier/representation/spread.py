"""A square root of the scatter matrix: the statistic that keeps small directions, and merges."""

from typing import NamedTuple, Self

import numpy as np

from likelier.core.checks import check_memory
from likelier.core.inputs import as_dense
from likelier.core.types import Matrix, Vector
from likelier.representation.eigen import RESOLVED
from likelier.representation.rows import Rows


class Spread(NamedTuple):
    """Some rows' weight and number, their mean in two parts, and R with RᵀR their scatter."""

    total: float
    n_rows: int
    mean: Vector
    rounding: Vector
    root: Matrix

    @classmethod
    def of(cls, rows: Rows) -> Self:
        n_rows, width = rows.X.shape
        if n_rows > width or not rows.is_whole:
            root = careful_root(rows, rows.scatter())
        else:
            check_memory(32.0 * n_rows * width, "This batch, made dense,", "Use fit instead.")
            root = rows.deviations(as_dense(rows.X), rows.weights)
        return cls(rows.total, rows.count, *rows.mean, root)

    def merge(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's pairwise update, on the roots."""
        total = self.total + other.total
        gap, share = (
            (other.mean - self.mean) + (other.rounding - self.rounding),
            other.total / total,
        )
        root = np.concat([self.root, other.root, (self.total * share) ** 0.5 * gap[None, :]])
        if root.shape[0] > 2 * root.shape[1]:
            root = np.linalg.qr(root)[1]
        move = self.rounding + share * gap
        mean = self.mean + move
        return type(self)(total, self.n_rows + other.n_rows, mean, (self.mean - mean) + move, root)


def standardised(scatter: Matrix) -> tuple[Vector, Vector, Matrix]:
    """The columns' scales, and the eigenvalues (rising) and column vectors at unit scale."""
    scales = np.sqrt(np.clip(np.linalg.diagonal(scatter), 0.0, None))
    divisors = np.where(scales > 0, scales, 1.0)
    # A constant column stands apart with the value 1, so it is not taken for a cancellation.
    apart = np.eye(scales.shape[0]) * np.astype(scales == 0, scales.dtype)
    return scales, *np.linalg.eigh(scatter / divisors / divisors[:, None] + apart)


def root_of(scatter: Matrix) -> Matrix:
    """R with RᵀR = scatter, as accurate as the scatter is, whatever the columns' units."""
    return _root(*standardised(scatter))


def careful_root(rows: Rows, scatter: Matrix) -> Matrix:
    """`root_of`, with a second pass along any directions in which the scatter cancelled."""
    scales, values, vectors = standardised(scatter)
    lost = int(np.count_nonzero(values < RESOLVED * values[-1]))
    if not lost:
        return _root(scales, values, vectors)
    axes = vectors / np.where(scales > 0, scales, np.inf)[:, None]
    faint = np.asarray(axes[:, :lost], copy=True)

    def summarise(block: Matrix, weights: Vector) -> tuple[Matrix, Matrix]:
        deviations = rows.deviations(block, weights)
        scores = np.asarray(deviations @ faint)
        return scores.T @ scores, scores.T @ deviations

    within, across = rows.sum(summarise, faint.size)
    # One step of a block Cholesky factorisation, in the basis of the eigenvectors.
    lengths = np.sqrt(values[lost:])
    across = across @ axes[:, lost:] / lengths
    back = vectors.T * scales
    upper = lengths[:, None] * back[lost:, :] + across.T @ back[:lost, :]
    return np.concat([upper, root_of(within - across @ across.T) @ back[:lost, :]])


def _root(scales: Vector, values: Vector, vectors: Matrix) -> Matrix:
    return np.sqrt(np.clip(values, 0.0, None))[:, None] * vectors.T * scales
