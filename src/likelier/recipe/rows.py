"""Compiled passes over dense rows, which subtract the origin as they read.

Each works on B = scale * [1, X - origin, beside], where the column of ones is there if `lead` is 1.
"""

import numpy as np

from likelier.core.jit import jit, read_only
from likelier.core.placement.devices import OnDevice
from likelier.core.simd.lanes import aligned, as_written, load, padded, store, width
from likelier.core.types import Data, Index, Matrix, Vector

#: Up to this many columns the compiled Gram matrix beats BLAS, whose blocks are then mostly edge.
MAX_COMPILED_GRAM = 192
_STAGED_ROWS = 48


def stage(X: Matrix, origin: Vector, lead: int, scale: Vector, beside: Matrix) -> Matrix:
    """B itself."""
    if isinstance(X, OnDevice):
        return (X - origin).between(np.ones((len(X), int(lead))), beside) * scale[:, None]
    out = np.empty((len(X), lead + X.shape[1] + beside.shape[1]))
    _stage(_rows(X, origin, lead, scale, beside), 0, len(X), out.ravel(), out.shape[1])
    return out


def gram(X: Matrix, origin: Vector, lead: int, scale: Vector, beside: Matrix) -> Matrix:
    """`B.T @ B`, from a few rows of B at a time."""
    size = lead + X.shape[1] + beside.shape[1]
    stride = padded(size, np.float64)
    room = aligned((_STAGED_ROWS + stride) * stride, np.float64)
    room[:] = 0.0
    staged, total = room[: _STAGED_ROWS * stride], room[_STAGED_ROWS * stride :]
    _gram(_rows(X, origin, lead, scale, beside), size, staged, total, stride)
    return total.reshape(stride, stride)[:size, :size]


def sparse_gram(X: Data, lead: int, weights: Vector, beside: Matrix) -> Matrix:
    """The weighted Gram matrix of [1, X, beside], for a CSR matrix in canonical form."""
    width, dense = X.shape[1], np.ones((X.shape[0], int(lead)))
    dense = np.hstack([dense, beside]) if beside.size else dense
    size, weighted = width + dense.shape[1], dense * weights[:, None]
    total, inner = np.zeros((size, size)), slice(int(lead), lead + width)
    entries = read_only(X.data), read_only(X.indices), read_only(X.indptr)
    _sparse_gram(*entries, read_only(weights), total.ravel()[lead * (size + 1) :], size)
    total += np.triu(total, 1).T
    outer = np.delete(np.arange(size), inner)
    total[inner, outer] = X.T @ weighted
    total[outer, inner] = total[inner, outer].T
    total[np.ix_(outer, outer)] = dense.T @ weighted
    return total


def scatter(X: Matrix, origin: Vector, weights: Vector) -> Vector:
    """`weights @ (X - origin) ** 2`."""
    if isinstance(X, OnDevice):
        deviations = X - origin
        return weights @ (deviations * deviations)
    out = np.zeros(len(origin))
    _scatter(read_only(X), origin, weights, out)
    return out


Rows = tuple[Vector, Vector, int, Vector, Vector, int]


def _rows(X: Matrix, origin: Vector, lead: int, scale: Vector, beside: Matrix) -> Rows:
    return read_only(X), origin, int(lead), scale, read_only(beside), beside.shape[1]


@jit
def _stage(rows: Rows, first: int, last: int, out: Vector, stride: int) -> None:
    X, origin, lead, scale, beside, n_beside = rows
    for i in range(first, last):
        at, factor = (i - first) * stride + lead, scale[i]
        out[at - lead] = factor
        for k in range(len(origin)):
            out[np.uintp(at + k)] = factor * (X[np.uintp(i * len(origin) + k)] - origin[k])
        for k in range(n_beside):
            out[np.uintp(at + len(origin) + k)] = factor * beside[np.uintp(i * n_beside + k)]


@jit
def _gram(rows: Rows, size: int, staged: Vector, total: Vector, stride: int) -> None:
    as_written()
    n_rows = len(rows[3])
    for first in range(0, n_rows, _STAGED_ROWS):
        last = first + _STAGED_ROWS if first + _STAGED_ROWS < n_rows else n_rows
        _stage(rows, first, last, staged, stride)
        for left in range(0, size, width(total)):
            for j in range(left, size, 4):  # four lines of the lower triangle share each load
                at = j * stride + left
                a, b = load(total, at), load(total, at + stride)
                c, d = load(total, at + 2 * stride), load(total, at + 3 * stride)
                for row in range(0, (last - first) * stride, stride):
                    line = load(staged, row + left)
                    a += staged[np.uintp(row + j)] * line
                    b += staged[np.uintp(row + j + 1)] * line
                    c += staged[np.uintp(row + j + 2)] * line
                    d += staged[np.uintp(row + j + 3)] * line
                store(total, at, a)
                store(total, at + stride, b)
                store(total, at + 2 * stride, c)
                store(total, at + 3 * stride, d)
    for j in range(size):
        for k in range(j):
            total[k * stride + j] = total[j * stride + k]


@jit
def _sparse_gram(
    values: Vector, columns: Index, starts: Index, weights: Vector, upper: Vector, stride: int
) -> None:
    for i in range(len(weights)):
        for a in range(starts[i], starts[i + 1]):
            line, factor = columns[a] * stride, weights[i] * values[a]
            for b in range(a, starts[i + 1]):
                upper[np.uintp(line + columns[np.uintp(b)])] += factor * values[np.uintp(b)]


@jit
def _scatter(X: Vector, origin: Vector, weights: Vector, out: Vector) -> None:
    for i in range(len(weights)):
        for k in range(len(origin)):
            deviation = X[np.uintp(i * len(origin) + k)] - origin[k]
            out[k] += weights[i] * deviation * deviation
