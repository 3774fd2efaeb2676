"""The rows to be clustered, prepared once for every start and iteration."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likelier.core.jit import inline, jit, read_only
from likelier.core.moments import moments
from likelier.core.placement.partitioned import Partitioned
from likelier.core.threads import parallel_map, tasks
from likelier.core.types import Data, Index, Matrix, Vector
from likelier.pairwise.coarse import LANES, Coarse, Frame, coarsen, frame_for, is_in_range


class Screen(NamedTuple):
    """Dense rows as a flat array, and as coarse panels that hold the rows `order`."""

    X: Vector
    frame: Frame
    panels: Coarse
    order: Index


class Points(NamedTuple):
    """`screen` is None where coarse tiles cannot be used, as for sparse rows."""

    X: Data
    weights: Any
    screen: Screen | None

    def mean_variance(self, mean: Vector) -> float:
        """The columns' average variance, to three digits or more."""
        if self.screen is None:
            return float(moments(self.X, self.weights).variance.mean())
        _, frame, panels, order = self.screen
        squares = self.weights @ panels.norms[: len(order)] / self.weights.sum() / frame.scale**2
        return max(float(squares - np.square(mean - frame.origin).sum()), 0.0) / len(mean)


def prepare(X: Data, weights: Vector) -> Points:
    if sparse.issparse(X):
        return Points(sparse.csr_array(X), weights, None)
    if isinstance(X, Partitioned):
        return Points(X, weights, None)
    frame, order = frame_for(X), np.arange(len(X))
    panels = coarsen(X, frame, order, LANES)
    screen = Screen(read_only(X), frame, panels, order)
    return Points(X, weights, screen if is_in_range(panels) else None)


def own_distances(X: Matrix, centres: Matrix, labels: Index) -> Vector:
    """The squared distance from each dense row to the centre that its label names."""
    out, sides = np.empty(len(X)), (read_only(X), read_only(centres), X.shape[1], labels)
    parallel_map(lambda s: _own(*sides, s.start, s.stop, out), tasks(len(X), 2 + X.shape[1] / 2))
    return out


def nearest_directly(X: Matrix, centres: Matrix) -> Vector:
    """Each dense row's nearest centre. For few rows or few centres, tiles would not pay."""
    out, sides = np.empty(len(X), np.int32), (read_only(X), read_only(centres), X.shape[1])
    cost = len(centres) * (2 + X.shape[1] / 12)
    parallel_map(lambda s: _nearest(*sides, s.start, s.stop, out), tasks(len(X), cost))
    return out


@inline
def squared_distance(X: Vector, row: int, centres: Vector, centre: int, height: int) -> float:
    sofar = 0.0
    for k in range(height):
        gap = X[np.uintp(row * height + k)] - centres[np.uintp(centre * height + k)]
        sofar += gap * gap
    return sofar


@jit
def _own(
    X: Vector, centres: Vector, height: int, labels: Index, first: int, last: int, out: Vector
) -> None:
    for row in range(first, last):
        out[np.uintp(row)] = squared_distance(X, row, centres, labels[np.uintp(row)], height)


@jit
def _nearest(X: Vector, centres: Vector, height: int, first: int, last: int, out: Vector) -> None:
    for row in range(first, last):
        best, least = 0, np.inf
        for centre in range(len(centres) // height):
            distance = squared_distance(X, row, centres, centre, height)
            best, least = (centre, distance) if distance < least else (best, least)
        out[np.uintp(row)] = best
