"""Splits on a linear combination of a node's numbers.

Least squares gives a first direction, and logistic regression on the division that it suggests a
sharper one. The threshold along each is found exactly, as along a column.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likelier.core.types import Array, Index, Matrix, Vector
from likelier.families.column_moments import moments_with_blanks

#: Smaller nodes split on single columns.
MIN_ROWS = 30

_ROWS_PER_COLUMN = 10
_MAX_COLUMNS = 64
_MOST_BLANK = 0.1
_DEPENDENT = 1e-12
_RIDGE = 1e-5  # for each unit of weight, on whitened columns
_GRID = 2.0**30  # combinations that differ by less than 1 / this count as equal


class Split(NamedTuple):
    """The `terms` of a `Tree`, and the values on either side of the threshold."""

    terms: Matrix
    ends: tuple[Array, Array]


def as_numbers(targets: Matrix, is_classes: bool) -> Matrix:
    """Classes become indicators of those that are present."""
    if not is_classes:
        return targets - targets[0]
    return 1.0 * np.hstack([column[:, None] == np.unique(column) for column in targets.T])


def best_split(
    X: Matrix,
    rows: Index,
    columns: Index,
    Y: Matrix,
    weights: Vector,
    cut: Callable[[Vector], tuple[float, Index, Index]],
    to_beat: float,
    impurity: float,
) -> Split | None:
    """A split that gains more than `to_beat` by enough to pay for its factors, as by AIC.

    Its values were the last that `cut` was given. A row with a blank in any of its columns is a
    blank, so columns with many blanks take no part.
    """
    shares, block = weights / weights.sum(), X[np.ix_(rows, columns)]
    known, origin, scatters = moments_with_blanks(block, shares)
    used = np.flatnonzero((scatters > 0) & (known > 1 - _MOST_BLANK))
    scales, Y = np.sqrt(scatters[used] / known[used]), Y - shares @ Y
    Z = (block[:, used] - origin[used]) / scales
    strengths = np.square((np.nan_to_num(Z).T * shares) @ Y).sum(axis=1)
    n = max(weights.sum(), len(rows))
    most = min(int(n) // _ROWS_PER_COLUMN, _MAX_COLUMNS)
    chosen = np.sort(np.argsort(-strengths, kind="stable")[:most])
    if len(chosen) < 2:
        return None
    used, scales, Z = used[chosen], scales[chosen], Z[:, chosen]

    # In whitened columns, so that what tells two correlated ones apart is not taken for noise.
    filled = np.nan_to_num(Z)
    spreads, axes = np.linalg.eigh((filled.T * shares) @ filled)
    whitening = axes[:, spreads > _DEPENDENT] / np.sqrt(spreads[spreads > _DEPENDENT])
    white = filled @ whitening
    slopes = (white.T * shares) @ Y
    direction = whitening @ slopes @ np.linalg.eigh(slopes.T @ slopes)[1][:, -1]

    def along(direction: Vector) -> tuple[float, Vector, Index, Index]:
        direction = direction / (direction[np.abs(direction).argmax()] or 1)
        gain, left, right = cut(np.rint(Z @ direction * _GRID))
        return gain, direction, left, right

    first = gain, direction, left, right = along(direction)
    if not gain:
        return None
    low, high = (np.average(Y[side], 0, shares[side]) for side in (left, right))
    is_high = (Y - (low + high) / 2) @ (high - low) > 0
    gain, direction, left, right = along(whitening @ _logistic(white, is_high, shares))
    if gain <= first[0] * (1 + 1e-9):
        gain, direction, left, right = along(first[1])
    if gain - 2 * (len(used) - 1) * (impurity - gain) / n <= to_beat:
        return None
    terms = np.column_stack([columns[used], direction, origin[used], scales])
    return Split(terms, ((Z[left] @ direction).max(), (Z[right] @ direction).min()))


def _logistic(Z: Matrix, labels: Array, shares: Vector) -> Vector:
    from likelier.linear.logistic import LogisticRegression

    if labels.all() or not labels.any():
        return np.zeros(Z.shape[1])
    model = LogisticRegression(C=1 / _RIDGE).fit(Z, labels, sample_weight=shares)
    return model.coef_[0]
