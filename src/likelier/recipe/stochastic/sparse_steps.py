"""A sparse row's scores and step, for flat weights: k for each column, and then the intercepts."""

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.simd.lanes import as_written
from likelier.core.simd.registers import read, span, write, write_some
from likelier.core.types import Index, Vector


@inline
def _column(columns: Index, entry: int) -> np.uintp:
    return np.uintp(columns[np.uintp(entry)])


@inline
def score_sparse(
    X: Vector, columns: Index, first: int, last: int, d: int, W: Vector, k: int, scores: Vector
) -> None:
    if k == 1:
        score, other = W[d], 0.0
        for entry in range(first, last - 1, 2):
            score += X[np.uintp(entry)] * W[_column(columns, entry)]
            other += X[np.uintp(entry + 1)] * W[_column(columns, entry + 1)]
        if (last - first) & 1:
            other += X[last - 1] * W[_column(columns, last - 1)]
        scores[0] = score + other
        return
    for c in range(0, k, span(W)):
        sums = read(W, d * k + c)
        for entry in range(first, last):
            sums += X[np.uintp(entry)] * read(W, columns[np.uintp(entry)] * k + c)
        write(scores, c, sums)


@step
def norm_sparse(
    X: Vector, columns: Index, first: int, last: int, k: int, mobility: Vector
) -> float:
    """The product of the row with the direction of its step, without the intercept."""
    as_written()
    norm = 0.0
    for entry in range(first, last):
        x = X[np.uintp(entry)]
        norm += x * x * mobility[_column(columns, entry) * np.uintp(k)]
    return norm


@inline
def move_sparse(
    X: Vector, columns: Index, first: int, last: int, d: int, W: Vector, k: int, mobility: Vector,
    has_intercept: int, slopes: Vector, move: float,
) -> None:  # fmt: skip
    if k == 1:
        factor = move * slopes[0]
        W[d] -= factor * has_intercept
        for entry in range(first, last):
            j = _column(columns, entry)
            W[j] -= factor * (X[np.uintp(entry)] * mobility[j])
        return
    for c in range(0, k, span(W)):
        factors = move * read(slopes, c)
        write_some(W, d * k + c, k - c, read(W, d * k + c) - factors * (1.0 * has_intercept))
        for entry in range(first, last):
            at = columns[np.uintp(entry)] * k + c
            direction = X[np.uintp(entry)] * mobility[np.uintp(at)]
            write_some(W, at, k - c, read(W, at) - factors * direction)
