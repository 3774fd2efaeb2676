"""A sparse row's scores and step, for flat weights: k for each column, and then the intercepts."""

from typing import Any

import numpy as np

from likelier.core.jit import inline, step
from likelier.core.lanes import as_written
from likelier.core.types import Index, Vector
from likelier.recipe.registers import read, span, write, write_some


@inline
def _column(columns: Index, entry: int) -> np.uintp:
    return np.uintp(columns[np.uintp(entry)])


@step
def score_sparse(
    X: Vector, columns: Index, first: int, last: int, d: int, W: Vector, k: int, scores: Vector
) -> None:
    as_written()  # vector gathers are slower than these loads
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
def move_sparse(
    X: Vector, columns: Index, first: int, last: int, d: int, W: Vector, k: int, mobility: Vector,
    has_intercept: int, slopes: Vector, move: float,
) -> float:  # fmt: skip
    """Returns the product of the row with the direction of the step."""
    as_written()
    norm = 1.0 * has_intercept
    if k > 1:
        for c in range(0, k, span(W)):
            factors, norm = move * read(slopes, c), 1.0 * has_intercept
            write_some(W, d * k + c, k - c, read(W, d * k + c) - factors * norm)
            for entry in range(first, last):
                x, at = X[np.uintp(entry)], columns[np.uintp(entry)] * k + c
                direction = x * mobility[np.uintp(at)]
                write_some(W, at, k - c, read(W, at) - factors * direction)
                norm += x * direction
        return norm
    factor, rest = move * slopes[0], last - ((last - first) & 3)
    W[d] -= factor * norm
    for entry in range(first, rest, 4):  # four at a time, since loads may wait for earlier stores
        j, a, p = _stepped(X, columns, entry, W, mobility, factor)
        i, b, q = _stepped(X, columns, entry + 1, W, mobility, factor)
        m, g, r = _stepped(X, columns, entry + 2, W, mobility, factor)
        n, e, t = _stepped(X, columns, entry + 3, W, mobility, factor)
        W[j], W[i], W[m], W[n] = a, b, g, e
        norm += (p + q) + (r + t)
    for entry in range(rest, last):
        j, a, p = _stepped(X, columns, entry, W, mobility, factor)
        W[j], norm = a, norm + p
    return norm


@inline
def _stepped(
    X: Vector, columns: Index, entry: int, W: Vector, mobility: Vector, factor: float
) -> Any:
    """An entry's column, that column's new weight, and the entry's share of the norm."""
    j, x = _column(columns, entry), X[np.uintp(entry)]
    return j, W[j] - factor * (x * mobility[j]), x * (x * mobility[j])
