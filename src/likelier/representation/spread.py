"""A square root of the scatter matrix: the statistic that keeps small directions, and merges."""

from typing import NamedTuple, Self

from likelier.core.checks import check_memory
from likelier.core.inputs import as_dense
from likelier.core.types import Matrix, Vector
from likelier.representation.eigen import RESOLVED, namespace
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
        if n_rows > width:
            root = careful_root(rows, rows.scatter())
        else:
            check_memory(32.0 * n_rows * width, "This batch, made dense,", "Use fit instead.")
            root = rows.deviations(as_dense(rows.X), rows.weights)
        return cls(rows.total, rows.count, *rows.mean, root)

    def merge(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's pairwise update, on the roots."""
        xp, total = namespace(self.root), self.total + other.total
        gap, share = (
            (other.mean - self.mean) + (other.rounding - self.rounding),
            other.total / total,
        )
        root = xp.concat([self.root, other.root, (self.total * share) ** 0.5 * gap[None, :]])
        if root.shape[0] > 2 * root.shape[1]:
            root = xp.linalg.qr(root)[1]
        move = self.rounding + share * gap
        mean = self.mean + move
        return type(self)(total, self.n_rows + other.n_rows, mean, (self.mean - mean) + move, root)


def standardised(scatter: Matrix) -> tuple[Vector, Vector, Matrix]:
    """The columns' scales, and the eigenvalues (rising) and column vectors at unit scale."""
    xp = namespace(scatter)
    scales = xp.sqrt(xp.clip(xp.linalg.diagonal(scatter), 0.0, None))
    divisors = xp.where(scales > 0, scales, 1.0)
    # A constant column stands apart with the value 1, so it is not taken for a cancellation.
    apart = xp.eye(scales.shape[0]) * xp.astype(scales == 0, scales.dtype)
    return scales, *xp.linalg.eigh(scatter / divisors / divisors[:, None] + apart)


def root_of(scatter: Matrix) -> Matrix:
    """R with RᵀR = scatter, as accurate as the scatter is, whatever the columns' units."""
    return _root(*standardised(scatter))


def careful_root(rows: Rows, scatter: Matrix) -> Matrix:
    """`root_of`, with a second pass along any directions in which the scatter cancelled."""
    xp = rows.xp
    scales, values, vectors = standardised(scatter)
    lost = int(xp.count_nonzero(values < RESOLVED * values[-1]))
    if not lost:
        return _root(scales, values, vectors)
    axes = vectors / xp.where(scales > 0, scales, xp.inf)[:, None]
    faint = xp.asarray(axes[:, :lost], copy=True)

    def summarise(block: Matrix, weights: Vector) -> tuple[Matrix, Matrix]:
        deviations = rows.deviations(block, weights)
        scores = deviations @ faint
        return scores.T @ scores, scores.T @ deviations

    within, across = rows.sum(summarise, faint.size)
    # One step of a block Cholesky factorisation, in the basis of the eigenvectors.
    lengths = xp.sqrt(values[lost:])
    across = across @ axes[:, lost:] / lengths
    back = vectors.T * scales
    upper = lengths[:, None] * back[lost:, :] + across.T @ back[:lost, :]
    return xp.concat([upper, root_of(within - across @ across.T) @ back[:lost, :]])


def _root(scales: Vector, values: Vector, vectors: Matrix) -> Matrix:
    xp = namespace(vectors)
    return xp.sqrt(xp.clip(values, 0.0, None))[:, None] * vectors.T * scales
