"""Compiled passes over dense rows, which subtract the origin as they read.

Each works on B = scale * [1, X - origin, beside], where the column of ones is there if `lead` is 1.
"""

import numpy as np

from likelier.core.devices import OnDevice
from likelier.core.jit import jit, read_only
from likelier.core.lanes import aligned, as_written, load, padded, store, width
from likelier.core.types import Matrix, Vector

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
def _scatter(X: Vector, origin: Vector, weights: Vector, out: Vector) -> None:
    for i in range(len(weights)):
        for k in range(len(origin)):
            deviation = X[np.uintp(i * len(origin) + k)] - origin[k]
            out[k] += weights[i] * deviation * deviation
