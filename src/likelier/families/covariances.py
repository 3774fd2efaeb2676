"""The four shapes of a mixture's covariances, and a floor under them that follows the data."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf

from likelier.core.types import Array, Matrix, Vector
from likelier.families.gaussians import diagonals, squares, times

KINDS = ("full", "tied", "diag", "spherical")

_SAMPLED_ROWS = 250
_MIN_DISTINCT = 20
_RESOLVED = 1e-11  # the least share of a variance that may lie across a covariance's main axes


class Shape(NamedTuple):
    """Inside, covariances are (k, d, d) or (k, d), with length 1 on an axis that is shared."""

    kind: str

    @property
    def is_full(self) -> bool:
        return self.kind in ("full", "tied")

    def pool(self, scatters: Array) -> Array:
        if self.kind == "spherical":
            return scatters.mean(axis=1, keepdims=True)
        return scatters.sum(axis=0, keepdims=True) if self.kind == "tied" else scatters

    def pool_totals(self, totals: Vector) -> Vector:
        return totals.sum(keepdims=True) if self.kind == "tied" else totals

    def outward(self, arrays: Array) -> Any:
        """In scikit-learn's layout."""
        return {"tied": arrays[0], "spherical": arrays[:, 0]}.get(self.kind, arrays)

    def inward(self, arrays: Array) -> Array:
        if self.kind == "spherical":
            return arrays[:, None]
        return arrays[None] if self.kind == "tied" else arrays

    def outer_shape(self, k: int, d: int) -> tuple[int, ...]:
        return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[self.kind]

    def count_parameters(self, k: int, d: int) -> int:
        triangle = d * (d + 1) // 2
        return {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}[self.kind]


def local_variances(X: Matrix, weights: Vector, variances: Vector) -> Vector:
    """Each column's variance, unless its densest part is on a much smaller scale; 1 if constant.

    Groups far apart, or one wild value, make a variance that says nothing of any component. The
    smaller scale is ten times a short range that holds a tenth of the distinct values.
    """
    rows = np.flatnonzero(weights)
    ordered = np.sort(X[rows[:: max(len(rows) // _SAMPLED_ROWS, 1)]].T, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = np.inf
    ordered = np.sort(np.nan_to_num(ordered, copy=False, nan=np.inf, posinf=np.inf), axis=1)
    local, counts = np.where(variances > 0, variances, 1.0), np.isfinite(ordered).sum(axis=1)
    for count in np.unique(counts[counts >= _MIN_DISTINCT]):
        values, span = ordered[counts == count, :count], count // 10
        # The lower quartile, because values that pile up, as squares do at 0, set no scale.
        ranges = np.partition(values[:, span:] - values[:, :-span], count // 4)[:, count // 4]
        local[counts == count] = np.minimum(local[counts == count], (10 * ranges) ** 2)
    return local


def raise_to_floor(covariances: Array, floor: Vector) -> Array:
    """The nearest covariances, by likelihood, that have at least `floor` in every direction."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor if covariances.shape[1] > 1 else floor.mean())
    floors = np.maximum(floor, _RESOLVED * diagonals(covariances))
    units = squares(np.sqrt(floors), True)
    scaled, identity = covariances / units, np.eye(len(floor))
    for k in range(len(scaled)):
        if dpotrf(scaled[k] - identity, lower=True, overwrite_a=True)[1]:
            values, axes = np.linalg.eigh(scaled[k])
            lift = axes * np.sqrt(np.maximum(1 - values, 0))
            covariances = covariances.copy()
            covariances[k] += lift @ lift.T * units[k]
    return covariances


def divided(arrays: Array, totals: Vector) -> Array:
    """Each component's array over its total, or zeros if that is 0."""
    return times(1 / np.where(totals > 1e-300, totals, np.inf), arrays)
