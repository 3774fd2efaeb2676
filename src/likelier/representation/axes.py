"""The principal axes of some rows, by the method that their shape and conditioning call for.

A Gram matrix is quick, and squares the condition number. Its answer stands if every value that is
wanted keeps nine digits; otherwise the small directions are measured again from the rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from likelier.core.threads import checkpoint
from likelier.core.types import Matrix, Vector
from likelier.kernel_methods.lanczos import directly, krylov, orthonormal, random_rows
from likelier.representation.eigen import (
    RESOLVED,
    SPARE,
    graded_svd,
    leading,
)
from likelier.representation.rows import Rows
from likelier.representation.spread import careful_root

#: Given all the squared singular values, how many to keep.
Choice = Callable[[Vector], int]

_MIN_PASSES = 12
_SMALL_SPARSE = 400
_LEVELS = 3  # of deflation; after that, what is left is rounding
_KRYLOV_TOLERANCE = 1e-8


class Axes(NamedTuple):
    """Squared singular values, their right vectors, and the sum of the squares left out.

    If the method formed the scatter matrix or its root, more rows can be added to that.
    """

    squares: Vector
    vectors: Matrix
    left_out: float
    scatter: Matrix | None = None
    root: Matrix | None = None


def principal_axes(rows: Rows, wanted: int | Choice) -> Axes:
    """The leading axes. Past the rank come directions of no spread, which the others determine."""
    found = _iterate(rows, wanted) if isinstance(wanted, int) and wanted else None
    if found is None:
        is_wide = rows.is_whole and rows.X.shape[0] < rows.X.shape[1]
        found = (_by_rows if is_wide else _by_columns)(rows, wanted)
    return completed(found, wanted) if isinstance(wanted, int) else found


def completed(axes: Axes, count: int) -> Axes:
    rank, width = axes.vectors.shape
    if rank >= count:
        return axes
    others = orthonormal(random_rows(count - rank, width), axes.vectors)
    squares = np.concat([axes.squares, np.zeros(count - rank)])
    return axes._replace(squares=squares, vectors=np.concat([axes.vectors, others]))


def axes_of_root(root: Matrix, wanted: int | Choice) -> Axes:
    """The leading axes of RᵀR, up to its rank."""
    values, vectors = graded_svd(root)
    squares = values**2
    spectrum = np.concat([squares, np.zeros(root.shape[1] - squares.shape[0])])
    count = wanted if isinstance(wanted, int) else wanted(spectrum)
    return Axes(squares[:count], vectors[:count, :], float(np.sum(squares[count:])), None, root)


def _leading(matrix: Matrix, wanted: int | Choice) -> tuple[Vector, Matrix]:
    size = matrix.shape[0]
    values, vectors, *_ = leading(matrix, min(wanted, size) if isinstance(wanted, int) else size)
    values = np.clip(values, 0.0, None)
    count = wanted if isinstance(wanted, int) else wanted(values)
    return values[:count], vectors[:count, :]


def _are_resolved(squares: Vector) -> bool:
    return not squares.shape[0] or bool(squares[-1] > RESOLVED * squares[0])


def _by_columns(rows: Rows, wanted: int | Choice) -> Axes:
    scatter = rows.scatter()
    squares, vectors = _leading(scatter, wanted)
    is_whole = squares.shape[0] == scatter.shape[0]
    left_out = 0.0 if is_whole else rows.moments[1] - float(np.sum(squares))
    if _are_resolved(squares) and (is_whole or left_out > RESOLVED * rows.moments[1]):
        return Axes(squares, vectors, left_out, scatter)
    return axes_of_root(careful_root(rows, scatter), wanted)


def _by_rows(rows: Rows, wanted: int | Choice) -> Axes:
    gram = rows.gram()
    squares, mixes = _leading(gram, min(wanted, rows.rank) if isinstance(wanted, int) else wanted)
    count = squares.shape[0]
    if not _are_resolved(squares):
        done, rest = mixes[:0, :], np.eye(gram.shape[0])
        for level in range(_LEVELS):
            values, turn, *_ = directly(rows.gram(rest) if level else gram, rest.shape[0])
            clear, rest = int(np.count_nonzero(values >= RESOLVED * values[0])), turn @ rest
            done, rest = np.concat([done, rest[:clear, :]]), rest[clear:, :]
            if done.shape[0] >= count:
                break
        mixes = np.concat([done, rest])[:count, :]
    return _from_mixes(rows, squares, mixes)


def _from_mixes(rows: Rows, squares: Vector, mixes: Matrix) -> Axes:
    """The axes, given the left singular vectors."""
    vectors = rows.combine(mixes)
    if _are_resolved(squares):
        vectors /= np.linalg.vector_norm(vectors, axis=1, keepdims=True)
    else:
        values, vectors = graded_svd(vectors)
        squares = values**2
    if vectors.shape[0] < mixes.shape[0] or vectors.shape[0] >= rows.rank:
        return Axes(squares, vectors, 0.0)
    return Axes(squares, vectors, _left_out(rows, squares, vectors))


def _left_out(rows: Rows, squares: Vector, vectors: Matrix) -> float:
    total = rows.moments[1]
    if (left_out := total - float(np.sum(squares))) > RESOLVED * total:
        return left_out

    def summarise(block: Matrix, weights: Vector) -> tuple[Any]:
        residuals = rows.deviations(block, weights)
        for _ in range(2):
            residuals = residuals - (residuals @ vectors.T) @ vectors
        return (np.square(residuals).sum(),)

    left_out = float(rows.sum(summarise)[0])
    return left_out if left_out > 1e-28 * total else 0.0


def _iterate(rows: Rows, count: int) -> Axes | None:
    """A few axes from products with the rows, if that is cheaper than a Gram matrix."""
    (n_rows, width), side = rows.X.shape, min(rows.X.shape)
    if rows.is_thin:
        return _iterate_sparse(rows, count) if side > max(_SMALL_SPARSE, 10 * count) else None
    # In arithmetic for each cell: the Gram matrix and its eigenvectors, against one pass.
    passes = int((side + 10 * side**3 / (n_rows * width)) / (4 * (count + SPARE) + 60))
    if passes < _MIN_PASSES:
        return None
    start = random_rows(count + SPARE, width)
    squares, vectors, done, _ = krylov(rows.apply_scatter, start, count, passes, _KRYLOV_TOLERANCE)
    if done and _are_resolved(squares):
        return Axes(squares, vectors, _left_out(rows, squares, vectors))
    return None


def _iterate_sparse(rows: Rows, count: int) -> Axes:
    """Lanczos on the shorter side, and again on what is left if the values span too much."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    side, is_wide = min(rows.X.shape), rows.X.shape[0] < rows.X.shape[1]
    squares, found = np.empty(0), np.empty((0, side))

    def deflated(block: Matrix) -> Matrix:
        return block - (block @ found.T) @ found if len(found) else block

    def apply(vector: Vector) -> Vector:
        checkpoint()
        block = deflated(vector.reshape(1, -1))
        return deflated(rows.times(rows.combine(block)) if is_wide else rows.apply_scatter(block))

    operator, start = LinearOperator((side, side), apply, dtype=float), random_rows(1, side)[0]
    while len(found) < count and np.abs(apply(start)).max() > 1e-26 * rows.moments[1]:
        values, vectors = eigsh(operator, count - len(found), v0=start, tol=_KRYLOV_TOLERANCE)
        clear = np.flatnonzero(values >= min(RESOLVED * values[-1], values[-1]))[::-1]
        squares, found = np.append(squares, values[clear]), np.vstack([found, vectors.T[clear]])
    if is_wide:
        return _from_mixes(rows, squares, found)
    return Axes(squares, found, _left_out(rows, squares, found))
