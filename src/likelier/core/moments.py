"""Weighted column means and variances that keep their digits far from the origin."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from likelier.core.fold import fold
from likelier.core.origin import typical_row
from likelier.core.types import Data, Vector


class Moments(NamedTuple):
    """The total weight, and each column's mean and weighted sum of squares about that mean."""

    total: Any
    mean: Vector
    scatter: Vector

    @property
    def variance(self) -> Vector:
        return self.scatter / self.total

    def merge(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's pairwise update."""
        total = self.total + other.total
        share, shift = other.total / (total + (total == 0)), other.mean - self.mean
        between = shift * (shift * (self.total * share))
        return type(self)(total, self.mean + share * shift, self.scatter + other.scatter + between)


def moments(X: Data, weights: Vector) -> Moments:
    """The moments of the columns of a dense or CSR matrix. A constant column has no scatter.

    Examples
    --------
    >>> moments(np.array([[1.0], [5.0]]), np.ones(2)).variance
    array([4.])
    """
    return fold(_sparse_moments if sparse.issparse(X) else _dense_moments, X, weights)


def _dense_moments(X: Data, weights: Vector) -> Moments:
    X, total = np.asarray(X), float(weights.sum())
    if not total:
        return Moments(0.0, np.zeros(X.shape[1]), np.zeros(X.shape[1]))
    # About one of the rows, cancellation is bounded by the block's size, not by the offset.
    pivot = X[weights.argmax()]
    deviations = X - pivot
    shift = weights @ deviations / total
    squares = weights @ np.square(deviations, out=deviations)
    return Moments(total, pivot + shift, np.maximum(squares - total * shift**2, 0.0))


def _sparse_moments(X: Data, weights: Vector) -> Moments:
    total, width = float(weights.sum()), X.shape[1]
    pivot = typical_row(X)
    values, stored = X.data - pivot[X.indices], np.repeat(weights, np.diff(X.indptr))
    mean = np.bincount(X.indices, stored * values, width) / (total or 1.0)
    scatter = np.bincount(X.indices, stored * (values - mean[X.indices]) ** 2, width)
    zeros = np.maximum(total - np.bincount(X.indices, stored, width), 0.0)
    return Moments(total, pivot + mean, scatter + zeros * mean**2)
